"""The recent estimates of one track, and the smoothed estimate that they give for a frame."""

from collections import deque
from dataclasses import replace
from typing import NamedTuple

import numpy as np

import posetk
from posetk.ops import corners_to_xywh
from posetk.structures import VISIBILITY_THRESHOLD, Box
from posetk.typing import Array, BoolArray, FloatArray
from posetk_smoothing.options import SmoothingOptions
from posetk_smoothing.regression import HISTORY_SECONDS, smooth_joints
from posetk_smoothing.sides import SideResolver, SideStep

_HIDDEN_WEIGHT = 0.05
"""The weight of a joint with visibility 0, relative to one with visibility 1."""
_MIN_WEIGHT = 1e-4
_CARRIED_CONFIDENCE = 0.5
"""Multiplies the confidence of a joint, and the score of a person, taken from another frame."""
_BOX_SECONDS = 0.08


class _Sample(NamedTuple):
    time: float
    estimate: posetk.Estimate
    points: Array
    """(J,) complex pixels; 0 where unknown."""
    weights: FloatArray
    """(J,) 0 where unknown."""
    corners: FloatArray
    side_step: SideStep


class TrackHistory:
    """A track's samples, from HISTORY_SECONDS before the frame being smoothed to the newest."""

    def __init__(self, options: SmoothingOptions, sides: SideResolver) -> None:
        self._options = options
        self._sides = sides
        self._samples: deque[_Sample] = deque()

    def __len__(self) -> int:
        return len(self._samples)

    def append(self, time: float, estimate: posetk.Estimate) -> None:
        """Add the track's estimate in the newest frame."""
        points = estimate.joints[:, 0] + 1j * estimate.joints[:, 1].astype(float)
        is_known = np.isfinite(points)
        points = np.where(is_known, points, 0)
        weights = estimate.confidence**2 * (
            _HIDDEN_WEIGHT + (1 - _HIDDEN_WEIGHT) * estimate.visibility
        )
        weights = np.fmax(weights.astype(float), _MIN_WEIGHT) * is_known
        if self._samples:
            previous = self._samples[-1]
            side_step = self._sides.extend_path(
                previous.side_step,
                np.array([previous.points, points]) / _get_height(estimate),
                np.array([previous.weights, weights]),
                time - previous.time,
            )
        else:
            side_step = self._sides.start_path()
        self._samples.append(
            _Sample(time, estimate, points, weights, estimate.compute_corners(), side_step)
        )

    def discard_expired(self, time: float) -> None:
        """Drop the samples that no frame from `time` on can use."""
        while self._samples and self._samples[0].time < time - HISTORY_SECONDS:
            self._samples.popleft()

    def compute_estimate(self, time: float) -> posetk.Estimate:
        """Return the smoothed estimate at `time`, which lies at or between samples."""
        samples = list(self._samples)
        times = np.array([sample.time for sample in samples]) - time
        nearest = int(np.abs(times).argmin())
        estimate = samples[nearest].estimate
        points = np.array([sample.points for sample in samples])
        weights = np.array([sample.weights for sample in samples])
        visibility = np.array([sample.estimate.visibility for sample in samples])
        confidence = np.array([sample.estimate.confidence for sample in samples])

        is_exchanged = self._sides.backtrack([sample.side_step for sample in samples])
        if is_exchanged.any():
            orders = self._sides.get_joint_order(is_exchanged)
            points, weights, visibility, confidence = (
                np.take_along_axis(values, orders, 1)
                for values in (points, weights, visibility, confidence)
            )
            estimate = estimate.permute_labels(
                orders[nearest], self._sides.get_part_order(is_exchanged[nearest])
            )

        is_measured = (weights[nearest] > 0) & (times[nearest] == 0)
        is_recent = (times <= 0) & (times >= -self._options.max_hidden_seconds)
        was_seen = ((weights > 0) & (visibility >= VISIBILITY_THRESHOLD))[is_recent].any(0)
        is_hidden = ~is_measured | (visibility[nearest] < VISIBILITY_THRESHOLD)
        is_located = (weights[nearest] > 0) | was_seen

        height = _get_height(estimate)
        smoothed = height * smooth_joints(times, points / height, weights, self._options.strength)
        joints = np.where(
            is_located[:, None], np.column_stack([smoothed.real, smoothed.imag]), np.nan
        )
        recent_confidence = (confidence * (weights > 0))[is_recent].max(0, initial=0)
        revised = replace(
            _move_joints(estimate, joints, is_carried=is_hidden & was_seen),
            confidence=np.where(
                is_measured, estimate.confidence, _CARRIED_CONFIDENCE * recent_confidence
            ),
            visibility=np.where(is_measured, estimate.visibility, 0),
            box=estimate.box and _smooth_box(times, samples, points, weights, smoothed),
        )
        return revised if times[nearest] == 0 else _mark_unobserved(revised)


def _get_height(estimate: posetk.Estimate) -> float:
    return max(float(estimate.pose.scale[0]) * estimate.pose.skeleton.height, 1)


def _smooth_box(
    times: FloatArray, samples: list[_Sample], points: Array, weights: FloatArray, joints: Array
) -> Box:
    """Average the samples' boxes, each moved by the mean displacement from its joints to `joints`."""
    shifts = ((joints - points) * weights).sum(1) / np.maximum(weights.sum(1), _MIN_WEIGHT)
    corners = np.array([sample.corners for sample in samples])
    corners += np.column_stack([shifts.real, shifts.imag] * 2)
    squared_times = (times / _BOX_SECONDS) ** 2
    kernel = np.exp((squared_times.min() - squared_times) / 2)
    return tuple(corners_to_xywh(kernel @ corners / kernel.sum()).tolist())


def _move_joints(
    estimate: posetk.Estimate, joints: FloatArray, is_carried: BoolArray
) -> posetk.Estimate:
    """Return a copy with the parts between (J, 2) `joints`, inferred where an end is carried."""
    pose = estimate.pose
    skeleton = pose.skeleton
    ends = skeleton.compute_endpoints(joints)
    # A part that is present keeps an end whose joint is unknown.
    ends = np.where(np.isnan(ends) & pose.present[0, :, None, None], pose.ends()[0], ends)
    has_carried_end = np.any(is_carried[skeleton.end_joints].all(2), axis=1)
    moved = posetk.Batch.from_ends(skeleton, ends[None], pose.scale)
    moved.present[:] &= pose.present | has_carried_end
    moved.layer[:] = pose.layer
    source = np.where(has_carried_end, "inferred", estimate.source)
    return replace(estimate, pose=moved, joints=joints, source=source)


def _mark_unobserved(estimate: posetk.Estimate) -> posetk.Estimate:
    """Return a copy without the evidence of the frame that it was taken from."""
    return replace(
        estimate,
        source=np.full_like(estimate.source, "inferred"),
        evidence=np.zeros_like(estimate.evidence),
        terms={},
        score=_CARRIED_CONFIDENCE * estimate.score,
    )
