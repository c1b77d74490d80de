"""The inputs of the occlusion classifier and of the hypothesis scorer. NaN means unknown."""

from collections.abc import Sequence

import numpy as np

from posetk.typing import Array, FloatArray
from posetk_occlusion_gpr.hypotheses import (
    LIMB_BANDWIDTH,
    MODE_BANDWIDTH,
    LimbHypotheses,
    LimbQuery,
)
from posetk_occlusion_gpr.limbs import Limb, PoseContext
from posetk_occlusion_gpr.predictors import compute_rbf_kernel
from posetk_occlusion_gpr.regions import normalize_evidence
from posetk_occlusion_gpr.trunk import compute_trunk_features

_PROXIMITY_RADIUS = 0.4
"""In units of the torso frame, like the next."""
_CONSENSUS_BANDWIDTH = 0.28
_CONSENSUS_TEMPERATURE = 2.0
_COLOR_DISTANCE_FLOOR = 0.1


def compute_occlusion_features(
    context: PoseContext, limbs: Sequence[Limb], context_joints: Sequence[str]
) -> list[FloatArray]:
    """Return each limb's features: of its current position, its mirror limb and the whole body.

    Args:
        context: The pose.
        limbs: Limbs for which `context.can_rectify` is true.
        context_joints: The joints of the model's skeleton, which may have more than this one.
    """
    body_features = {
        is_mirrored: _compute_body_features(context, is_mirrored, context_joints)
        for is_mirrored in {limb.is_mirrored for limb in limbs}
    }
    return [
        np.concatenate(
            [_compute_limb_features(context, limb), body_features[limb.is_mirrored]],
            dtype=np.float32,
        )
        for limb in limbs
    ]


def _compute_body_features(
    context: PoseContext, is_mirrored: bool, context_joints: Sequence[str]
) -> FloatArray:
    """Return the trunk's appearance, then the position and evidence of each of `context_joints`."""
    skeleton = context.skeleton
    joints = context.frames[is_mirrored].from_image(context.estimate.joints)
    evidence = skeleton.average_at_joints(context.estimate.pose.present[0], context.evidence)
    rows = np.column_stack([joints, normalize_evidence(evidence)])
    rows = rows[skeleton.mirror_joints if is_mirrored else slice(None)]
    rows_by_name = dict(zip(skeleton.joints, rows, strict=True))
    joint_features = [rows_by_name.get(name, np.full(3, np.nan)) for name in context_joints]
    return np.concatenate([compute_trunk_features(context, is_mirrored), *joint_features])


def _compute_limb_features(context: PoseContext, limb: Limb) -> FloatArray:
    current = context.get_limb_joints(limb)
    mirror = context.get_limb_joints(limb, of_mirror_limb=True)
    both = np.array([current, np.where(np.isnan(mirror), current, mirror)])
    blocks = [
        context.compute_regressor_features(limb),
        _compute_geometry_features(context, limb, both),
        _compute_color_features(context, limb, both),
    ]
    return np.concatenate([block.ravel() for block in blocks])


def compute_hypothesis_features(
    context: PoseContext, query: LimbQuery, hypotheses: LimbHypotheses
) -> FloatArray:
    """Return (K, F) features of each hypothesis in the context of the whole pose."""
    limb = query.limb
    joints = hypotheses.joints
    count, joint_count, _ = joints.shape
    rows = np.arange(count)
    joint_log_densities = [
        query.prior.compute_log_density(joints, np.s_[index : index + 1], MODE_BANDWIDTH)
        for index in range(joint_count)
    ]
    log_density = query.prior.compute_log_density(joints, np.s_[:], LIMB_BANDWIDTH)
    log_posterior = hypotheses.evidence.sum(1) + log_density
    log_posterior -= log_posterior.max()
    shared = np.concatenate(
        [context.compute_regressor_features(limb), context.truncation_features, query.is_occluded]
    )
    blocks = [
        _compute_geometry_features(context, limb, joints),
        _compute_color_features(context, limb, joints),
        _compute_proximity(joints - joints[0]),
        _compute_consensus(joints, log_posterior),
        hypotheses.evidence,
        hypotheses.evidence - hypotheses.evidence[0],
        hypotheses.mirror_evidence,
        *joint_log_densities,
        log_density,
        log_posterior,
        rows == 0,
        rows == 1,
        rows < hypotheses.seed_count,
        np.broadcast_to(shared, (count, len(shared))),
    ]
    return _stack_columns(blocks)


