"""Trains a config's components in order, and saves the models with a config that uses them."""

from collections.abc import Sequence
from pathlib import Path

from posetk.components.base import Component
from posetk.components.model_files import load_model, save_model
from posetk.components.stages import Postprocessor
from posetk.components.terms import Prior
from posetk.config import Config
from posetk.datasets import Dataset, hold_out
from posetk.errors import ConfigError, format_suggestion
from posetk.io.yaml_files import write_yaml
from posetk.pipeline import build_components
from posetk.runtime.progress import console
from posetk.training.context import Training, fit_component
from posetk.version import __version__

_CONFIG_FILE = "config.yaml"
_MARKER_FILE = "unfinished"
"""Exists while a run is in progress, so that an interrupted one may replace its own models."""


def train_components(
    config: Config,
    datasets: Sequence[Dataset],
    output_directory: Path,
    only: Sequence[str] = (),
    overwrite: bool = False,
) -> Path:
    """Train the components of `config`, and return the path of a config that uses the new models.

    Args:
        config: The config to train.
        datasets: The last fifth of each is held out for validation.
        output_directory: Receives `NAME.npz` for each trained component, and `config.yaml`.
        only: The names of the components to train. If empty, every trainable one is.
        overwrite: Whether files in `output_directory` may be replaced.
    """
    components = sorted(build_components(config), key=_get_training_rank)
    selected_names = _select_components(components, only)
    for dataset in datasets:
        dataset.check_joint_names(components[0].skeleton.joints)
        for note in dataset.notes:
            console.print(note)
    _prepare_output_directory(output_directory, selected_names, overwrite)

    splits = [hold_out(dataset.examples) for dataset in datasets]
    train_sets = [train_set for train_set, _ in splits]
    validation_sets = [validation_set for _, validation_set in splits]
    dataset_records = [
        {"name": dataset.name, "split": dataset.split, "photos": len(train), "held_out": len(rest)}
        for dataset, (train, rest) in zip(datasets, splits, strict=True)
    ]
    for index, component in enumerate(components):
        if component.name in selected_names:
            console.print(f"Training '{component.name}'")
            upstream = components[:index]
            model = fit_component(
                component,
                Training(
                    train_sets, validation_sets, config, upstream, output_directory, selected_names
                ),
            )
            model_file = Path(f"{component.name}.npz")
            save_model(
                output_directory / model_file,
                component.name,
                model,
                posetk=__version__,
                seed=config.seed,
                data=dataset_records,
                options=component.options.model_dump(mode="json", exclude={"model"}),
            )
            config = config.with_model(component.name, model_file)
        elif component.implements("fit"):
            load_model(component)
        if component.name == selected_names[-1]:
            break
    write_yaml(config.to_dict(), output_directory / _CONFIG_FILE)
    (output_directory / _MARKER_FILE).unlink()
    return output_directory / _CONFIG_FILE


def _get_training_rank(component: Component) -> int:
    """The sort key that moves a prior that runs the searcher to just before the postprocessors."""
    if isinstance(component, Postprocessor):
        return 2
    return 1 if isinstance(component, Prior) and component.is_fitted_by_search else 0


def _select_components(components: Sequence[Component], only: Sequence[str]) -> tuple[str, ...]:
    trainable_names = [component.name for component in components if component.implements("fit")]
    for name in only:
        if name not in trainable_names:
            raise ConfigError(
                f"--only: the config has no trainable component '{name}'. "
                + format_suggestion(name, trainable_names)
            )
    if not trainable_names:
        raise ConfigError("the config has no trainable component")
    return tuple(name for name in trainable_names if name in only or not only)


def _prepare_output_directory(directory: Path, names: Sequence[str], overwrite: bool) -> None:
    protected_paths = [directory / _CONFIG_FILE]
    if not (directory / _MARKER_FILE).exists():
        protected_paths += [directory / f"{name}.npz" for name in names]
    for path in protected_paths:
        if path.exists() and not overwrite:
            raise ConfigError(f"{path} exists; give another --out, or --overwrite")
    directory.mkdir(parents=True, exist_ok=True)
    (directory / _MARKER_FILE).touch()
