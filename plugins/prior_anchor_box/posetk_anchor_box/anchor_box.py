"""Hard bounds on the displacements between parts (Roberts et al., section 4.5)."""

from __future__ import annotations

import warnings
from collections.abc import Mapping

import numpy as np
from pydantic import Field

import posetk
from posetk.compiled import kernel
from posetk.components import get_name_indices
from posetk.ops import interpolate_table
from posetk.typing import Array, FloatArray

_QUANTILES = np.array([0, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2])
"""The values of `quantile` at which a model stores bounds."""
_UNBOUNDED_PIXELS = 1e9
_BOUNDS_PER_PAIR = 16


class AnchorBoxOptions(posetk.TermOptions):
    """Options of `anchor_box`."""

    quantile: float = Field(
        0.1, ge=0, le=0.2, description="The fraction of training poses that is beyond each bound."
    )
    margin: float = Field(0.0, ge=0, description="Pixels added to each bound, at scale 1.")
    min_elongation: float = Field(0.7, gt=0, description="The minimum elongation of a part.")
    max_elongation: float = Field(1.2, gt=0, description="The maximum elongation of a part.")
    max_tilt: float = Field(
        30.0,
        gt=0,
        le=180,
        description="Training: the maximum angle of the torso from upright, in degrees.",
    )


class AnchorBoxPrior(posetk.Prior):
    """Hard bounds on the displacement between the endpoints of every pair of parts."""

    name = "anchor_box"
    options: AnchorBoxOptions
    requires_finite_model = True

    def fit(self, training: posetk.Training) -> Mapping[str, Array]:
        """Compute quantiles of the displacements at scale 1.

        A part that the labels do not cover keeps its previous bounds, or else has none.
        """
        poses = training.poses()
        is_upright = np.cos(poses.angle[:, 0]) >= np.cos(np.radians(self.options.max_tilt))
        poses = poses[poses.present[:, 0] & is_upright]
        if not len(poses):
            raise posetk.DataError(
                f"'anchor_box' needs people whose '{self.skeleton.parts[0]}' is labeled and within "
                f"max_tilt = {self.options.max_tilt:g} degrees of upright"
            )
        bounds = _compute_bounds(poses)
        is_unlabeled = poses.present.sum(0) == 0
        previous_bounds = self._read_previous_bounds(training) if is_unlabeled.any() else None
        training.report_untrained_parts(self, is_unlabeled, previous_bounds is not None)
        unbounded = np.array([-_UNBOUNDED_PIXELS, _UNBOUNDED_PIXELS], np.float32)
        fallback = unbounded if previous_bounds is None else previous_bounds
        bounds = np.where(np.isnan(bounds), fallback, bounds)
        return {"parts": np.array(self.skeleton.parts), "bounds": bounds}

    def load(self, model: Mapping[str, Array]) -> None:
        """Load the bounds at `quantile`, and add `margin`."""
        bounds = interpolate_table(self.options.quantile, _QUANTILES, self._select_bounds(model))
        bounds += (-self.options.margin, self.options.margin)
        part_count = len(self.skeleton.parts)
        self.bounds = np.ascontiguousarray(
            bounds.reshape(part_count, part_count, _BOUNDS_PER_PAIR), np.float32
        )

    def score(self, batch: posetk.Batch) -> FloatArray:
        """Return equation 5 without its constant: 0 within the bounds, and -inf outside them."""
        # The kernel does not check bounds; `reshape` rejects arrays of any other size.
        shape = len(batch), len(self.bounds)
        present = np.ascontiguousarray(batch.present, bool).reshape(shape)
        is_forbidden = kernel("posetk_anchor_box.bounds_kernel").find_violations(
            np.ascontiguousarray(batch.centre, np.float32).reshape(*shape, 2),
            np.ascontiguousarray(batch.angle, np.float32).reshape(shape),
            np.ascontiguousarray(batch.elongation * self.skeleton.lengths, np.float32).reshape(
                shape
            ),
            np.ascontiguousarray(batch.scale, np.float32),
            present,
            self.bounds,
        )
        is_too_short = batch.elongation < self.options.min_elongation
        is_too_long = batch.elongation > self.options.max_elongation
        is_forbidden |= present & (is_too_short | is_too_long)
        return np.where(is_forbidden, np.float32(-np.inf), np.float32(0))

    def _select_bounds(self, model: Mapping[str, Array]) -> FloatArray:
        indices = get_name_indices(self.skeleton.parts, model["parts"])
        return model["bounds"][:, indices][:, :, indices]

    def _read_previous_bounds(self, training: posetk.Training) -> FloatArray | None:
        model = training.read_previous_model(self)
        if model is None or not set(self.skeleton.parts) <= set(model["parts"].tolist()):
            return None
        return self._select_bounds(model)


def _compute_bounds(poses: posetk.Batch) -> FloatArray:
    """Return the bounds at each of `_QUANTILES`; NaN for a pair that is never labeled.

    The axes are: quantile, first part, second part, the first part's endpoint, the second part's
    endpoint, x or y, low or high.
    """
    endpoints = np.where(poses.present[..., None, None], poses.ends(), np.nan)
    endpoints /= poses.scale[:, None, None, None]
    bounds = []
    for part in range(len(poses.skeleton.parts)):
        displacements = endpoints[:, :, None] - endpoints[:, part, None, :, None]
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "All-NaN slice")
            bounds.append(np.nanquantile(displacements, [_QUANTILES, 1 - _QUANTILES], axis=0))
    return np.array(bounds, np.float32).transpose(2, 0, 3, 4, 5, 6, 1)
