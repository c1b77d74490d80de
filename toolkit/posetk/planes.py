"""Score planes: dense maps of log ratios that a detector computes once and parts then sample."""

from dataclasses import dataclass

import numpy as np

from posetk.compiled import kernel
from posetk.structures.grid import Grid
from posetk.typing import FloatArray, IntArray

__all__ = ["Planes"]

_INDEX_MARGIN = 1e-4
"""Keeps a sampling position below the last cell, so that the next cell exists."""
_STEP_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class Planes:
    """Maps on a regular grid over the image, sampled bilinearly and clamped at their border."""

    values: FloatArray
    """(channels, rows, columns) float32, with at least 2 rows and 2 columns."""
    origin: FloatArray
    """(2,) the position of the first cell, in image pixels."""
    step: float
    """The distance between cells, in image pixels."""

    def sample_points(self, channel: IntArray, xy: FloatArray) -> FloatArray:
        """Return each `channel` at its (..., 2) point `xy`, in image pixels. Arguments broadcast."""
        _, row_count, column_count = self.values.shape
        max_position = (column_count - 1 - _INDEX_MARGIN, row_count - 1 - _INDEX_MARGIN)
        # Unlike `clip`, these also map NaN to a valid index.
        position = np.fmin(np.fmax((xy - self.origin) / self.step, 0), max_position)
        cell = position.astype(np.intp)
        dx = position[..., 0] - cell[..., 0]
        dy = position[..., 1] - cell[..., 1]
        flat_index = (channel * row_count + cell[..., 1]) * column_count + cell[..., 0]
        top_left, top_right, bottom_left, bottom_right = (
            self.values.take(flat_index + offset)
            for offset in (0, 1, column_count, column_count + 1)
        )
        top = top_left + dx * (top_right - top_left)
        bottom = bottom_left + dx * (bottom_right - bottom_left)
        return top + dy * (bottom - top)

    def matches_grid(self, grid: Grid) -> bool:
        """Return whether the cells of `grid` are `step` apart, which `sample_grid` requires."""
        return abs(grid.stride * grid.level.scale_factor / self.step - 1) < _STEP_TOLERANCE

    def sample_grid(
        self,
        grid: Grid,
        channels: IntArray,
        offsets: FloatArray,
        weights: FloatArray,
        out: FloatArray | None = None,
    ) -> FloatArray:
        """Return (K, rows, columns): for each state of `grid`, a weighted sum of T samples.

        Args:
            grid: A grid with K states, for which `matches_grid` is true.
            channels: (K, T) the channel of each sample.
            offsets: (K, T, 2) from the part's center to each sample, in the level's pixels.
            weights: (K, T) the weight of each sample.
            out: A float32 array of the grid's shape. If given, the sums are added to it.
        """
        level = grid.level
        if not self.matches_grid(grid):
            raise ValueError(
                f"grid step must be {self.step}, got {grid.stride * level.scale_factor}"
            )
        if out is not None and out.shape != grid.shape:
            raise ValueError(f"out must have shape {grid.shape}, got {out.shape}")
        xy = (grid.first_cell + grid.shift[:, None] + offsets) * level.scale_factor + level.origin
        shifts = ((xy - self.origin) / self.step).astype(float)
        if not np.isfinite(shifts).all():
            raise ValueError(f"offsets must be finite, got {shifts[~np.isfinite(shifts)][0]}")
        sample_shape = shifts.shape[:2]
        used_channels, channel_indices = np.unique(
            np.broadcast_to(channels, sample_shape), return_inverse=True
        )
        # The kernel does not check bounds, so the planes are padded to cover every sample.
        overhang = np.subtract(grid.shape[1:], self.values.shape[1:]).max(initial=0)
        padding = int(np.abs(shifts).max() + overhang) + 2
        rows, columns = (np.arange(-padding, size + padding) for size in self.values.shape[1:])
        padded = self.values[used_channels].take(rows, 1, mode="clip").take(columns, 2, mode="clip")
        out = np.zeros(grid.shape, np.float32) if out is None else out
        kernel("posetk.kernels.planes").add_shifted(
            padded,
            np.array(channel_indices, np.int64).reshape(sample_shape),
            np.ascontiguousarray(shifts + padding),
            np.array(np.broadcast_to(weights, sample_shape), np.float32, order="C"),
            out,
        )
        return out
