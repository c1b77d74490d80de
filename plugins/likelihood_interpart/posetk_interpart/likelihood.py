"""The inter-part likelihood (Roberts et al., section 5.3)."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from pydantic import Field

import posetk
from posetk.ratios import (
    NEUTRAL_GAUSSIAN_CURVE,
    compute_gaussian_ratio,
    create_ratio_figure,
    fill_missing_curves,
    load_curves,
)
from posetk.regions import Regions, Templates, fit_templates, interpolate_curves
from posetk.structures import Figure
from posetk.typing import Array, FloatArray


class InterpartOptions(posetk.TermOptions):
    """Options of `interpart`."""

    bins: int = Field(8, ge=2, le=16, description="Histogram bins on each of the 3 color axes.")
    mining_images: int = Field(
        0,
        ge=0,
        description="Training: the number of people searched to refit the ratios of the outer "
        "limbs against pairs of false peaks. With 0, all negatives are drawn from the priors.",
    )


class InterpartLikelihood(posetk.Likelihood):
    """Color similarity between a left limb and the right one."""

    name = "interpart"
    requires_finite_model = True
    options: InterpartOptions
    scores_single_parts = False

    def fit(self, training: posetk.Training) -> Mapping[str, Array]:
        """Fit the templates, then the Gaussians of equation 13 at each of `CALIBRATED_BINS`."""
        from posetk_interpart.training import fit_pair_curves

        templates = fit_templates(training)
        curves = fit_pair_curves(training, Regions(templates), self.options.mining_images)
        curves[:, ~self.skeleton.paired_parts] = NEUTRAL_GAUSSIAN_CURVE
        curves = fill_missing_curves(self, training, curves, NEUTRAL_GAUSSIAN_CURVE)
        return templates.to_model() | {"curves": curves}

    def load(self, model: Mapping[str, Array]) -> None:
        """Load the templates and the curves."""
        self.regions = Regions(Templates.from_model(self.skeleton, model))
        self.curves = interpolate_curves(load_curves(self.skeleton, model), self.options.bins)

    def score(self, scene: posetk.Scene, batch: posetk.Batch) -> FloatArray:
        """Return half of equation 13 for each part of a pair, times the pair's visible fraction."""
        if batch.present.sum(1).max(initial=0) < 2:
            return np.zeros(batch.present.shape, np.float32)
        coefficient, visible_fraction = self.regions.compare_with_mirror_part(
            scene, batch, self.options.bins
        )
        return compute_gaussian_ratio(self.curves, coefficient) * visible_fraction / 2

    def part_map(self, scene: posetk.Scene, part: int, grid: posetk.Grid) -> FloatArray:
        """Return zeros, because a single part is in no pair."""
        return np.zeros(grid.shape, np.float32)

    def illustrate(self, scene: posetk.Scene, pose: posetk.Batch) -> list[Figure]:
        """Return a plot of the curves."""
        coefficients = np.linspace(0, 1, 101)
        log_ratios = compute_gaussian_ratio(self.curves, coefficients[:, None])
        return [create_ratio_figure(self.skeleton, "similarity", coefficients, log_ratios)]
