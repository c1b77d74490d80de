"""The top-hat functions of Roberts et al., equation 5."""

import numpy as np


# pythran export find_violations(float32[:,:,:] order(C), float32[:,:] order(C), float32[:,:] order(C), float32[:], bool[:,:] order(C), float32[:,:,:] order(C))
def find_violations(
    centers: np.ndarray,
    angles: np.ndarray,
    lengths: np.ndarray,
    scales: np.ndarray,
    present: np.ndarray,
    bounds: np.ndarray,
) -> np.ndarray:
    """Return (N, P): whether a part's endpoints are out of bounds from those of an earlier part.

    `lengths` and the (P, P, 16) `bounds` are at scale 1. The last axis of `bounds` is (the first
    part's endpoint, the second part's endpoint, x or y, low or high), flattened.
    """
    violations = np.zeros(present.shape, np.bool_)
    endpoints = np.zeros((present.shape[1], 2, 2), np.float32)
    for row in range(present.shape[0]):
        for second in range(present.shape[1]):
            if not present[row, second]:
                continue
            half_length = lengths[row, second] / np.float32(2)
            dx = np.sin(angles[row, second]) * half_length
            dy = np.cos(angles[row, second]) * half_length
            x = centers[row, second, 0] / scales[row]
            y = centers[row, second, 1] / scales[row]
            endpoints[second, 0, 0] = x - dx
            endpoints[second, 0, 1] = y - dy
            endpoints[second, 1, 0] = x + dx
            endpoints[second, 1, 1] = y + dy
            for first in range(second):
                if not present[row, first]:
                    continue
                for case in range(8):
                    axis = case & 1
                    offset = (
                        endpoints[second, case >> 1 & 1, axis] - endpoints[first, case >> 2, axis]
                    )
                    low = bounds[first, second, 2 * case]
                    high = bounds[first, second, 2 * case + 1]
                    violations[row, second] |= (offset < low) | (offset > high)
    return violations
