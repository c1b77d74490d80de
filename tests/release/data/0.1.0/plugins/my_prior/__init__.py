"""A prior for posetk."""

import numpy as np
import posetk
from pydantic import Field

POSETK_API = 1


class MyPriorPriorOptions(posetk.TermOptions):
    gap: float = Field(8.0, gt=0, description="How near is too near, in pixels at scale 1.")


class MyPriorPrior(posetk.Prior):
    """A left limb and its right one are seldom in the same place."""

    name = "my_prior"
    options: MyPriorPriorOptions

    def score(self, batch: posetk.Batch) -> np.ndarray:
        """(configurations, parts) log ratios; -inf would forbid a configuration."""
        mirror = self.skeleton.mirror_parts
        paired = batch.present & batch.present[:, mirror] & (mirror != np.arange(len(mirror)))
        apart = distances(batch.centre, batch.centre[:, mirror]) / batch.scale[:, None]
        return np.where(paired, -np.exp(-((apart / self.options.gap) ** 2)), 0)


def distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Between two arrays of vectors, along their last axis."""
    return np.linalg.norm(np.subtract(first, second, dtype=float), axis=-1)


@posetk.hookimpl
def register_priors() -> list[type[posetk.Prior]]:
    return [MyPriorPrior]
