"""A boosted forest that reads a channel stack at offsets from a cell, rotated to an angle."""

from collections.abc import Mapping
from typing import Self

import numpy as np

from posetk.compiled import kernel
from posetk.typing import Array, FloatArray, IntArray
from posetk_hog.channels import ChannelLayout, ChannelStack

KERNEL = "posetk_hog.forest_kernel"
OUTPUT_BLOCK_SIZE = 16
"""The number of outputs is padded to a multiple of this."""
LEAF_UNIT = 1 / 256
"""The log odds of one step of a leaf's int8 value."""
_CELL_BLOCK_SIZE = 8
_LANES_PER_WORD = 4
_LANE_BITS = 16
_LANE_BIAS = 2**15
_MODEL_KEYS = ("tests", "thresholds", "leaves")


class Forest:
    """T complete trees of L leaves. Nodes count from 1, so each tree's entry 0 is unused.

    Args:
        layout: The channels that the trees read.
        split_features: (T, L, 3) channels, and axial and lateral offsets in cells.
        thresholds: (T, L)
        leaves: (T, L, outputs), in units of LEAF_UNIT.
    """

    def __init__(
        self, layout: ChannelLayout, split_features: Array, thresholds: Array, leaves: Array
    ) -> None:
        _validate_shapes(split_features, thresholds, leaves)
        self.split_features = split_features
        self.thresholds = np.ascontiguousarray(thresholds, np.uint8)
        self.leaves = leaves.astype(np.int8, copy=False)
        self.output_count = leaves.shape[2]
        # Split features recur, so only the distinct ones are rotated and located for each image.
        features = split_features.reshape(-1, 3).astype(np.int64)
        keys = (features[:, 0] << 32) + (features[:, 1] << 16) + features[:, 2]
        _, first_rows, self._feature_indices = np.unique(
            keys, return_index=True, return_inverse=True
        )
        self._rotated_features = layout.rotate_features(features[first_rows])
        # Four outputs share the 16-bit lanes of a word, to be added at once. Unsigned sums may wrap.
        lanes = self.leaves.reshape(
            *thresholds.shape, -1, OUTPUT_BLOCK_SIZE // _LANES_PER_WORD, _LANES_PER_WORD
        )
        words = sum(
            lanes[..., lane].astype(np.int64) << _LANE_BITS * lane
            for lane in range(_LANES_PER_WORD)
        )
        self._packed_leaves = np.ascontiguousarray(np.swapaxes(words, 1, 2)).view(np.uint64)

    @classmethod
    def from_model(cls, layout: ChannelLayout, model: Mapping[str, Array], stage: int) -> Self:
        """Return the forest that `to_model(stage)` stored."""
        return cls(layout, *(model[f"{stage}/{key}"] for key in _MODEL_KEYS))

    def to_model(self, stage: int) -> dict[str, Array]:
        """Return the arrays, under the model file's keys for `stage`."""
        arrays = (self.split_features, self.thresholds, self.leaves)
        return {f"{stage}/{key}": array for key, array in zip(_MODEL_KEYS, arrays, strict=True)}

    def predict(self, stack: ChannelStack, cells: IntArray, angle_index: int = 0) -> FloatArray:
        """Return the (len(cells), outputs) sums of the trees at row-major `cells`."""
        cell_count = stack.shape[0] * stack.shape[1]
        if len(cells) and not 0 <= cells.min() <= cells.max() < cell_count:
            raise IndexError(
                f"cells must be in [0, {cell_count}), got {cells.min()}..{cells.max()}"
            )
        offsets = stack.compute_flat_offsets(self._rotated_features[angle_index])
        offsets = offsets.take(self._feature_indices.reshape(self.thresholds.shape))
        window_starts = np.zeros(len(cells) + -len(cells) % _CELL_BLOCK_SIZE, np.uint32)
        window_starts[: len(cells)] = stack.compute_window_starts(cells)
        # Lanes start at half their range, so that none borrows from its neighbor.
        shape = (self._packed_leaves.shape[1], len(window_starts), OUTPUT_BLOCK_SIZE)
        sums = np.full(shape, _LANE_BIAS, np.uint16)
        kernel(KERNEL).add_leaves(
            stack.channels.reshape(-1),
            window_starts,
            offsets,
            self.thresholds,
            self._packed_leaves,
            sums.view(np.uint64),
        )
        return np.hstack([*sums[:, : len(cells)] - np.float32(_LANE_BIAS)]) * np.float32(LEAF_UNIT)


def _validate_shapes(split_features: Array, thresholds: Array, leaves: Array) -> None:
    tree_count, leaf_count, output_count = leaves.shape
    shape = (tree_count, leaf_count)
    if split_features.shape != (*shape, 3) or thresholds.shape != shape:
        raise ValueError(
            f"split features {split_features.shape} and thresholds {thresholds.shape} do not match "
            f"leaves {leaves.shape}"
        )
    if leaf_count < 2 or leaf_count.bit_count() != 1:
        raise ValueError(f"the leaf count must be a power of two >= 2, got {leaf_count}")
    if output_count % OUTPUT_BLOCK_SIZE:
        raise ValueError(
            f"the output count must be a multiple of {OUTPUT_BLOCK_SIZE}, got {output_count}"
        )
