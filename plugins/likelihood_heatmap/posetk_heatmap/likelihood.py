"""The `heatmap` likelihood."""

from __future__ import annotations

from collections.abc import Mapping

import posetk
from posetk.errors import require_extra
from posetk.topdown import TopDownLikelihood
from posetk.typing import Array
from posetk_heatmap.options import HeatmapOptions
from posetk_heatmap.pose_model import create_estimator


class HeatmapLikelihood(TopDownLikelihood):
    """A person detector, and a pose network that predicts a heatmap for each joint."""

    name = "heatmap"
    options: HeatmapOptions
    requires_finite_model = True

    def fit(self, training: posetk.Training) -> Mapping[str, Array]:
        """Train or fine-tune the networks. An interrupted run resumes from its checkpoint."""
        with require_extra("train"):
            from posetk_heatmap.training.trainer import train_model
        return train_model(self, self.options, training)

    def load(self, model: Mapping[str, Array]) -> None:
        """Create the ONNX sessions. A model without a detector uses the bundled one."""
        self.estimator = create_estimator(model, self.skeleton, self.options)

    def propose(self, scene: posetk.Scene) -> list[posetk.Candidates]:
        """Propose candidates for each person, or for the first `max_people` if that is set."""
        proposals = super().propose(scene)
        scene.truncated |= len(proposals) > (self.options.max_people or len(proposals))
        return proposals[: self.options.max_people]
