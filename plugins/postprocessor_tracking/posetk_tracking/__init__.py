"""Gives each person in a video a track id."""

import posetk
from posetk_tracking.postprocessor import TrackingPostprocessor


@posetk.hookimpl
def register_postprocessors() -> list[type[posetk.Postprocessor]]:
    return [TrackingPostprocessor]
