"""The part boundary likelihood (Roberts et al., section 5.2)."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from pydantic import Field

import posetk
from posetk.ratios import (
    compute_sigmoid_ratio,
    create_ratio_figure,
    fill_missing_curves,
    fit_curves,
    load_curves,
    normalize_sigmoid_ratio,
    sample_peak_measurements,
)
from posetk.regions import (
    CALIBRATED_BINS,
    Regions,
    Similarities,
    Templates,
    fit_templates,
    interpolate_curves,
)
from posetk.structures import Figure
from posetk.typing import Array, FloatArray
from posetk_boundary.figures import create_regions_figure
from posetk_boundary.sliding_window import compare_on_grid

_MIN_TRAINING_VISIBLE_FRACTION = 0.9


class BoundaryOptions(posetk.TermOptions):
    """Options of `boundary`."""

    bins: int = Field(8, ge=2, le=16, description="Histogram bins on each of the 3 color axes.")
    adjoining_contrast: float = Field(
        0.1, ge=0, le=1, description="The expected contrast between a part and its parent or child."
    )
    other_contrast: float = Field(
        0.5, ge=0, le=1, description="The expected contrast between any other two parts."
    )
    mining_images: int = Field(
        0,
        ge=0,
        description="Training: the number of people searched to refit the ratios of the head and "
        "outer limbs against false peaks. With 0, all negatives are random positions.",
    )


class BoundaryLikelihood(posetk.Likelihood):
    """Color contrast between a part's region and its surround."""

    name = "boundary"
    requires_finite_model = True
    options: BoundaryOptions

    def fit(self, training: posetk.Training) -> Mapping[str, Array]:
        """Fit the templates, then the sigmoids of equation 11 at each of `CALIBRATED_BINS`."""
        self._set_templates(fit_templates(training))
        positives, random_negatives = training.contrast(self._measure_at_calibrated_bins)
        curves = self._fit_curves(positives, random_negatives)
        model = self.templates.to_model() | {"curves": fill_missing_curves(self, training, curves)}
        if not self.options.mining_images:
            return model

        self.load(model)
        objective = posetk.Objective([self], training.priors.priors)
        peak_samples = sample_peak_measurements(
            training, objective, self._measure_at_calibrated_bins, self.options.mining_images
        )
        # The peaks determine a curve's shape. Its offset stays relative to random positions, so
        # that a hidden part's zero is still less than a peak's score.
        peak_curves = self._fit_curves(*peak_samples)
        for bins_index, part in np.argwhere(np.isfinite(peak_curves).all(2)):
            in_class = self.skeleton.symmetry_classes == self.skeleton.symmetry_classes[part]
            model["curves"][bins_index, part] = normalize_sigmoid_ratio(
                peak_curves[bins_index, part], random_negatives[:, in_class, bins_index]
            )
        return model

    def load(self, model: Mapping[str, Array]) -> None:
        """Load the templates and the curves."""
        self._set_templates(Templates.from_model(self.skeleton, model))
        self.curves = interpolate_curves(load_curves(self.skeleton, model), self.options.bins)

    def score(self, scene: posetk.Scene, batch: posetk.Batch) -> FloatArray:
        """Return equation 10 for each part, times its visible fraction."""
        similarities = self.regions.compare_with_surround(scene, batch, self.options.bins)
        return _compute_log_ratios(self.curves, similarities)

    def part_map(self, scene: posetk.Scene, part: int, grid: posetk.Grid) -> FloatArray:
        """Return the score of `part` alone on `grid`, by sliding its template."""
        # A left-right pair shares one template, and so one map.
        part = int(self.skeleton.symmetry_classes[part])

        def compute_map() -> FloatArray:
            similarities = compare_on_grid(scene, self.regions, part, grid, self.options.bins)
            return _compute_log_ratios(self.curves[part], similarities)

        return scene.derive((self, part, grid), compute_map)

    def illustrate(self, scene: posetk.Scene, pose: posetk.Batch) -> list[Figure]:
        """Return the templates, the curves, and each part's weights and histograms."""
        coefficients = np.linspace(0, 1, 101)
        log_ratios = compute_sigmoid_ratio(self.curves, coefficients[:, None])
        return [
            self.templates.create_figure(),
            create_ratio_figure(self.skeleton, "similarity", coefficients, log_ratios),
            create_regions_figure(scene, pose, self.templates, self.regions, self.options.bins),
        ]

    def _set_templates(self, templates: Templates) -> None:
        is_parent = self.skeleton.parents == np.arange(len(self.skeleton.parts))[:, None]
        contrast = np.where(
            is_parent | is_parent.T, self.options.adjoining_contrast, self.options.other_contrast
        )
        np.fill_diagonal(contrast, 0)
        self.templates = templates
        self.regions = Regions(templates, contrast)

    def _measure_at_calibrated_bins(self, scene: posetk.Scene, batch: posetk.Batch) -> FloatArray:
        """Return (N, P, len(CALIBRATED_BINS)) coefficients; NaN for a part that is not whole."""
        values = []
        for bins in CALIBRATED_BINS:
            coefficient, visible_fraction = self.regions.compare_with_surround(scene, batch, bins)
            is_whole = visible_fraction > _MIN_TRAINING_VISIBLE_FRACTION
            values.append(np.where(is_whole, coefficient, np.nan))
        return np.stack(values, axis=-1)

    def _fit_curves(self, positives: FloatArray, negatives: FloatArray) -> FloatArray:
        """Return (len(CALIBRATED_BINS), P, 4) curves; NaN for a part with too few samples."""
        samples = zip(np.moveaxis(positives, -1, 0), np.moveaxis(negatives, -1, 0), strict=True)
        return np.array([fit_curves(self.skeleton, *pair, allow_missing=True) for pair in samples])


def _compute_log_ratios(curves: FloatArray, similarities: Similarities) -> FloatArray:
    # The histogram of a few pixels always differs from its surround's, so a part that is mostly
    # hidden must not get the full ratio.
    return compute_sigmoid_ratio(curves, similarities.coefficient) * similarities.visible_fraction
