"""The plugin contract: one hook for each kind of component.

A plugin is a module named by an entry point in the group `posetk`. It implements any of these
hooks, marked with `@posetk.hookimpl`. Each returns classes, which a config selects by their `name`.
The classes' methods are documented in `posetk.components`. A plugin may set `POSETK_API` to the
API_VERSION that it was written for; a posetk with another version then does not load it.
"""

from collections.abc import Sequence

import pluggy

from posetk.components import Likelihood, Postprocessor, Prior, Representation, Searcher

API_VERSION = 1

hookspec = pluggy.HookspecMarker("posetk")
hookimpl = pluggy.HookimplMarker("posetk")
"""The decorator that marks a plugin's `register_...` function."""


@hookspec
def register_representations() -> Sequence[type[Representation]]:
    """Return components that supply a skeleton: parts, joints, their tree and mirror pairs."""
    raise NotImplementedError


@hookspec
def register_likelihoods() -> Sequence[type[Likelihood]]:
    """Return terms that score each part's appearance in the image against background."""
    raise NotImplementedError


@hookspec
def register_priors() -> Sequence[type[Prior]]:
    """Return terms that score configurations without the image, and may forbid them with -inf."""
    raise NotImplementedError


@hookspec
def register_searchers() -> Sequence[type[Searcher]]:
    """Return components that maximize the sum of whichever terms a config lists."""
    raise NotImplementedError


@hookspec
def register_postprocessors() -> Sequence[type[Postprocessor]]:
    """Return components that revise each detected person, in an image or across a video."""
    raise NotImplementedError
