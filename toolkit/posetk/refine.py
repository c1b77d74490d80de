"""Local optimization by random perturbation (Roberts et al., section 7.1.2), for any objective."""

import numpy as np

from posetk.components.objective import Objective
from posetk.structures.pose import Batch
from posetk.structures.scene import Scene
from posetk.typing import BoolArray, FloatArray, IntArray

__all__ = ["is_inside_image", "refine"]

_MAX_SHIFT = 2.0
"""In pixels at scale 1."""
_MAX_ROTATION = np.radians(12)
_MAX_ELONGATION_CHANGE = 0.10
_MAX_SCALE_CHANGE = 0.05
_DEPTH_MOVE_PROBABILITY = 0.15
_SCALE_MOVE_PROBABILITY = 0.15


def refine(
    scene: Scene,
    objective: Objective,
    batch: Batch,
    random: np.random.Generator,
    rounds: int,
    tries: int = 1,
    rescale: bool = False,
    inside_image: bool = False,
) -> tuple[Batch, FloatArray]:
    """Improve each row of `batch` by hill climbing, and return a new batch and its (N,) scores.

    Args:
        scene: The scene to score against.
        objective: The objective to maximize.
        batch: The starting configurations. It is not modified.
        random: The source of the perturbations.
        rounds: In each, a row is replaced by its best perturbation if that scores higher.
        tries: The perturbations of each row in a round. Each changes one part.
        rescale: Whether a perturbation may change the row's scale instead.
        inside_image: Whether to reject perturbations with an endpoint outside the image.
    """
    best = batch.copy()
    best_scores = objective.score(scene, batch)
    rows = np.arange(len(batch))
    for _ in range(rounds if len(batch) else 0):
        trials = best[np.repeat(rows, tries)]
        _perturb_batch(trials, random, rescale)
        trial_scores = objective.score(scene, trials)
        if inside_image:
            trial_scores[~is_inside_image(scene, trials)] = -np.inf
        best_trials = rows * tries + trial_scores.reshape(-1, tries).argmax(1)
        is_improved = trial_scores[best_trials] > best_scores
        accepted_trials = best_trials[is_improved]
        best_scores[is_improved] = trial_scores[accepted_trials]
        for destination, source in zip(best.arrays, trials.arrays, strict=True):
            destination[is_improved] = source[accepted_trials]
    return best, best_scores


def is_inside_image(scene: Scene, batch: Batch) -> BoolArray:
    """Return (N,): whether both endpoints of every present part are inside the image."""
    return np.all(scene.contains(batch.ends()).all(2) | ~batch.present, axis=1)


def _perturb_batch(batch: Batch, rng: np.random.Generator, rescale: bool) -> None:
    """In each row, move one random present part in the plane or in depth, or change the scale."""
    rows = np.arange(len(batch))
    parts = (rng.random(batch.present.shape) + batch.present).argmax(1)
    draws = rng.uniform(-1, 1, (len(batch), 6))
    plane_steps = draws[:, :4]
    other_steps = draws[:, 4]
    move_draws = np.abs(draws[:, 5])
    is_depth_move = (move_draws < _DEPTH_MOVE_PROBABILITY) & (batch.present.sum(1) > 1)
    is_scale_move = rescale & (move_draws > 1 - _SCALE_MOVE_PROBABILITY)
    plane_steps = plane_steps * ~(is_depth_move | is_scale_move)[:, None]
    shift_steps = plane_steps[:, :2]
    angle_steps, elongation_steps = plane_steps[:, 2:].T
    batch.centre[rows, parts] += _MAX_SHIFT * shift_steps * batch.scale[:, None]
    batch.angle[rows, parts] += _MAX_ROTATION * angle_steps
    batch.elongation[rows, parts] *= 1 + _MAX_ELONGATION_CHANGE * elongation_steps
    batch.scale[:] *= 1 + _MAX_SCALE_CHANGE * other_steps * is_scale_move
    if is_depth_move.any():
        layers = _swap_depth_neighbors(batch, parts, moves_backward=other_steps > 0)
        batch.layer[is_depth_move] = layers[is_depth_move]


def _swap_depth_neighbors(batch: Batch, parts: IntArray, moves_backward: BoolArray) -> IntArray:
    """Return (N, P) layers, numbered from 0, with each row's part moved past its depth neighbor."""
    last_layer = np.iinfo(np.int8).max
    ranks = _compute_ranks(np.where(batch.present, batch.layer, last_layer)).astype(float)
    ranks[np.arange(len(batch)), parts] += np.where(moves_backward, 1.5, -1.5)
    return _compute_ranks(np.where(batch.present, ranks, np.inf)) * batch.present


def _compute_ranks(values: FloatArray) -> IntArray:
    return values.argsort(1, kind="stable").argsort(1)
