"""The options of `calibration`."""

from pydantic import Field

import posetk


class CalibrationOptions(posetk.Options):
    """Options of `calibration`."""

    score: bool = Field(
        True, description="Whether `score` is calibrated too, and has a reporting threshold."
    )
    hints: bool = Field(
        True, description="Training: also search with person heights and boxes as hints."
    )
    false_positive_rate: float = Field(
        0.05,
        gt=0,
        le=1,
        description="Training: the fraction of background images in which the threshold lets "
        "someone be reported.",
    )
    images: int | None = Field(
        None,
        ge=1,
        description="Training: the number of images of people from the end of each dataset. By "
        "default, its validation images.",
    )
    backgrounds: int = Field(
        200,
        ge=0,
        description="Training: the maximum number of background images from each dataset.",
    )
