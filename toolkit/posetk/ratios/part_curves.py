"""Fits, completes and loads a table with one ratio curve for each part."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from posetk.components.base import Component
from posetk.components.model_files import get_name_indices
from posetk.errors import DataError
from posetk.ratios.curves import CURVE_SIZE, NEUTRAL_SIGMOID_CURVE, fit_sigmoid_ratio
from posetk.structures.pose import Skeleton
from posetk.typing import Array, FloatArray

if TYPE_CHECKING:
    from posetk.training.context import Training

_MIN_SAMPLE_COUNT = 5


def fit_curves(
    skeleton: Skeleton,
    positives: FloatArray,
    negatives: FloatArray,
    fit_curve: Callable[[FloatArray, FloatArray], FloatArray] = fit_sigmoid_ratio,
    allow_missing: bool = False,
) -> FloatArray:
    """Return (P, 4): a curve for each part. A left-right pair shares one.

    Args:
        skeleton: The P parts.
        positives: (M, P) measurements of labeled parts; NaN where there is none.
        negatives: (K, P) measurements of the background, likewise.
        fit_curve: Returns the (4,) curve of 1-D positives and negatives.
        allow_missing: Whether a part with too few measurements gets NaN, and not a DataError.
    """
    curves = np.full((len(skeleton.parts), CURVE_SIZE), np.nan, np.float32)
    for part in np.unique(skeleton.symmetry_classes):
        in_class = skeleton.symmetry_classes == part
        columns = positives[:, in_class], negatives[:, in_class]
        samples = [values[np.isfinite(values)] for values in columns]
        sample_count = min(map(len, samples))
        if sample_count >= _MIN_SAMPLE_COUNT:
            curves[in_class] = fit_curve(*samples)
        elif not allow_missing:
            raise DataError(
                f"'{skeleton.parts[part]}' needs at least {_MIN_SAMPLE_COUNT} labeled examples, "
                f"got {sample_count}"
            )
    return curves


def fill_missing_curves(
    component: Component,
    training: Training,
    curves: FloatArray,
    neutral_curve: Sequence[float] = NEUTRAL_SIGMOID_CURVE,
) -> FloatArray:
    """Replace the NaN rows of (..., P, 4) `curves`, and tell the user which parts they are.

    A part keeps its `curves` in the component's previous model if that has them. Otherwise it gets
    `neutral_curve`, which scores zero.

    Raises:
        DataError: Every part is missing.
    """
    parts = component.skeleton.parts
    is_missing = np.isnan(curves).any(-1).reshape(-1, len(parts)).any(0)
    if is_missing.all():
        raise DataError(
            f"'{component.name}' needs at least {_MIN_SAMPLE_COUNT} finite measurements of one "
            "labeled part, and of the background"
        )
    previous_model = training.read_previous_model(component) if is_missing.any() else None
    previous_curves = {}
    if previous_model is not None and {"parts", "curves"} <= previous_model.keys():
        table = np.moveaxis(previous_model["curves"], -2, 0)
        previous_curves = dict(zip(previous_model["parts"].tolist(), table, strict=True))

    filled = curves.copy()
    for part in np.flatnonzero(is_missing):
        filled[..., part, :] = previous_curves.get(parts[part], neutral_curve)
    has_previous = np.array([name in previous_curves for name in parts])
    training.report_untrained_parts(component, is_missing & has_previous, kept_previous=True)
    training.report_untrained_parts(component, is_missing & ~has_previous, kept_previous=False)
    return filled


def load_curves(skeleton: Skeleton, model: Mapping[str, Array]) -> FloatArray:
    """Return the (..., P, 4) `curves` of a model, in the order of the skeleton's parts.

    Raises:
        ValueError: The model lacks a part, or its curves are invalid.
    """
    indices = get_name_indices(skeleton.parts, model["parts"])
    curves = model["curves"][..., indices, :].astype(np.float32)
    if curves.shape[-1] != CURVE_SIZE:
        raise ValueError(f"'curves' must have {CURVE_SIZE} columns, got shape {curves.shape}")
    if not np.isfinite(curves).all():
        raise ValueError("'curves' must be finite")
    widths = curves[..., -1]
    if widths.min() <= 0:
        raise ValueError(f"the widths in 'curves' must be > 0, got {widths.min()}")
    return curves
