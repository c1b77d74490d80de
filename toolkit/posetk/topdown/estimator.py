"""Decides who is in a scene: detect, predict each box's keypoints, score, and drop duplicates."""

import math
from collections.abc import Callable, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from posetk.ops.boxes import compute_pairwise_intersection, corners_to_xywh, xywh_to_corners
from posetk.ops.probability import logit, sigmoid
from posetk.runtime.threads import map_in_threads
from posetk.structures.scene import Box, Scene
from posetk.topdown.box_fitting import clip_corners, fit_crop_box, fit_person_box
from posetk.topdown.detection import Detection, Detector
from posetk.topdown.keypoints import KeypointPrediction
from posetk.topdown.options import TopDownOptions
from posetk.typing import FloatArray

_GIVEN_BOX_SCORE = 0.7
"""Replaces the detector's score for a box from the user or from a tracker."""
_MIN_REFRAME_SCORE = 0.15
_DUPLICATE_JOINT_DISTANCE = 0.05
"""As a fraction of the longer side of the larger box."""
_MAX_DUPLICATE_JOINT_FRACTION = 0.5
_OFF_CENTER_PENALTY = 2.0


class PersonPrediction(NamedTuple):
    """One person in a scene."""

    keypoints: KeypointPrediction
    score: float
    """The probability that this is a person."""
    box: Box
    """In the coordinates of results."""


def compute_score_features(prediction: KeypointPrediction) -> FloatArray:
    """Return the (3,) features from which a person's score is a logistic regression."""
    detector_logit = logit(prediction.detection.score)
    return np.array([detector_logit, prediction.person_logit, prediction.sharpness])


class TopDownEstimator(NamedTuple):
    """Runs a detector and a pose network."""

    options: TopDownOptions
    detector: Detector
    predict_keypoints: Callable[[Scene, Detection], KeypointPrediction]
    """Predicts the skeleton's joints, in its order, for one box. Threads call it concurrently."""
    score_weights: FloatArray
    """(4,) the weights of `compute_score_features`, then the intercept."""
    may_shrink_boxes: bool = False
    """Whether `reframe` also applies to a box that is larger than its joints need."""

    def estimate_people(self, scene: Scene) -> list[PersonPrediction]:
        """Return the people in a scene, most prominent first; with `scene.box`, exactly one."""
        if scene.box is not None:
            return [self._estimate_given_person(scene, scene.box)]
        if scene.predicted_boxes is not None:
            boxes = scene.predicted_boxes
            people = map_in_threads(lambda box: self._estimate_given_person(scene, box), boxes)
        else:
            detections = self.detector.detect_people(scene)
            people = map_in_threads(lambda found: self._estimate_person(scene, found), detections)
        people = [person for person in people if person.score >= self.options.min_score]
        people = _suppress_duplicates(sorted(people, key=lambda person: -person.score))
        return sorted(people, key=lambda person: -_compute_prominence(scene, person))

    def _estimate_given_person(self, scene: Scene, box: Box) -> PersonPrediction:
        corners = clip_corners(scene, xywh_to_corners(box) + 0.5)
        prediction = self.predict_keypoints(scene, Detection(corners, _GIVEN_BOX_SCORE))
        return PersonPrediction(prediction, self._compute_score(prediction), box)

    def _estimate_person(self, scene: Scene, detection: Detection) -> PersonPrediction:
        prediction = self.predict_keypoints(scene, detection)
        score = self._compute_score(prediction)
        refined = fit_crop_box(scene, prediction, self.may_shrink_boxes)
        change = _compute_crop_change(detection, refined)
        if change > self.options.reframe and score >= _MIN_REFRAME_SCORE:
            prediction = self.predict_keypoints(scene, refined)
            score = self._compute_score(prediction)
        corners = clip_corners(scene, fit_person_box(scene, prediction) - 0.5)
        return PersonPrediction(prediction, score, tuple(corners_to_xywh(corners).tolist()))

    def _compute_score(self, prediction: KeypointPrediction) -> float:
        weights = self.score_weights
        return float(sigmoid(compute_score_features(prediction) @ weights[:-1] + weights[-1]))


def _compute_crop_change(first: Detection, second: Detection) -> float:
    """Return how far two boxes' crops differ in size and position, as a fraction of the first."""
    shift = 2 * (second.center - first.center) / first.longer_side
    return math.hypot(math.log(second.longer_side / first.longer_side), *shift)


def _suppress_duplicates(people: Sequence[PersonPrediction]) -> list[PersonPrediction]:
    """Drop each person whose confident joints mostly coincide with those of an earlier one."""
    if len(people) < 2:
        return list(people)
    predictions = [person.keypoints for person in people]
    corners = np.array([prediction.detection.corners for prediction in predictions])
    sides = np.array([prediction.detection.longer_side for prediction in predictions])
    joints = np.array([prediction.peaks[:, 0] for prediction in predictions])
    is_kept = np.zeros(len(people), bool)
    for index, prediction in enumerate(predictions):
        overlaps = compute_pairwise_intersection(corners[index, None], corners)[0]
        neighbors = np.flatnonzero(is_kept & (overlaps > 0))
        distances = np.linalg.norm(joints[neighbors] - joints[index], axis=2)
        max_distances = _DUPLICATE_JOINT_DISTANCE * np.maximum(sides[neighbors], sides[index])
        weights = prediction.peak_masses[:, 0] * prediction.visibility
        shared_weights = (distances < max_distances[:, None]) @ weights
        is_kept[index] = (shared_weights <= _MAX_DUPLICATE_JOINT_FRACTION * weights.sum()).all()
    return list(compress(people, is_kept))


def _compute_prominence(scene: Scene, person: PersonPrediction) -> float:
    """Return a value that is greater for a larger, more central and more certain person."""
    offset = person.keypoints.detection.center / (scene.width, scene.height) - 0.5
    centrality = np.exp(-_OFF_CENTER_PENALTY * offset @ offset)
    certainty = person.score * person.keypoints.sharpness
    return float(np.hypot(*person.box[2:]) * centrality * certainty)
