"""The upper and lower body, and the inputs of their SVMs (Radwan et al., section 3.2)."""

import numpy as np

import posetk
from posetk.typing import FloatArray, IntArray
from posetk_occlusion_gpr.descriptors import compute_descriptors
from posetk_occlusion_gpr.torso_frame import TorsoFrame

_EVIDENCE_RANGE = (-6, 12)
_MAX_COORDINATE = 4
"""In units of the torso frame, like the next."""
_MAX_MIRROR_DISTANCE = 0.5
_MARGIN_HEIGHTS = 0.06


def find_regions(skeleton: posetk.Skeleton) -> dict[str, list[int]]:
    """Return the parts of the `lower` body, which hang on the torso's end, and of the `upper`."""
    limbs = np.flatnonzero(skeleton.parents == 0).tolist()
    legs = [limb for limb in limbs if skeleton.end_joints[limb, 0, 0] in skeleton.end_joints[0, 1]]
    lower = sorted(int(part) for leg in legs for part in skeleton.get_subtree(leg))
    upper = [part for part in range(len(skeleton.parts)) if part not in lower]
    return {"upper": upper, "lower": lower} if lower else {"upper": upper}


def get_region_joints(skeleton: posetk.Skeleton, parts: list[int]) -> IntArray:
    """Return the joints of a region's `parts`, other than those that only the torso has."""
    return np.unique(skeleton.end_joints[[part for part in parts if part] or [0]])


def clip_evidence(evidence: FloatArray) -> FloatArray:
    """Return `evidence` limited to the range that is usual in training."""
    return evidence.clip(*_EVIDENCE_RANGE)


def normalize_evidence(evidence: FloatArray) -> FloatArray:
    """Return `evidence` clipped, and scaled to at most 1."""
    return clip_evidence(evidence) / _EVIDENCE_RANGE[1]


def compute_segments(estimate: posetk.Estimate) -> FloatArray:
    """Return (P, 4): each part's start, and its start-to-end vector, in the torso frame."""
    ends = estimate.pose.skeleton.compute_endpoints(estimate.joints)
    ends = TorsoFrame(estimate.pose).from_image(ends)
    return np.hstack([ends[:, 0], ends[:, 1] - ends[:, 0]])


def compute_svm_features(
    scene: posetk.Scene, estimate: posetk.Estimate, parts: list[int]
) -> FloatArray:
    """Return the descriptors of the box around a region's `parts`, then features of their pose."""
    pose = estimate.pose
    present_parts = [part for part in parts if pose.present[0, part]] or [0]
    points = pose.ends()[0, present_parts].reshape(-1, 2)
    margin = _MARGIN_HEIGHTS * pose.skeleton.height * pose.scale[0]
    return np.concatenate(
        [
            compute_descriptors(scene, points, margin),
            compute_pose_features(estimate, parts),
            _compute_symmetry_features(estimate, parts),
        ]
    )


def compute_pose_features(estimate: posetk.Estimate, parts: list[int]) -> FloatArray:
    """Return the torso's direction and evidence, then six values for each of `parts`.

    Those are its segment, its evidence, and its end's distance from its mirror part's. Unknown
    values are 0.
    """
    segments = compute_segments(estimate)
    evidence = normalize_evidence(estimate.evidence)
    ends = segments[:, :2] + segments[:, 2:]
    distances = np.linalg.norm(ends - ends[estimate.pose.skeleton.mirror_parts], axis=1)
    part_features = np.column_stack(
        [
            segments.clip(-_MAX_COORDINATE, _MAX_COORDINATE),
            evidence,
            np.minimum(distances, _MAX_MIRROR_DISTANCE),
        ]
    )
    torso_features = [estimate.pose.direction()[0, 0] / 2, evidence[:1]]
    return np.nan_to_num(np.concatenate([*torso_features, part_features[parts].ravel()]))


def _compute_symmetry_features(estimate: posetk.Estimate, parts: list[int]) -> FloatArray:
    """Compare each pair of mirror parts, to reveal side views, which hide a limb."""
    skeleton = estimate.pose.skeleton
    first = [part for part in parts if skeleton.symmetry_classes[part] == part]
    second = skeleton.mirror_parts[first]
    segments = compute_segments(estimate)
    evidence = normalize_evidence(estimate.evidence)
    features = np.hstack(
        [
            np.abs(segments[first] - segments[second] * (-1, 1, -1, 1)),
            np.abs(segments[first] - segments[second]),
            np.sort([evidence[first], evidence[second]], axis=0).T,
        ]
    )
    return np.nan_to_num(features.ravel()).clip(-_MAX_COORDINATE, _MAX_COORDINATE)
