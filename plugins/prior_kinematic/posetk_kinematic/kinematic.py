"""The kinematic tree prior of pictorial structures."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal

import numpy as np
from pydantic import Field

import posetk
from posetk.components import get_name_indices
from posetk.typing import Array, FloatArray


class KinematicOptions(posetk.TermOptions):
    """Options of `kinematic`."""

    sides: Literal["image", "person"] = Field(
        "image", description="How the likelihoods name left and right."
    )
    slack: float = Field(
        2.0, gt=0, description="The minimum standard deviation of a spring, in pixels at scale 1."
    )


class KinematicPrior(posetk.Prior):
    """Springs between joined parts, and tables of their angles and lengths. The mode scores 0."""

    name = "kinematic"
    options: KinematicOptions
    requires_finite_model = True

    def fit(self, training: posetk.Training) -> Mapping[str, Array]:
        """Fit the factors for each side convention that the labels allow.

        A part that the labels do not cover keeps its previous factors, or else scores zero.
        """
        from posetk_kinematic.training import train_model

        previous_model = training.read_previous_model(self) or {}
        model, is_untrained, kept_previous = train_model(training, previous_model)
        training.report_untrained_parts(self, is_untrained & kept_previous, kept_previous=True)
        training.report_untrained_parts(self, is_untrained & ~kept_previous, kept_previous=False)
        return model

    def load(self, model: Mapping[str, Array]) -> None:
        """Load the factors for `options.sides`."""
        rows = get_name_indices(self.skeleton.parts, model["parts"])
        anchor, std, angles, elongations = (
            model[f"{self.options.sides}_{name}"][rows].astype(np.float32)
            for name in ("anchor", "spread", "angles", "elongations")
        )
        stiffness = 0.5 / np.maximum(std, self.options.slack) ** 2
        self._factors = posetk.TreeFactors(anchor, stiffness, angles, elongations)

    def score(self, batch: posetk.Batch) -> FloatArray:
        """Return (N, P): each part's elongation score, plus its link to a present parent."""
        return self._factors.score(batch)

    def factors(self) -> posetk.TreeFactors:
        """Return the factors whose sum is `score`."""
        return self._factors
