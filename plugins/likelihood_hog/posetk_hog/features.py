"""Cell features: normalized gradient orientations, and color.

The coefficients here scale each channel to about unit size. Every trained model depends on them.
"""

from functools import cache

import numpy as np

from posetk.compiled import kernel
from posetk.typing import Array, FloatArray

CELL_SIZE = 4
"""In pixels at scale 1."""
CHANNEL_COUNT = 16
ORIENTATION_COUNT = 8
_CONTRAST_FLOOR = 6.0
"""In gray levels: keeps normalization from amplifying noise."""
_MEAN_LOG_CONTRAST = 3.3
_COLOR_FLOOR = 12
"""In gray levels: added before taking logarithms."""
_SKIN_CHROMA = (0.3, 0.17)
"""The typical log(red / green) and log(green / blue) of skin of any shade."""
_SKIN_CHROMA_STD = 0.17
_COLOR_BIN_COUNT = 10
"""For each axis of the color histogram."""


def compute_cell_features(pixels: Array) -> FloatArray:
    """Return (rows, columns, CHANNEL_COUNT) features of a (height, width, 3) uint8 image."""
    # Bilinear interpolation needs at least two cells along each axis.
    padding = [(1, 1 + max(-size % CELL_SIZE, 2 * CELL_SIZE - size)) for size in pixels.shape[:2]]
    padded = np.pad(pixels, [*padding, (0, 0)], mode="edge")
    sums = kernel("posetk_hog.features_kernel").compute_cell_sums(
        padded, CELL_SIZE, _get_orientation_table()
    )
    histograms, gradients, energy, colors = np.split(sums / CELL_SIZE**2, [8, 10, 11], axis=2)

    contrast = np.sqrt(smooth_binomial(energy)) + _CONTRAST_FLOOR
    log_colors = np.log(colors + _COLOR_FLOOR)
    brightness = log_colors.mean(2)
    red = log_colors[..., 0] - log_colors[..., 1]
    yellow = log_colors[..., 1] - log_colors[..., 2]
    skin_distances = (red - _SKIN_CHROMA[0]) ** 2 + (yellow - _SKIN_CHROMA[1]) ** 2

    features = np.empty((*sums.shape[:2], CHANNEL_COUNT), np.float32)
    features[..., :8] = 4 * np.sqrt(histograms / contrast) - 1
    features[..., 8:10] = 3 * gradients / contrast
    features[..., 10] = np.log(contrast[..., 0]) - _MEAN_LOG_CONTRAST
    features[..., 11] = _compute_color_rarity(brightness, red, yellow)
    features[..., 12] = brightness - brightness.mean()
    features[..., 13] = np.tanh(3 * red)
    features[..., 14] = np.tanh(3 * yellow)
    features[..., 15] = 2 * np.exp(-skin_distances / (2 * _SKIN_CHROMA_STD**2))
    return features


def smooth_binomial(values: FloatArray, axes: tuple[int, ...] = (0, 1)) -> FloatArray:
    """Return `values` filtered by (1, 2, 1) / 4 along `axes`, with repeated edges."""
    for axis in axes:
        indices = np.arange(values.shape[axis])
        before = values.take(indices - 1, axis, mode="clip")
        after = values.take(indices + 1, axis, mode="clip")
        values = (before + after) * np.float32(0.25) + values * np.float32(0.5)
    return values


def _compute_color_rarity(
    brightness: FloatArray, red: FloatArray, yellow: FloatArray
) -> FloatArray:
    """Return the scaled negative log frequency of each cell's color. Backgrounds have few colors."""
    coordinates = (brightness - 2.5) * 3.2, np.tanh(2 * red) * 5 + 5, np.tanh(2 * yellow) * 5 + 5
    shape = (_COLOR_BIN_COUNT,) * 3
    bins = np.ravel_multi_index([axis.astype(np.intp) for axis in coordinates], shape, mode="clip")
    counts = np.bincount(bins.ravel(), minlength=_COLOR_BIN_COUNT**3).reshape(shape)
    frequencies = smooth_binomial(counts / np.float32(bins.size), (0, 1, 2))
    return -0.7 * np.log(frequencies.take(bins) + 1e-3) - 3


@cache
def _get_orientation_table() -> Array:
    gradients = np.arange(-255, 256, dtype=np.float32)
    step_count = 16 * ORIENTATION_COUNT
    steps = np.arctan2(gradients[:, None], gradients) * (step_count / np.pi)
    return (np.rint(steps).astype(np.int16) % step_count).astype(np.uint8)
