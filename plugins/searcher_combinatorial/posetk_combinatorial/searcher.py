"""The combinatorial search (Roberts et al., section 7.1)."""

import numpy as np

import posetk
from posetk.errors import format_suggestion
from posetk.refine import refine
from posetk.runtime import single_threaded_blas
from posetk_combinatorial.beam_search import run_beam_search
from posetk_combinatorial.candidates import iter_candidates
from posetk_combinatorial.growth import grow_configuration
from posetk_combinatorial.options import CombinatorialOptions


class CombinatorialSearcher(posetk.Searcher):
    """Finds single parts, then groups them into the best partial configuration of one person."""

    name = "combinatorial"
    options: CombinatorialOptions

    def check(self, objective: posetk.Objective) -> None:
        """Require a likelihood that scores single parts, and valid names in `parts`."""
        if not any(term.scores_single_parts for term in objective.likelihoods):
            names = ", ".join(f"'{term.name}'" for term in objective.likelihoods)
            raise posetk.ConfigError(
                "the combinatorial searcher needs a likelihood that scores a single part, such as "
                f"`boundary`; the config has {f'only {names}' if names else 'no likelihood'}"
            )
        for name in self.options.parts or ():
            if name not in self.skeleton.parts:
                suggestion = format_suggestion(name, self.skeleton.parts)
                raise posetk.ConfigError(
                    f"searcher.combinatorial.parts: no part '{name}'. {suggestion}"
                )

    @single_threaded_blas()
    def search(self, scene: posetk.Scene, objective: posetk.Objective) -> list[posetk.Estimate]:
        """Return the best configuration over all scales, if its log posterior ratio is > 0."""
        rng = scene.random()
        pose = self._find_best_configuration(scene, objective, rng)
        if pose is None:
            return []
        pose, score = self._refine_result(scene, objective, pose, rng)
        if score <= 0:
            return []
        if self.options.grow:
            pose = grow_configuration(scene, objective, pose, rng)
            pose, _ = self._refine_result(scene, objective, pose, rng)
        return [objective.estimate(scene, pose)]

    def _find_best_configuration(
        self, scene: posetk.Scene, objective: posetk.Objective, rng: np.random.Generator
    ) -> posetk.Batch | None:
        """Return the best of any size and scale. The search is elitist: it need not be extensible."""
        options = self.options
        parts = self._get_searched_parts()
        best_pose = None
        best_score = -np.inf
        scales = scene.scales(options.smallest, options.largest)
        candidates_by_scale = iter_candidates(scene, objective, parts, scales, options, rng)
        for scale, candidates in zip(scales, candidates_by_scale, strict=True):
            bonus = options.size_bonus * np.log2(scale)
            for batch, scores in run_beam_search(scene, objective, candidates, options, rng):
                if scores.max() + bonus > best_score:
                    best_pose = batch[scores.argmax()]
                    best_score = scores.max() + bonus
        return best_pose

    def _get_searched_parts(self) -> list[int]:
        skeleton = self.skeleton
        if self.options.parts:
            return [skeleton.parts.index(name) for name in self.options.parts]
        return [part for part in range(len(skeleton.parts)) if part not in skeleton.parents]

    def _refine_result(
        self,
        scene: posetk.Scene,
        objective: posetk.Objective,
        pose: posetk.Batch,
        rng: np.random.Generator,
    ) -> tuple[posetk.Batch, float]:
        pose, scores = refine(
            scene,
            objective,
            pose,
            rng,
            self.options.final_rounds,
            self.options.final_tries,
            rescale=True,
            inside_image=True,
        )
        return pose, float(scores[0])
