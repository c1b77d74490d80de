"""A searcher for posetk."""

import numpy as np
import posetk
from posetk.refine import refine
from posetk.training import scattered
from pydantic import Field

POSETK_API = 1


class MySearcherSearcherOptions(posetk.Options):
    samples: int = Field(2000, ge=1, description="Random places to try for the root part.")
    rounds: int = Field(20, ge=0, description="Rounds of local optimisation.")


class MySearcherSearcher(posetk.Searcher):
    """Places the root at the best of many random places, then each part near its parent."""

    name = "my_searcher"
    options: MySearcherSearcherOptions

    def search(self, scene: posetk.Scene, objective: posetk.Objective) -> list[posetk.Estimate]:
        """The people found, most prominent first."""
        random, (scale,) = scene.random(), scene.scales(0.9, 0.9)
        places = scattered(scene, random, self.options.samples)
        pose = posetk.Batch.empty(self.skeleton, 1, scale)
        for part, parent in enumerate(self.skeleton.parents):
            near = np.arange(len(places))
            if parent >= 0:
                near = distances(places.centre[:, part], pose.centre[0, parent]).argsort()[:500]
            trials = pose[np.zeros_like(near)]
            trials.set_parts((slice(None), part), places, (near, part))
            # The last row leaves the part out, which adds nothing.
            trials.present[-1, part] = False
            pose = trials[objective.score(scene, trials).argmax()]
        pose, scores = refine(scene, objective, pose, random, self.options.rounds, tries=32)
        return [objective.estimate(scene, pose)] if scores[0] > 0 else []


def distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Between two arrays of vectors, along their last axis."""
    return np.linalg.norm(np.subtract(first, second, dtype=float), axis=-1)


@posetk.hookimpl
def register_searchers() -> list[type[posetk.Searcher]]:
    return [MySearcherSearcher]
