"""A constant-velocity Kalman filter for a person's box."""

import math

import numpy as np

from posetk.typing import FloatArray

# Lengths are in units of the person's size: the longer side of the box.
_MEASUREMENT_SD = 0.04
_EXTENT_CHANGE_GAIN = 0.3
_INITIAL_SPEED_SD = 1.5
"""Sizes per second."""
_ACCELERATION_DENSITY = 0.15
"""The variance that velocity gains in a second."""
_MANEUVER_DISTANCE = 2.5
"""Standard deviations. A larger innovation is taken for a sudden change of velocity."""
_TAIL_DEGREES_OF_FREEDOM = 4.0
_CLUTTER_AREA = 6.0
"""The area over which the center of an unrelated person is spread."""
_SIZE_GAIN = 0.4
_LOG_SIZE_SD = 0.15
_MAX_SIZE_PENALTY = 3.0


class MotionModel:
    """The center, velocity and extent of a box, in pixels and seconds."""

    def __init__(self, corners: FloatArray) -> None:
        self.center = (corners[:2] + corners[2:]) / 2
        self.extent = np.maximum(corners[2:] - corners[:2], 1)
        self.velocity = np.zeros(2)
        self._covariance = np.diag([_MEASUREMENT_SD**2, _INITIAL_SPEED_SD**2])
        """Of position and velocity, the same along x and y."""

    @property
    def size(self) -> float:
        """The longer side of the box, in pixels."""
        return float(self.extent.max())

    def predict(self, seconds: float) -> None:
        """Advance the state by `seconds`."""
        transition = np.array([[1, seconds], [0, 1]])
        noise = np.array([[seconds**3 / 3, seconds**2 / 2], [seconds**2 / 2, seconds]])
        self.center = self.center + self.velocity * seconds
        self._covariance = (
            transition @ self._covariance @ transition.T + _ACCELERATION_DENSITY * noise
        )

    def compute_log_ratios(self, corners: FloatArray) -> FloatArray:
        """Return the (N,) log ratios that (N, 4) boxes are this person's and not another's."""
        variances = self._covariance[0, 0] + self._compute_measurement_variances(corners)
        offsets = ((corners[:, :2] + corners[:, 2:]) / 2 - self.center) / self.size
        # Student's t, because cameras jolt and a partial occlusion moves a box's center.
        freedom = _TAIL_DEGREES_OF_FREEDOM
        position = np.log(_CLUTTER_AREA / (2 * math.pi * variances))
        position -= (freedom / 2 + 1) * np.log1p((offsets**2).sum(1) / variances / freedom)
        sizes = np.maximum(corners[:, 2:] - corners[:, :2], 1).max(1)
        size_penalty = (np.log(sizes / self.size) / _LOG_SIZE_SD) ** 2 / 2
        return position - np.minimum(size_penalty, _MAX_SIZE_PENALTY)

    def update(self, corners: FloatArray) -> None:
        """Correct the state with a measured (4,) box."""
        innovation = (corners[:2] + corners[2:]) / 2 - self.center
        measurement_variance = self._compute_measurement_variances(corners)
        variance = self._covariance[0, 0] + measurement_variance
        distance = float(np.hypot(*innovation)) / self.size / math.sqrt(variance)
        covariance = self._covariance * max(1, (distance / _MANEUVER_DISTANCE) ** 2)
        gain = covariance[0] / (covariance[0, 0] + measurement_variance)
        self.center = self.center + gain[0] * innovation
        self.velocity = self.velocity + gain[1] * innovation
        self._covariance = covariance - np.outer(gain, covariance[0])
        self.extent += _SIZE_GAIN * (np.maximum(corners[2:] - corners[:2], 1) - self.extent)

    def _compute_measurement_variances(self, corners: FloatArray) -> FloatArray:
        """Return the variance of each of (..., 4) boxes' centers, in squared sizes."""
        # A box that loses one end, to an occluder or the frame's edge, moves its center too.
        changes = (corners[..., 2:] - corners[..., :2] - self.extent) / self.size
        return _MEASUREMENT_SD**2 + ((_EXTENT_CHANGE_GAIN * changes) ** 2).sum(-1)
