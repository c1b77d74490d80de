"""Tables for a terminal. Users' text in them is never read as markup."""

from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from posetk.runtime import progress

_PIPE_WIDTH = 200
"""In characters, when stdout is not a terminal."""
_JOINT_FORMATS = {"x": ".1f", "y": ".1f", "confidence": ".2f", "visibility": ".2f"}


def print_table(
    title: str, header: Sequence[str], rows: Iterable[Sequence[object]], note: str = ""
) -> None:
    """Print a table to stdout, with `note` below it. A cell of None is empty."""
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = _PIPE_WIDTH
    elif progress.console.is_terminal:
        # Only the progress bar's own console can print above it.
        console = progress.console
    table = Table(box=box.SIMPLE_HEAD)
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*("" if cell is None else _replace_unprintable(str(cell)) for cell in row))
    console.print(_replace_unprintable(title), style="bold")
    if table.rows:
        console.print(table, soft_wrap=False)
    if note:
        console.print(note, style="dim")


def print_result(record: dict[str, Any]) -> None:
    """Print a table of joints for each person in a record."""
    name = record["image"] + (f", frame {record['frame']}" if "frame" in record else "")
    if record.get("people") == []:
        print_table(f"{name}: nobody", [], [])
    for number, person in enumerate(record.get("people", []), start=1):
        label = f"track {person['track_id']}" if "track_id" in person else f"person {number}"
        title = f"{name}: {label}, score {person['score']:.2f}, the {record['sides']}'s sides"
        rows = [
            [joint, *(format(values[field], spec) for field, spec in _JOINT_FORMATS.items())]
            for joint, values in person["joints"].items()
        ]
        angles = [f"{joint} {degrees:.0f}" for joint, degrees in person.get("angles", {}).items()]
        note = f"Angles in degrees: {', '.join(angles)}" if angles else ""
        print_table(title, ["joint", *_JOINT_FORMATS], rows, note)


def _replace_unprintable(text: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in text)
