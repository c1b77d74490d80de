"""The options of `tracking`."""

from pydantic import Field

import posetk


class TrackingOptions(posetk.Options):
    """Options of `tracking`."""

    min_frames: int = Field(
        3,
        ge=1,
        le=100,
        description="Frames in which a person must be found before being reported. Results are "
        "delayed by one frame fewer, so that those frames are reported too.",
    )
    min_start_score: float = Field(
        0.7,
        ge=0,
        le=1,
        description="A person with a lower `score` can continue a track but not start one, unless "
        "they reach three quarters of the frame's highest score.",
    )
    max_lost_seconds: float = Field(
        2.5, ge=0, description="How long a person may be out of sight and keep their track id."
    )
    detection_interval: float = Field(
        0.6,
        ge=0,
        description="The most seconds between runs of the person detector; 0 runs it on every frame.",
    )
    max_predicted_people: int = Field(
        2,
        ge=0,
        description="With more people in view the detector runs on every frame: it is then a small "
        "share of the time, and it separates them better.",
    )
