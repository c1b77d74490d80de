"""The part boundary likelihood of Roberts, McKenna and Ricketts."""

import posetk
from posetk_boundary.likelihood import BoundaryLikelihood


@posetk.hookimpl
def register_likelihoods() -> list[type[posetk.Likelihood]]:
    return [BoundaryLikelihood]
