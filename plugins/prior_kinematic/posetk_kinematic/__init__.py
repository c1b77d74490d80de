"""Priors on the relative positions of a body's parts."""

import posetk
from posetk_kinematic.kinematic import KinematicPrior
from posetk_kinematic.separation import SeparationPrior


@posetk.hookimpl
def register_priors() -> list[type[posetk.Prior]]:
    """Register `kinematic` and `separation`."""
    return [KinematicPrior, SeparationPrior]
