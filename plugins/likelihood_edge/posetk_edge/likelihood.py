"""The intensity edge likelihood (Roberts et al., section 6.1)."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

import posetk
from posetk.ratios import (
    compute_sigmoid_ratio,
    create_ratio_figure,
    fill_missing_curves,
    fit_curves,
    load_curves,
)
from posetk.regions import Templates, fit_templates
from posetk.structures import Figure
from posetk.typing import Array, FloatArray
from posetk_edge.contours import POINT_COUNT, compute_gradients, select_contour

_TRAINING_PERSON_COUNT = 800
_MAX_PLOTTED_RESPONSE = 5


class EdgeLikelihood(posetk.Likelihood):
    """Sobel responses across a template's contour, assumed to be independent."""

    name = "edge"
    requires_finite_model = True
    scores_parts_apart = True

    def fit(self, training: posetk.Training) -> Mapping[str, Array]:
        """Fit the templates, and each part's log ratio for a single response."""
        self._set_templates(fit_templates(training))
        positives, negatives = (
            responses.transpose(0, 2, 1).reshape(-1, len(self.skeleton.parts))
            for responses in training.contrast(self.compute_responses, _TRAINING_PERSON_COUNT)
        )
        curves = fit_curves(self.skeleton, positives, negatives, allow_missing=True)
        return self.templates.to_model() | {"curves": fill_missing_curves(self, training, curves)}

    def load(self, model: Mapping[str, Array]) -> None:
        """Load the templates and the curves."""
        self._set_templates(Templates.from_model(self.skeleton, model))
        self.curves = load_curves(self.skeleton, model)

    def compute_responses(self, scene: posetk.Scene, batch: posetk.Batch) -> FloatArray:
        """Return (N, P, POINT_COUNT) log(1 + |normal gradient|); NaN outside the image."""
        responses = np.full((*batch.present.shape, POINT_COUNT), np.nan, np.float32)
        for level, level_rows in scene.levels(batch.scale):
            gradients = compute_gradients(scene, level)
            last_pixel = np.array(gradients.shape[::-1]) - 1
            for part in np.flatnonzero(batch.present[level_rows].any(0)).tolist():
                rows = level_rows[batch.present[level_rows, part]]
                points, normals = self.contours[part]
                # The 1 is the border of `gradients`. Unlike clip, fmax also sends NaN to it.
                pixels = np.rint(level.from_image(batch[rows].to_photo(part, points))) + 1
                x, y = np.fmin(np.fmax(pixels, 0), last_pixel).astype(np.intp).transpose(2, 0, 1)
                in_part_frame = gradients[y, x] * np.exp(1j * batch.angle[rows, part, None])
                responses[rows, part] = np.log1p(np.abs((in_part_frame * normals.conj()).real))
        return responses

    def score(self, scene: posetk.Scene, batch: posetk.Batch) -> FloatArray:
        """Return the sum of the log ratios of each part's responses."""
        responses = self.compute_responses(scene, batch)[batch.present]
        _, parts = np.nonzero(batch.present)
        log_ratios = compute_sigmoid_ratio(self.curves[parts, None], responses)
        scores = np.zeros(batch.present.shape, np.float32)
        scores[batch.present] = np.nansum(log_ratios, axis=1)
        return scores

    def illustrate(self, scene: posetk.Scene, pose: posetk.Batch) -> list[Figure]:
        """Return the templates and the curves."""
        responses = np.linspace(0, _MAX_PLOTTED_RESPONSE, 101)
        log_ratios = compute_sigmoid_ratio(self.curves, responses[:, None])
        return [
            self.templates.create_figure(),
            create_ratio_figure(self.skeleton, "log(1 + response)", responses, log_ratios),
        ]

    def _set_templates(self, templates: Templates) -> None:
        self.templates = templates
        parts = range(len(self.skeleton.parts))
        self.contours = [select_contour(templates, part) for part in parts]
