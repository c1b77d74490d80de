"""Lag-free smoothing of joint trajectories by local regression with an adaptive bandwidth.

Points are complex numbers, x + iy, in units of the person's height. A sample's time is in seconds
from the frame that is being smoothed.
"""

import numpy as np

from posetk.typing import Array, FloatArray
from posetk_smoothing.tolerance import compute_tolerances

HISTORY_SECONDS = 1.0

_BANDWIDTHS = np.array([0.05, 0.12, 0.4])
"""The standard deviation, in seconds, of each quadratic fit's Gaussian kernel."""
_RIDGES = np.array([[1e-9, 1e-3, 3e-3], [1e-9, 0.01, 0.03], [1e-9, 0.2, 1e3]])
"""Each fit's penalty on each coefficient, with time in bandwidths. The widest fit is a line."""
_MOMENT_ORDERS = np.add.outer(np.arange(3), np.arange(3))
_VELOCITY_SECONDS = 0.05
"""Two fits also disagree by the difference of their velocities over this long."""
_OFFSET_SCALE = 0.03
"""A joint that moves this far relative to the body has half its weight in the translation."""
_MAX_OFFSET_CORRECTION = 0.004
_TINY = 1e-9


def smooth_joints(times: FloatArray, points: Array, weights: FloatArray, strength: float) -> Array:
    """Return the (J,) smoothed joints at time 0.

    The body's translation is set aside first, so that camera motion is not smoothed. Each joint
    then takes the widest fit that agrees with the narrower ones to within that joint's tolerance: a
    still joint is averaged over a second, and a fast one over a few frames.

    Args:
        times: (T,) increasing sample times.
        points: (T, J) complex positions; any finite value where the weight is 0.
        weights: (T, J) in [0, 1].
        strength: Multiplies the tolerances, and so the deviations that are smoothed away.
    """
    nearest = int(np.abs(times).argmin())
    offsets = _estimate_offsets(points, weights, nearest)[:, None]
    shapes = points - offsets
    # The translation is fitted as one more joint.
    positions, velocities, mean_weights = _fit_quadratics(
        times, np.hstack([shapes, offsets]), np.hstack([weights, np.ones(offsets.shape)])
    )
    offset = positions[0, -1]
    if times[nearest] == 0:
        # The measured offset at time 0 is zero, and is changed by no more than its own noise.
        offset *= min(1, strength * _MAX_OFFSET_CORRECTION / max(abs(offset), _TINY))

    tolerances = (
        strength * compute_tolerances(times, shapes, weights, mean_weights[-1, :-1]) + _TINY
    )
    states = np.stack([positions, _VELOCITY_SECONDS * velocities], axis=1)[..., :-1]
    state = states[0]
    for wider_state in states[1:]:
        difference = wider_state - state
        state = state + difference / (1 + ((np.abs(difference) ** 2).sum(0) / tolerances**2) ** 2)
    return state[0] + offset


def _estimate_offsets(points: Array, weights: FloatArray, reference: int) -> Array:
    """Return the body's (T,) translation from sample `reference`, which moving limbs do not bias."""
    displacements = points - points[reference]
    shared_weights = weights * (weights[reference] + _TINY)
    offsets = _average_rows(displacements, shared_weights)
    for _ in range(2):
        errors = np.abs(displacements - offsets[:, None]) / _OFFSET_SCALE
        offsets = _average_rows(displacements, shared_weights / (1 + errors**2))
    return offsets


def _fit_quadratics(
    times: FloatArray, points: Array, weights: FloatArray
) -> tuple[Array, Array, FloatArray]:
    """Return each fit's (bandwidths, J) position and velocity at time 0, and its mean weight."""
    scaled_times = times / _BANDWIDTHS[:, None]
    # The floor gives a fit to a joint that has only distant samples.
    kernels = np.exp(-(scaled_times**2) / 2) + _TINY
    factors = np.stack([kernels, *[scaled_times] * 4], axis=1).cumprod(1)
    moments = factors @ weights
    totals = moments[:, :1] + _TINY**2
    normal_matrices = (moments / totals).swapaxes(1, 2)[..., _MOMENT_ORDERS]
    normal_matrices += _RIDGES[:, None, None] * np.eye(3)
    right_sides = (factors[:, :3] @ (weights * points) / totals).swapaxes(1, 2)
    coefficients = np.linalg.solve(normal_matrices, right_sides[..., None])[..., 0]
    mean_weights = totals[:, 0] / kernels.sum(1, keepdims=True)
    return coefficients[..., 0], coefficients[..., 1] / _BANDWIDTHS[:, None], mean_weights


def _average_rows(values: Array, weights: FloatArray) -> Array:
    return (values * weights).sum(1) / (weights.sum(1) + _TINY**2)
