"""Slides one template over an image (Roberts et al., equations 6, 8 and 9)."""

import numpy as np


# pythran export scan_template(uint16[:,:] order(C), int, uint32[:], uint64[:], int, float32[:,:,:] order(C))
def scan_template(
    colors: np.ndarray,
    color_count: int,
    offsets: np.ndarray,
    weights: np.ndarray,
    stride: int,
    output: np.ndarray,
) -> None:
    """Fill (2, rows, columns) `output` with the Bhattacharyya coefficient and the foreground's sum.

    Each of `weights` has the foreground's in its low half and the surround's in its high half, so
    that one addition serves both histograms. Four windows are accumulated together: neighboring
    pixels mostly have the same color, and each addition would otherwise wait for the previous one.
    The color `color_count` is outside the image.
    """
    flat_colors = colors.reshape(-1)
    histograms = np.zeros((4, color_count + 8), np.uint64)
    lane_0 = histograms[0]
    lane_1 = histograms[1]
    lane_2 = histograms[2]
    lane_3 = histograms[3]
    shift_1 = np.uint64(stride)
    shift_2 = np.uint64(2 * stride)
    shift_3 = np.uint64(3 * stride)
    for row in range(output.shape[1]):
        for group in range(output.shape[2] // 4):
            origin = np.uint64((row * colors.shape[1] + 4 * group) * stride)
            for point in range(len(offsets)):
                pixel = origin + offsets[point]
                weight = weights[point]
                color_0 = flat_colors[pixel]
                color_1 = flat_colors[pixel + shift_1]
                color_2 = flat_colors[pixel + shift_2]
                color_3 = flat_colors[pixel + shift_3]
                lane_0[color_0] += weight
                lane_1[color_1] += weight
                lane_2[color_2] += weight
                lane_3[color_3] += weight
            for lane in range(4):
                histogram = histograms[lane]
                coefficient = np.float32(0)
                foreground_sum = np.float32(0)
                surround_sum = np.float32(0)
                for color in range(color_count):
                    foreground = np.float32(np.int32(histogram[color]))
                    surround = np.float32(np.int32(histogram[color] >> np.uint64(32)))
                    histogram[color] = 0
                    coefficient += np.sqrt(foreground * surround)
                    foreground_sum += foreground
                    surround_sum += surround
                normalizer = np.sqrt(max(foreground_sum * surround_sum, np.float32(1)))
                output[0, row, 4 * group + lane] = coefficient / normalizer
                output[1, row, 4 * group + lane] = foreground_sum
