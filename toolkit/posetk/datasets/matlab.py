"""Reads variables from MATLAB files."""

from pathlib import Path
from typing import Any

import numpy as np

from posetk.errors import DataError
from posetk.typing import FloatArray

MATLAB_ORIGIN = 1
"""The coordinate of the first pixel in MATLAB files."""


def read_variables(path: Path, *, simplify_cells: bool = False) -> dict[str, Any]:
    """Return a file's variables; with `simplify_cells`, structs become dicts and lists."""
    from scipy.io import loadmat

    try:
        content = loadmat(str(path), simplify_cells=simplify_cells)
    except NotImplementedError:
        raise DataError(f"{path}: MATLAB v7.3 files are not supported; save it with -v7") from None
    except Exception as error:  # SciPy raises many exception types for a damaged file
        reason = getattr(error, "strerror", None) or error
        raise DataError(f"{path}: cannot be read as a MATLAB file: {reason}") from None
    return {name: value for name, value in content.items() if not name.startswith("__")}


def read_array(path: Path, name: str, *shapes: tuple[int, int]) -> FloatArray:
    """Return the three-dimensional variable `name`, whose first two axes are one of `shapes`."""
    variables = read_variables(path)
    if name not in variables:
        raise DataError(f"{path}: has no variable '{name}', only: {', '.join(variables)}")
    # MATLAB drops a last axis of length one.
    array = np.atleast_3d(variables[name])
    if array.dtype.kind not in "fiu" or array.ndim != 3 or array.shape[:2] not in shapes:
        expected = " or ".join(f"({rows}, {columns}, N)" for rows, columns in shapes)
        raise DataError(
            f"{path}: '{name}' must be numbers of shape {expected}, got {array.dtype} {array.shape}"
        )
    if np.isinf(array).any():
        raise DataError(f"{path}: '{name}' has an infinite value")
    return array.astype(float)


def wrap_in_list(value: Any) -> list[Any]:
    """Undo `simplify_cells`, which turns a struct array of length one into a dict."""
    return [value] if isinstance(value, dict) else list(value)
