"""Reads each model family's outputs for J joints. Positions are in pixels of the model's input."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from posetk.typing import FloatArray, IntArray

_SIMCC_CELL_PIXELS = 4
_BLUR_RADIUS = 5
_BLUR_STD = 2.0
_BLURRED_RESPONSE_RANGE = (0.001, 50)
_MIN_DETERMINANT = 1e-9
"""Of the Hessian. A flatter maximum is not refined."""
_QUARTER_CELL = 0.25


class DecodedJoints(NamedTuple):
    """A model's outputs in a form common to the families."""

    positions: FloatArray
    """(J, 2) as the family's own decoder gives them."""
    scores: FloatArray
    """(J,) the peak responses: about 1 for a certain joint and 0 for an absent one."""
    responses: FloatArray
    """(J, rows, columns), not negative."""
    origin: FloatArray
    """(2,) the position of the first cell of `responses`."""
    step: float
    """The distance between cells."""


def decode_simcc(outputs: Sequence[FloatArray], input_size: IntArray) -> DecodedJoints:
    """Decode RTMPose's (J, x bins) and (J, y bins) coordinate classifications."""
    along_x, along_y = outputs
    bin_width = input_size[0] / along_x.shape[1]
    positions = np.column_stack([along_x.argmax(1), along_y.argmax(1)]) * bin_width
    scores = (along_x.max(1) + along_y.max(1)) / 2
    bins_per_cell = max(round(_SIMCC_CELL_PIXELS / bin_width), 1)
    columns, rows = (
        np.add.reduceat(np.maximum(bins, 0), np.arange(0, bins.shape[1], bins_per_cell), 1)
        for bins in outputs
    )
    origin = np.full(2, (bins_per_cell - 1) / 2 * bin_width)
    responses = rows[:, :, None] * columns[:, None]
    return DecodedJoints(positions, scores, responses, origin, bins_per_cell * bin_width)


def decode_udp_heatmaps(outputs: Sequence[FloatArray], input_size: IntArray) -> DecodedJoints:
    """Decode ViTPose's (J, rows, columns) heatmaps, whose corner cells lie on the crop's corners.

    The maximum is refined by one Newton step on the logarithm of the blurred heatmap (DARK).
    """
    (heatmaps,) = outputs
    cells, scores = _find_maxima(heatmaps)
    row_blur, column_blur = (
        _get_blur_matrix(count)[indices]
        for count, indices in zip(heatmaps.shape[1:], _get_neighbors(heatmaps, cells), strict=True)
    )
    patches = np.log((row_blur @ heatmaps @ column_blur.mT).clip(*_BLURRED_RESPONSE_RANGE))
    center = patches[:, 1, 1]
    dx, dy = _compute_differences(patches).T / 2
    dxx = patches[:, 1, 2] - 2 * center + patches[:, 1, 0]
    dyy = patches[:, 2, 1] - 2 * center + patches[:, 0, 1]
    dxy = (patches[:, 2, 2] - 2 * center + patches[:, 0, 0] - dxx - dyy) / 2
    determinants = dxx * dyy - dxy**2
    determinants[np.abs(determinants) < _MIN_DETERMINANT] = np.inf
    shifts = np.column_stack([dyy * dx - dxy * dy, dxx * dy - dxy * dx]) / determinants[:, None]
    last_cell = np.array(heatmaps.shape[:0:-1]) - 1
    steps = input_size / last_cell
    origin = (input_size - last_cell * steps.mean()) / 2
    responses = np.maximum(heatmaps, 0)
    return DecodedJoints((cells - shifts) * steps, scores, responses, origin, steps.mean())


def decode_plain_heatmaps(outputs: Sequence[FloatArray], input_size: IntArray) -> DecodedJoints:
    """Decode HRNet's (J, rows, columns) heatmaps: a quarter cell toward the higher neighbor."""
    (heatmaps,) = outputs
    cells, scores = _find_maxima(heatmaps)
    rows, columns = _get_neighbors(heatmaps, cells)
    patches = heatmaps[np.arange(len(cells))[:, None, None], rows[:, :, None], columns[:, None]]
    step = input_size[0] / heatmaps.shape[2]
    positions = (cells + _QUARTER_CELL * np.sign(_compute_differences(patches))) * step
    return DecodedJoints(positions, scores, np.maximum(heatmaps, 0), np.zeros(2), step)


DECODERS: dict[str, Callable[[Sequence[FloatArray], IntArray], DecodedJoints]] = {
    "rtmpose": decode_simcc,
    "vitpose": decode_udp_heatmaps,
    "hrnet": decode_plain_heatmaps,
}


def _find_maxima(heatmaps: FloatArray) -> tuple[IntArray, FloatArray]:
    """Return each heatmap's highest cell as (J, 2) column and row, and its (J,) value."""
    flat = heatmaps.reshape(len(heatmaps), -1)
    rows, columns = np.divmod(flat.argmax(1), heatmaps.shape[2])
    return np.column_stack([columns, rows]), flat.max(1)


def _get_neighbors(heatmaps: FloatArray, cells: IntArray) -> tuple[IntArray, IntArray]:
    """Return the (J, 3) rows and the (J, 3) columns around `cells`, repeating at the edges."""
    offsets = np.arange(-1, 2)
    rows = (cells[:, 1:] + offsets).clip(0, heatmaps.shape[1] - 1)
    return rows, (cells[:, :1] + offsets).clip(0, heatmaps.shape[2] - 1)


def _compute_differences(patches: FloatArray) -> FloatArray:
    """Return the (J, 2) central differences along x and y of (J, 3, 3) patches."""
    return np.column_stack(
        [patches[:, 1, 2] - patches[:, 1, 0], patches[:, 2, 1] - patches[:, 0, 1]]
    )


@cache
def _get_blur_matrix(count: int) -> FloatArray:
    """Return the (count, count) matrix of a Gaussian blur that reflects at the edges."""
    kernel = np.exp(-0.5 * (np.arange(-_BLUR_RADIUS, _BLUR_RADIUS + 1) / _BLUR_STD) ** 2)
    padded = np.pad(np.eye(count), ((_BLUR_RADIUS, _BLUR_RADIUS), (0, 0)), "reflect")
    windows = np.lib.stride_tricks.sliding_window_view(padded, len(kernel), 0)
    return (windows @ (kernel / kernel.sum())).astype(np.float32)
