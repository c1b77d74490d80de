"""Conversions between probabilities and log odds, and logistic regression.

`scipy.special` has the conversions, but importing it would slow down start-up.
"""

from typing import Any

import numpy as np

from posetk.typing import FloatArray

_MIN_PROBABILITY = 1e-5
_MAX_ITERATIONS = 1000


def sigmoid(log_odds: Any) -> FloatArray:
    """Return the probability of `log_odds`, without overflow."""
    return 0.5 + 0.5 * np.tanh(0.5 * log_odds)


def logit(probability: Any) -> FloatArray:
    """Return the log odds of `probability`, which is first clipped to [1e-5, 1 - 1e-5]."""
    clipped = np.minimum(np.maximum(probability, _MIN_PROBABILITY), 1 - _MIN_PROBABILITY)
    return np.log(clipped / (1 - clipped))


def fit_logistic(features: FloatArray, labels: Any) -> FloatArray:
    """Fit a logistic regression, and return its F coefficients followed by its intercept.

    Args:
        features: (N, F).
        labels: (N,) 1 or 0. Rows with NaN are ignored. With one class, only the intercept is fit.
    """
    from sklearn.linear_model import LogisticRegression

    is_labeled = ~np.isnan(np.asarray(labels, float))
    is_positive = np.asarray(labels)[is_labeled] > 0
    if is_positive.all() or not is_positive.any():
        smoothed_rate = (is_positive.sum() + 1) / (len(is_positive) + 2)
        return np.append(np.zeros(features.shape[1]), logit(smoothed_rate))
    regression = LogisticRegression(max_iter=_MAX_ITERATIONS).fit(features[is_labeled], is_positive)
    return np.append(regression.coef_[0], regression.intercept_)
