"""Steadies the joints of tracked people."""

import posetk
from posetk_smoothing.postprocessor import SmoothingPostprocessor


@posetk.hookimpl
def register_postprocessors() -> list[type[posetk.Postprocessor]]:
    return [SmoothingPostprocessor]
