"""The `calibration` postprocessor."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

import posetk
from posetk.components import get_name_indices
from posetk.ops import sigmoid
from posetk.typing import Array
from posetk_calibration.features import (
    JOINT_FEATURE_COUNT,
    PART_FEATURE_COUNT,
    compute_joint_features,
    compute_log_search_area,
    compute_mean_evidence,
    compute_part_features,
    get_scored_estimate,
)
from posetk_calibration.options import CalibrationOptions

_V0_1_JOINT_FEATURE_COUNT = 4
_V0_1_EVIDENCE_UNIT = 10


class CalibrationPostprocessor(posetk.Postprocessor):
    """Calibrates `confidence`, `visibility` and `score`, and sets the reporting threshold."""

    name = "calibration"
    options: CalibrationOptions
    requires_finite_model = True

    def fit(self, training: posetk.Training) -> Mapping[str, Array]:
        """Compare the upstream pipeline's estimates with the labels, and with backgrounds."""
        from posetk_calibration.training import train_model

        return train_model(training, self.options)

    def load(self, model: Mapping[str, Array]) -> None:
        """Load the regressions for this skeleton, which may have a subset of the model's parts."""
        self._is_v0_1_model = "score" in model
        if self._is_v0_1_model:
            model = _migrate_v0_1_model(model, self.skeleton)
        joints = get_name_indices(self.skeleton.joints, model["joints"])
        self._joint_weights = model["slopes"].reshape(2, JOINT_FEATURE_COUNT)
        self._joint_offsets = model["offsets"].reshape(2, len(model["joints"]))[:, joints]
        if not self.options.score:
            return
        parts = get_name_indices(self.skeleton.parts, model["parts"])
        shape = (len(model["parts"]), PART_FEATURE_COUNT)
        self._part_weights = model["part_weights"].reshape(shape)[parts]
        self._part_means = model["part_means"].reshape(shape)[parts]
        # Row 0 of these is for scenes without a person height, and row 1 for those with one.
        self._score_weights = model["score_weights"].reshape(2, 4)
        self._min_scores = model["min_scores"].reshape(2).tolist()

    def get_min_score(self, scene: posetk.Scene) -> float:
        """Return the threshold learned for scenes with a person height, or for those without."""
        return self._min_scores[scene.scale is not None] if self.options.score else 0.0

    def revise(
        self, scene: posetk.Scene, objective: posetk.Objective, estimate: posetk.Estimate
    ) -> posetk.Estimate:
        """Return `estimate` with calibrated probabilities. Positions do not change."""
        features = compute_joint_features(estimate)
        confidence, visibility = sigmoid(self._joint_weights @ features.T + self._joint_offsets)
        score = self._compute_score(scene, estimate) if self.options.score else estimate.score
        return replace(estimate, confidence=confidence, visibility=visibility, score=score)

    def _compute_score(self, scene: posetk.Scene, estimate: posetk.Estimate) -> float:
        if not self._is_v0_1_model:
            estimate = get_scored_estimate(estimate)
        margin = ((compute_part_features(estimate) - self._part_means) * self._part_weights).sum()
        log_area = compute_log_search_area(scene, estimate)
        features = (margin, compute_mean_evidence(estimate), log_area, 1)
        return float(sigmoid(self._score_weights[int(scene.scale is not None)] @ features))


def _migrate_v0_1_model(model: Mapping[str, Array], skeleton: posetk.Skeleton) -> dict[str, Array]:
    """Return the same regressions in the current layout, with no reporting threshold."""
    total_weight, mean_weight, offset = model["score"].reshape(3)
    part_weights = np.zeros((len(skeleton.parts), PART_FEATURE_COUNT))
    part_weights[:, 0] = total_weight / _V0_1_EVIDENCE_UNIT
    slopes = np.zeros((2, JOINT_FEATURE_COUNT))
    slopes[:, :_V0_1_JOINT_FEATURE_COUNT] = model["slopes"].reshape(2, _V0_1_JOINT_FEATURE_COUNT)
    return {
        **model,
        "slopes": slopes,
        "parts": np.array(skeleton.parts),
        "part_weights": part_weights,
        "part_means": np.zeros_like(part_weights),
        "score_weights": np.tile([1, mean_weight, 0, offset], (2, 1)),
        "min_scores": np.zeros(2),
    }
