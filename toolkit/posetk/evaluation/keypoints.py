"""Adds the metrics of parts (PCP) and of joints (PCK, occlusion and calibration) to a result.

A joint that is not reported is wrong.
"""

from collections.abc import Callable

import numpy as np

from posetk.evaluation.matching import MatchedInstances
from posetk.evaluation.results import EvaluationResult, Ratio
from posetk.metrics import classification
from posetk.metrics.keypoints import (
    PCP_THRESHOLD,
    compute_part_errors,
    compute_side_invariant_part_errors,
)
from posetk.structures.pose import Skeleton
from posetk.typing import BoolArray, FloatArray

PART_METRICS = ("pcp", "limb_pcp", "limb_pcp_any", "precision", "coverage", "parts")
OCCLUSION_METRICS = ("visible_pck", "hidden_pck", "visibility_ece", "hidden_auc")
JOINT_METRICS = ("pck", "confidence_ece", *OCCLUSION_METRICS)

_PCP_CURVE_THRESHOLDS = np.linspace(0, PCP_THRESHOLD, 26)
_ROC_CURVE_RATES = np.linspace(0, 1, 101)
_CHUNK_SIZE = 4096
_ECE_DEFINITION = (
    f"expected calibration error over {classification.CALIBRATION_BIN_COUNT} equal bins, "
    "from 0 to 1, of"
)
_NO_LABELED_PART = "no part that it counts has both ends labeled"


def add_part_metrics(result: EvaluationResult, instances: MatchedInstances) -> None:
    """Add PART_METRICS, the PCP of each part and the PCP curve."""
    skeleton = instances.skeleton
    sides = f"the {instances.sides}'s sides"
    errors = _compute_in_chunks(compute_part_errors, instances)
    is_labeled = ~np.isnan(errors)
    is_labeled_limb = is_labeled & skeleton.paired_parts
    is_correct = errors <= PCP_THRESHOLD
    result.add_statistic(
        "pcp",
        _count_ratio(result, instances, is_correct, is_labeled),
        f"strict PCP: both ends within half the true length; {sides}",
        _NO_LABELED_PART,
    )
    result.add_statistic(
        "limb_pcp",
        _count_ratio(result, instances, is_correct, is_labeled_limb),
        f"strict PCP without head and torso; {sides}",
        _NO_LABELED_PART,
    )
    for part in np.flatnonzero(is_labeled.any(0)):
        result.pcp_by_part[skeleton.parts[part]] = (
            100 * is_correct[is_labeled[:, part], part].mean()
        )
    if is_labeled.any():
        correct_counts = np.array([(errors <= limit).sum() for limit in _PCP_CURVE_THRESHOLDS])
        result.curves["pcp"] = (_PCP_CURVE_THRESHOLDS, 100 * correct_counts / is_labeled.sum())

    sides = "either naming of the arms, and of the legs"
    errors = _compute_in_chunks(compute_side_invariant_part_errors, instances)
    is_correct = errors <= PCP_THRESHOLD
    is_expected = is_labeled & (skeleton.parents >= 0)
    is_reported = is_expected & np.isfinite(errors)
    result.add_statistic(
        "limb_pcp_any",
        _count_ratio(result, instances, is_correct, is_labeled_limb),
        f"strict PCP without head and torso; {sides}",
        _NO_LABELED_PART,
    )
    result.add_statistic(
        "precision",
        _count_ratio(result, instances, is_correct, is_reported),
        f"reported head and limb parts that are correct; {sides}",
        "no labeled head or limb part is reported",
    )
    result.add_statistic(
        "coverage",
        _count_ratio(result, instances, is_reported, is_expected),
        f"labeled head and limb parts that are reported; {sides}",
        _NO_LABELED_PART,
    )
    result.add_value(
        "parts",
        is_reported.sum(1).mean() if is_expected.any() else np.nan,
        "head and limb parts reported for each person (a count)",
        _NO_LABELED_PART,
    )


