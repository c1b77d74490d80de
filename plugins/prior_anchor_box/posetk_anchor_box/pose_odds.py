"""The prior ratio of Roberts et al., equation 1."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from pydantic import Field

import posetk
from posetk.typing import Array, FloatArray
from posetk_anchor_box.density import PoseDensity
from posetk_anchor_box.odds import Odds

_MIN_COMPLETE_POSE_COUNT = 20
_FIRST_ROUND_FRACTION = 0.25
"""The first search only improves on the initial odds, so it uses fewer images."""


class PoseOddsOptions(posetk.TermOptions):
    """Options of `pose_odds`."""

    mining_images: int = Field(
        500, ge=1, description="Training: the number of people searched for false configurations."
    )
    min_precision: float = Field(
        0.5,
        gt=0,
        lt=1,
        description="Training: the probability of being correct at which a part should be "
        "reported. A higher value gives fewer, more precise parts.",
    )


class PoseOddsPrior(posetk.Prior):
    """The learned log odds that a partial configuration is a person's, before the image is seen."""

    name = "pose_odds"
    options: PoseOddsOptions
    requires_finite_model = True
    is_fitted_by_search = True

    def fit(self, training: posetk.Training) -> Mapping[str, Array]:
        """Fit the density to the labeled poses, then the odds to what the searcher evaluates."""
        from posetk_anchor_box.training import create_initial_odds, fit_odds, mine_hypotheses

        poses = training.poses()
        self.density = self._fit_density(training, poses)
        self.odds = create_initial_odds(self.density, poses)
        person_count = self.options.mining_images
        for count in (max(int(_FIRST_ROUND_FRACTION * person_count), 1), person_count):
            hypotheses = mine_hypotheses(training, self, self.density, count)
            self.odds = fit_odds(self.skeleton, hypotheses, self.odds, self.options.min_precision)
        parts: dict[str, Array] = {"parts": np.array(self.skeleton.parts)}
        return parts | self.density.to_model() | self.odds.to_model()

    def load(self, model: Mapping[str, Array]) -> None:
        """Load the density and the odds."""
        self.density = PoseDensity.from_model(self.skeleton, model)
        self.odds = Odds.from_model(self.skeleton, model)

    def score(self, batch: posetk.Batch) -> FloatArray:
        """Return each part's contribution to the log prior odds."""
        log_densities = self.density.compute_log_density(batch)
        return self.odds.compute_contributions(log_densities, batch.present)

    def _fit_density(self, training: posetk.Training, poses: posetk.Batch) -> PoseDensity:
        """Return the density of the fully labeled poses or, with too few, the previous model's."""
        complete_poses = poses[np.flatnonzero(poses.present.all(1))]
        if len(complete_poses) >= _MIN_COMPLETE_POSE_COUNT:
            return PoseDensity.fit(complete_poses, training.config.seed)
        model = training.read_previous_model(self)
        if model is None or not set(self.skeleton.parts) <= set(model["parts"].tolist()):
            # `poses` holds each person and their mirror image.
            raise posetk.DataError(
                f"'pose_odds' needs {_MIN_COMPLETE_POSE_COUNT // 2} people with every part "
                f"labeled, got {len(complete_poses) // 2}"
            )
        from posetk.runtime import console

        console.print(
            f"'pose_odds': only {len(complete_poses) // 2} people have every part labeled, so the "
            "pose density keeps its previous model"
        )
        return PoseDensity.from_model(self.skeleton, model)
