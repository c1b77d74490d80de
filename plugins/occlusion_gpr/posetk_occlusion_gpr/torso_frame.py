"""The coordinate frame in which poses are regressed."""

import numpy as np

import posetk
from posetk.typing import FloatArray

_UNITS_PER_HEIGHT = 3


class TorsoFrame:
    """Has its origin at the torso's center, y along the torso, and a third of the height as unit.

    Args:
        pose: A batch of one whose root part is present.
        is_mirrored: Whether x is negated, so that a right limb looks like a left one.
    """

    def __init__(self, pose: posetk.Batch, is_mirrored: bool = False) -> None:
        sin, cos = pose.direction()[0, 0].tolist()
        sign = -1 if is_mirrored else 1
        self.unit = float(pose.scale[0]) * pose.skeleton.height / _UNITS_PER_HEIGHT
        """In image pixels."""
        self.direction = np.array([sign * sin, cos])
        """The torso's direction in the image, mirrored like the frame."""
        self._origin = pose.centre[0, 0]
        self._rotation = np.array([[sign * cos, -sign * sin], [sin, cos]])

    def from_image(self, points: FloatArray) -> FloatArray:
        """Convert (..., 2) image points to this frame."""
        return (points - self._origin) @ (self._rotation.T / self.unit)

    def to_image(self, points: FloatArray) -> FloatArray:
        """Convert (..., 2) points of this frame to the image."""
        return points @ (self._rotation * self.unit) + self._origin
