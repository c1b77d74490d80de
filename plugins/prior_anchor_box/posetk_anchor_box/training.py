"""Fits the prior odds, so that the search ranks correct configurations above its false peaks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

import posetk
from posetk.ratios import MiningScene, iter_person_scenes
from posetk.typing import BoolArray, FloatArray, IntArray
from posetk_anchor_box.density import PoseDensity, group_by_presence
from posetk_anchor_box.odds import Odds

_INITIAL_DENSITY_WEIGHT = 0.5
_DUPLICATE_CELL_PER_HEIGHT = 0.06
"""Hypotheses whose part centers are in the same cells of this size count as one."""
_HYPOTHESES_PER_PART_SET = 12
_GAIN_SCALE = 6.0
"""The log weight that a unit of gain has in the training target."""
_L2_PENALTY = 0.05
"""Toward the current odds, which bounds the weights if the hypotheses are separable."""
_MIN_WEIGHT = 0.05
_MISS_RATE = 0.02
"""The fraction of training people whose best configuration has a log posterior ratio < 0."""


class Hypotheses(NamedTuple):
    """The N best distinct configurations that the searcher evaluated in one scene."""

    other_scores: FloatArray
    """(N,) the objective without `pose_odds`."""
    log_densities: FloatArray
    """(N,)"""
    present: BoolArray
    """(N, P)"""
    correct_counts: IntArray
    """(N,) correct parts."""
    false_counts: IntArray
    """(N,) false parts."""


class _RecordingObjective(posetk.Objective):
    """Keeps every allowed configuration that it scores."""

    def __init__(
        self, likelihoods: Sequence[posetk.Likelihood], priors: Sequence[posetk.Prior]
    ) -> None:
        super().__init__(likelihoods, priors)
        self.batches: list[posetk.Batch] = []
        self.scores: list[FloatArray] = []

    def score(self, scene: posetk.Scene, batch: posetk.Batch) -> FloatArray:
        scores = super().score(scene, batch)
        is_allowed = np.isfinite(scores)
        self.batches.append(batch[is_allowed])
        self.scores.append(scores[is_allowed])
        return scores


def create_initial_odds(density: PoseDensity, poses: posetk.Batch) -> Odds:
    """Return odds whose median over the labeled `poses` is 0."""
    log_density_per_part = np.median(density.compute_log_density(poses) / poses.present.sum(1))
    part_offset = -_INITIAL_DENSITY_WEIGHT * log_density_per_part
    return Odds(_INITIAL_DENSITY_WEIGHT, 0.0, np.full(poses.present.shape[1], part_offset, "f4"))


def mine_hypotheses(
    training: posetk.Training, prior: posetk.Prior, density: PoseDensity, person_count: int
) -> list[Hypotheses]:
    """Run the config's searcher with `prior`, on up to `person_count` people."""
    components = training.upstream_components
    likelihoods = [item for item in components if isinstance(item, posetk.Likelihood)]
    priors = [*training.priors.priors, prior]
    (searcher,) = (item for item in components if isinstance(item, posetk.Searcher))
    searcher.check(posetk.Objective(likelihoods, priors))
    hypotheses = []
    for sample in iter_person_scenes(training, person_count, "Mining configurations"):
        objective = _RecordingObjective(likelihoods, priors)
        searcher.search(sample.scene, objective)
        if any(map(len, objective.batches)):
            batch, scores = _select_hypotheses(objective)
            other_scores = scores - posetk.Objective([], [prior]).prior(batch)
            hypotheses.append(_label_hypotheses(sample, batch, other_scores, density))
    if not any(item.correct_counts.any() for item in hypotheses):
        raise posetk.DataError(
            f"'pose_odds' cannot be trained: '{searcher.name}' evaluated no correct part"
        )
    return hypotheses


