"""`posetk train`."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from posetk.cli import options


def train(
    config: options.Config,
    datasets: Annotated[
        list[str],
        Argument(help="Labeled datasets, and directories of part masks or of background images."),
    ],
    output_directory: Annotated[
        Path,
        Option("--out", file_okay=False, help="The directory for the models and their config."),
    ],
    only: Annotated[
        list[str] | None,
        Option(
            "--only", metavar="NAME", help="Train this component; the others keep their models."
        ),
    ] = None,
    overrides: options.Set = None,
    overwrite: options.Overwrite = False,
    plugin_files: options.Plugin = None,
) -> None:
    """Train a config's components on labeled images."""
    from posetk.config import read_config
    from posetk.datasets import read_dataset
    from posetk.runtime.progress import console
    from posetk.training.trainer import train_components

    config_path = train_components(
        read_config(config, overrides or (), plugin_files or ()),
        [read_dataset(spec, "trainval") for spec in datasets],
        output_directory,
        only or (),
        overwrite,
    )
    command = ["posetk", "run", str(config_path), "IMAGE"]
    for path in plugin_files or ():
        command += ["--plugin", str(path)]
    console.print(f"Done. Use it with: {shlex.join(command)}")
