"""The forests' input: cell features and the previous stage's log odds, as uint8 channels.

Split features are defined in a part's own frame and rotated to each angle, so that one forest
serves all angles.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from posetk.typing import Array, FloatArray, IntArray
from posetk_hog.features import CHANNEL_COUNT, ORIENTATION_COUNT, smooth_binomial
from posetk_hog.filters import ANGLE_COUNT

MAX_OFFSET = 16
"""The greatest distance, in cells, at which a split feature reads a channel."""
_ANGLES = np.arange(ANGLE_COUNT) * 2 * np.pi / ANGLE_COUNT
_DIRECTIONS = np.column_stack([np.sin(_ANGLES), np.cos(_ANGLES)])
_COLOR_CHANNEL_COUNT = CHANNEL_COUNT - ORIENTATION_COUNT - 2


class _Quantizer(NamedTuple):
    gain: float
    zero_point: float

    def quantize(self, values: FloatArray) -> Array:
        scaled = values * np.float32(self.gain) + np.float32(self.zero_point)
        return scaled.clip(0, 255).astype(np.uint8)


_FEATURE_QUANTIZER = _Quantizer(gain=48, zero_point=110)
_COSINE_QUANTIZER = _Quantizer(gain=127, zero_point=128)
_LOG_ODDS_QUANTIZER = _Quantizer(gain=22, zero_point=220)


class JointOffset(NamedTuple):
    """A part's vote for a joint, `distance` cells along the part from its center."""

    joint: int
    part: int
    distance: float


class ChannelGroup(NamedTuple):
    """Consecutive channels of one kind."""

    channel_count: int
    period: int
    """Rotation by one angle moves to the next channel of a cycle this long, or if negative, back."""
    offset_std: float
    """Training: the standard deviation, in cells, of the offsets of its split features."""
    sampling_weight: float
    """Training: the relative frequency of its split features."""


@dataclass(frozen=True)
class ChannelLayout:
    """The order of the channels for a skeleton."""

    part_count: int
    joint_count: int

    @cached_property
    def groups(self) -> dict[str, ChannelGroup]:
        """The groups, in channel order."""
        filter_count = self.part_count * ANGLE_COUNT
        return {
            "orientations": ChannelGroup(ORIENTATION_COUNT, -ORIENTATION_COUNT, 2.2, 18),
            "gradients": ChannelGroup(ANGLE_COUNT, ANGLE_COUNT, 2.2, 5),
            "colors": ChannelGroup(_COLOR_CHANNEL_COUNT, 1, 2.2, 8),
            "smoothed_orientations": ChannelGroup(ORIENTATION_COUNT, -ORIENTATION_COUNT, 4, 9),
            "smoothed_colors": ChannelGroup(_COLOR_CHANNEL_COUNT, 1, 4.5, 6),
            "angle": ChannelGroup(ANGLE_COUNT, ANGLE_COUNT, 0, 1),
            "log_odds": ChannelGroup(filter_count, ANGLE_COUNT, 1.5, 12),
            "dilated_log_odds": ChannelGroup(filter_count, ANGLE_COUNT, 5, 20),
            "max_log_odds": ChannelGroup(self.part_count, 1, 4, 6),
            "dilated_max_log_odds": ChannelGroup(self.part_count, 1, 8, 9),
            "relative_max_log_odds": ChannelGroup(self.part_count, 1, 2, 2),
            "joint_votes": ChannelGroup(self.joint_count, 1, 3, 4),
        }

    @cached_property
    def starts(self) -> IntArray:
        """Each group's first channel, followed by the number of channels."""
        return np.cumsum([0, *(group.channel_count for group in self.groups.values())])

    def get_start(self, group: str) -> int:
        """Return the first channel of `group`."""
        return int(self.starts[list(self.groups).index(group)])

    def rotate_features(self, split_features: Array) -> Array:
        """Return (ANGLE_COUNT, ..., 3) channels, row offsets and column offsets.

        `split_features` are (..., 3) channels, axial offsets and lateral offsets.
        """
        channels, axial, lateral = np.moveaxis(split_features.astype(np.int32), -1, 0)
        is_invalid = (channels < 0) | (channels >= self.starts[-1])
        if is_invalid.any():
            raise ValueError(
                f"split channel index {channels[is_invalid][0]} is outside [0, {self.starts[-1]})"
            )
        if (max_offset := np.hypot(axial, lateral).max()) > MAX_OFFSET:
            raise ValueError(f"split offsets must be <= {MAX_OFFSET} cells, got {max_offset:.1f}")
        groups = np.searchsorted(self.starts, channels, "right") - 1
        periods = np.array([group.period for group in self.groups.values()])[groups]
        phases = (channels - self.starts[groups]) % abs(periods)
        rotated = np.empty((ANGLE_COUNT, *split_features.shape), np.int16)
        for index, (sin, cos) in enumerate(_DIRECTIONS):
            rotated_phases = (phases + index * np.sign(periods)) % abs(periods)
            rotated[index, ..., 0] = channels - phases + rotated_phases
            rotated[index, ..., 1] = np.rint(cos * axial - sin * lateral)
            rotated[index, ..., 2] = np.rint(cos * lateral + sin * axial)
        return rotated


