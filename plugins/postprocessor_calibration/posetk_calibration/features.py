"""The inputs of the calibration's logistic regressions."""

import math

import numpy as np

import posetk
from posetk.ops import logit
from posetk.typing import FloatArray

JOINT_FEATURE_COUNT = 6
PART_FEATURE_COUNT = 3
_MIN_PRIOR_SCORE = -20.0
"""Replaces -inf, which a prior may give to an imported pose."""
_BORDER_HEIGHTS = 0.5
"""A person does not fit in this much of the region's width and height, in person heights."""
_MIN_EXTENT_HEIGHTS = 0.15
"""The positions of a person who fills the region still extend this far, in person heights."""


def compute_joint_features(estimate: posetk.Estimate) -> FloatArray:
    """Return (J, JOINT_FEATURE_COUNT) features for each joint's confidence and visibility."""
    log_odds = logit(np.concatenate([estimate.confidence, estimate.visibility, [estimate.score]]))
    joint_count = len(estimate.joints)
    confidence = log_odds[:joint_count]
    features = np.empty((joint_count, JOINT_FEATURE_COUNT))
    features[:, 0] = confidence
    features[:, 1] = log_odds[joint_count:-1]
    features[:, 2] = confidence[estimate.pose.skeleton.mirror_joints]
    features[:, 3] = compute_mean_evidence(estimate)
    features[:, 4] = confidence.sum() / joint_count
    features[:, 5] = log_odds[-1]
    return features


def get_scored_estimate(estimate: posetk.Estimate) -> posetk.Estimate:
    """Return the estimate that `score` is computed from: the searcher's, before any part moved.

    A move trades evidence for accuracy, which says nothing about whether a person is present.
    """
    return estimate.original or estimate


def compute_part_features(estimate: posetk.Estimate) -> FloatArray:
    """Return (P, PART_FEATURE_COUNT): each part's evidence, prior score and presence."""
    prior_scores = sum(estimate.terms.values(), -estimate.evidence)
    return np.column_stack(
        [estimate.evidence, np.maximum(prior_scores, _MIN_PRIOR_SCORE), estimate.pose.present[0]]
    )


def compute_mean_evidence(estimate: posetk.Estimate) -> float:
    """Return the likelihoods' log ratio for each present part."""
    return float(estimate.evidence.sum()) / max(int(np.count_nonzero(estimate.pose.present)), 1)


def compute_log_search_area(scene: posetk.Scene, estimate: posetk.Estimate) -> float:
    """Return the log of the area, in squared person heights, of the positions that were searched.

    The best of N false detections scores higher as N grows, while the prior probability that a
    person is at one given position falls as 1/N.
    """
    height = scene.skeleton.height * estimate.pose.scale[0]
    extents = (scene.region[1] - scene.region[0]) / height - _BORDER_HEIGHTS
    return math.log(np.maximum(extents, _MIN_EXTENT_HEIGHTS).prod())
