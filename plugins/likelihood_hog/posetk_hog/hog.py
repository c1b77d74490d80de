"""Oriented part detectors on histograms of gradients: the appearance model of the baseline."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from pydantic import Field

import posetk
from posetk.components import get_name_indices
from posetk.planes import Planes
from posetk.structures import ImagePanel, PyramidLevel
from posetk.typing import Array, FloatArray
from posetk_hog.features import CELL_SIZE, CHANNEL_COUNT, compute_cell_features
from posetk_hog.filters import ANGLE_COUNT, FILTER_SIZE, WINDOW_SIZE, FilterBank
from posetk_hog.score_maps import (
    create_cell_planes,
    iter_matching_levels,
    sample_part_map,
    sample_part_scores,
)

_PLATT_IMAGE_COUNT = 300


class HogOptions(posetk.TermOptions):
    """Options of `hog`."""

    views: int = Field(12_000, ge=1, description="Training: the number of augmented crops.")


class HogLikelihood(posetk.Likelihood):
    """A discriminatively trained linear detector for each part at each of sixteen angles."""

    name = "hog"
    options: HogOptions
    scores_parts_apart = True
    requires_finite_model = True

    def fit(self, training: posetk.Training) -> Mapping[str, Array]:
        """Train the filters, then rescale them into log ratios on the validation images.

        A part that the labels do not cover keeps its previous filters, or else scores zero.
        """
        from posetk_hog.training.filters import restore_untrained_filters, train_filters
        from posetk_hog.training.targets import compute_angle_log_odds

        filters = train_filters(training, self.options.views, training.create_rng())
        self._filters = FilterBank(
            filters.weights, filters.biases - compute_angle_log_odds(training)
        )
        scaling = self._fit_platt_scaling(training)
        is_untrained = np.isnan(scaling[:, 0])
        slopes, offsets = np.repeat(scaling, ANGLE_COUNT, axis=0).T
        model = {
            "parts": np.array(self.skeleton.parts),
            "weights": (self._filters.weights * slopes[:, None]).astype(np.float16),
            "biases": self._filters.biases * slopes + offsets,
        }
        if is_untrained.any():
            previous_model = training.read_previous_model(self)
            kept_previous = restore_untrained_filters(model, previous_model, is_untrained)
            training.report_untrained_parts(self, kept_previous, kept_previous=True)
            training.report_untrained_parts(
                self, is_untrained & ~kept_previous, kept_previous=False
            )
        return model

    def load(self, model: Mapping[str, Array]) -> None:
        """Load the filters of this skeleton's parts."""
        rows = get_name_indices(self.skeleton.parts, model["parts"])
        weights = model["weights"].reshape(-1, ANGLE_COUNT, FILTER_SIZE)[rows]
        biases = model["biases"].reshape(-1, ANGLE_COUNT)[rows]
        self._filters = FilterBank(weights.reshape(-1, FILTER_SIZE), biases)

    def score(self, scene: posetk.Scene, batch: posetk.Batch) -> FloatArray:
        """Return each part's filter response at its center, interpolated between two angles."""
        scores = np.zeros(batch.present.shape, np.float32)
        parts = np.arange(len(self.skeleton.parts))
        for level, rows in iter_matching_levels(scene, batch.scale):
            planes = self._get_planes(scene, level)
            scores[rows] = sample_part_scores(planes, parts, batch.centre[rows], batch.angle[rows])
        return scores * batch.present

    def part_map(self, scene: posetk.Scene, part: int, grid: posetk.Grid) -> FloatArray:
        """Return `score` for `part` at every state of `grid`."""
        if grid.stride != CELL_SIZE:
            return super().part_map(scene, part, grid)
        return sample_part_map(self._get_planes(scene, grid.level), part, grid)

    def illustrate(self, scene: posetk.Scene, pose: posetk.Batch) -> list[posetk.Figure]:
        """Plot each upright filter's weights on vertical edges."""
        shape = (-1, WINDOW_SIZE, WINDOW_SIZE, CHANNEL_COUNT)
        weights = self._filters.weights[::ANGLE_COUNT].reshape(shape)[..., 0]
        panels = list(map(ImagePanel, self.skeleton.parts, weights))
        return [posetk.Figure("filters", panels, columns=5)]

    def _fit_platt_scaling(self, training: posetk.Training) -> FloatArray:
        """Return the (P, 2) slopes and offsets that turn `score` into log ratios; NaN if unlabeled."""
        from posetk.ratios import fit_curves, fit_linear_ratio

        positives, negatives = training.validation().contrast(self.score, _PLATT_IMAGE_COUNT)
        curves = fit_curves(
            self.skeleton, positives, negatives, fit_linear_ratio, allow_missing=True
        )
        if np.isnan(curves).all():
            raise posetk.DataError(
                "'hog' has too few labels of every part in the validation images"
            )
        return curves[:, :2]

    def _get_planes(self, scene: posetk.Scene, level: PyramidLevel) -> Planes:
        def compute_planes() -> Planes:
            responses = self._filters.apply_filters(compute_cell_features(level.pixels))
            return create_cell_planes(responses, level)

        return scene.derive((self, level), compute_planes)
