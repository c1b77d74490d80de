"""The search for other positions of each limb, with the regressor's modes as its prior."""

from dataclasses import dataclass

import numpy as np

from posetk.typing import BoolArray, FloatArray
from posetk_occlusion_gpr.limbs import Limb, PoseContext
from posetk_occlusion_gpr.predictors import ModeRegressor, compute_rbf_kernel

MODE_BANDWIDTH = 0.25
"""The distance, in the torso frame, at which a mode's kernel around a joint falls to 1/e."""
LIMB_BANDWIDTH = 0.35
"""The same for the distance over several joints."""
_MIN_DENSITY = 1e-3
_ANGLE_COUNT = 24
_ELONGATIONS = (0.62, 0.98)
_SEED_MODE_COUNT = 8
_FIRST_BRANCH_COUNT = 8
_BRANCH_COUNT = 3
_MAX_BEAM_WIDTH = 24
_PEAK_BONUS = 3.0
"""Favors angles that are local maxima, so that the hypotheses differ."""
_PRIOR_WEIGHT = 1.5
_ANGLES = np.arange(_ANGLE_COUNT) * 2 * np.pi / _ANGLE_COUNT
_UNIT_SEGMENTS = np.multiply.outer(
    _ELONGATIONS, np.column_stack([np.sin(_ANGLES), np.cos(_ANGLES)])
)


@dataclass(frozen=True, eq=False)
class LimbPrior:
    """The regressor's prediction for one limb: a mixture of M modes in its torso frame."""

    modes: FloatArray
    """(M, L + 1, 2)"""
    weights: FloatArray
    """(M,)"""

    def compute_log_density(
        self, joints: FloatArray, indices: slice, bandwidth: float
    ) -> FloatArray:
        """Return the (K,) unnormalized log density of the `indices` of (K, L + 1, 2) `joints`."""
        kernel = self.compute_kernel(joints[:, indices], indices, bandwidth)
        return np.log(kernel @ self.weights + _MIN_DENSITY)

    def compute_kernel(self, joints: FloatArray, indices: slice, bandwidth: float) -> FloatArray:
        """Return the (K, M) similarity of (K, N, 2) `joints` to the modes' joints at `indices`."""
        modes = self.modes[:, indices].reshape(len(self.modes), -1)
        return compute_rbf_kernel(joints.reshape(len(joints), -1) / bandwidth, modes / bandwidth)


@dataclass(frozen=True, eq=False)
class LimbQuery:
    """What the search of one limb is given."""

    limb: Limb
    prior: LimbPrior
    is_occluded: BoolArray
    """(L,) the parts that give no evidence."""


@dataclass(frozen=True, eq=False)
class LimbHypotheses:
    """K positions of a limb: the current one, the mirror limb's, some modes, then search results."""

    joints: FloatArray
    """(K, L + 1, 2) in the limb's torso frame."""
    seed_count: int
    """The number of rows before the search results."""
    evidence: FloatArray
    """(K, L), 0 for an occluded part."""
    mirror_evidence: FloatArray
    """(K, L) the same from the detectors of the mirror limb."""


def predict_prior(context: PoseContext, limb: Limb, regressor: ModeRegressor) -> LimbPrior:
    """Return the mixture that `regressor` predicts for `limb`."""
    features = context.compute_regressor_features(limb)
    return LimbPrior(regressor.modes, regressor.predict_weights(features[None])[0])


def search_limbs(context: PoseContext, queries: list[LimbQuery]) -> list[LimbHypotheses]:
    """Run a beam search along each limb. All limbs share each call to the likelihoods."""
    if not queries:
        return []
    seeds = [_create_seeds(context, query) for query in queries]
    beams = [limb_seeds[:1, :1] for limb_seeds in seeds]
    for depth in range(max(len(query.limb.parts) for query in queries)):
        active = [index for index, query in enumerate(queries) if depth < len(query.limb.parts)]
        segments = {}
        for index in active:
            if depth:
                # A seed's upper parts, such as an occluded one at a mode, get lower parts too.
                prefixes = [beams[index][:_MAX_BEAM_WIDTH], seeds[index][:, : depth + 1]]
                beams[index] = np.concatenate(prefixes)
            limb = queries[index].limb
            segments[limb.parts[depth]] = _enumerate_segments(context, limb, beams[index])
        evidence = context.score_segments(segments)
        for index in active:
            part_evidence = evidence[queries[index].limb.parts[depth]]
            beams[index] = _extend_beam(context, queries[index], beams[index], part_evidence)
    joints = [np.concatenate(pair) for pair in zip(seeds, beams, strict=True)]
    evidence_pairs = _score_hypotheses(context, queries, joints)
    return [
        LimbHypotheses(limb_joints, len(limb_seeds), *pair)
        for limb_joints, limb_seeds, pair in zip(joints, seeds, evidence_pairs, strict=True)
    ]