def _stack_columns(blocks: Sequence[Array]) -> FloatArray:
    return np.hstack([block.reshape(len(block), -1) for block in blocks], dtype=np.float32)


def _compute_norms(vectors: FloatArray) -> FloatArray:
    return np.sqrt(np.einsum("...i,...i", vectors, vectors))


def _compute_proximity(offsets: FloatArray) -> FloatArray:
    return np.exp(-_compute_norms(offsets) / _PROXIMITY_RADIUS)


def _get_reference_parts(context: PoseContext, limb: Limb) -> tuple[int, list[int]]:
    """Return the head, and the mirror limb's parts."""
    return context.head, context.skeleton.mirror_parts[limb.parts].tolist()


def _compute_geometry_features(context: PoseContext, limb: Limb, joints: FloatArray) -> FloatArray:
    """Describe (K, L + 1, 2) `joints`: their shape, and their overlap with the other parts."""
    frame = context.frames[limb.is_mirrored]
    vectors = np.diff(joints, axis=1)
    lengths = _compute_norms(vectors)
    directions = vectors / np.maximum(lengths, 1e-6)[..., None]
    first = directions[:, 0]
    last = directions[:, -1]

    head, mirror_parts = _get_reference_parts(context, limb)
    part_centers = frame.from_image(context.part_ends.mean(1))
    centers = joints[:, :-1] + vectors / 2
    overlaps = np.nan_to_num(_compute_proximity(centers[:, :, None] - part_centers))
    is_other_limb = context.skeleton.paired_parts.copy()
    is_other_limb[limb.parts + mirror_parts] = False
    blocks = [
        joints,
        directions,
        lengths,
        directions @ (frame.direction * (-1, 1)),  # the downward component in the image
        (first * last).sum(1),
        first[:, 0] * last[:, 1] - first[:, 1] * last[:, 0],
        context.scene.contains(frame.to_image(joints)),
        overlaps[:, :, [0, head, *mirror_parts]],
        overlaps[:, :, is_other_limb].max(2, initial=0),
        _compute_proximity(joints - context.get_limb_joints(limb, of_mirror_limb=True)),
    ]
    return _stack_columns(blocks)


def _compute_color_features(context: PoseContext, limb: Limb, joints: FloatArray) -> FloatArray:
    """Compare the color on each part of `joints` with its surroundings and with other parts."""
    points = context.frames[limb.is_mirrored].to_image(joints)
    colors = context.sample_part_colors(points[:, :-1], points[:, 1:])
    inside = colors[:, 1:-1].mean((0, 1))
    first_side = colors[:, 0].mean(0)
    second_side = colors[:, -1].mean(0)
    head, mirror_parts = _get_reference_parts(context, limb)
    differences = [
        inside - first_side,
        inside - second_side,
        first_side - second_side,
        inside - context.part_colors[mirror_parts],
        inside - context.part_colors[0],
        inside - context.part_colors[head],
        inside - inside[:, ::-1],
        colors[:, 1:-1].std((0, 1)),
    ]
    distances = np.log(_compute_norms(np.stack(differences, axis=2)) + _COLOR_DISTANCE_FLOOR)
    distances[..., :2].sort()
    return _stack_columns([distances, inside])


def _compute_consensus(joints: FloatArray, log_posterior: FloatArray) -> FloatArray:
    """Return (K, L): the posterior mass of the hypotheses that put each part nearly there."""
    weights = np.exp(log_posterior / _CONSENSUS_TEMPERATURE)
    segments = np.concatenate([joints[:, :-1], joints[:, 1:]], axis=2) / _CONSENSUS_BANDWIDTH
    masses = [compute_rbf_kernel(part, part) @ weights for part in segments.swapaxes(0, 1)]
    return np.column_stack(masses) / weights.sum()
