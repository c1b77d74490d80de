"""Curves that convert a raw measurement to a log ratio, and the samples that they are fitted to."""

from posetk.ratios.curves import (
    NEUTRAL_GAUSSIAN_CURVE,
    compute_gaussian_ratio,
    compute_sigmoid_ratio,
    create_ratio_figure,
    fit_gaussian_ratio,
    fit_linear_ratio,
    fit_sigmoid_ratio,
    normalize_sigmoid_ratio,
)
from posetk.ratios.mining import (
    MiningScene,
    iter_mining_scenes,
    iter_person_scenes,
    sample_peak_measurements,
)
from posetk.ratios.part_curves import fill_missing_curves, fit_curves, load_curves
from posetk.ratios.raw_likelihood import RawLikelihood

__all__ = [
    "NEUTRAL_GAUSSIAN_CURVE",
    "MiningScene",
    "RawLikelihood",
    "compute_gaussian_ratio",
    "compute_sigmoid_ratio",
    "create_ratio_figure",
    "fill_missing_curves",
    "fit_curves",
    "fit_gaussian_ratio",
    "fit_linear_ratio",
    "fit_sigmoid_ratio",
    "iter_mining_scenes",
    "iter_person_scenes",
    "load_curves",
    "normalize_sigmoid_ratio",
    "sample_peak_measurements",
]
