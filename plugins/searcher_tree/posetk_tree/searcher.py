"""The `tree` searcher: exact along the skeleton's tree, then refined under the whole objective."""

from typing import TypeVar

import posetk
from posetk.errors import format_suggestion
from posetk.refine import refine
from posetk_tree.multiscale import MultiscaleSearch
from posetk_tree.options import TreeOptions
from posetk_tree.reranking import initialize_depth_order, rerank_variations
from posetk_tree.sparse import maximize_over_candidates

_TRIES_PER_ROUND = 24
_T = TypeVar("_T")


class TreeSearcher(posetk.Searcher):
    """Finds whole people, any number of them, by dynamic programming."""

    name = "tree"
    options: TreeOptions

    def check(self, objective: posetk.Objective) -> None:
        """Require a prior with tree factors, and a likelihood to propose with."""
        _get_factors(objective)
        if not self._select_proposers(objective):
            raise posetk.ConfigError("the tree searcher needs a likelihood to propose with")

    def search(self, scene: posetk.Scene, objective: posetk.Objective) -> list[posetk.Estimate]:
        """Return people in the order that a likelihood proposes them, or else best first.

        Sets `scene.truncated` if there are more than `max_people`.
        """
        proposers = self._select_proposers(objective)
        is_sparse = len(proposers) == 1 and proposers[0].implements("propose")
        # `Candidates` are separable by definition: each part may come from any row.
        is_separable = is_sparse or all(term.scores_parts_apart for term in proposers)
        is_exact = (
            len(objective.priors) == 1
            and len(proposers) == len(objective.likelihoods)
            and is_separable
        )
        factors = _get_factors(objective)
        if not is_sparse:
            search = MultiscaleSearch(scene, objective, proposers, factors, self.options)
            people = self._search_dense(scene, objective, search, is_exact)
            return search.suppress_shared_evidence(people)
        candidates = objective.propose_candidates(scene, proposers[0])
        poses = maximize_over_candidates(self._limit_people(scene, candidates), factors)
        if not is_exact:
            poses = [self._improve_pose(scene, objective, pose, is_exact) for pose in poses]
        return self._create_estimates(scene, objective, poses)

    def _search_dense(
        self,
        scene: posetk.Scene,
        objective: posetk.Objective,
        search: MultiscaleSearch,
        is_exact: bool,
    ) -> list[posetk.Estimate]:
        variations = search.find_people(0 if is_exact else self.options.alternatives)
        poses = [
            self._improve_pose(scene, objective, batch, is_exact)
            for batch in self._limit_people(scene, variations)
        ]
        people = self._create_estimates(scene, objective, poses)
        return sorted(people, key=lambda p: -search.compute_ranking_score(p.pose, p.log_ratio))

    def _create_estimates(
        self, scene: posetk.Scene, objective: posetk.Objective, poses: list[posetk.Batch]
    ) -> list[posetk.Estimate]:
        people = [objective.estimate(scene, pose) for pose in poses]
        return [person for person in people if person.log_ratio > self.options.threshold]

    def _limit_people(self, scene: posetk.Scene, people: list[_T]) -> list[_T]:
        if len(people) > self.options.max_people:
            scene.truncated = True
        return people[: self.options.max_people]

    def _improve_pose(
        self,
        scene: posetk.Scene,
        objective: posetk.Objective,
        variations: posetk.Batch,
        is_exact: bool,
    ) -> posetk.Batch:
        """Combine one person's `variations` into one pose, and refine it under `objective`."""
        if not is_exact:
            initialize_depth_order(variations)
        pose = rerank_variations(scene, objective, variations)
        if not self.options.rounds:
            return pose
        rng = scene.random()
        return refine(scene, objective, pose, rng, self.options.rounds, _TRIES_PER_ROUND)[0]

    def _select_proposers(self, objective: posetk.Objective) -> list[posetk.Likelihood]:
        """Return the likelihoods that take part in the exact maximization."""
        terms = objective.likelihoods
        if self.options.propose_with is None:
            sparse = [term for term in terms if term.implements("propose")]
            return (
                sparse[:1]
                or [t for t in terms if t.scores_parts_apart and t.implements("part_map")]
                or list(terms)
            )
        terms_by_name = {term.name: term for term in terms}
        for name in self.options.propose_with:
            if name not in terms_by_name:
                raise posetk.ConfigError(
                    f"searcher.tree.propose_with: '{name}' is not in this config. "
                    + format_suggestion(name, terms_by_name)
                )
        return [terms_by_name[name] for name in dict.fromkeys(self.options.propose_with)]


def _get_factors(objective: posetk.Objective) -> posetk.TreeFactors:
    factors = objective.get_tree_factors()
    if factors is None:
        raise posetk.ConfigError(
            "the tree searcher needs a prior that factorizes along the tree, such as `kinematic`"
        )
    return factors
