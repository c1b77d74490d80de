"""Corrects a detected box with the joints that the pose network found in it."""

import numpy as np

from posetk.structures.estimate import VISIBILITY_THRESHOLD
from posetk.structures.scene import Scene
from posetk.topdown.detection import Detection
from posetk.topdown.keypoints import KeypointPrediction, compute_joint_box
from posetk.typing import BoolArray, FloatArray

_MIN_JOINT_MASS = 0.15
_MIN_JOINT_COUNT = 4

# These lengths are fractions of the detected box's longer side.
_JOINT_PADDING = 0.06
_HEAD_TOP_PADDING = 0.02
_EDGE_SHIFTS = ((-0.3, -0.15, 0.0, 1.0), (0.0, -0.075, 0.0, 0.75))
"""How far the padded joints extend beyond an edge, and how far outward that edge then moves.

An edge far beyond every joint stays: it encloses limbs that were not located or not predicted.
"""
_IMAGE_EDGE_TOLERANCE = 0.02
_OUTWARD_SIGNS = np.array([-1, -1, 1, 1])


def clip_corners(scene: Scene, corners: FloatArray) -> FloatArray:
    """Return (4,) corners, limited to the image."""
    return corners.clip(0, (scene.width, scene.height) * 2)


def fit_crop_box(scene: Scene, prediction: KeypointPrediction, may_shrink: bool) -> Detection:
    """Return the box for a second crop: one that holds all joints that were clearly located."""
    detection = prediction.detection
    is_located = _find_located_joints(prediction)
    if is_located.sum() < _MIN_JOINT_COUNT:
        return detection
    corners = compute_joint_box(prediction.peaks[is_located, 0] + 0.5)
    if not may_shrink:
        corners[:2] = np.minimum(corners[:2], detection.corners[:2])
        corners[2:] = np.maximum(corners[2:], detection.corners[2:])
    return Detection(clip_corners(scene, corners), detection.score)


def fit_person_box(scene: Scene, prediction: KeypointPrediction) -> FloatArray:
    """Return the (4,) corners of the detected box, with each edge moved toward the visible joints.

    An edge that lies on the image's does not move inward, because the image cuts the person there.
    """
    corners = prediction.detection.corners
    is_visible = _find_located_joints(prediction) & (prediction.visibility > VISIBILITY_THRESHOLD)
    if is_visible.sum() < _MIN_JOINT_COUNT:
        return corners
    outward = _OUTWARD_SIGNS * prediction.detection.longer_side
    is_head_top = [[name == "head_top"] for name in scene.skeleton.joints]
    paddings = np.where(is_head_top, _HEAD_TOP_PADDING, _JOINT_PADDING)
    overhangs = (np.tile(prediction.peaks[:, 0] + 0.5, 2) - corners) / outward + paddings
    shifts = np.interp(overhangs[is_visible].max(0), *_EDGE_SHIFTS)
    is_cut = ((0, 0, scene.width, scene.height) - corners) / outward < _IMAGE_EDGE_TOLERANCE
    return clip_corners(scene, corners + np.where(is_cut & (shifts < 0), 0, shifts) * outward)


def _find_located_joints(prediction: KeypointPrediction) -> BoolArray:
    return (prediction.in_image > 0.5) & (prediction.peak_masses[:, 0] > _MIN_JOINT_MASS)
