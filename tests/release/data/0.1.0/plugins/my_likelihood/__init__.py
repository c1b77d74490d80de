"""A likelihood for posetk."""

import numpy as np
import posetk
from pydantic import Field

POSETK_API = 1


class MyLikelihoodLikelihoodOptions(posetk.TermOptions):
    gap: float = Field(8.0, gt=0, description="How far aside to look, in pixels at scale 1.")


class MyLikelihoodLikelihood(posetk.Likelihood):
    """A part differs in colour from what lies on both sides of it."""

    name = "my_likelihood"
    options: MyLikelihoodLikelihoodOptions

    def score(self, scene: posetk.Scene, batch: posetk.Batch) -> np.ndarray:
        """(configurations, parts) log ratios: above 0 for a part, below for background.

        To have them learned from a raw score, subclass posetk.RawLikelihood, call this method
        `measure`, and run `posetk train`.
        """
        aside = batch.direction()[..., ::-1] * (1, -1) * self.options.gap * batch.scale[:, None, None]
        middle, left, right = (
            scene.sample(scene.pixels, batch.centre + step * aside) for step in (0, -1, 1)
        )
        contrast = np.minimum(distances(middle, left), distances(middle, right))
        return np.where(batch.present, np.log((contrast + 20) / 50), 0)


def distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Between two arrays of vectors, along their last axis."""
    return np.linalg.norm(np.subtract(first, second, dtype=float), axis=-1)


@posetk.hookimpl
def register_likelihoods() -> list[type[posetk.Likelihood]]:
    return [MyLikelihoodLikelihood]
