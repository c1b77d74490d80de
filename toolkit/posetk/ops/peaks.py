"""Local maxima of score maps.

`skimage.feature.peak_local_max` is the reference in the tests. It is not called here, because it
imports SciPy, which takes longer than a whole run on one image.
"""

from typing import Literal

import numpy as np

from posetk.typing import FloatArray, IntArray


def find_local_maxima(
    scores: FloatArray,
    threshold: float = -np.inf,
    max_count: int | None = None,
    connectivity: Literal[4, 8] = 8,
) -> IntArray:
    """Return the (K, scores.ndim) indices of the local maxima, in order of decreasing score.

    A cell is a maximum if no neighbor is greater, so every cell of a plateau is one.

    Args:
        scores: (..., rows, columns). Only the last two axes have neighbors.
        threshold: Maxima must be strictly above this.
        max_count: The greatest K, or None for no limit.
        connectivity: 8 for a 3x3 neighborhood, or 4 to leave out the diagonals.
    """
    neighborhood_max = scores.copy()
    for shifted, source in ((np.s_[1:], np.s_[:-1]), (np.s_[:-1], np.s_[1:])):
        view = neighborhood_max[..., shifted, :]
        np.maximum(view, scores[..., source, :], out=view)
    column_max = neighborhood_max.copy() if connectivity == 8 else scores
    for shifted, source in ((np.s_[1:], np.s_[:-1]), (np.s_[:-1], np.s_[1:])):
        view = neighborhood_max[..., shifted]
        np.maximum(view, column_max[..., source], out=view)
    flat_indices = np.flatnonzero((scores == neighborhood_max) & (scores > threshold))
    order = np.argsort(-scores.ravel()[flat_indices], kind="stable")[:max_count]
    return np.column_stack(np.unravel_index(flat_indices[order], scores.shape))
