import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from posetk.metrics import compute_calibration_error, compute_roc_auc, compute_roc_curve
from posetk.metrics.classification import compute_auc_from_counts, compute_roc_bins, count_by_bin


@given(st.integers(0, 1000))
def test_roc_auc_with_ties_and_weights_equals_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    scores = rng.integers(15, size=40).astype(float)
    is_positive = np.arange(40) % 3 == 0
    expected = pytest.approx(roc_auc_score(is_positive, scores))
    false_positive_rates, true_positive_rates = compute_roc_curve(scores, is_positive)
    assert np.trapezoid(true_positive_rates, false_positive_rates) == expected
    assert compute_roc_auc(scores, is_positive) == expected

    weights = rng.integers(1, 4, size=40).astype(float)
    counts = count_by_bin(compute_roc_bins(scores, is_positive), weights)
    assert compute_auc_from_counts(counts) == pytest.approx(
        roc_auc_score(is_positive, scores, sample_weight=weights)
    )


def test_roc_auc_of_one_class_is_nan():
    assert np.isnan(compute_roc_auc(np.arange(3.0), np.zeros(3, bool)))


def test_calibration_error_weights_bins_by_size_and_skips_nan():
    probabilities = np.array([0.25, 0.25, 0.25, 0.25, 1.0, np.nan])
    outcomes = np.array([1, 0, 0, 0, 0, 1], bool)
    assert compute_calibration_error(probabilities, outcomes) == pytest.approx(0.2)