def add_joint_metrics(result: EvaluationResult, instances: MatchedInstances) -> None:
    """Add JOINT_METRICS and the occlusion ROC curve."""
    skeleton = instances.skeleton
    sides = f"the {instances.sides}'s sides"
    is_labeled = np.isfinite(instances.ground_truth[..., 0])
    is_within_radius = _compute_in_chunks(_find_joints_within_radius, instances)
    if reference := skeleton.description.reference:
        radius = f"0.2 of the distance from {reference[0]} to {reference[1]}"
        no_radius_reason = f"no person has both {reference[0]} and {reference[1]} labeled"
        reference_joints = [skeleton.joints.index(name) for name in reference]
        has_radius = np.all(is_labeled[:, reference_joints], axis=1)
        is_labeled &= skeleton.paired_joints
    else:
        radius = "0.07 of the person's height"
        no_radius_reason = "no person has a labeled part to give their size"
        has_radius = np.isfinite(skeleton.estimate_scale(instances.ground_truth))
    is_measurable = is_labeled & has_radius[:, None]

    result.add_statistic(
        "pck",
        _count_ratio(result, instances, is_within_radius, is_measurable),
        f"limb joints within {radius}; {sides}",
        no_radius_reason,
    )
    result.add_value(
        "confidence_ece",
        classification.compute_calibration_error(
            instances.predicted[..., 2][is_measurable], is_within_radius[is_measurable]
        ),
        f"{_ECE_DEFINITION} confidence against pck; {sides}",
        "the results have no confidence" if is_measurable.any() else no_radius_reason,
    )

    is_occluded = is_labeled & (instances.true_visibility == 0)
    is_visible = is_labeled & (instances.true_visibility == 1)
    if not (is_occluded.any() and is_visible.any()):
        result.omit_metrics(
            OCCLUSION_METRICS, "the labels do not distinguish hidden joints from visible ones"
        )
        return
    for flag, is_flagged in (("visible", ~is_occluded), ("hidden", is_occluded)):
        result.add_statistic(
            f"{flag}_pck",
            _count_ratio(result, instances, is_within_radius, is_measurable & is_flagged),
            f"pck of the joints flagged as {flag}; {sides}",
            f"no joint that pck counts is flagged as {flag}",
        )
    _add_visibility_metrics(result, instances, is_visible, is_occluded)


def _add_visibility_metrics(
    result: EvaluationResult,
    instances: MatchedInstances,
    is_visible: BoolArray,
    is_occluded: BoolArray,
) -> None:
    sides = f"the {instances.sides}'s sides"
    is_rated = (is_visible | is_occluded) & np.isfinite(instances.predicted[..., 3])
    if not is_rated.any():
        result.omit_metrics(("visibility_ece", "hidden_auc"), "the results have no visibility")
        return
    visibility = instances.predicted[..., 3][is_rated]
    result.add_value(
        "visibility_ece",
        classification.compute_calibration_error(visibility, is_visible[is_rated]),
        f"{_ECE_DEFINITION} visibility against the flags; {sides}",
    )

    bins = classification.compute_roc_bins(-visibility, is_occluded[is_rated])
    image_indices = np.repeat(instances.image_indices, is_rated.sum(1))

    def compute_auc(image_weights: FloatArray) -> float:
        counts = classification.count_by_bin(bins, image_weights[image_indices])
        return 100 * classification.compute_auc_from_counts(counts)

    result.add_statistic(
        "hidden_auc",
        compute_auc,
        f"area under the ROC curve for detecting hidden joints by their visibility; {sides}",
        "the reported joints are all flagged as visible, or all as hidden",
    )
    if "hidden_auc" in result.metrics:
        curve = classification.compute_roc_curve(-visibility, is_occluded[is_rated])
        result.curves["occlusion_roc"] = (_ROC_CURVE_RATES, np.interp(_ROC_CURVE_RATES, *curve))


def _find_joints_within_radius(
    skeleton: Skeleton, predicted: FloatArray, ground_truth: FloatArray
) -> BoolArray:
    distances = np.linalg.norm(predicted - ground_truth, axis=2)
    return distances <= skeleton.compute_pck_radius(ground_truth)[:, None]


def _compute_in_chunks(
    function: Callable[[Skeleton, FloatArray, FloatArray], np.ndarray], instances: MatchedInstances
) -> np.ndarray:
    """Apply `function` to the predicted and true positions, with bounded temporary arrays."""
    starts = range(0, len(instances.predicted), _CHUNK_SIZE)
    chunks = (slice(start, start + _CHUNK_SIZE) for start in starts)
    return np.concatenate(
        [
            function(
                instances.skeleton, instances.predicted[rows, :, :2], instances.ground_truth[rows]
            )
            for rows in chunks
        ]
    )


def _count_ratio(
    result: EvaluationResult, instances: MatchedInstances, is_hit: BoolArray, is_counted: BoolArray
) -> Ratio:
    """Return the fraction of the counted entries of (M, K) masks that are hits."""
    numerators, denominators = (
        np.bincount(instances.image_indices, mask.sum(1), result.image_count).astype(float)
        for mask in (is_hit & is_counted, is_counted)
    )
    return Ratio(numerators, denominators)
