"""The arguments and options that several commands share, and their parsers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from posetk.errors import ConfigError

Config = Annotated[str, Argument(help="A YAML file, or a bundled name such as `default`.")]
Set = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Override one option of the config."),
]
Plugin = Annotated[
    list[Path] | None,
    Option("--plugin", exists=True, dir_okay=False, help="Load components from a Python file."),
]
PersonHeight = Annotated[
    float | None,
    Option("--person-height", metavar="PX", help="The person's standing height in pixels."),
]
Box = Annotated[str | None, Option("--box", metavar="X,Y,W,H", help="The person's box.")]
Boxes = Annotated[
    list[str] | None,
    Option("--box", metavar="X,Y,W,H", help="A person's box. Repeat it for several people."),
]
BoxesFile = Annotated[
    Path | None,
    Option(
        "--boxes",
        exists=True,
        dir_okay=False,
        help="Take each image's person boxes from COCO detections or annotations.",
    ),
]
Jobs = Annotated[
    int | None, Option("--jobs", min=1, help="The number of processes.", show_default="all cores")
]
Scheduler = Annotated[
    str | None, Option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
]
Json = Annotated[bool, Option("--json", help="Print JSON instead of tables.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace existing output.")]

_BoxValue = tuple[float, float, float, float]


def parse_box(text: str | None) -> _BoxValue | None:
    """Return the left, top, width and height in a single `--box` value."""
    return None if text is None else _parse_box_value(text)


def parse_boxes(texts: Sequence[str] | None) -> list[_BoxValue] | None:
    """Return the boxes of a repeated `--box`, or None if it was not given."""
    return [_parse_box_value(text) for text in texts] if texts else None


def _parse_box_value(text: str) -> _BoxValue:
    try:
        left, top, width, height = map(float, text.split(","))
    except ValueError:
        raise ConfigError(f"--box {text}: expected four numbers, X,Y,W,H") from None
    return left, top, width, height
