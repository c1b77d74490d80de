"""Derives the `head_top` that COCO does not label from the top edge of an upright person's box.

Without it a network learns that joint from sport images alone, and misplaces it in close-ups.
"""

import numpy as np

from posetk.datasets import Annotation
from posetk.typing import FloatArray

_FACE_WEIGHTS = {"nose": 1, "left_eye": 1, "right_eye": 1, "left_ear": 3, "right_ear": 3}
"""In the head's center. The nose and the eyes lie on its front surface."""
_MIN_FACE_JOINT_COUNT = 3
_LIMB_JOINTS = [
    f"{side}_{joint}" for side in ("left", "right") for joint in ("elbow", "wrist", "knee", "ankle")
]
_MAX_TILT = 0.4
"""The tangent of the angle between the vertical and the line from the shoulders to the head."""
_HEIGHT_RANGE = (0.4, 1.1)
"""From the head's center to the box's top edge, over the center's height above the shoulders."""
_MIN_BOX_TOP = 2
"""In pixels. A box nearer to the image's top edge may cut the head."""


def derive_head_top(person: Annotation, box_top: float) -> FloatArray:
    """Return the (2,) position of `head_top`, or NaN unless the head is upright and topmost.

    `box_top` is the y coordinate of the labeled box's top edge, measured from the image's corner.
    """
    face = person.get_points(list(_FACE_WEIGHTS))
    is_placed = np.isfinite(face[:, 0])
    if is_placed.sum() < _MIN_FACE_JOINT_COUNT or box_top < _MIN_BOX_TOP:
        return np.full(2, np.nan)
    weights = np.array(list(_FACE_WEIGHTS.values()))
    center = np.average(face[is_placed], 0, weights[is_placed])
    tilt, height = person.get_points(["left_shoulder", "right_shoulder"]).mean(0) - center
    top = box_top - 0.5
    min_height, max_height = np.multiply(_HEIGHT_RANGE, height)
    is_upright = abs(tilt) < _MAX_TILT * height and min_height < center[1] - top < max_height
    if not is_upright or (person.get_points(_LIMB_JOINTS)[:, 1] < center[1]).any():
        return np.full(2, np.nan)
    return np.array([center[0], top])
