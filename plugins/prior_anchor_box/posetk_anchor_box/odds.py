"""The parameters that turn a pose density into prior odds."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

import posetk
from posetk.components import get_name_indices
from posetk.typing import Array, BoolArray, FloatArray


class Odds(NamedTuple):
    """Log prior odds = `density_weight` * log density + `offset` + the present `part_offsets`."""

    density_weight: float
    offset: float
    part_offsets: FloatArray
    """(P,)"""

    @classmethod
    def from_model(cls, skeleton: posetk.Skeleton, model: Mapping[str, Array]) -> Self:
        """Return the odds of the skeleton's parts, from the arrays of `to_model` and `parts`."""
        indices = get_name_indices(skeleton.parts, model["parts"])
        part_offsets = model["part_offsets"].ravel()[indices].astype(np.float32)
        return cls(model["density_weight"].item(), model["offset"].item(), part_offsets)

    def to_model(self) -> dict[str, Array]:
        """Return plain arrays for a model file."""
        return {name: np.array(value, np.float32) for name, value in self._asdict().items()}

    def compute_contributions(self, log_densities: FloatArray, present: BoolArray) -> FloatArray:
        """Return (N, P) log odds. What belongs to a whole row is split equally among its parts."""
        row_terms = self.density_weight * log_densities + self.offset
        per_part = row_terms / np.maximum(np.count_nonzero(present, axis=1), 1)
        return (per_part.astype(np.float32)[:, None] + self.part_offsets) * present
