"""The intensity edge likelihood that Roberts, McKenna and Ricketts compare with."""

import posetk
from posetk_edge.likelihood import EdgeLikelihood


@posetk.hookimpl
def register_likelihoods() -> list[type[posetk.Likelihood]]:
    return [EdgeLikelihood]
