"""Normal vectors and table interpolation."""

import numpy as np
from numpy.typing import ArrayLike

from posetk.typing import FloatArray

_NORMAL_SIGNS = np.array([1, -1], np.int8)


def compute_normals(vectors: FloatArray) -> FloatArray:
    """Return (y, -x) for (..., 2) vectors (x, y), with the same length and dtype.

    In image coordinates, the normal of a vector that points down points right.
    """
    return vectors[..., ::-1] * _NORMAL_SIGNS


def interpolate_table(position: float, positions: ArrayLike, table: FloatArray) -> FloatArray:
    """Linearly interpolate `table` along its first axis, clamping at both ends.

    Args:
        position: Where to evaluate the table.
        positions: (K,) increasing positions of the table's entries.
        table: (K, ...) entries.
    """
    weights = [np.interp(position, np.asarray(positions), row) for row in np.eye(len(table))]
    return np.tensordot(weights, table, 1)
