"""The best positions of single parts (Roberts et al., sections 7.1.1 and 7.1.2).

A searcher groups them into configurations, and training takes the false ones as hard negatives.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from posetk.components.objective import Objective
from posetk.ops.peaks import find_local_maxima
from posetk.refine import is_inside_image, refine
from posetk.structures.grid import Grid
from posetk.structures.pose import Batch
from posetk.structures.scene import Scene
from posetk.typing import FloatArray, IntArray

__all__ = ["PeakSearch", "find_grid_maxima", "find_part_peaks", "optimize_peaks", "swap_sides"]

_TRIES_PER_ROUND = 3
_OVERSAMPLING_FACTOR = 4
"""Local maxima that are examined for each one kept, because some extend outside the image."""
_MERGE_DISTANCE = 0.25
"""Two peaks are merged if both endpoints are within this fraction of the part's length."""


@dataclass(frozen=True)
class PeakSearch:
    """The parameters of `find_part_peaks`."""

    stride: int = 3
    """Pixels between grid samples, at scale 1."""
    angle_count: int = 8
    threshold: float = 0.0
    """The log likelihood ratio that a grid sample must exceed."""
    max_count: int = 100
    """The number of grid samples that are optimized, for each symmetry class of parts."""
    round_count: int = 6
    """Rounds of local optimization."""


def find_part_peaks(
    scene: Scene,
    objective: Objective,
    parts: Sequence[int],
    scale: float,
    search: PeakSearch,
    rng: np.random.Generator,
) -> Batch:
    """Sample parts on a grid, optimize the local maxima, and merge those that coincide.

    Args:
        scene: The image.
        objective: The terms. On the grid, the priors are evaluated once for each angle.
        parts: The indices of the parts. Of a left-right pair, a peak gets the better label.
        scale: The person's scale.
        search: The sampling parameters.
        rng: The source of the perturbations.

    Returns:
        Configurations of one part each, in order of decreasing score.
    """
    maxima = find_grid_maxima(scene, objective, parts, scale, search)
    return optimize_peaks(scene, objective, maxima, search, rng)


def find_grid_maxima(
    scene: Scene, objective: Objective, parts: Sequence[int], scale: float, search: PeakSearch
) -> Batch:
    """Return the local maxima on the grid: the first step of `find_part_peaks`. It is not random."""
    skeleton = scene.skeleton
    grid = Grid.from_angles(scene.level(scale), search.stride, search.angle_count)
    batches = []
    for symmetry_class in np.unique(skeleton.symmetry_classes[list(parts)]):
        labels = [part for part in parts if skeleton.symmetry_classes[part] == symmetry_class]
        maps = [_compute_posterior_map(scene, objective, part, grid, search) for part in labels]
        maxima = find_local_maxima(
            np.maximum.reduce(maps),
            max_count=_OVERSAMPLING_FACTOR * search.max_count,
            connectivity=4,
        )
        indices = np.ravel_multi_index(tuple(maxima.T), grid.shape)
        batch = grid.create_batch(skeleton, labels[0], indices)
        is_mirror_better = maps[-1].ravel()[indices] > maps[0].ravel()[indices]
        batch.set_parts(is_mirror_better, swap_sides(batch), is_mirror_better)
        batches.append(batch[np.flatnonzero(is_inside_image(scene, batch))[: search.max_count]])
    return Batch.concatenate(batches)


def optimize_peaks(
    scene: Scene, objective: Objective, maxima: Batch, search: PeakSearch, rng: np.random.Generator
) -> Batch:
    """Return the distinct optimized `maxima`, best first: the second step of `find_part_peaks`."""
    peaks, scores = refine(
        scene, objective, maxima, rng, search.round_count, _TRIES_PER_ROUND, inside_image=True
    )
    return peaks[_select_distinct(peaks, scores)]


def swap_sides(batch: Batch) -> Batch:
    """Return a copy in which each left part is labeled as the right one, and conversely."""
    swapped = batch.copy()
    swapped.set_parts(slice(None), batch, (slice(None), batch.skeleton.mirror_parts))
    return swapped


def _compute_posterior_map(
    scene: Scene, objective: Objective, part: int, grid: Grid, search: PeakSearch
) -> FloatArray:
    """Return the part's map plus the priors of each angle; -inf below `search.threshold`."""
    log_likelihoods = objective.part_map(scene, part, grid)
    state_count, row_count, column_count = grid.shape
    central_cells = np.ravel_multi_index(
        (np.arange(state_count), row_count // 2, column_count // 2), grid.shape
    )
    priors = objective.prior(grid.create_batch(scene.skeleton, part, central_cells))
    # A prior that forbids the central cell may allow others, so it does not rank the angles.
    priors = priors if np.isfinite(priors).all() else np.zeros_like(priors)
    scores = log_likelihoods + priors.astype(np.float32)[:, None, None]
    scores[log_likelihoods <= search.threshold] = -np.inf
    return scores


def _select_distinct(peaks: Batch, scores: FloatArray) -> IntArray:
    """Return the rows, best first, that coincide with no better row of their symmetry class."""
    order = np.argsort(-scores, kind="stable")
    parts = peaks.present.argmax(1)[order]
    endpoints = peaks.ends()[order, parts]
    radii = _MERGE_DISTANCE * peaks.skeleton.lengths[parts] * peaks.scale[order]
    classes = peaks.skeleton.symmetry_classes[parts]
    coincides = classes[:, None] == classes
    for x, y in endpoints.transpose(1, 2, 0):
        coincides &= (x[:, None] - x) ** 2 + (y[:, None] - y) ** 2 < radii**2
    return order[~np.tril(coincides, -1).any(1)]
