"""The ROC curve and the expected calibration error.

scikit-learn has both, but importing it takes longer than evaluating 1,000 results.
"""

import numpy as np

from posetk.typing import BoolArray, FloatArray, IntArray

CALIBRATION_BIN_COUNT = 10


def compute_roc_curve(scores: FloatArray, is_positive: BoolArray) -> tuple[FloatArray, FloatArray]:
    """Return the false and true positive rates at each distinct score, starting from (0, 0).

    Args:
        scores: (N,) scores; a higher one predicts a positive.
        is_positive: (N,) labels, of both classes.
    """
    counts = count_by_bin(compute_roc_bins(scores, is_positive))
    false_positives, true_positives = np.pad(counts.cumsum(0), ((1, 0), (0, 0))).T
    return false_positives / false_positives[-1], true_positives / true_positives[-1]


def compute_roc_auc(scores: FloatArray, is_positive: BoolArray) -> float:
    """Return the area under the ROC curve, in [0, 1]; NaN unless both classes occur.

    Args:
        scores: (N,) scores; a higher one predicts a positive. A tie counts half.
        is_positive: (N,) labels.
    """
    return compute_auc_from_counts(count_by_bin(compute_roc_bins(scores, is_positive)))


def compute_roc_bins(scores: FloatArray, is_positive: BoolArray) -> IntArray:
    """Return (N,) bins: twice the rank among the distinct scores, plus 1 for a positive."""
    bins = np.unique(-scores).searchsorted(-scores)
    bins *= 2
    bins += is_positive
    return bins


def count_by_bin(bins: IntArray, weights: FloatArray | None = None) -> FloatArray:
    """Return the (R, 2) weights of the negatives and the positives at each of R ranks."""
    counts = np.bincount(bins, weights)
    return np.append(counts, np.zeros(len(counts) % 2)).astype(float).reshape(-1, 2)


def compute_auc_from_counts(counts: FloatArray) -> float:
    """Return the area under the ROC curve from the result of `count_by_bin`."""
    negatives, positives = counts.T
    pair_count = negatives.sum() * positives.sum()
    if pair_count == 0:
        return np.nan
    return float(negatives @ (positives.cumsum() - positives / 2) / pair_count)


def compute_calibration_error(probabilities: FloatArray, outcomes: BoolArray) -> float:
    """Return the expected calibration error over ten equal bins, in [0, 1].

    Args:
        probabilities: (N,) predicted probabilities. NaNs are skipped; if all are NaN, so is the result.
        outcomes: (N,) whether each event occurred.
    """
    is_known = np.isfinite(probabilities)
    if not is_known.any():
        return np.nan
    probabilities = probabilities[is_known]
    bins = np.minimum(probabilities * CALIBRATION_BIN_COUNT, CALIBRATION_BIN_COUNT - 1).astype(int)
    residual_sums = np.bincount(bins, probabilities - outcomes[is_known])
    return float(np.abs(residual_sums).sum() / len(probabilities))
