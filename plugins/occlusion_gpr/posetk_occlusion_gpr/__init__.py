"""Occlusion detection and rectification, after Radwan, Dhall, Joshi and Goecke."""

import posetk
from posetk_occlusion_gpr.postprocessor import OcclusionRectifier


@posetk.hookimpl
def register_postprocessors() -> list[type[posetk.Postprocessor]]:
    """Register `occlusion_gpr`."""
    return [OcclusionRectifier]
