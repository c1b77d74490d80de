"""Decides how much of each joint's deviation is noise, and so may be smoothed away.

Lengths are in units of the person's height, and times in seconds from the frame being smoothed.
"""

import numpy as np

from posetk.typing import Array, FloatArray

_WINDOW_SECONDS = 0.3
_MIN_NOISE = 0.004
"""The noise of a joint whose weight is 1."""
_NOISE_GAIN = 4.0
_MAX_NOISE_INTERVAL = 0.1
"""Between samples that are further apart, motion cannot be told from noise."""
_MAX_MOVING_TOLERANCE = 0.012
_MAX_STILL_TOLERANCE = 0.2
_STILL_SPEED = 0.02
"""The speed at which a joint's limit is halfway between those two."""
_SPEED_LAGS = (1, 4)
"""Samples between the ends of a step: a slow motion rises above the noise only in long steps."""
_BODY_SPEED_GAIN = 3.0
"""A joint counts as moving at no less than this times the mean speed of all joints."""
_HIDDEN_WEIGHT_RATIO = 0.3
"""A joint whose weight falls below this fraction of its usual weight is hidden for a moment."""
_TINY = 1e-9


def compute_tolerances(
    times: FloatArray, shapes: Array, weights: FloatArray, usual_weights: FloatArray
) -> FloatArray:
    """Return the (J,) distances by which smoothing may move the joints at time 0.

    Args:
        times: (T,) increasing sample times.
        shapes: (T, J) complex positions, less the body's translation.
        weights: (T, J) in [0, 1]; 0 where a joint is unknown.
        usual_weights: (J,) their mean over the widest window.
    """
    shapes = np.where(weights > 0, shapes, np.nan)
    noise = _MIN_NOISE / np.sqrt(usual_weights + _TINY) + _NOISE_GAIN * _measure_noise(
        times, shapes
    )
    # A moving joint has a low limit however noisy it is: averaging would flatten its swing.
    speeds = np.maximum(*(_measure_speeds(times, shapes, lag) for lag in _SPEED_LAGS))
    speeds = np.maximum(speeds, _BODY_SPEED_GAIN * speeds.mean())
    limits = _MAX_MOVING_TOLERANCE + _MAX_STILL_TOLERANCE / (1 + (speeds / _STILL_SPEED) ** 4)
    weight_drops = _HIDDEN_WEIGHT_RATIO * usual_weights / (weights[np.abs(times).argmin()] + _TINY)
    return np.minimum(noise, limits) * np.maximum(weight_drops, 1)


def _measure_noise(times: FloatArray, shapes: Array) -> FloatArray:
    """Return each joint's (J,) mean deviation from smooth motion."""
    # Smooth motion has almost no fourth difference; that of white noise has 70 times its variance.
    deviations = np.abs(np.diff(shapes, 4, axis=0)) / np.sqrt(70)
    deviations[times[4:] - times[:-4] > 4 * _MAX_NOISE_INTERVAL] = np.nan
    return _average_nearby(times[2:-2], deviations)


def _measure_speeds(times: FloatArray, shapes: Array, lag: int) -> FloatArray:
    """Return each joint's (J,) speed in a sustained direction, which noise and jumps do not have."""
    velocities = (shapes[lag:] - shapes[:-lag]) / (times[lag:] - times[:-lag])[:, None]
    speeds = np.abs(velocities)
    # The lesser of two consecutive speeds, times the cosine of the turn between them.
    dot_products = (velocities[lag:] * velocities[:-lag].conj()).real
    sustained_speeds = dot_products / (np.maximum(speeds[lag:], speeds[:-lag]) + _TINY)
    return np.maximum(_average_nearby(times[lag:-lag], sustained_speeds), 0)


def _average_nearby(times: FloatArray, values: FloatArray) -> FloatArray:
    """Return the (J,) Gaussian-weighted means of (T, J) values around time 0, ignoring NaN."""
    kernel = np.exp(-((times / _WINDOW_SECONDS) ** 2) / 2)
    is_known = np.isfinite(values)
    return kernel @ np.where(is_known, values, 0) / (kernel @ is_known + _TINY)
