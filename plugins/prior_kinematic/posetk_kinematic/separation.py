"""The edge that a tree cannot have: between a left part and its right one."""

import numpy as np
from pydantic import Field

import posetk
from posetk.typing import FloatArray


class SeparationOptions(posetk.TermOptions):
    """Options of `separation`."""

    gap: float = Field(
        8.0,
        gt=0,
        description="The distance between centers, in pixels at scale 1, at which the penalty "
        "falls to 1/e.",
    )


class SeparationPrior(posetk.Prior):
    """Penalizes a left and a right part that coincide, and so count the same evidence twice."""

    name = "separation"
    options: SeparationOptions

    def score(self, batch: posetk.Batch) -> FloatArray:
        """Return (N, P) scores from -1, for a part that coincides with its mirror part, to 0."""
        mirror_parts = self.skeleton.mirror_parts
        is_paired = batch.present & batch.present[:, mirror_parts] & self.skeleton.paired_parts
        gap = self.options.gap * batch.scale[:, None, None]
        offsets = (batch.centre - batch.centre[:, mirror_parts]) / gap
        return np.where(is_paired, -np.exp(-(offsets[..., 0] ** 2) - offsets[..., 1] ** 2), 0)
