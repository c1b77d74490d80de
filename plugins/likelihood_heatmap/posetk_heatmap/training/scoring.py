"""Fits the logistic regression that gives each detected person a `score`."""

from collections.abc import Iterator

import numpy as np

import posetk
from posetk.datasets import Example
from posetk.ops import compute_pairwise_iou, fit_logistic
from posetk.topdown import KeypointPrediction, TopDownEstimator, compute_score_features
from posetk.typing import FloatArray
from posetk_heatmap.training.dataset import get_person_box, get_person_boxes

_MIN_CLASS_COUNT = 30
_JOINT_TOLERANCE = 0.08
"""As a fraction of the longer side of the labeled box."""
_MIN_CORRECT_JOINT_FRACTION = 0.6
_MAX_UNLABELED_IOU = 0.3


def fit_score_weights(estimator: TopDownEstimator, training: posetk.Training) -> FloatArray:
    """Fit on the validation images; keep the estimator's weights if either class is too rare."""
    examples = [example for examples in training.validation_sets for example in examples]
    samples = [
        sample
        for example in training.track_progress(examples, "Fitting scores")
        for sample in iter_score_samples(estimator, example, training.skeleton)
    ]
    labels = [is_correct for _, is_correct in samples]
    if min(sum(labels), len(labels) - sum(labels)) < _MIN_CLASS_COUNT:
        return estimator.score_weights
    return fit_logistic(np.array([features for features, _ in samples]), labels)


def iter_score_samples(
    estimator: TopDownEstimator, example: Example, skeleton: posetk.Skeleton
) -> Iterator[tuple[FloatArray, bool]]:
    """Yield each detection's features, and whether its pose is that of a labeled person.

    Only images in which everyone has a box are used, since only they prove a detection wrong.
    """
    if not example.everyone_boxed or len(example.crowd_boxes):
        return
    scene = posetk.Scene(example.load_image(), skeleton)
    unlabeled_boxes = get_person_boxes(example)[len(example.people) :]
    for detection in estimator.detector.detect_people(scene):
        overlaps = compute_pairwise_iou(detection.corners[None], unlabeled_boxes)
        if overlaps.max(initial=0) <= _MAX_UNLABELED_IOU:
            prediction = estimator.predict_keypoints(scene, detection)
            yield compute_score_features(prediction), _is_correct(prediction, example, skeleton)


def _is_correct(
    prediction: KeypointPrediction, example: Example, skeleton: posetk.Skeleton
) -> bool:
    for person in example.people:
        errors = np.linalg.norm(prediction.peaks[:, 0] - person.get_points(skeleton.joints), axis=1)
        tolerance = _JOINT_TOLERANCE * np.ptp(get_person_box(person).reshape(2, 2), axis=0).max()
        if (errors < tolerance).sum() > _MIN_CORRECT_JOINT_FRACTION * np.isfinite(errors).sum():
            return True
    return False
