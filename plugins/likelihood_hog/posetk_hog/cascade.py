"""Linear filters, forests that revise their log odds in turn, and a last forest for the joints."""

import math
from dataclasses import dataclass, field

import numpy as np

from posetk.runtime import get_thread_count, map_in_threads
from posetk.typing import Array, FloatArray, IntArray
from posetk_hog.channels import ChannelLayout, ChannelStack, JointOffset
from posetk_hog.features import compute_cell_features
from posetk_hog.filters import ANGLE_COUNT, FilterBank
from posetk_hog.forest import Forest

MIN_LOG_ODDS = -5.0
"""Cells and angles at which every part scores below this are not revised."""
SHRINKAGE_FACTOR = 0.7
_MAX_REVISED_FRACTION = 0.15
_CHUNK_SIZE = 1024
"""In cells."""


@dataclass(eq=False)
class Cascade:
    """The stages of `boosted`. Their log odds are (parts * ANGLE_COUNT, rows, columns)."""

    layout: ChannelLayout
    filters: FilterBank
    joint_offsets: list[JointOffset]
    forests: list[Forest] = field(default_factory=list)

    def predict_log_odds(self, pixels: Array) -> tuple[FloatArray, ChannelStack]:
        """Return the log odds after every forest, and a stack not yet updated with them."""
        features = compute_cell_features(pixels)
        log_odds = self.filters.apply_filters(features)
        stack = ChannelStack(self.layout, features)
        for forest in self.forests:
            stack.update_score_channels(log_odds)
            _apply_forest(forest, log_odds.reshape(self.layout.part_count, ANGLE_COUNT, -1), stack)
        return log_odds, stack

    def predict_joint_ratios(
        self, forest: Forest, log_odds: FloatArray, stack: ChannelStack
    ) -> FloatArray:
        """Return the (joints, rows, columns) log ratios of the joint `forest`."""
        stack.update_score_channels(log_odds, self.joint_offsets)
        cells = np.arange(log_odds[0].size)
        chunk_count = max(get_thread_count(), math.ceil(len(cells) / _CHUNK_SIZE))
        chunks = np.array_split(cells, min(chunk_count, len(cells)))
        ratios = np.concatenate(map_in_threads(lambda chunk: forest.predict(stack, chunk), chunks))
        ratios = np.ascontiguousarray(ratios[:, : self.layout.joint_count].T)
        return ratios.reshape(-1, *stack.shape)


def select_top_cells(log_odds: FloatArray) -> tuple[IntArray, IntArray]:
    """Return the angle indices and cells of (parts, angles, cells) `log_odds` to be revised."""
    max_log_odds = log_odds.max(0)
    rank = int(max_log_odds.size * (1 - _MAX_REVISED_FRACTION))
    threshold = max(np.partition(max_log_odds.ravel(), rank)[rank], MIN_LOG_ODDS)
    angle_indices, cells = np.nonzero(max_log_odds > threshold)
    return angle_indices, cells


def shrink_log_odds(log_odds: FloatArray) -> FloatArray:
    """Shrink `log_odds` above MIN_LOG_ODDS toward it by SHRINKAGE_FACTOR.

    This offsets the previous stage's overconfidence on its training data.
    """
    return np.minimum(log_odds, MIN_LOG_ODDS + SHRINKAGE_FACTOR * (log_odds - MIN_LOG_ODDS))


def _apply_forest(forest: Forest, log_odds: FloatArray, stack: ChannelStack) -> None:
    """Revise the top cells of (parts, angles, cells) `log_odds` in place."""
    angle_indices, cells = select_top_cells(log_odds)

    def process_angle(angle_index: int) -> None:
        angle_cells = cells[angle_indices == angle_index]
        scores = log_odds[:, angle_index]
        for start in range(0, len(angle_cells), _CHUNK_SIZE):
            chunk = angle_cells[start : start + _CHUNK_SIZE]
            residuals = forest.predict(stack, chunk, angle_index)[:, : len(log_odds)].T
            scores[:, chunk] = shrink_log_odds(scores[:, chunk]) + residuals

    map_in_threads(process_angle, range(ANGLE_COUNT))
