"""Converts between a person's joints and flat lists of keypoint triples."""

from collections.abc import Sequence

from posetk.datasets.joints import COCO_JOINTS
from posetk.datasets.keypoints import OCCLUDED, UNLABELED, VISIBLE
from posetk.structures.person import STANDARD_JOINT_NAMES, Person
from posetk.structures.pose import Skeleton

_VISIBILITY_THRESHOLD = 0.5
_MIN_CONFIDENCE = 1e-4
"""Confidence 0 means "unknown" in keypoint formats, so a known joint has at least this."""

_OPENPOSE_ARMS, _OPENPOSE_LEGS = (
    tuple(f"{side}_{joint}" for side in ("right", "left") for joint in limb)
    for limb in (("shoulder", "elbow", "wrist"), ("hip", "knee", "ankle"))
)
_OPENPOSE_FACE = ("right_eye", "left_eye", "right_ear", "left_ear")
# An empty name has no counterpart: OpenPose's neck lies between the shoulders, and ours above.
BODY_25_JOINTS = ("nose", "", *_OPENPOSE_ARMS, "", *_OPENPOSE_LEGS, *_OPENPOSE_FACE, *[""] * 6)
_OPENPOSE_COCO_JOINTS = ("nose", "", *_OPENPOSE_ARMS, *_OPENPOSE_LEGS, *_OPENPOSE_FACE)
_OPENPOSE_MPI_JOINTS = ("head_top", "neck", *_OPENPOSE_ARMS, *_OPENPOSE_LEGS, "")
_COCO_EXTENSION_SIZES = (23, 26, 133, 136)  # body and feet, Halpe, COCO-WholeBody, whole Halpe

JOINT_ORDERS = {
    len(names): names
    for names in (
        _OPENPOSE_MPI_JOINTS,
        COCO_JOINTS,
        _OPENPOSE_COCO_JOINTS,
        BODY_25_JOINTS,
        *((*COCO_JOINTS, *[""] * (size - len(COCO_JOINTS))) for size in _COCO_EXTENSION_SIZES),
    )
}
"""The joint order that each keypoint count implies. Several orders have 14 or 16 keypoints."""


def get_exported_joints(skeleton: Skeleton) -> tuple[str, ...]:
    """Return COCO's 17 joints for a human skeleton, so that other tools accept them; else its own."""
    return COCO_JOINTS if set(skeleton.joints) <= set(STANDARD_JOINT_NAMES) else skeleton.joints


def encode_visibility_flags(person: Person, names: Sequence[str]) -> list[tuple[float, float, int]]:
    """Return x, y and COCO's flag for each name: 0 unknown, 1 occluded, 2 visible."""
    keypoints = []
    for name in names:
        if joint := person.joints.get(name):
            is_occluded = joint.visibility is not None and joint.visibility < _VISIBILITY_THRESHOLD
            keypoints.append((joint.x, joint.y, OCCLUDED if is_occluded else VISIBLE))
        else:
            keypoints.append((0.0, 0.0, UNLABELED))
    return keypoints


def encode_confidences(person: Person, names: Sequence[str]) -> list[tuple[float, float, float]]:
    """Return x, y and confidence for each name. The confidence is 0 only for an unknown joint."""
    keypoints = []
    for name in names:
        if joint := person.joints.get(name):
            confidence = 1.0 if joint.confidence is None else max(joint.confidence, _MIN_CONFIDENCE)
            keypoints.append((joint.x, joint.y, confidence))
        else:
            keypoints.append((0.0, 0.0, 0.0))
    return keypoints


def compute_box(person: Person) -> tuple[float, float, float, float]:
    """Return the person's left, top, width and height, or else those of their joints."""
    if person.box is not None:
        return person.box
    xs = [joint.x for joint in person.joints.values()] or [0.0]
    ys = [joint.y for joint in person.joints.values()] or [0.0]
    return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)
