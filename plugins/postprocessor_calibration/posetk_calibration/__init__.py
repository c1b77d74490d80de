"""Calibrated probabilities and a learned reporting threshold, for one config."""

import posetk
from posetk_calibration.postprocessor import CalibrationPostprocessor


@posetk.hookimpl
def register_postprocessors() -> list[type[posetk.Postprocessor]]:
    """Register `calibration`."""
    return [CalibrationPostprocessor]
