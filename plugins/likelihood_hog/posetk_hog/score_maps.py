"""Interpolates detector outputs, which lie on cells at ANGLE_COUNT angles."""

from collections.abc import Iterator

import numpy as np

import posetk
from posetk.planes import Planes
from posetk.structures import PyramidLevel
from posetk.typing import FloatArray, IntArray
from posetk_hog.features import CELL_SIZE
from posetk_hog.filters import ANGLE_COUNT

_MIN_SCALE_RATIO = 0.8
"""Of a person's scale to that of the pyramid level."""


def create_cell_planes(values: FloatArray, level: PyramidLevel) -> Planes:
    """Return (channels, rows, columns) `values` of the cells of `level` as planes in the image."""
    origin = level.origin + (CELL_SIZE - 1) / 2 * level.scale_factor
    return Planes(values, origin, CELL_SIZE * level.scale_factor)


def sample_part_scores(
    planes: Planes, parts: IntArray, centers: FloatArray, angles: FloatArray
) -> FloatArray:
    """Return the (N, P) scores of (P,) `parts` at (N, P, 2) `centers` and (N, P) `angles`."""
    channels, weights = _compute_angle_weights(parts, angles)
    return (planes.sample_points(channels, centers[:, :, None]) * weights).sum(2)


def sample_part_map(planes: Planes, part: int, grid: posetk.Grid) -> FloatArray:
    """Return the (states, rows, columns) scores of `part` on `grid`."""
    channels, weights = _compute_angle_weights(part, grid.angle)
    return planes.sample_grid(grid, channels, np.zeros((1, 2, 2)), weights)


def _compute_angle_weights(part: int | IntArray, angles: FloatArray) -> tuple[IntArray, FloatArray]:
    """Return the (..., 2) channels on either side of each angle, and their linear weights."""
    positions = angles * (ANGLE_COUNT / (2 * np.pi))
    lower = np.floor(positions)
    angle_indices = (lower.astype(np.intp)[..., None] + (0, 1)) % ANGLE_COUNT
    channels = angle_indices + np.expand_dims(part, -1) * ANGLE_COUNT
    return channels, np.abs((positions - lower)[..., None] - (1, 0))


def iter_matching_levels(
    scene: posetk.Scene, scales: FloatArray
) -> Iterator[tuple[PyramidLevel, IntArray]]:
    """Yield `scene.levels`, without the people who are too small for a fixed-size detector."""
    rows = np.flatnonzero(scales >= _MIN_SCALE_RATIO * scene.min_level_scale)
    for level, indices in scene.levels(scales[rows]):
        yield level, rows[indices]
