"""The similarity of one part to its surround at every cell of a grid."""

import numpy as np

import posetk
from posetk.compiled import kernel
from posetk.regions import Regions, Similarities, compute_indexed_image
from posetk.runtime import map_in_threads
from posetk.typing import Array, FloatArray

_FIXED_POINT_SUM = 2**29
"""Weights are integers with this sum, so that a histogram bin fits in half a 64-bit word."""
_LANE_COUNT = 4
"""The number of windows that the kernel accumulates together."""
_MIN_WEIGHT_SUM = 1e-9


def compare_on_grid(
    scene: posetk.Scene, regions: Regions, part: int, grid: posetk.Grid, bins: int
) -> Similarities:
    """Return `Regions.compare_with_surround` of `part` alone, as arrays of the grid's shape."""
    state_count, row_count, column_count = grid.shape
    padded_column_count = -(-column_count // _LANE_COUNT) * _LANE_COUNT
    first_cell_indices = np.arange(state_count) * row_count * column_count
    first_cells = grid.create_batch(regions.skeleton, part, first_cell_indices)
    points = first_cells.to_photo(part, regions.points[part][:2].T)
    pixels = np.floor(grid.level.from_image(points) + 0.5).astype(int)

    # The margin keeps every window inside `colors`, as the kernel does not check bounds.
    margin = int(np.abs(pixels).max()) + _LANE_COUNT * grid.stride
    image = compute_indexed_image(scene, grid.level, bins)
    colors = np.pad(image.indices[1:-1, 1:-1], margin, constant_values=image.color_count)
    x, y = np.moveaxis(pixels + margin, -1, 0)
    offsets = (y * colors.shape[1] + x).astype(np.uint32)
    weights = _pack_weights(regions.compute_weights(first_cells[0], part))

    def scan_state(state: int) -> FloatArray:
        output = np.empty((2, row_count, padded_column_count), np.float32)
        kernel("posetk_boundary.sliding_window_kernel").scan_template(
            colors, image.color_count, offsets[state].copy(), weights, int(grid.stride), output
        )
        return output

    outputs = np.stack(map_in_threads(scan_state, range(state_count)), axis=1)
    coefficients, foreground_sums = outputs[..., :column_count]
    return Similarities(coefficients, foreground_sums / np.float32(_FIXED_POINT_SUM))


def _pack_weights(weights: FloatArray) -> Array:
    """Return (M,) uint64 from (2, M) foreground and surround weights."""
    weights = weights.clip(0).astype(float)
    sums = np.maximum(weights.sum(1, keepdims=True), _MIN_WEIGHT_SUM)
    foreground, surround = np.rint(weights * _FIXED_POINT_SUM / sums).astype(np.uint64)
    return foreground | surround << np.uint64(32)
