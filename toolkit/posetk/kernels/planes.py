"""Bilinear sampling of score planes."""

import math

import numpy as np


# pythran export add_shifted(float32[:,:,:] order(C), int64[:,:] order(C), float64[:,:,:] order(C), float32[:,:] order(C), float32[:,:,:] order(C))
def add_shifted(
    planes: np.ndarray,
    channels: np.ndarray,
    shifts: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
) -> None:
    """out[k, y, x] += sum over t of weights[k, t] * planes[channels[k, t]] at (x, y) + shifts[k, t].

    Every sampled cell, and the next one on each axis, must be within the planes.
    """
    for state in range(out.shape[0]):
        for tap in range(channels.shape[1]):
            left = int(math.floor(shifts[state, tap, 0]))
            top = int(math.floor(shifts[state, tap, 1]))
            dx = shifts[state, tap, 0] - left
            dy = shifts[state, tap, 1] - top
            weight = weights[state, tap]
            top_left_weight = np.float32(weight * (1 - dx) * (1 - dy))
            top_right_weight = np.float32(weight * dx * (1 - dy))
            bottom_left_weight = np.float32(weight * (1 - dx) * dy)
            bottom_right_weight = np.float32(weight * dx * dy)
            plane = planes[channels[state, tap]]
            column_count = out.shape[2]
            for y in range(out.shape[1]):
                # Slices, because an index that might be negative prevents vectorization.
                top_row = plane[top + y][left:]
                bottom_row = plane[top + y + 1][left:]
                out_row = out[state, y]
                for x in range(column_count):
                    out_row[x] += (
                        top_left_weight * top_row[x]
                        + top_right_weight * top_row[x + 1]
                        + bottom_left_weight * bottom_row[x]
                        + bottom_right_weight * bottom_row[x + 1]
                    )
