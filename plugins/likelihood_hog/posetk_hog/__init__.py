"""Part detectors on histograms of oriented gradients: linear, and boosted with context."""

import posetk
from posetk_hog.boosted import BoostedLikelihood
from posetk_hog.hog import HogLikelihood


@posetk.hookimpl
def register_likelihoods() -> list[type[posetk.Likelihood]]:
    """Register `hog` and `boosted`."""
    return [HogLikelihood, BoostedLikelihood]
