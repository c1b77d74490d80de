"""Probabilistic region templates and their color histograms, for any likelihood to build on."""

from posetk.regions.colors import (
    CALIBRATED_BINS,
    IndexedImage,
    compute_color_bins,
    compute_indexed_image,
    interpolate_curves,
)
from posetk.regions.histograms import Regions, Similarities, compute_bhattacharyya
from posetk.regions.templates import Templates
from posetk.regions.training import fit_templates

__all__ = [
    "CALIBRATED_BINS",
    "IndexedImage",
    "Regions",
    "Similarities",
    "Templates",
    "compute_bhattacharyya",
    "compute_color_bins",
    "compute_indexed_image",
    "fit_templates",
    "interpolate_curves",
]
