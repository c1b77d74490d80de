"""The inter-part likelihood of Roberts, McKenna and Ricketts."""

import posetk
from posetk_interpart.likelihood import InterpartLikelihood


@posetk.hookimpl
def register_likelihoods() -> list[type[posetk.Likelihood]]:
    return [InterpartLikelihood]
