"""PHOG and LPQ descriptors of an image region (Radwan et al., section 3.2)."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

import posetk
from posetk.typing import FloatArray

_PATCH_SIZE = 66
"""In pixels: 64 after the Sobel filter."""
_ORIENTATION_COUNT = 8
_FINEST_GRID_SIZE = 4
_LPQ_WINDOW_SIZE = 5
_LPQ_BIT_COUNT = 8
_LPQ_THRESHOLD = 1e-6
"""Above zero, so that rounding does not decide the bits of a flat window."""
DESCRIPTOR_SIZE = (1 + 4 + 16) * _ORIENTATION_COUNT + 2**_LPQ_BIT_COUNT


def compute_descriptors(scene: posetk.Scene, points: FloatArray, margin: float) -> FloatArray:
    """Return (DESCRIPTOR_SIZE,) descriptors of the box around (N, 2) `points`, plus `margin`."""
    top_left = (np.nanmin(points, 0) - margin).clip(0, (scene.width - 1, scene.height - 1))
    bottom_right = (np.nanmax(points, 0) + margin).clip(top_left + 1, (scene.width, scene.height))
    factor = scene.image.preview_factor
    box = (*top_left / factor, *bottom_right / factor)
    patch = scene.get_reduced_image(factor).resize(
        (_PATCH_SIZE, _PATCH_SIZE), Image.Resampling.BILINEAR, box, reducing_gap=2
    )
    gray = np.asarray(patch.convert("L"), np.float32)
    return np.sqrt(np.concatenate([compute_phog(gray), compute_lpq(gray)]))


def compute_phog(gray: FloatArray) -> FloatArray:
    """Return magnitude-weighted Sobel orientations over 1, 4 and 16 cells; each level sums to 1."""
    smoothed_vertically = gray[:-2] + 2 * gray[1:-1] + gray[2:]
    smoothed_horizontally = gray[:, :-2] + 2 * gray[:, 1:-1] + gray[:, 2:]
    dx = smoothed_vertically[:, 2:] - smoothed_vertically[:, :-2]
    dy = smoothed_horizontally[2:] - smoothed_horizontally[:-2]
    orientations = np.rint(np.arctan2(dy, dx) * _ORIENTATION_COUNT / np.pi).astype(int)
    rows, columns = (np.arange(size) * _FINEST_GRID_SIZE // size for size in dx.shape)
    cells = rows[:, None] * _FINEST_GRID_SIZE + columns
    bins = cells * _ORIENTATION_COUNT + orientations % _ORIENTATION_COUNT
    bin_count = _FINEST_GRID_SIZE**2 * _ORIENTATION_COUNT
    finest = np.bincount(bins.ravel(), np.hypot(dx, dy).ravel(), bin_count)
    finest = finest.reshape(2, 2, 2, 2, _ORIENTATION_COUNT) / (finest.sum() + 1e-6)
    return np.concatenate([finest.sum((0, 1, 2, 3)), finest.sum((1, 3)).ravel(), finest.ravel()])


def compute_lpq(gray: FloatArray) -> FloatArray:
    """Return the histogram of the signs of four low frequencies of each window's spectrum."""
    size = _LPQ_WINDOW_SIZE
    wave = np.exp(-2j * np.pi * (np.arange(size) - size // 2) / size)
    constant = np.ones(size)
    pairs = [(constant, wave), (wave, constant), (wave, wave), (wave.conj(), wave)]
    filters = np.array([np.outer(*pair).ravel() for pair in pairs])
    windows = sliding_window_view(gray, (size, size)).reshape(-1, size**2)
    bits = windows @ np.vstack([filters.real, filters.imag]).T > _LPQ_THRESHOLD
    codes = np.packbits(bits, axis=1, bitorder="little").ravel()
    return np.bincount(codes, minlength=2**_LPQ_BIT_COUNT) / len(codes)