class ChannelStack:
    """The channels of one image's (rows, columns, C) cell `features`, padded by MAX_OFFSET."""

    def __init__(self, layout: ChannelLayout, features: FloatArray) -> None:
        self.layout = layout
        self.shape = features.shape[:2]
        self.channels = np.zeros((layout.starts[-1], *np.add(self.shape, 2 * MAX_OFFSET)), np.uint8)
        gradients = features[..., ORIENTATION_COUNT : ORIENTATION_COUNT + 2]
        smoothed = smooth_binomial(features)
        groups = (
            features[..., :ORIENTATION_COUNT],
            gradients @ _DIRECTIONS.T.astype(np.float32),
            features[..., -_COLOR_CHANNEL_COUNT:],
            smoothed[..., :ORIENTATION_COUNT],
            smoothed[..., -_COLOR_CHANNEL_COUNT:],
        )
        appearance = _FEATURE_QUANTIZER.quantize(np.concatenate(groups, axis=2)).transpose(2, 0, 1)
        # With zero padding, the border of tightly cropped training images would locate head and feet.
        padding = ((0, 0), (MAX_OFFSET, MAX_OFFSET), (MAX_OFFSET, MAX_OFFSET))
        start = layout.get_start("angle")
        self.channels[:start] = np.pad(appearance, padding, mode="edge")
        cosines = _COSINE_QUANTIZER.quantize(np.cos(_ANGLES))
        self.channels[start : start + ANGLE_COUNT] = cosines[:, None, None]

    def update_score_channels(
        self, log_odds: FloatArray, joint_offsets: Sequence[JointOffset] = ()
    ) -> None:
        """Fill the channels that derive from (parts * ANGLE_COUNT, rows, columns) `log_odds`."""
        row_count, column_count = self.shape
        scores = _LOG_ODDS_QUANTIZER.quantize(log_odds)
        part_scores = scores.reshape(-1, ANGLE_COUNT, row_count, column_count)
        neighbor_scores = np.maximum(np.roll(part_scores, 1, 1), np.roll(part_scores, -1, 1))
        dilated_scores = _dilate(np.maximum(part_scores, neighbor_scores).reshape(scores.shape), 1)
        max_scores = part_scores.max(1)
        dilated_max = _dilate(_dilate(max_scores, 1), 2)
        regional_max = _dilate(_dilate(dilated_max, 6), 10)
        relative_max = 255 - np.minimum(regional_max - max_scores, 127) * 2
        start = self.layout.get_start("log_odds")
        stop = self.layout.get_start("joint_votes")
        self.channels[start:stop, MAX_OFFSET:-MAX_OFFSET, MAX_OFFSET:-MAX_OFFSET] = np.concatenate(
            [scores, dilated_scores, max_scores, dilated_max, relative_max]
        )

        votes = self.channels[stop:]
        for joint, part, distance in joint_offsets:
            offsets = np.rint(_DIRECTIONS * np.clip(distance, -MAX_OFFSET, MAX_OFFSET)) + MAX_OFFSET
            corners = offsets.astype(int).tolist()
            for angle_scores, (left, top) in zip(part_scores[part], corners, strict=True):
                target = votes[joint, top : top + row_count, left : left + column_count]
                np.maximum(target, angle_scores, out=target)

    def compute_window_starts(self, cells: IntArray) -> IntArray:
        """Return the flat index, in a padded channel, of the window around each row-major cell."""
        return cells // self.shape[1] * self.channels.shape[2] + cells % self.shape[1]

    def compute_flat_offsets(self, rotated_features: Array) -> Array:
        """Return where (..., 3) `rotated_features` read the flat channels, from a window's start."""
        _, height, width = self.channels.shape
        channel, dy, dx = np.moveaxis(rotated_features.astype(np.int32), -1, 0)
        offsets = (channel * height + dy + MAX_OFFSET) * width + dx + MAX_OFFSET
        return offsets.astype(np.uint32, order="C")


def _dilate(channels: Array, step: int) -> Array:
    """Return the maximum over a 3x3 neighborhood whose cells are `step` apart."""
    vertical = channels.copy()
    np.maximum(vertical[:, step:], channels[:, :-step], out=vertical[:, step:])
    np.maximum(vertical[:, :-step], channels[:, step:], out=vertical[:, :-step])
    dilated = vertical.copy()
    np.maximum(dilated[..., step:], vertical[..., :-step], out=dilated[..., step:])
    np.maximum(dilated[..., :-step], vertical[..., step:], out=dilated[..., :-step])
    return dilated
