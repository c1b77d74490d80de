"""The objective: the weighted sum of every likelihood and prior."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from posetk.components.terms import Likelihood, Prior
from posetk.errors import PluginError
from posetk.structures.estimate import Estimate
from posetk.structures.factors import TreeFactors
from posetk.structures.grid import Candidates, Grid
from posetk.structures.pose import Batch
from posetk.structures.scene import Scene
from posetk.typing import FloatArray


class Objective:
    """The weighted sum of a config's terms.

    Every method applies the terms' weights, and raises PluginError, with the term's name, if a
    term raises an exception or returns invalid scores.
    """

    likelihoods: list[Likelihood]
    """The likelihoods whose weight is above 0."""
    priors: list[Prior]
    """The priors whose weight is above 0."""

    def __init__(self, likelihoods: Sequence[Likelihood], priors: Sequence[Prior]) -> None:
        self.likelihoods = [term for term in likelihoods if term.options.weight > 0]
        self.priors = [term for term in priors if term.options.weight > 0]

    @property
    def knows_sides(self) -> bool:
        """Whether a likelihood distinguishes the person's anatomical left from their right."""
        return any(term.knows_sides for term in self.likelihoods)

    def score_terms(self, scene: Scene, batch: Batch) -> dict[str, FloatArray]:
        """Return each term's (N, P) log ratios, by name."""
        shape = batch.present.shape
        scores = {
            term.name: _call_and_validate(term, shape, term.score, scene, batch)
            for term in self.likelihoods
        }
        for prior in self.priors:
            scores[prior.name] = _call_and_validate(prior, shape, prior.score, batch)
        return scores

    def prior(self, batch: Batch) -> FloatArray:
        """Return the (N,) log ratios of the priors only, which are cheap to compute."""
        total = np.zeros(len(batch))
        for term in self.priors:
            total += _call_and_validate(term, batch.present.shape, term.score, batch).sum(1)
        return total

    def score(self, scene: Scene, batch: Batch) -> FloatArray:
        """Return the (N,) total log ratios. Likelihoods skip the rows that a prior makes -inf."""
        total = self.prior(batch)
        is_allowed = np.isfinite(total)
        if not is_allowed.any():
            return total
        allowed_batch = batch if is_allowed.all() else batch[is_allowed]
        shape = allowed_batch.present.shape
        for term in self.likelihoods:
            scores = _call_and_validate(term, shape, term.score, scene, allowed_batch)
            total[is_allowed] += scores.sum(1)
        return total

    def part_map(
        self, scene: Scene, part: int, grid: Grid, likelihoods: Sequence[Likelihood] | None = None
    ) -> FloatArray:
        """Return the float32 (states, rows, columns) log ratios of `part` alone on `grid`.

        They are summed over `likelihoods`, by default all of them.
        """
        total = np.zeros(grid.shape, np.float32)
        for term in self.likelihoods if likelihoods is None else likelihoods:
            total += _call_and_validate(term, grid.shape, term.part_map, scene, part, grid)
        return total

    def propose_candidates(self, scene: Scene, likelihood: Likelihood) -> list[Candidates]:
        """Return the result of `likelihood.propose`: the part candidates of each person."""
        with likelihood.attribute_errors():
            people = likelihood.propose(scene)
        if not isinstance(people, list) or not all(isinstance(item, Candidates) for item in people):
            raise _create_contract_error(likelihood, "something other than a list of Candidates")
        return [
            Candidates(
                item.batch, _validate_scores(likelihood, item.batch.present.shape, item.scores)
            )
            for item in people
        ]

    def get_tree_factors(self) -> TreeFactors | None:
        """Return the factors of the first prior that implements `factors`, or None."""
        prior = next((prior for prior in self.priors if prior.implements("factors")), None)
        if prior is None:
            return None
        with prior.attribute_errors():
            factors = prior.factors()
            part_count = len(prior.skeleton.parts)
            if not isinstance(factors, TreeFactors) or len(factors.anchor) != part_count:
                description = f"something other than TreeFactors of {part_count} parts"
                raise _create_contract_error(prior, description)
            weight = prior.options.weight
            return factors if weight == 1 else _apply_weight(factors, weight)

    def estimate(self, scene: Scene, pose: Batch) -> Estimate:
        """Return the estimate of `pose`, a batch of one, with its terms and probabilities."""
        terms = {name: scores[0] for name, scores in self.score_terms(scene, pose).items()}
        evidence = np.zeros(pose.present.shape[1])
        for term in self.likelihoods:
            evidence += terms[term.name]
        estimate = Estimate.from_pose(pose, terms, evidence)
        for term in self.likelihoods:
            with term.attribute_errors():
                if (beliefs := term.beliefs(scene, pose)) is not None:
                    estimate = estimate.apply_beliefs(beliefs)
        return estimate


@lru_cache(maxsize=8)
def _apply_weight(factors: TreeFactors, weight: float) -> TreeFactors:
    """Cached, because a prior returns the same factors for every image."""
    return factors.apply_weight(weight)


def _call_and_validate(
    term: Likelihood | Prior,
    expected_shape: tuple[int, ...],
    method: Callable[..., FloatArray],
    *arguments: Any,
) -> FloatArray:
    with term.attribute_errors():
        scores = method(*arguments)
    return _validate_scores(term, expected_shape, scores)


def _validate_scores(
    term: Likelihood | Prior, expected_shape: tuple[int, ...], scores: Any
) -> FloatArray:
    """Return `scores` multiplied by the term's weight."""
    if not isinstance(scores, np.ndarray):
        description = f"{type(scores).__name__} instead of an array of shape {expected_shape}"
    elif scores.shape != expected_shape:
        description = f"shape {scores.shape} instead of {expected_shape}"
    elif not scores.max(initial=0) < np.inf:
        description = "NaN or +inf"
    elif isinstance(term, Likelihood) and scores.min(initial=0) == -np.inf:
        description = "-inf, which only a prior may return"
    else:
        return scores if term.options.weight == 1 else scores * term.options.weight
    raise _create_contract_error(term, description)


def _create_contract_error(term: Likelihood | Prior, description: str) -> PluginError:
    return PluginError(
        f"the {term.kind} '{term.name}' returned {description}; "
        f"run `posetk plugins check {term.name}`"
    )
