import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

import posetk
from posetk.ratios import (
    compute_gaussian_ratio,
    compute_sigmoid_ratio,
    fit_curves,
    fit_sigmoid_ratio,
    normalize_sigmoid_ratio,
)

stds = st.floats(0.05, 0.3)


@pytest.mark.parametrize("slope", [1, -1])
def test_sigmoid_recovers_known_ratio(slope):
    rng = np.random.default_rng(0)
    curve = fit_sigmoid_ratio(rng.normal(slope / 2, 1, 9000), rng.normal(-slope / 2, 1, 20000))
    values = np.linspace(-1.5, 1.5, 7)
    assert compute_sigmoid_ratio(curve, values) == pytest.approx(slope * values, abs=0.12)


def test_normalization_removes_offset_from_ratio():
    rng = np.random.default_rng(0)
    negatives = rng.normal(-0.5, 1, 20000)
    curve = fit_sigmoid_ratio(rng.normal(0.5, 1, 9000), negatives)
    shifted_curve = curve + np.array([3, 3, 0, 0])
    normalized = normalize_sigmoid_ratio(shifted_curve, np.append(negatives, np.nan))
    assert normalized == pytest.approx(curve, abs=0.05)


@given(st.floats(0.55, 0.9), stds, st.floats(0.1, 0.5), stds)
def test_gaussian_ratio_is_monotonic(positive_mean, positive_std, negative_mean, negative_std):
    curve = np.array([positive_mean, positive_std, negative_mean, negative_std])
    assert np.diff(compute_gaussian_ratio(curve, np.linspace(0, 1, 200))).min() > -1e-6
    midpoint = np.array([(positive_mean + negative_mean) / 2])
    expected = norm.logpdf(midpoint, *curve[:2]) - norm.logpdf(midpoint, *curve[2:])
    assert compute_gaussian_ratio(curve, midpoint) == pytest.approx(expected)


def test_unlabeled_part_is_nan_or_an_error(skeleton):
    positives, negatives = np.random.default_rng(0).normal(size=(2, 30, len(skeleton.parts)))
    head = skeleton.parts.index("head")
    positives[:, head] = np.nan
    curves = fit_curves(skeleton, positives, negatives, allow_missing=True)
    assert np.flatnonzero(np.isnan(curves).any(1)).tolist() == [head]
    with pytest.raises(posetk.DataError, match="'head' needs at least 5 labeled examples, got 0"):
        fit_curves(skeleton, positives, negatives)
