"""Pythran kernel: separable resampling of an image into a network's input."""

import math

import numpy as np


def compute_taps(
    first_center: float, step: float, radius: float, count: int, source_length: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (count, T) source indices and weights of a triangle filter along one axis."""
    tap_count = int(math.ceil(2 * radius))
    indices = np.empty((count, tap_count), np.uint32)
    weights = np.empty((count, tap_count), np.float32)
    for output in range(count):
        center = first_center + output * step - 0.5
        first_index = int(math.floor(center - radius)) + 1
        for tap in range(tap_count):
            indices[output, tap] = min(max(first_index + tap, 0), source_length - 1)
            weights[output, tap] = max(radius - abs(first_index + tap - center), 0.0)
        weights[output] /= weights[output].sum()
    return indices, weights


# pythran export resample(uint8[:,:] order(C), float, float, float, float, float32[:,:,:] order(C), int, int, int, int)
def resample(
    source: np.ndarray,
    first_x: float,
    first_y: float,
    step: float,
    radius: float,
    out: np.ndarray,
    left: int,
    top: int,
    right: int,
    bottom: int,
) -> None:
    """Fill `out[:, top:bottom, left:right]` from (rows, 4 * columns) RGBX bytes.

    The first pixel's center is at (`first_x`, `first_y`) from the source's corner, and the others
    are `step` apart. The filter has `radius` >= 1, and repeats the source's edges.
    """
    row_count, byte_count = source.shape
    rows, row_weights = compute_taps(first_y, step, radius, bottom - top, row_count)
    columns, column_weights = compute_taps(first_x, step, radius, right - left, byte_count // 4)
    line = np.empty(byte_count, np.float32)
    for y in range(bottom - top):
        line[:] = 0
        for tap in range(rows.shape[1]):
            source_row = source[rows[y, tap]]
            weight = row_weights[y, tap]
            for index in range(byte_count):
                line[index] += weight * np.float32(source_row[index])
        reds, greens, blues = out[0, top + y][left:], out[1, top + y][left:], out[2, top + y][left:]
        for x in range(right - left):
            red = green = blue = np.float32(0)
            for tap in range(columns.shape[1]):
                offset = np.uint64(4 * columns[x, tap])
                weight = column_weights[x, tap]
                red += weight * line[offset]
                green += weight * line[offset + np.uint64(1)]
                blue += weight * line[offset + np.uint64(2)]
            reds[x], greens[x], blues[x] = red, green, blue
