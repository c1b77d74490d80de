"""Families of log-ratio curves. A curve is four numbers, whose meaning depends on its family."""

import numpy as np

from posetk.ops.probability import sigmoid
from posetk.structures.figures import Figure, LinePanel
from posetk.structures.pose import Skeleton
from posetk.typing import FloatArray

CURVE_SIZE = 4
NEUTRAL_SIGMOID_CURVE = (0.0, 0.0, 0.0, 1.0)
"""The sigmoid curve whose log ratio is zero everywhere."""
NEUTRAL_GAUSSIAN_CURVE = (0.5, 1.0, 0.5, 1.0)
"""The Gaussian curve whose log ratio is zero everywhere."""

_MAX_LOG_RATIO = 8.0
_MIDPOINT_BOUNDS = (-5.0, 5.0)
_WIDTH_BOUNDS = (0.05, 10.0)
"""Like `_MIDPOINT_BOUNDS`, in standard deviations of the measurements."""
_INITIAL_LOG_RATIO = 2.0
_MIN_SIGMOID_STD = 1e-9
_MIN_GAUSSIAN_STD = 1e-3


def compute_sigmoid_ratio(curve: FloatArray, values: FloatArray) -> FloatArray:
    """Return the Boltzmann sigmoid of `values` (Roberts et al., equation 11).

    `curve` is (..., 4): the left asymptote, the right asymptote, the midpoint and the width. Its
    leading axes broadcast against `values`.
    """
    left, right, midpoint, width = (curve[..., index] for index in range(CURVE_SIZE))
    return left + (right - left) * sigmoid((values - midpoint) / width)


def fit_sigmoid_ratio(positives: FloatArray, negatives: FloatArray) -> FloatArray:
    """Return the (4,) sigmoid curve that estimates the log density ratio of two 1-D samples.

    It minimizes the logistic loss with both classes weighted equally.
    """
    from scipy.optimize import minimize

    counts = [len(positives), len(negatives)]
    values = np.concatenate([positives, negatives]).astype(float)
    center = (positives.mean() + negatives.mean()) / 2
    std = values.std() + _MIN_SIGMOID_STD
    standardized = (values - center) / std
    labels = np.repeat([1.0, -1.0], counts)
    weights = np.repeat(1 / np.array(counts), counts)

    def compute_loss(curve: FloatArray) -> float:
        margins = labels * compute_sigmoid_ratio(curve, standardized)
        return float(weights @ np.logaddexp(0, -margins))

    initial_right = np.copysign(_INITIAL_LOG_RATIO, positives.mean() - negatives.mean())
    bounds = [(-_MAX_LOG_RATIO, _MAX_LOG_RATIO)] * 2 + [_MIDPOINT_BOUNDS, _WIDTH_BOUNDS]
    result = minimize(compute_loss, [-initial_right, initial_right, 0, 1], bounds=bounds)
    left, right, midpoint, width = result.x
    return np.array([left, right, center + midpoint * std, width * std], np.float32)


def normalize_sigmoid_ratio(curve: FloatArray, negatives: FloatArray) -> FloatArray:
    """Return the (4,) `curve` plus the constant that makes it a ratio against `negatives`.

    The mean of a likelihood ratio under its null hypothesis is 1. NaN negatives are ignored.
    """
    offset = np.log(np.nanmean(np.exp(compute_sigmoid_ratio(curve, negatives))))
    return curve - np.array([offset, offset, 0, 0], np.float32)


def fit_linear_ratio(positives: FloatArray, negatives: FloatArray) -> FloatArray:
    """Return (4,): the slope and intercept of Platt scaling at even odds, padded with ones."""
    from sklearn.linear_model import LogisticRegression

    values = np.concatenate([positives, negatives])
    is_positive = np.arange(len(values)) < len(positives)
    regression = LogisticRegression(class_weight="balanced").fit(values[:, None], is_positive)
    return np.array([regression.coef_.item(), regression.intercept_.item(), 1, 1], np.float32)


def compute_gaussian_ratio(curve: FloatArray, values: FloatArray) -> FloatArray:
    """Return the log ratio of two Gaussian densities at `values` (Roberts et al., equation 13).

    `curve` is (..., 4): the mean and standard deviation of the positives, then of the negatives.
    With unequal deviations the ratio is a parabola. It is held constant beyond the vertex, so that
    it is monotonic.
    """
    positive_mean, positive_std, negative_mean, negative_std = (
        curve[..., index] for index in range(CURVE_SIZE)
    )
    curvature = negative_std**-2 - positive_std**-2
    slope = positive_mean / positive_std**2 - negative_mean / negative_std**2
    is_beyond_vertex = (slope + curvature * values) * (positive_mean - negative_mean) < 0
    vertex = -slope / np.where(curvature == 0, 1, curvature)
    values = np.where(is_beyond_vertex, vertex, values)
    positive_z = (values - positive_mean) / positive_std
    negative_z = (values - negative_mean) / negative_std
    return (negative_z**2 - positive_z**2) / 2 + np.log(negative_std / positive_std)


def fit_gaussian_ratio(positives: FloatArray, negatives: FloatArray) -> FloatArray:
    """Return the (4,) Gaussian curve of two 1-D samples."""
    moments = [
        (values.mean(), values.std() + _MIN_GAUSSIAN_STD) for values in (positives, negatives)
    ]
    return np.array(moments, np.float32).ravel()


def create_ratio_figure(
    skeleton: Skeleton, axis_label: str, values: FloatArray, log_ratios: FloatArray
) -> Figure:
    """Plot (M, P) `log_ratios` against (M,) `values`, with a line for each symmetry class."""
    parts = np.unique(skeleton.symmetry_classes)
    lines = {skeleton.parts[part]: log_ratios[:, part] for part in parts}
    return Figure("ratios", [LinePanel("learned log ratio", axis_label, values, lines)], columns=1)
