"""Single-part candidates under each of their labels, and which pairs of them are compatible."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

import posetk
from posetk.part_peaks import PeakSearch, find_grid_maxima, optimize_peaks, swap_sides
from posetk.runtime import map_in_background
from posetk.typing import BoolArray, FloatArray, IntArray
from posetk_combinatorial.options import CombinatorialOptions

_CHUNK_SIZE = 20_000


class PartCandidates(NamedTuple):
    """C configurations of one part each. A limb appears once as left and once as right."""

    batch: posetk.Batch
    parts: IntArray
    """(C,) the present part."""
    scores: FloatArray
    """(C,) the objective."""
    priors: FloatArray
    """(C,) the priors' contribution to `scores`."""


def iter_candidates(
    scene: posetk.Scene,
    objective: posetk.Objective,
    parts: list[int],
    scales: list[float],
    options: CombinatorialOptions,
    rng: np.random.Generator,
) -> Iterator[PartCandidates]:
    """Yield the peaks of `parts` at each of `scales`.

    Another thread scans the grids of the later scales while the caller groups these candidates.
    """
    search = PeakSearch(
        options.stride, options.angles, options.threshold, options.candidates, options.rounds
    )
    for maxima in map_in_background(
        lambda scale: find_grid_maxima(scene, objective, parts, scale, search), scales
    ):
        peaks = optimize_peaks(scene, objective, maxima, search, rng)
        yield _create_candidates(scene, objective, parts, peaks, options.threshold)


def _create_candidates(
    scene: posetk.Scene,
    objective: posetk.Objective,
    parts: list[int],
    peaks: posetk.Batch,
    threshold: float,
) -> PartCandidates:
    """Return `peaks` under each label for which the log likelihood ratio exceeds `threshold`."""
    swapped = swap_sides(peaks)
    has_other_label = (swapped.present != peaks.present).any(1) & swapped.present[:, parts].any(1)
    batch = posetk.Batch.concatenate([peaks, swapped[has_other_label]])
    priors = objective.prior(batch)
    scores = objective.score(scene, batch)
    rows = np.flatnonzero(scores > threshold + priors)
    return PartCandidates(batch[rows], batch.present[rows].argmax(1), scores[rows], priors[rows])


def extend_configurations(
    batch: posetk.Batch, rows: IntArray, candidates: PartCandidates, added: IntArray
) -> posetk.Batch:
    """Return `batch[rows]`, each with its one of the `added` candidates behind the other parts."""
    extended = batch[rows]
    parts = candidates.parts[added]
    destination = np.arange(len(rows)), parts
    extended.set_parts(destination, candidates.batch, (added, parts))
    extended.layer[destination] = np.count_nonzero(batch.present, axis=1)[rows]
    return extended


def compute_compatibility(objective: posetk.Objective, candidates: PartCandidates) -> FloatArray:
    """Return (C, C): each pair's log prior, less those of its parts; -inf for a forbidden pair."""
    count = len(candidates.parts)
    compatibility = np.full((count, count), -np.inf, np.float32)
    pairs = np.argwhere(_find_consistent_labels(objective, candidates))
    for start in range(0, len(pairs), _CHUNK_SIZE):
        first, second = pairs[start : start + _CHUNK_SIZE].T
        priors = objective.prior(extend_configurations(candidates.batch, first, candidates, second))
        compatibility[first, second] = priors - candidates.priors[first] - candidates.priors[second]
    return np.maximum(compatibility, compatibility.T)


def _find_consistent_labels(objective: posetk.Objective, candidates: PartCandidates) -> BoolArray:
    """Return (C, C), True once for each pair of different parts whose sides are consistent."""
    skeleton = candidates.batch.skeleton
    parts = candidates.parts
    is_consistent = parts[:, None] < parts
    if objective.knows_sides:
        return is_consistent
    # With image sides, the left limb of a pair is the one with the greater x.
    is_left = np.array([skeleton.is_left(part) for part in range(len(skeleton.parts))])[parts]
    x = candidates.batch.centre[np.arange(len(parts)), parts, 0]
    is_ordered = np.where(is_left[:, None], x[:, None] > x, x[:, None] < x)
    return is_consistent & (is_ordered | (skeleton.mirror_parts[parts][:, None] != parts))
