"""The Typer application. Each command imports its dependencies when it runs, so help is fast."""

import os
import sys
from typing import Annotated

import typer

from posetk.cli import compare, evaluate, inspect, plot_angles, plugins, run, search, train
from posetk.errors import PhotoError, PosetkError

app = typer.Typer(
    help="Estimate people's poses in images and video, and report which parts are visible.",
    no_args_is_help=True,
    add_completion=False,
    # Rendering help with rich would take twice as long as the rest of the command.
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command("run")(run.run)
app.command("eval")(evaluate.evaluate)
app.command("compare")(compare.compare)
app.command("search")(search.search)
app.command("plot-angles")(plot_angles.plot_angles)
app.command("inspect")(inspect.inspect)
app.command("train")(train.train)
app.add_typer(plugins.app, name="plugins")


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from posetk.version import __version__

        print(f"posetk {__version__}")
        raise typer.Exit


@app.callback()
def _parse_global_options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, help="Show the version and exit."),
    ] = False,
) -> None:
    """The options take effect in their callbacks."""


def main() -> None:
    """Exit with 0 on success, 1 if an input or an output failed, and 2 for invalid usage."""
    # Idle BLAS threads spin, and would compete with the kernels' own.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "10")
    try:
        app()
    except (PosetkError, OSError) as error:
        print(f"posetk: {error}", file=sys.stderr)
        sys.exit(1 if isinstance(error, PhotoError | OSError) else 2)
