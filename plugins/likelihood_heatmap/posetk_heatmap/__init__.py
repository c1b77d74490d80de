"""A likelihood from the joint heatmaps of posetk's own networks."""

import posetk
from posetk_heatmap.likelihood import HeatmapLikelihood


@posetk.hookimpl
def register_likelihoods() -> list[type[posetk.Likelihood]]:
    return [HeatmapLikelihood]
