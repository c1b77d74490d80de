"""Quantization of colors into intensity-chromaticity bins (Roberts et al., section 5.1)."""

from functools import cache
from typing import NamedTuple

import numpy as np

from posetk.ops.geometry import interpolate_table
from posetk.structures.scene import PyramidLevel, Scene
from posetk.typing import Array, FloatArray

CALIBRATED_BINS = (2, 4, 8, 16)
"""The bin counts at which ratio curves are fitted, as similarity decreases with the count."""
_CHROMATICITY_RANGE = 0.6
"""The width of the interval around gray that the bins cover. Few real colors are outside it."""
_CHANNEL_OFFSET = 8
"""Gray levels added to each channel, so that noise in dark pixels is not a saturated color."""
_CHANNEL_VALUE_COUNT = 256
_CHANNEL_SUM_COUNT = 3 * 255 + 1
_SIMD_WIDTH = 8


class IndexedImage(NamedTuple):
    """A pyramid level's color bins, renumbered without gaps, because an image uses few of them."""

    indices: Array
    """(rows + 2, columns + 2) uint16, with a one-pixel border of `color_count`."""
    color_count: int
    """The number of bins in use, rounded up to a whole number of SIMD vectors."""


def compute_color_bins(level: PyramidLevel, bins: int) -> Array:
    """Return (rows, columns) uint16: each pixel's bin, of `bins` ** 3."""
    red, green, blue = (level.pixels[..., channel].astype(np.int32) for channel in range(3))
    channel_sum = red + green + blue
    intensity_table, chromaticity_table = _create_lookup_tables(bins)
    offset = channel_sum * _CHANNEL_VALUE_COUNT
    leading_digits = intensity_table[channel_sum] + chromaticity_table[offset + red]
    return leading_digits * bins + chromaticity_table[offset + green]


def compute_indexed_image(scene: Scene, level: PyramidLevel, bins: int) -> IndexedImage:
    """Return the colors of `level` with `bins` bins on each axis. It is cached on `scene`."""

    def renumber_bins() -> IndexedImage:
        color_bins = compute_color_bins(level, bins)
        used_counts = np.cumsum(np.bincount(color_bins.ravel()) > 0)
        color_count = -(-int(used_counts[-1]) // _SIMD_WIDTH) * _SIMD_WIDTH
        indices = (used_counts - 1).astype(np.uint16).take(color_bins)
        return IndexedImage(np.pad(indices, 1, constant_values=color_count), color_count)

    return scene.derive((IndexedImage, level, bins), renumber_bins)


def interpolate_curves(curves: FloatArray, bins: int) -> FloatArray:
    """Return (P, 4) ratio curves for `bins`, from (len(CALIBRATED_BINS), P, 4) `curves`."""
    return interpolate_table(np.log(bins), np.log(CALIBRATED_BINS), curves).astype(np.float32)


@cache
def _create_lookup_tables(bins: int) -> tuple[Array, Array]:
    """Return `bins` times the intensity bin by channel sum, and the chromaticity bin by both."""
    sums = np.arange(_CHANNEL_SUM_COUNT, dtype=np.float32)
    values = np.arange(_CHANNEL_VALUE_COUNT, dtype=np.float32)
    chromaticity = (values + _CHANNEL_OFFSET) / (sums[:, None] + 3 * _CHANNEL_OFFSET)
    # Gray is at the center of a bin, so that noise does not split it between two.
    position = (chromaticity - 1 / 3) * bins / _CHROMATICITY_RANGE + (bins - 1) // 2 + 0.5
    intensity_table = (sums * bins // _CHANNEL_SUM_COUNT * bins).astype(np.uint16)
    return intensity_table, position.clip(0, bins - 1).astype(np.uint16).ravel()
