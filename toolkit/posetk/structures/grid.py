"""Search spaces for a part: a dense `Grid`, or a few `Candidates`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from posetk.structures.pose import Batch, Skeleton
from posetk.structures.scene import PyramidLevel
from posetk.typing import FloatArray, IntArray

_CHUNK_SIZE = 8192


@dataclass(frozen=True, eq=False)
class Grid:
    """K states of a part, at every cell of a regular grid over a pyramid level."""

    level: PyramidLevel
    """The level, whose `scale_factor` is also the part's scale."""
    stride: int
    """The distance between cells, in the level's pixels."""
    angle: FloatArray
    """(K,) each state's angle in radians."""
    elongation: FloatArray
    """(K,) each state's elongation."""
    shift: FloatArray
    """(K, 2) each state's offset from a cell to the part's center, in the level's pixels."""

    @classmethod
    def from_angles(cls, level: PyramidLevel, stride: int, count: int) -> Grid:
        """Return the grid of `count` evenly spaced angles, with elongation 1 and no shift."""
        angles = np.arange(count) * 2 * np.pi / count
        return cls(level, stride, angles, np.ones(count), np.zeros((count, 2)))

    @property
    def shape(self) -> tuple[int, int, int]:
        """The numbers of states, rows and columns."""
        row_count, column_count = (-(-size // self.stride) for size in self.level.pixels.shape[:2])
        return len(self.angle), row_count, column_count

    @property
    def first_cell(self) -> float:
        """The x, which is also the y, of the first cell in the level's pixels."""
        return (self.stride - 1) / 2

    def place_part(
        self, batch: Batch, part: int, state: IntArray, row: IntArray, column: IntArray
    ) -> None:
        """Set `part` in each row of `batch` to the given (N,) state, row and column of the grid."""
        cell = np.stack([column, row], axis=-1) * self.stride + self.first_cell
        center = cell + self.shift[state]
        batch.centre[:, part] = center * self.level.scale_factor + self.level.origin
        batch.angle[:, part] = self.angle[state]
        batch.elongation[:, part] = self.elongation[state]
        batch.present[:, part] = True

    def create_batch(self, skeleton: Skeleton, part: int, flat_indices: IntArray) -> Batch:
        """Return a batch with `part` alone at each of the (N,) `flat_indices` into `shape`."""
        batch = Batch.empty(skeleton, len(flat_indices), self.level.scale_factor)
        self.place_part(batch, part, *np.unravel_index(flat_indices, self.shape))
        return batch

    def iter_batches(self, skeleton: Skeleton, part: int) -> Iterator[Batch]:
        """Yield batches of bounded size with `part` alone at every flat index, in order."""
        size = int(np.prod(self.shape))
        for start in range(0, size, _CHUNK_SIZE):
            yield self.create_batch(
                skeleton, part, np.arange(start, min(start + _CHUNK_SIZE, size))
            )


@dataclass(frozen=True, eq=False)
class Candidates:
    """K candidates for each part of one person. A searcher may take each part from any row."""

    batch: Batch
    """The candidates, as K rows."""
    scores: FloatArray
    """(K, P) each candidate's log ratio."""
