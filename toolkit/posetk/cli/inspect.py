"""`posetk inspect`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from posetk.cli import options
from posetk.errors import ConfigError, PhotoError

_PNG_COMPRESSION_LEVEL = 1


def inspect(
    config: options.Config,
    image_path: Annotated[Path, Argument(metavar="IMAGE", help="One image.")],
    output_directory: Annotated[
        Path, Option("--out", metavar="DIR", file_okay=False, help="The directory for the figures.")
    ],
    fixed_part: Annotated[
        str | None,
        Option("--fix", metavar="PART", help="The part that the response maps are conditioned on."),
    ] = None,
    overrides: options.Set = None,
    person_height: options.PersonHeight = None,
    box: options.Box = None,
    plugins: options.Plugin = None,
) -> None:
    """Plot each term's log ratios over an image, and the pose at each stage."""
    from posetk.inspection import create_figures
    from posetk.pipeline import load
    from posetk.visualization.plotting import render_figure

    is_png = image_path.suffix.lower() == ".png"
    if is_png and output_directory.resolve() == image_path.resolve().parent:
        raise ConfigError(f"--out {output_directory} has the image, which a figure might overwrite")
    pipeline = load(config, overrides or (), plugins or ())
    try:
        scene = pipeline.create_scene(image_path, person_height, options.parse_box(box))
        for figure in create_figures(pipeline, scene, fixed_part):
            output_directory.mkdir(parents=True, exist_ok=True)
            path = output_directory / f"{figure.name}.png"
            render_figure(figure).save(path, compress_level=_PNG_COMPRESSION_LEVEL)
            print(path)
    except PhotoError as error:
        raise PhotoError(f"{image_path}: {error}") from None
