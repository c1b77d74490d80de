"""One person's history, and how well a new observation continues it."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

import posetk
from posetk.typing import FloatArray
from posetk_tracking.appearance import Appearance, measure_appearance
from posetk_tracking.motion import MotionModel

_APPEARANCE_SLOPE = 18.0
_NEUTRAL_APPEARANCE = 0.66
"""The Bhattacharyya coefficient at which the same and another person are equally probable."""
_MIN_APPEARANCE_RATE = 0.1
_POSE_SLOPE = 4.0
_NEUTRAL_POSE = 0.4
_POSE_SD = 0.06
"""How far a joint moves between frames, as a fraction of the person's size."""
_POSE_MEMORY_SECONDS = 0.3
_MIN_RELATIVE_CONFIDENCE = 0.5
"""Of the most confident joint's confidence: joints below this do not move a predicted box."""


@dataclass(eq=False)
class Observation:
    """A person in one frame."""

    estimate: posetk.Estimate
    corners: FloatArray
    """(4,) left, top, right and bottom."""
    appearance: Appearance | None
    """None in a frame that was searched only inside predicted boxes."""

    @classmethod
    def from_detection(cls, scene: posetk.Scene, estimate: posetk.Estimate) -> Self:
        """Measure a person who was found by searching the whole frame."""
        corners = estimate.compute_corners()
        if estimate.box is None:
            # The joints' extent depends on which parts were found; the person's height does not.
            height = estimate.pose.scale[0] * estimate.pose.skeleton.height
            padding = max(height - (corners[2:] - corners[:2]).max(), 0) / 2
            corners = corners + padding * np.array([-1, -1, 1, 1])
        return cls(estimate, corners, measure_appearance(scene, estimate))


class Track:
    """The motion, appearance and latest pose of one person."""

    def __init__(self, observation: Observation, time: float) -> None:
        assert observation.appearance is not None
        self.track_id: int | None = None
        """None until the track is confirmed."""
        self.motion = MotionModel(observation.corners)
        self.latest = observation
        self.last_seen_time = time
        self.frame_count = 1.0
        """Frames in which the person was found; a doubtful one counts as a fraction."""
        self._appearance = observation.appearance
        self._appearance_count = 1
        self._latest_detection = observation

    def compute_log_ratios(self, observations: list[Observation], time: float) -> FloatArray:
        """Return the (N,) log ratios that each observation is this person and not another."""
        corners = np.array([observation.corners for observation in observations])
        log_ratios = self.motion.compute_log_ratios(corners)
        log_ratios += self._compare_poses(observations, time - self.last_seen_time)
        for index, observation in enumerate(observations):
            # Appearance cannot outweigh a motion that is this improbable.
            if observation.appearance is not None and log_ratios[index] > -_APPEARANCE_SLOPE / 2:
                similarity, weight = self._appearance.compare(observation.appearance)
                log_ratios[index] += (
                    _APPEARANCE_SLOPE * math.sqrt(weight) * (similarity - _NEUTRAL_APPEARANCE)
                )
        return log_ratios

    def update(self, observation: Observation, time: float) -> None:
        """Continue the track with an observation made at `time` seconds."""
        if observation.appearance is None:
            # The estimate's box is only the prediction: move it to where the joints were found.
            observation.corners = _move_box(self._latest_detection, observation.estimate)
        else:
            self._latest_detection = observation
            self._appearance_count += 1
            rate = max(1 / self._appearance_count, _MIN_APPEARANCE_RATE)
            self._appearance = self._appearance.blend(observation.appearance, rate)
        self.motion.update(observation.corners)
        self.latest = observation
        self.last_seen_time = time
        self.frame_count += 1

    def predict_corners(self, seconds: float) -> FloatArray:
        """Return the (4,) box that is expected `seconds` after the latest observation."""
        return self.latest.corners + np.tile(self.motion.velocity * seconds, 2)

    def _compare_poses(self, observations: list[Observation], seconds: float) -> FloatArray:
        """Return (N,) log ratios from the joints' distances to the latest pose, moved forward."""
        previous = self.latest.estimate
        expected = previous.joints + self.motion.velocity * seconds
        joints = np.array([observation.estimate.joints for observation in observations])
        mirrored = joints[:, previous.pose.skeleton.mirror_joints]
        squared_distances = np.fmin(
            ((joints - expected) ** 2).sum(2), ((mirrored - expected) ** 2).sum(2)
        )
        similarities = np.exp(-squared_distances / (2 * (_POSE_SD * self.motion.size) ** 2))
        weights = np.isfinite(similarities) * previous.confidence
        similarity = (np.nan_to_num(similarities) * weights).sum(1) / np.maximum(
            weights.sum(1), 1e-6
        )
        return (
            _POSE_SLOPE * math.exp(-seconds / _POSE_MEMORY_SECONDS) * (similarity - _NEUTRAL_POSE)
        )


def _move_box(detection: Observation, estimate: posetk.Estimate) -> FloatArray:
    """Return the detection's (4,) corners, each edge moved as far as the outermost joint has.

    Only joints that are confident in both estimates count, so a lost joint does not shrink the box.
    """
    joints = np.array([detection.estimate.joints, estimate.joints])
    confidence = np.minimum(detection.estimate.confidence, estimate.confidence)
    is_shared = np.isfinite(joints).all((0, 2))
    if not is_shared.any():
        return estimate.compute_corners()
    is_shared &= confidence >= _MIN_RELATIVE_CONFIDENCE * confidence[is_shared].max()
    before, after = np.hstack([joints[:, is_shared].min(1), joints[:, is_shared].max(1)])
    return detection.corners + after - before
