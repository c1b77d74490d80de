"""A prior as unary and pairwise factors on the skeleton's tree, which can be maximized exactly."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from posetk.ops.geometry import compute_normals
from posetk.structures.pose import Batch
from posetk.typing import FloatArray, IntArray

MAX_ELONGATION = 2.0
"""The elongation of the last column of `TreeFactors.elongations`."""
_INDEX_MARGIN = 1e-3
"""Keeps an interpolation position below the last column, so that the next column exists."""


@dataclass(frozen=True, eq=False)
class TreeFactors:
    """A spring from each part's start to an anchor on its parent, and tables of log ratios."""

    anchor: FloatArray
    """(P, 2) the anchor's lateral offset from the parent in pixels at scale 1, and its axial
    position from 0 (the parent's start) to 1 (its end)."""
    stiffness: FloatArray
    """(P,) the cost of each squared pixel between the start and the anchor, at scale 1."""
    angles: FloatArray
    """(P, A, A) indexed by the parent's angle bin, then the part's. The root's rows are equal."""
    elongations: FloatArray
    """(P, E) at E evenly spaced elongations from 0 to MAX_ELONGATION."""

    def __post_init__(self) -> None:
        part_count = len(self.anchor)
        bin_count = self.angles.shape[-1]
        expected_shapes = {
            "anchor": (part_count, 2),
            "stiffness": (part_count,),
            "angles": (part_count, bin_count, bin_count),
            "elongations": (part_count, self.elongations.shape[-1]),
        }
        for name, expected_shape in expected_shapes.items():
            values = getattr(self, name)
            if values.shape != expected_shape:
                raise ValueError(f"{name} must have shape {expected_shape}, got {values.shape}")
            if not np.isfinite(values).all():
                raise ValueError(f"{name} must be finite, got {values[~np.isfinite(values)][0]}")
        if not (self.stiffness > 0).all():
            raise ValueError(f"stiffness must be > 0, got minimum {self.stiffness.min()}")
        if bin_count < 1:
            raise ValueError(f"angles must have at least 1 bin, got shape {self.angles.shape}")
        if self.elongations.shape[1] < 2:
            raise ValueError(
                f"elongations must have at least 2 columns, got shape {self.elongations.shape}"
            )

    def compute_angle_bins(self, angle: FloatArray) -> IntArray:
        """Return the nearest of the A evenly spaced bins to each `angle`, in radians."""
        bin_count = self.angles.shape[1]
        return np.rint(angle * np.float32(bin_count / (2 * np.pi))).astype(np.intp) % bin_count

    def compute_unary_scores(
        self, part: int | IntArray, angle: FloatArray, elongation: FloatArray
    ) -> FloatArray:
        """Return the score of each elongation, plus that of the root's angle. Arguments broadcast."""
        last_column = self.elongations.shape[1] - 1
        position = np.minimum(
            elongation * (last_column / MAX_ELONGATION), last_column - _INDEX_MARGIN
        )
        column = position.astype(np.intp)
        lower = self.elongations[part, column]
        upper = self.elongations[part, column + 1]
        root_angle_scores = np.where(
            part == 0, self.angles[0, 0, self.compute_angle_bins(angle)], 0
        )
        return lower + (position - column) * (upper - lower) + root_angle_scores

    def compute_anchors(self, batch: Batch) -> FloatArray:
        """Return (N, P, 2): each part's anchor on its parent, in image pixels."""
        parents = batch.skeleton.parents
        direction = batch.direction()[:, parents] * batch.scale[:, None, None]
        length = (batch.elongation * batch.skeleton.lengths)[:, parents]
        axial = direction * (length * (self.anchor[:, 1] - 0.5))[..., None]
        lateral = compute_normals(direction) * self.anchor[:, :1]
        return batch.centre[:, parents] + axial + lateral

    def compute_pairwise_scores(
        self, batch: Batch, parent_rows: IntArray, rows: IntArray
    ) -> FloatArray:
        """Return (..., P): the score of each part in `rows` with its parent in `parent_rows`.

        The two index arrays broadcast. A score is 0 unless both parts are present.
        """
        parents = batch.skeleton.parents
        offset = batch.ends()[:, :, 0][rows] - self.compute_anchors(batch)[parent_rows]
        squared_distance = offset[..., 0] ** 2 + offset[..., 1] ** 2
        spring_costs = self.stiffness * squared_distance / batch.scale[rows, None] ** 2
        bins = self.compute_angle_bins(batch.angle)
        angle_scores = self.angles[
            np.arange(len(parents)), bins[:, parents][parent_rows], bins[rows]
        ]
        is_linked = batch.present[rows] & batch.present[:, parents][parent_rows] & (parents >= 0)
        return np.where(is_linked, angle_scores - spring_costs, 0)

    def score(self, batch: Batch) -> FloatArray:
        """Return the (N, P) sum of the unary and pairwise scores, as `Prior.score` does."""
        rows = np.arange(len(batch))
        parts = np.arange(len(self.anchor))
        unary_scores = self.compute_unary_scores(parts, batch.angle, batch.elongation)
        pairwise_scores = self.compute_pairwise_scores(batch, rows, rows)
        return np.where(batch.present, unary_scores, 0) + pairwise_scores

    def apply_weight(self, weight: float) -> TreeFactors:
        """Return the factors with every score multiplied by `weight`."""
        return TreeFactors(
            self.anchor, weight * self.stiffness, weight * self.angles, weight * self.elongations
        )
