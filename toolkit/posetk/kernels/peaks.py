"""Pythran kernels: the local maxima of joint heatmaps, and the probability near a point."""

import numpy as np

MAX_LOG_DROP = 8
"""A local maximum that is further than this below its heatmap's maximum is ignored."""
NO_PEAK = -1e30


def compute_vertex_offset(before: float, center: float, after: float) -> float:
    """Return the offset from the middle of three samples to the vertex of their parabola."""
    return 0.5 * (after - before) / max(2 * center - before - after, 1e-6)


def sum_square(heatmap: np.ndarray, x: float, y: float, half_side: float) -> float:
    """Return the sum of exp(`heatmap`) in a square around (x, y). Cells on its edge count in part."""
    row_count, column_count = heatmap.shape
    reach = half_side + 0.5
    total = 0.0
    for row in range(max(int(y - reach), 0), min(int(y + reach) + 1, row_count)):
        row_weight = min(max(reach - abs(row - y), 0.0), 1.0)
        for column in range(max(int(x - reach), 0), min(int(x + reach) + 1, column_count)):
            weight = row_weight * min(max(reach - abs(column - x), 0.0), 1.0)
            if weight > 0:
                total += weight * np.exp(heatmap[row, column])
    return total


# pythran export sum_squares(float32[:,:,:] order(C), float64[:,:] order(C), float)
def sum_squares(heatmaps: np.ndarray, centers: np.ndarray, half_side: float) -> np.ndarray:
    """Return `sum_square` of each heatmap, around its row of the finite (joints, 2) `centers`."""
    sums = np.empty(len(heatmaps))
    for joint in range(len(heatmaps)):
        sums[joint] = sum_square(heatmaps[joint], centers[joint, 0], centers[joint, 1], half_side)
    return sums


# pythran export find_peaks(float32[:,:,:] order(C), float32[:], int, int)
def find_peaks(heatmaps: np.ndarray, maxima: np.ndarray, count: int, radius: int) -> np.ndarray:
    """Return (joints, count, 4): x, y, log probability, and the probability within `radius` cells.

    `heatmaps` hold finite log probabilities, with the (joints,) `maxima`. Peaks come highest first;
    a heatmap with fewer than `count` repeats its highest.
    """
    joint_count, row_count, column_count = heatmaps.shape
    peaks = np.zeros((joint_count, count, 4), np.float32)
    for joint in range(joint_count):
        heatmap = heatmaps[joint]
        best = [(np.float32(NO_PEAK), 0, 0)] * count
        min_value = np.float32(maxima[joint] - MAX_LOG_DROP)
        for y in range(row_count):
            for x in range(column_count):
                value = np.float32(heatmap[y, x])
                if value < min_value or value <= best[count - 1][0]:
                    continue
                if value >= heatmap[max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2].max():
                    best[count - 1] = (value, y, x)
                    best.sort()
                    best.reverse()
        for rank in range(count):
            value, y, x = best[rank] if best[rank][0] > NO_PEAK / 2 else best[0]
            dx = 0.0
            if 0 < x < column_count - 1:
                dx = compute_vertex_offset(heatmap[y, x - 1], heatmap[y, x], heatmap[y, x + 1])
            dy = 0.0
            if 0 < y < row_count - 1:
                dy = compute_vertex_offset(heatmap[y - 1, x], heatmap[y, x], heatmap[y + 1, x])
            peaks[joint, rank, 0] = x + dx
            peaks[joint, rank, 1] = y + dy
            peaks[joint, rank, 2] = value
            peaks[joint, rank, 3] = sum_square(heatmap, float(x), float(y), radius + 0.5)
    return peaks