def _create_seeds(context: PoseContext, query: LimbQuery) -> FloatArray:
    current = context.get_limb_joints(query.limb)
    mirror = context.get_limb_joints(query.limb, of_mirror_limb=True)
    mirror = np.where(np.isnan(mirror), current, mirror)
    mirror[0] = current[0]
    top_modes = np.argsort(-query.prior.weights, kind="stable")[:_SEED_MODE_COUNT]
    seeds = np.concatenate([[current, mirror], query.prior.modes[top_modes]])
    if query.limb.has_shared_start:
        seeds[:, 0] = current[0]
    return seeds


def _compute_vectors(context: PoseContext, limb: Limb, depth: int) -> FloatArray:
    """Return the (elongations * angles, 2) start-to-end vectors of a part, in the torso frame."""
    length = context.skeleton.lengths[limb.parts[depth]] * context.estimate.pose.scale[0]
    return _UNIT_SEGMENTS.reshape(-1, 2) * (length / context.frames[0].unit)


def _enumerate_segments(context: PoseContext, limb: Limb, beam: FloatArray) -> FloatArray:
    """Return the (len(beam) * vectors, 2, 2) image segments that continue the rows of `beam`."""
    ends = beam[:, -1:] + _compute_vectors(context, limb, beam.shape[1] - 1)
    segments = np.stack(np.broadcast_arrays(beam[:, -1:], ends), axis=2)
    return context.frames[limb.is_mirrored].to_image(segments.reshape(-1, 2)).reshape(-1, 2, 2)


def _extend_beam(
    context: PoseContext, query: LimbQuery, beam: FloatArray, evidence: FloatArray
) -> FloatArray:
    """Append to each (N, 2) row of `beam` its few best next joints."""
    depth = beam.shape[1] - 1
    prior = query.prior
    vectors = _compute_vectors(context, query.limb, depth)
    mode_vectors = prior.modes[:, depth + 1] - prior.modes[:, depth]
    vector_kernel = compute_rbf_kernel(mode_vectors / MODE_BANDWIDTH, vectors / MODE_BANDWIDTH)
    weights = prior.weights * (
        prior.compute_kernel(beam, np.s_[: depth + 1], LIMB_BANDWIDTH) + 1e-6
    )
    weights /= weights.sum(1, keepdims=True)
    scores = _PRIOR_WEIGHT * np.log(weights @ vector_kernel + _MIN_DENSITY)
    if not query.is_occluded[depth]:
        scores += evidence.reshape(scores.shape)

    scores = scores.reshape(len(beam), len(_ELONGATIONS), _ANGLE_COUNT)
    angle_scores = scores.max(1)
    neighbor_scores = np.maximum(np.roll(angle_scores, 1, 1), np.roll(angle_scores, -1, 1))
    angle_scores += _PEAK_BONUS * (angle_scores >= neighbor_scores)
    branch_count = _BRANCH_COUNT if depth else _FIRST_BRANCH_COUNT
    angles = np.argsort(-angle_scores, axis=1, kind="stable")[:, :branch_count]
    elongations = np.take_along_axis(scores.argmax(1), angles, 1)
    ends = beam[:, -1:] + vectors[elongations * _ANGLE_COUNT + angles]
    return np.concatenate([np.repeat(beam, branch_count, 0), ends.reshape(-1, 1, 2)], axis=1)


def _score_hypotheses(
    context: PoseContext, queries: list[LimbQuery], joints: list[FloatArray]
) -> list[tuple[FloatArray, FloatArray]]:
    """Return each limb's `evidence` and `mirror_evidence`."""
    segments = {}
    for query, limb_joints in zip(queries, joints, strict=True):
        points = context.frames[query.limb.is_mirrored].to_image(limb_joints)
        for depth, part in enumerate(query.limb.parts):
            segments[part] = points[:, depth : depth + 2]
    mirror_parts = context.skeleton.mirror_parts
    scores = context.score_segments(segments)
    mirror_scores = context.score_segments({mirror_parts[p]: ends for p, ends in segments.items()})
    pairs = []
    for query in queries:
        parts = query.limb.parts
        evidence = np.column_stack([scores[part] for part in parts])
        evidence[0] = context.evidence[parts]
        mirror_evidence = np.column_stack([mirror_scores[mirror_parts[part]] for part in parts])
        pairs.append((evidence * ~query.is_occluded, mirror_evidence * ~query.is_occluded))
    return pairs
