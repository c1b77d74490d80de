"""Groups single parts into larger configurations, one part at a time (section 7.1.3)."""

from collections.abc import Iterator

import numpy as np

import posetk
from posetk.refine import refine
from posetk.typing import FloatArray, IntArray
from posetk_combinatorial.candidates import (
    PartCandidates,
    compute_compatibility,
    extend_configurations,
)
from posetk_combinatorial.options import CombinatorialOptions

_REFINED_GROUP_COUNT = 8
_TRIES_PER_ROUND = 2


def run_beam_search(
    scene: posetk.Scene,
    objective: posetk.Objective,
    candidates: PartCandidates,
    options: CombinatorialOptions,
    rng: np.random.Generator,
) -> Iterator[tuple[posetk.Batch, FloatArray]]:
    """Yield the beam of each size, from 1 to `options.max_parts`, with its (N,) scores."""
    groups = candidates.batch
    scores = candidates.scores
    if not len(groups):
        return
    yield groups, scores
    compatibility = compute_compatibility(objective, candidates)
    members = np.arange(len(groups))[:, None]
    for size in range(2, options.max_parts + 1):
        # This approximation is exact for the priors of a pair. It selects what is really scored.
        approximate_scores = scores[:, None] + candidates.scores + compatibility[members].mean(1)
        rows, added = _select_extensions(approximate_scores, members, options.groups)
        groups = extend_configurations(groups, rows, candidates, added)
        members = np.column_stack([members[rows], added])
        scores = objective.score(scene, groups)
        is_accepted = scores > options.threshold + objective.prior(groups)
        if size == 2:
            first, second = members[~is_accepted].T
            compatibility[first, second] = -np.inf
            compatibility[second, first] = -np.inf
        order = np.argsort(-scores, kind="stable")
        kept = order[is_accepted[order]][: options.beam]
        if not len(kept):
            return
        groups = groups[kept]
        scores = scores[kept]
        members = members[kept]
        best = slice(_REFINED_GROUP_COUNT)
        refined, scores[best] = refine(
            scene, objective, groups[best], rng, options.rounds, _TRIES_PER_ROUND, inside_image=True
        )
        groups.set_parts(best, refined, best)
        yield groups, scores


def _select_extensions(
    approximate_scores: FloatArray, members: IntArray, max_count: int
) -> tuple[IntArray, IntArray]:
    """Return the group and the added candidate of the best `max_count` distinct extensions.

    Args:
        approximate_scores: (groups, candidates); -inf for a forbidden extension.
        members: (groups, size) the candidates in each group.
        max_count: The maximum number of extensions.
    """
    flat_scores = approximate_scores.ravel()
    # A set of candidates can be reached from each of its subsets.
    count = min((members.shape[1] + 1) * max_count, len(flat_scores))
    cutoff = np.partition(flat_scores, -count)[-count]
    indices = np.flatnonzero((flat_scores >= cutoff) & (flat_scores > -np.inf))
    indices = indices[np.argsort(-flat_scores[indices], kind="stable")[:count]]
    rows, added = np.divmod(indices, approximate_scores.shape[1])
    sets = np.sort(np.column_stack([members[rows], added]), axis=1)
    distinct = np.sort(np.unique(sets, axis=0, return_index=True)[1])[:max_count]
    return rows[distinct], added[distinct]
