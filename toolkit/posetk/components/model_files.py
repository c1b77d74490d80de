"""Model files: plain arrays in one `.npz`, with a format version and a record of the training."""

import inspect
import json
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from posetk.components.base import Component
from posetk.errors import ModelError, format_suggestion
from posetk.io.atomic import write_atomically
from posetk.typing import Array

FORMAT_VERSION = 1
_RECORD_KEY = "posetk_record"
_READ_ERRORS = (
    OSError,
    ValueError,
    KeyError,
    TypeError,
    EOFError,
    RuntimeError,
    zipfile.BadZipFile,
    zlib.error,
)


def save_model(path: Path, component: str, arrays: Mapping[str, Array], **record: Any) -> None:
    """Atomically write the `arrays` of the component named `component`, with a JSON `record`."""
    text = json.dumps({"format": FORMAT_VERSION, "component": component, **record})
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays, **{_RECORD_KEY: np.array(text)})


def read_model(
    path: Path, component: str, require_finite: bool = False
) -> tuple[dict[str, Array], dict[str, Any]]:
    """Return the arrays and the training record of a model of the component named `component`.

    Raises:
        ModelError: The file is missing, damaged, too new, or a model of another component. An
            array with NaN counts as damaged, as does one with infinity if `require_finite`.
    """
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            arrays = dict(archive)
        record = json.loads(str(arrays.pop(_RECORD_KEY)))
        is_too_new = record["format"] > FORMAT_VERSION
        owner = record["component"]
    except FileNotFoundError:
        raise ModelError(f"{path}: no such model file") from None
    except _READ_ERRORS as error:
        raise ModelError(f"{path}: damaged, or not a posetk model ({error})") from None
    if is_too_new:
        raise ModelError(f"{path} has model format {record['format']}; upgrade posetk to read it")
    if owner != component:
        raise ModelError(f"{path} is a model for '{owner}', not for '{component}'")
    for name, values in arrays.items():
        if values.dtype.kind == "f" and not np.isfinite(values).all():
            if np.isnan(values).any():
                raise ModelError(f"{path}: damaged: array '{name}' contains NaN")
            if require_finite:
                raise ModelError(f"{path}: damaged: array '{name}' contains infinity")
    return arrays, record


def get_model_path(component: Component) -> Path:
    """Return the file that the component's `model` option names.

    A name without a suffix, by default the component's, is looked up in `models/` beside the file
    that defines the component's class.
    """
    model = component.options.model or Path(component.name)
    if model.suffix:
        return model
    directory = Path(inspect.getfile(type(component))).parent / "models"
    path = directory / f"{model}.npz"
    if not path.exists():
        names = [file.stem for file in directory.glob("*.npz")]
        suggestion = format_suggestion(str(model), names) if names else "Run `posetk train` first."
        raise ModelError(f"'{component.name}' has no trained model '{model}'. {suggestion}")
    return path


def load_model(component: Component) -> None:
    """Read a trainable component's model file, and pass the arrays to its `load`."""
    path = get_model_path(component)
    arrays, _ = read_model(path, component.name, component.requires_finite_model)
    with component.attribute_errors():
        try:
            component.load(arrays)
        except (ValueError, KeyError, IndexError, TypeError) as error:
            reason = f"array {error} is missing" if isinstance(error, KeyError) else error
            raise ModelError(
                f"{path} is incompatible with component '{component.name}': {reason}. "
                "Retrain it with `posetk train`."
            ) from error


def get_name_indices(names: Sequence[str], trained_names: Array) -> list[int]:
    """Return the index of each of `names` in a model's array of part or joint names.

    This lets a skeleton use a model that was trained on a superset of its parts.

    Raises:
        ValueError: A name is not in `trained_names`.
    """
    available_names = trained_names.tolist()
    if missing_names := [name for name in names if name not in available_names]:
        raise ValueError(f"it was not trained on {', '.join(missing_names)}")
    return [available_names.index(name) for name in names]
