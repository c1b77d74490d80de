"""The `--report` option of `compare` and `search`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from posetk.errors import ConfigError


def _validate_report_path(path: Path | None) -> Path | None:
    if path is not None and path.suffix.lower() not in (".html", ".htm"):
        raise ConfigError(f"--report {path}: the name must end in .html")
    return path


Report = Annotated[
    Path | None,
    Option(
        "--report",
        metavar="FILE.html",
        dir_okay=False,
        callback=_validate_report_path,
        help="Also write a self-contained HTML page.",
    ),
]
