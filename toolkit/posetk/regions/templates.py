"""Probabilistic region templates (Roberts et al., section 4.3)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from posetk.components.model_files import get_name_indices
from posetk.structures.figures import Figure, ImagePanel
from posetk.structures.pose import Skeleton
from posetk.typing import Array, BoolArray, FloatArray


@dataclass(frozen=True, eq=False)
class Templates:
    """Images in each part's own frame, at scale 1: its center in the middle, its start at the top."""

    skeleton: Skeleton
    masks: FloatArray
    """(P, rows, columns): the probability that a point is on the part; zero along the border."""
    adjoining: FloatArray
    """(P, 2, rows, columns): that a point outside the part is on its parent, and on a child."""
    support: BoolArray
    """(P, rows, columns): the part and its surround."""

    @classmethod
    def from_model(cls, skeleton: Skeleton, model: Mapping[str, Array]) -> Self:
        """Return the templates of the skeleton's parts, from the arrays of `to_model`."""
        indices = get_name_indices(skeleton.parts, model["parts"])
        masks = model["masks"][indices].astype(np.float32)
        adjoining = model["adjoining"][indices].astype(np.float32)
        support = model["support"][indices].astype(bool)
        part_count, height, width = masks.shape
        if support.shape != masks.shape or adjoining.shape != (part_count, 2, height, width):
            raise ValueError(
                f"'support' {support.shape} and 'adjoining' {adjoining.shape} do not match the "
                f"shape of 'masks', {masks.shape}"
            )
        for name, values in (("masks", masks), ("adjoining", adjoining)):
            if not 0 <= values.min() <= values.max() <= 1:
                raise ValueError(
                    f"'{name}' must be in [0, 1], got {values.min()} to {values.max()}"
                )
        if not (masks * support).any((1, 2)).all():
            raise ValueError("a part's mask is zero everywhere in its 'support'")
        return cls(skeleton, masks, adjoining, support)

    def to_model(self) -> dict[str, Array]:
        """Return plain arrays for a model file."""
        return {
            "masks": self.masks,
            "adjoining": self.adjoining,
            "support": self.support,
            "parts": np.array(self.skeleton.parts),
        }

    def get_points(self, part: int, selection_mask: BoolArray) -> FloatArray:
        """Return (5, M): x, y, `masks` and both `adjoining` at the M selected points of `part`.

        `selection_mask` is (rows, columns). Coordinates are pixels from the part's center.
        """
        rows, columns = np.nonzero(selection_mask)
        x = columns - (selection_mask.shape[1] - 1) / 2
        y = rows - (selection_mask.shape[0] - 1) / 2
        mask_values = self.masks[part][selection_mask]
        return np.array([x, y, mask_values, *self.adjoining[part][:, selection_mask]], np.float32)

    def create_figure(self) -> Figure:
        """Return a figure with the mask of one part of each symmetry class."""
        parts = np.unique(self.skeleton.symmetry_classes)
        panels = [ImagePanel(self.skeleton.parts[part], self.masks[part]) for part in parts]
        return Figure("templates", panels, columns=6)
