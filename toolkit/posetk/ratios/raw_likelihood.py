"""The base class of a likelihood whose log ratios are fitted by `posetk train`."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from posetk.components.terms import Likelihood
from posetk.ratios.curves import compute_sigmoid_ratio, create_ratio_figure
from posetk.ratios.part_curves import fill_missing_curves, fit_curves, load_curves
from posetk.structures.figures import Figure
from posetk.structures.pose import Batch
from posetk.structures.scene import Scene
from posetk.typing import Array, FloatArray

if TYPE_CHECKING:
    from posetk.training.context import Training

_PLOT_RADIUS_IN_WIDTHS = 3
_PLOT_POINT_COUNT = 200


class RawLikelihood(Likelihood):
    """A likelihood that only measures. `posetk train` fits each part's log ratio to `measure`."""

    @abstractmethod
    def measure(self, scene: Scene, batch: Batch) -> FloatArray:
        """Return (N, P) values in any unit, monotonic in the fit. NaN means no evidence."""

    def fit(self, training: Training) -> Mapping[str, Array]:
        """Fit sigmoids to labeled parts against randomly placed ones.

        A part that the labels do not cover keeps its previous curve, or else scores zero.
        """
        curves = fit_curves(self.skeleton, *training.contrast(self.measure), allow_missing=True)
        return {
            "parts": np.array(self.skeleton.parts),
            "curves": fill_missing_curves(self, training, curves),
        }

    def load(self, model: Mapping[str, Array]) -> None:
        """Load the curves."""
        self.model = model
        self.curves = load_curves(self.skeleton, model)

    def score(self, scene: Scene, batch: Batch) -> FloatArray:
        """Return the (N, P) log ratios of the measurements."""
        values = self.measure(scene, batch)
        if np.shape(values) != batch.present.shape:
            return values  # `Objective` reports the wrong shape, with the plugin's name.
        has_evidence = batch.present & ~np.isnan(values)
        return np.where(has_evidence, compute_sigmoid_ratio(self.curves, values), 0)

    def illustrate(self, scene: Scene, pose: Batch) -> list[Figure]:
        """Return a plot of the curves."""
        _, _, midpoints, widths = self.curves.T
        radii = _PLOT_RADIUS_IN_WIDTHS * widths
        values = np.linspace(
            (midpoints - radii).min(), (midpoints + radii).max(), _PLOT_POINT_COUNT
        )
        log_ratios = compute_sigmoid_ratio(self.curves, values[:, None])
        return [create_ratio_figure(self.skeleton, "measurement", values, log_ratios)]
