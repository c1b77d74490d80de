"""Fits the calibration's logistic regressions and reporting thresholds."""

import numpy as np

import posetk
from posetk.ops import fit_logistic, sigmoid
from posetk.typing import Array, FloatArray
from posetk_calibration.features import (
    JOINT_FEATURE_COUNT,
    compute_joint_features,
    compute_part_features,
    get_scored_estimate,
)
from posetk_calibration.options import CalibrationOptions
from posetk_calibration.samples import Sample, Search, iter_searches

_MIN_SCORE_SLOPE = 0.05
"""Keeps `score` increasing in the margin when the samples are too few to show that it does."""


def train_model(training: posetk.Training, options: CalibrationOptions) -> dict[str, Array]:
    """Return the model's arrays."""
    searches = list(iter_searches(training, options))
    samples = [sample for search in searches for sample in search.samples]
    return fit_joint_regressions(training.skeleton, samples) | fit_score_regressions(
        training.skeleton, searches, options.false_positive_rate
    )


def fit_joint_regressions(skeleton: posetk.Skeleton, samples: list[Sample]) -> dict[str, Array]:
    """Fit `confidence` and `visibility`: shared weights, and an offset for each pair of joints."""
    matched = [sample for sample in samples if sample.is_correct is not None]
    if not matched:
        raise posetk.DataError("the pipeline found none of the people in the calibration images")
    joint_count = len(skeleton.joints)
    joint_classes = np.eye(joint_count)[np.minimum(np.arange(joint_count), skeleton.mirror_joints)]
    features = np.concatenate(
        [np.hstack([compute_joint_features(s.estimate), joint_classes]) for s in matched]
    )
    coefficients = np.array(
        [
            fit_logistic(features, np.ravel([sample.is_correct for sample in matched])),
            fit_logistic(features, np.ravel([sample.is_visible for sample in matched])),
        ]
    )
    class_offsets = coefficients[:, JOINT_FEATURE_COUNT:-1]
    return {
        "joints": np.array(skeleton.joints),
        "slopes": coefficients[:, :JOINT_FEATURE_COUNT],
        "offsets": class_offsets @ joint_classes.T + coefficients[:, -1:],
    }


def fit_score_regressions(
    skeleton: posetk.Skeleton, searches: list[Search], false_positive_rate: float
) -> dict[str, Array]:
    """Fit `score`, and its thresholds for scenes without and with a person height.

    A regression on the parts' features gives a margin, from which the log search area is
    subtracted. That coefficient is fixed: a fitted one learns that datasets crop their people
    tightly, and then rejects every small person.
    """
    samples = [sample for search in searches for sample in search.samples]
    search_indices = np.repeat(np.arange(len(searches)), [len(s.samples) for s in searches])
    is_person = np.array([sample.is_person for sample in samples])
    features = np.array([compute_part_features(get_scored_estimate(s.estimate)) for s in samples])
    part_means = features.mean(0)
    part_weights = _fit_part_weights(skeleton, features - part_means, is_person)
    margins = ((features - part_means) * part_weights).sum((1, 2))
    margins -= [sample.log_search_area for sample in samples]
    best_margins = np.full(len(searches), -np.inf)
    np.maximum.at(best_margins, search_indices, margins)

    has_height = np.array([search.has_height for search in searches])
    is_background = np.array([search.is_background for search in searches])
    score_weights = []
    min_scores = []
    for is_selected in (~has_height, has_height):
        if not is_selected[search_indices].any():
            is_selected = np.ones(len(searches), bool)
        rows = is_selected[search_indices]
        slope, offset = fit_logistic(margins[rows, None], is_person[rows])
        slope = max(slope, _MIN_SCORE_SLOPE)
        score_weights.append([slope, 0, -slope, offset])
        background_scores = sigmoid(slope * best_margins[is_selected & is_background] + offset)
        min_scores.append(compute_threshold(background_scores, false_positive_rate))
    return {
        "parts": np.array(skeleton.parts),
        "part_means": part_means,
        "part_weights": part_weights,
        "score_weights": np.array(score_weights),
        "min_scores": np.array(min_scores),
    }


def compute_threshold(background_scores: FloatArray, false_positive_rate: float) -> float:
    """Return the score that `false_positive_rate` of the backgrounds' best scores exceed, or 0."""
    if not len(background_scores) or false_positive_rate == 1:
        return 0.0
    return float(np.quantile(background_scores, 1 - false_positive_rate, method="weibull"))


def _fit_part_weights(
    skeleton: posetk.Skeleton, features: FloatArray, is_person: FloatArray
) -> FloatArray:
    """Return (P, F) weights for (N, P, F) `features`, equal for mirror parts."""
    part_classes = np.eye(len(skeleton.parts))[skeleton.symmetry_classes]
    class_features = (part_classes.T @ features).reshape(len(features), -1)
    weights = fit_logistic(class_features, is_person)[:-1]
    return part_classes @ weights.reshape(features.shape[1:])
