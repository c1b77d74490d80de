"""Histograms of oriented gradients."""

import numpy as np


# pythran export compute_cell_sums(uint8[:,:,:] order(C), int, uint8[:,:] order(C))
def compute_cell_sums(pixels: np.ndarray, cell_size: int, orientations: np.ndarray) -> np.ndarray:
    """Return (rows, columns, 14) sums over square cells.

    The channels are eight orientations, the x and y gradient, the squared gradient, and red, green
    and blue. A pixel's gradient is that of the color channel in which it is largest.

    `orientations[dy + 255, dx + 255]` is the orientation in sixteenths of a bin. `pixels` has a
    border of one pixel around whole cells.
    """
    row_count = (pixels.shape[0] - 2) // cell_size
    column_count = (pixels.shape[1] - 2) // cell_size
    sums = np.zeros((row_count, column_count, 14), np.float32)
    for y in range(row_count * cell_size):
        for column in range(column_count):
            total = sums[y // cell_size, column]
            for offset in range(cell_size):
                x = column * cell_size + offset
                max_squared = 0
                max_dx = 0
                max_dy = 0
                for channel in range(3):
                    dx = int(pixels[y + 1, x + 2, channel]) - int(pixels[y + 1, x, channel])
                    dy = int(pixels[y + 2, x + 1, channel]) - int(pixels[y, x + 1, channel])
                    is_larger = dx * dx + dy * dy > max_squared
                    max_dx = dx if is_larger else max_dx
                    max_dy = dy if is_larger else max_dy
                    max_squared = max(max_squared, dx * dx + dy * dy)
                    total[11 + channel] += pixels[y + 1, x + 1, channel]
                magnitude = np.sqrt(np.float32(max_squared))
                orientation = orientations[max_dy + 255, max_dx + 255]
                fraction = np.float32(orientation % 16) / np.float32(16)
                total[orientation // 16] += magnitude * (np.float32(1) - fraction)
                total[(orientation // 16 + 1) % 8] += magnitude * fraction
                total[8] += max_dx
                total[9] += max_dy
                total[10] += max_squared
    return sums
