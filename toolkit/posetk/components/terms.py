"""The base classes of the objective's terms: `Likelihood` and `Prior`.

Shapes use N for a batch's configurations and P for the skeleton's parts.
"""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from posetk.components.base import Component, TermOptions
from posetk.structures.estimate import JointBeliefs
from posetk.structures.factors import TreeFactors
from posetk.structures.figures import Figure
from posetk.structures.grid import Candidates, Grid
from posetk.structures.pose import Batch
from posetk.structures.scene import Scene
from posetk.typing import FloatArray


class Likelihood(Component, ABC):
    """Scores configurations against an image."""

    kind = "likelihood"
    options: TermOptions
    scores_parts_apart: ClassVar[bool] = False
    """Whether the score is separable: a part's log ratio does not depend on the other parts."""
    scores_single_parts: ClassVar[bool] = True
    """False if a part alone always scores zero, as for a term that compares pairs of parts."""

    @abstractmethod
    def score(self, scene: Scene, batch: Batch) -> FloatArray:
        """Return (N, P): each part's contribution to log p(image | person) / p(image | background).

        Values are finite and unweighted. An absent part's is 0. Rows are independent.
        """

    def part_map(self, scene: Scene, part: int, grid: Grid) -> FloatArray:
        """Optional fast path: return (states, rows, columns), `score` of `part` alone on `grid`."""
        batches = grid.iter_batches(self.skeleton, part)
        scores = [self.score(scene, batch)[:, part] for batch in batches]
        return np.concatenate(scores, dtype=np.float32).reshape(grid.shape)

    def propose(self, scene: Scene) -> list[Candidates]:
        """Optional fast path: return a few candidates for each part of each person.

        People are in order of prominence. A likelihood that proposes decides who is present.
        """
        raise NotImplementedError

    def beliefs(self, scene: Scene, pose: Batch) -> JointBeliefs | None:
        """Optional: return the joints' confidence and visibility for `pose`, a batch of one."""
        return None

    def illustrate(self, scene: Scene, pose: Batch) -> list[Figure]:
        """Optional: return plots of the term's internals for `pose`, for `posetk inspect`."""
        return []


class Prior(Component, ABC):
    """Scores configurations without the image."""

    kind = "prior"
    options: TermOptions
    is_fitted_by_search: ClassVar[bool] = False
    """Whether `fit` runs the searcher. It is then trained after the likelihoods and the searcher."""

    @abstractmethod
    def score(self, batch: Batch) -> FloatArray:
        """Return (N, P): each part's contribution to the log ratio. -inf forbids the row.

        Values are unweighted. An absent part's is 0. Rows are independent.
        """

    def factors(self) -> TreeFactors:
        """Optional fast path: return `score` as unary and pairwise factors on the skeleton's tree."""
        raise NotImplementedError
