"""The distance from a query to the people of a block.

Each person is translated and scaled so that the joints shared with the query have the query's
centroid and RMS radius. The distance is then the weighted mean, over the query's joints, of

    reliability * error + (1 - reliability) * UNKNOWN_JOINT_COST

where `error` is the Euclidean distance in query radii, and `reliability` is the person's
confidence over the query's, at most 1. An absent joint has reliability 0. So a pose is at
distance 0 from itself, and gains nothing by lacking joints.
"""

import numpy as np

from posetk.search.blocks import PoseBlock
from posetk.search.query import MIN_JOINT_COUNT, PoseQuery
from posetk.typing import Array, FloatArray, IntArray

UNKNOWN_JOINT_COST = 0.9
"""In query radii: somewhat above the mean error between two unrelated poses, 0.73 in LSP."""
_CHUNK_SIZE = 8192
"""People per pass, so that the temporary arrays stay in the processor's cache."""
_MIN_VARIANCE = 0.1
"""In squared quantization levels. Below it, the shared joints coincide."""


def compute_distances(query: PoseQuery, block: PoseBlock, rows: IntArray) -> FloatArray:
    """Return the float32 distances of the people at the increasing `rows` of `block`.

    The distance is inf if fewer than two distinct joints are shared.
    """
    distances = np.full(len(rows), np.inf, np.float32)
    is_shared = np.array([name in block.joint_names for name in query.joint_names])
    if is_shared.sum() < MIN_JOINT_COUNT:
        return distances
    columns = [block.joint_names.index(n) for n in query.joint_names if n in block.joint_names]
    positions = query.positions[is_shared].astype(np.float32)
    weights = query.weights[is_shared].astype(np.float32)
    confidence_levels = query.confidence_levels[is_shared].astype(np.float32)
    with np.errstate(divide="ignore", invalid="ignore"):
        for start in range(0, len(rows), _CHUNK_SIZE):
            chunk = slice(start, start + _CHUNK_SIZE)
            planes = _gather_planes(block.joints, columns, rows[chunk])
            distances[chunk] = _compute_chunk(planes, positions, weights, confidence_levels)
    return distances


def _gather_planes(joints: Array, columns: list[int], rows: IntArray) -> Array:
    """Return (5, J, N) float32 planes: x, y, confidence and two for scratch."""
    planes = np.empty((5, len(columns), len(rows)), np.float32)
    span = slice(rows[0], rows[-1] + 1)
    is_contiguous = span.stop - span.start == len(rows)
    for index, column in enumerate(columns):
        for plane, values in zip(planes[:3, index], joints[:3, column], strict=True):
            plane[:] = values[span] if is_contiguous else values.take(rows, mode="wrap")
    return planes


def _compute_chunk(
    planes: Array, positions: FloatArray, weights: FloatArray, confidence_levels: FloatArray
) -> FloatArray:
    """Compute (N,) distances from the result of `_gather_planes`, which is overwritten."""
    x, y, confidence, is_known, scratch = planes
    np.minimum(confidence, 1, out=is_known)

    # The query's moments over the joints that each person shares with it.
    moments = weights * np.array([np.ones_like(weights), *positions.T, (positions**2).sum(1)])
    sums = moments @ is_known
    shared_weight = sums[0]
    query_x, query_y, query_square = sums[1:] / shared_weight
    query_variance = np.maximum(query_square - query_x**2 - query_y**2, 0)

    # An absent joint is stored at (0, 0), so it adds nothing to these means.
    x -= weights @ x / shared_weight
    y -= weights @ y / shared_weight
    np.einsum("cjn,cjn->jn", planes[:2], planes[:2], out=scratch)
    scratch *= is_known
    variance = weights @ scratch / shared_weight

    planes[:2] *= np.sqrt(query_variance / variance)
    planes[:2] -= positions.T[..., None]
    x += query_x
    y += query_y
    errors = np.sqrt(np.einsum("cjn,cjn->jn", planes[:2], planes[:2], out=scratch), out=scratch)

    errors -= UNKNOWN_JOINT_COST
    errors *= np.minimum(confidence, confidence_levels[:, None], out=confidence)
    distances = UNKNOWN_JOINT_COST + (weights / confidence_levels) @ errors
    return np.where(variance > _MIN_VARIANCE, np.maximum(distances, 0), np.inf)