def _select_hypotheses(objective: _RecordingObjective) -> tuple[posetk.Batch, FloatArray]:
    """Return the best distinct recorded rows of each set of present parts, and their scores."""
    scores = np.concatenate(objective.scores)
    order = np.argsort(-scores, kind="stable")
    batch = posetk.Batch.concatenate(objective.batches)[order]
    cell_size = _DUPLICATE_CELL_PER_HEIGHT * batch.skeleton.height * batch.scale.mean()
    rows = []
    for group in group_by_presence(batch):
        centers = batch.centre[group][:, batch.present[group[0]]].reshape(len(group), -1)
        _, first_indices = np.unique(centers // cell_size, axis=0, return_index=True)
        rows.append(group[np.sort(first_indices)[:_HYPOTHESES_PER_PART_SET]])
    selected = np.concatenate(rows)
    return batch[selected], scores[order[selected]]


def _label_hypotheses(
    sample: MiningScene, batch: posetk.Batch, other_scores: FloatArray, density: PoseDensity
) -> Hypotheses:
    is_correct, is_false = sample.label_parts(batch)
    log_densities = density.compute_log_density(batch)
    return Hypotheses(
        other_scores, log_densities, batch.present, is_correct.sum(1), is_false.sum(1)
    )


def fit_odds(
    skeleton: posetk.Skeleton, hypotheses: Sequence[Hypotheses], odds: Odds, min_precision: float
) -> Odds:
    """Return the odds under which the hypotheses with the most gain rank first.

    A hypothesis gains 1 - `min_precision` for each correct part, and loses `min_precision` for each
    false one. The offset, which does not affect the ranking, is set by `_MISS_RATE`.

    Args:
        skeleton: The parts. A left-right pair shares one offset.
        hypotheses: One item for each scene.
        odds: The initial values.
        min_precision: In (0, 1).
    """
    class_parts, part_classes = np.unique(skeleton.symmetry_classes, return_inverse=True)
    rows = Hypotheses(*map(np.concatenate, zip(*hypotheses, strict=True)))
    counts = np.array([len(item.present) for item in hypotheses])
    class_counts = rows.present @ np.eye(len(class_parts))[part_classes]
    features = np.column_stack([rows.other_scores, rows.log_densities, class_counts])
    gains = (1 - min_precision) * rows.correct_counts - min_precision * rows.false_counts
    initial_offsets = odds.part_offsets[class_parts]
    initial_weights = np.array([1, odds.density_weight, *initial_offsets])
    weights = _fit_ranking_weights(features, gains, counts, initial_weights)

    # The other terms have weight 1 in the objective. Dividing by theirs keeps the ranking.
    weights /= weights[0]
    _, density_weight, *class_offsets = weights.tolist()
    best_scores = np.maximum.reduceat(features @ weights, np.cumsum(counts) - counts)
    # A part that was never proposed keeps its offset's ratio to the density's weight.
    rescaled_offsets = initial_offsets * density_weight / odds.density_weight
    part_offsets = np.where(class_counts.any(0), class_offsets, rescaled_offsets)[part_classes]
    offset = -float(np.quantile(best_scores, _MISS_RATE))
    return Odds(density_weight, offset, part_offsets.astype(np.float32))


def _fit_ranking_weights(
    features: FloatArray, gains: FloatArray, counts: IntArray, initial_weights: FloatArray
) -> FloatArray:
    """Maximize the log of each scene's expected exp(gain) under the softmax of its scores.

    Args:
        features: (N, F) for the hypotheses of all scenes. The first two get positive weights.
        gains: (N,)
        counts: The number of consecutive rows of each scene.
        initial_weights: (F,)
    """

    def compute_loss(weights: FloatArray) -> tuple[float, FloatArray]:
        scores = features @ weights
        log_sum, probabilities = _compute_softmax(scores, counts)
        target_log_sum, targets = _compute_softmax(scores + _GAIN_SCALE * gains, counts)
        change = weights - initial_weights
        loss = log_sum - target_log_sum + _L2_PENALTY * float(change @ change)
        return loss, (probabilities - targets) @ features + 2 * _L2_PENALTY * change

    bounds = [(_MIN_WEIGHT, None)] * 2 + [(None, None)] * (len(initial_weights) - 2)
    return minimize(compute_loss, initial_weights, jac=True, bounds=bounds).x


def _compute_softmax(scores: FloatArray, counts: IntArray) -> tuple[float, FloatArray]:
    """Return the total log-sum-exp of consecutive segments of `counts` rows, and their softmax."""
    starts = np.cumsum(counts) - counts
    maxima = np.maximum.reduceat(scores, starts)
    exponentials = np.exp(scores - np.repeat(maxima, counts))
    sums = np.add.reduceat(exponentials, starts)
    return float((maxima + np.log(sums)).sum()), exponentials / np.repeat(sums, counts)
