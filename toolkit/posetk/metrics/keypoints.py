"""The part errors behind PCP, the percentage of correct parts."""

import numpy as np

from posetk.structures.pose import Skeleton
from posetk.typing import FloatArray

PCP_THRESHOLD = 0.5
"""The largest error of a correct part, in part lengths."""
_MIN_PART_LENGTH = 1e-12


def compute_part_errors(
    skeleton: Skeleton, predicted: FloatArray, ground_truth: FloatArray
) -> FloatArray:
    """Return each part's larger endpoint error, divided by its labeled length.

    Args:
        skeleton: Defines P parts between J joints.
        predicted: (N, J, 2) joint positions.
        ground_truth: (N, J, 2) joint positions.

    Returns:
        (N, P) errors: NaN for a part that is not labeled, inf for one that is not predicted.
    """
    true_endpoints = skeleton.compute_endpoints(ground_truth)
    lengths = np.linalg.norm(true_endpoints[:, :, 1] - true_endpoints[:, :, 0], axis=2)
    errors = np.linalg.norm(skeleton.compute_endpoints(predicted) - true_endpoints, axis=3).max(2)
    is_missing = np.isnan(errors) & np.isfinite(lengths)
    return np.where(is_missing, np.inf, errors / np.maximum(lengths, _MIN_PART_LENGTH))


def compute_side_invariant_part_errors(
    skeleton: Skeleton, predicted: FloatArray, ground_truth: FloatArray
) -> FloatArray:
    """Return `compute_part_errors`, ignoring which limb of a pair is named left.

    The two limbs of each pair are exchanged wherever that makes more parts correct.
    """
    errors = compute_part_errors(skeleton, predicted, ground_truth)
    exchanged = compute_part_errors(skeleton, predicted[:, skeleton.mirror_joints], ground_truth)
    for left_limb in skeleton.get_left_limbs():
        right_limb = skeleton.mirror_parts[left_limb]
        parts = skeleton.get_subtree(left_limb) + skeleton.get_subtree(right_limb)
        correct_count = (errors[:, parts] <= PCP_THRESHOLD).sum(1)
        exchanged_count = (exchanged[:, parts] <= PCP_THRESHOLD).sum(1)
        selection = np.ix_(exchanged_count > correct_count, parts)
        errors[selection] = exchanged[selection]
    return errors
