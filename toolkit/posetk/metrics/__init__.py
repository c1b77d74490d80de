"""Metrics as pure functions of arrays. An unknown coordinate is NaN throughout."""

from posetk.metrics.classification import (
    compute_calibration_error,
    compute_roc_auc,
    compute_roc_curve,
)
from posetk.metrics.keypoints import (
    PCP_THRESHOLD,
    compute_part_errors,
    compute_side_invariant_part_errors,
)
from posetk.metrics.oks import compute_average_precision, compute_oks
from posetk.metrics.stickmen import compute_stickman_windows, find_correct_segments

__all__ = [
    "PCP_THRESHOLD",
    "compute_average_precision",
    "compute_calibration_error",
    "compute_oks",
    "compute_part_errors",
    "compute_roc_auc",
    "compute_roc_curve",
    "compute_side_invariant_part_errors",
    "compute_stickman_windows",
    "find_correct_segments",
]
