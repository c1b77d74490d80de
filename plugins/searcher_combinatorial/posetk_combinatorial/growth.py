"""Extends a partial configuration with parts proposed from those it has (section 7.1.3's outlook).

The torso and the upper limbs have little contrast, and an occluded part has none, so sampling the
image does not find them. Here the priors propose them, and the whole objective selects among the
proposals, each both in front of the other parts and behind them.
"""

import numpy as np

import posetk
from posetk.refine import is_inside_image
from posetk.typing import FloatArray

_BEAM_WIDTH = 8
_INITIAL_PROPOSAL_COUNT = 800
_PROPOSAL_COUNT = 80
_CHILDREN_PER_PROPOSAL = 4
_JITTER_STDS_PER_HEIGHT = (0.04, 0.02)
"""The perturbation of the endpoints in each round of resampling."""
_JOINT_STD_PER_HEIGHT = 0.015
_CENTER_STD_PER_HEIGHT = 0.2
"""For a part that adjoins no present part: the distance from the centroid of those."""


def grow_configuration(
    scene: posetk.Scene, objective: posetk.Objective, pose: posetk.Batch, rng: np.random.Generator
) -> posetk.Batch:
    """Return `pose`, a batch of one, with the parts that connect it to the root, and any others.

    A connecting part is added even without evidence of its own, because the person must have it.
    Another part is added only if it increases the objective. Neither is added where the priors
    forbid it, or outside the image.
    """
    parents = pose.skeleton.parents
    is_required = pose.present[0].copy()
    for part in range(len(parents) - 1, 0, -1):
        is_required[parents[part]] |= is_required[part]

    beam = pose
    scores = objective.score(scene, beam)
    # Parents precede their children in both groups.
    connecting_parts = np.flatnonzero(is_required & ~pose.present[0]).tolist()
    for part in connecting_parts + np.flatnonzero(~is_required).tolist():
        if not is_required[part] and not beam.present[0, parents[part]]:
            continue
        proposals = _propose_part(scene, objective, beam, scores, part, rng)
        if not len(proposals):
            continue
        proposal_scores = objective.score(scene, proposals)
        if proposal_scores.max() > (-np.inf if is_required[part] else scores[0]):
            best = np.argsort(-proposal_scores, kind="stable")[:_BEAM_WIDTH]
            best = best[np.isfinite(proposal_scores[best])]
            beam = proposals[best]
            scores = proposal_scores[best]
    return beam[0]


def _propose_part(
    scene: posetk.Scene,
    objective: posetk.Objective,
    beam: posetk.Batch,
    scores: FloatArray,
    part: int,
    rng: np.random.Generator,
) -> posetk.Batch:
    """Return rows of `beam` with `part` added, by importance resampling under the priors."""
    height = beam.skeleton.height * float(beam.scale[0])
    log_likelihoods = scores - objective.prior(beam)
    rows = np.arange(_INITIAL_PROPOSAL_COUNT) % len(beam)
    endpoints = _draw_endpoints(beam[rows], part, height, rng)
    for jitter_std in (*_JITTER_STDS_PER_HEIGHT, 0):
        proposals = _add_part(beam[rows], part, endpoints)
        # The top Gumbel-perturbed keys are a sample without replacement.
        keys = log_likelihoods[rows] + objective.prior(proposals) + rng.gumbel(size=len(rows))
        keys[~is_inside_image(scene, proposals)] = -np.inf
        selected = np.argsort(-keys, kind="stable")[:_PROPOSAL_COUNT]
        selected = selected[np.isfinite(keys[selected])]
        children = np.tile(selected, _CHILDREN_PER_PROPOSAL)
        rows = rows[children]
        endpoints = endpoints[children]
        jittered = endpoints[len(selected) :]
        jittered += rng.normal(0, jitter_std * height, jittered.shape)

    behind = proposals[selected]
    behind.layer[:, part] = np.where(behind.present, behind.layer, 0).max(1) + 1
    in_front = behind.copy()
    in_front.layer[:] += in_front.present
    in_front.layer[:, part] = 0
    return posetk.Batch.concatenate([behind, in_front])


def _draw_endpoints(
    batch: posetk.Batch, part: int, height: float, rng: np.random.Generator
) -> FloatArray:
    """Return (N, 2, 2) random endpoints of `part`, near the joints that present parts determine."""
    skeleton = batch.skeleton
    known = skeleton.compute_endpoints(skeleton.joints_of(batch))[:, part]
    known = known + rng.normal(0, _JOINT_STD_PER_HEIGHT * height, known.shape)
    angles = rng.uniform(-np.pi, np.pi, len(batch))
    length = skeleton.lengths[part] * height / skeleton.height
    vectors = length * np.column_stack([np.sin(angles), np.cos(angles)])
    centroid = batch.centre[0, batch.present[0]].mean(0)
    centers = rng.normal(centroid, _CENTER_STD_PER_HEIGHT * height, vectors.shape)

    starts, ends = known[:, 0], known[:, 1]
    starts = np.where(np.isnan(starts), ends - vectors, starts)
    starts = np.where(np.isnan(starts), centers - vectors / 2, starts)
    ends = np.where(np.isnan(ends), starts + vectors, ends)
    return np.stack([starts, ends], axis=1)


def _add_part(batch: posetk.Batch, part: int, endpoints: FloatArray) -> posetk.Batch:
    """Set `part` of `batch` to (N, 2, 2) `endpoints`, in place, and return `batch`."""
    dx, dy = (endpoints[:, 1] - endpoints[:, 0]).T
    batch.centre[:, part] = endpoints.mean(1)
    batch.angle[:, part] = np.arctan2(dx, dy)
    batch.elongation[:, part] = np.hypot(dx, dy) / (batch.skeleton.lengths[part] * batch.scale)
    batch.present[:, part] = True
    return batch
