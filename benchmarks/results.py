"""Measures the tables of docs/results.md, and writes them into the page."""

import re
import sys
import time
import traceback
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer
from common import REPOSITORY_ROOT, BenchmarkSettings

_PAGE_PATH = REPOSITORY_ROOT / "docs/results.md"
_START_MARKER = re.compile(r"<!-- (\w+\.\w+) -->")
_END_MARKER = "<!-- end -->"


def select_tables(page: str, selector: str) -> list[str]:
    """Return the tables under the heading `selector`, or else that one `MODULE.FUNCTION`."""
    for section in page.split("\n## "):
        if section.partition("\n")[0].replace("`", "").lower() == selector.lower():
            return _START_MARKER.findall(section)
    if not re.fullmatch(r"\w+\.\w+", selector):
        raise typer.BadParameter(f"{selector!r} is neither a section heading nor MODULE.FUNCTION")
    return [selector]


def write_table(name: str, table: str) -> None:
    """Replace the text between the markers of the table `name`, if the page has them."""
    before, marker, rest = _PAGE_PATH.read_text("utf-8").partition(f"<!-- {name} -->\n")
    if marker:
        _PAGE_PATH.write_text(before + marker + table + rest[rest.index(_END_MARKER) :], "utf-8")


def main(
    data: Annotated[Path, typer.Argument(help="The directory of the datasets.")],
    peers: Annotated[Path, typer.Option(help="The directory of other systems' results.")],
    mediapipe: Annotated[str, typer.Option(help="A Python with mediapipe.")] = sys.executable,
    bytetrack: Annotated[str, typer.Option(help="A Python with trackers.")] = sys.executable,
    release: Annotated[
        str | None, typer.Option(help="A Python with the previous release of posetk.")
    ] = None,
    only: Annotated[
        list[str] | None, typer.Option(help="A section's heading, or one table's MODULE.FUNCTION.")
    ] = None,
    max_count: Annotated[
        int | None,
        typer.Option(min=1, help="For a smoke test: limit every input, and write nothing."),
    ] = None,
) -> None:
    """Measure each table by the function that the comment above it names."""
    settings = BenchmarkSettings(
        data.resolve(), peers.resolve(), mediapipe, bytetrack, release, max_count
    )
    page = _PAGE_PATH.read_text("utf-8")
    selected_names = [name for selector in only or () for name in select_tables(page, selector)]
    failed_names = []
    for name in selected_names if only else _START_MARKER.findall(page):
        module_name, function_name = name.split(".")
        start_time = time.perf_counter()
        try:
            table = getattr(import_module(module_name), function_name)(settings)
        except Exception:  # The other tables are independent of this one, and take minutes.
            traceback.print_exc()
            failed_names.append(name)
            continue
        print(f"{name} ({time.perf_counter() - start_time:.0f} s)\n{table}", flush=True)
        if max_count is None:
            write_table(name, table)
    if failed_names:
        sys.exit(f"failed: {', '.join(failed_names)}")


if __name__ == "__main__":
    typer.run(main)
