"""The options of `smoothing`."""

from pydantic import Field

import posetk


class SmoothingOptions(posetk.Options):
    """Options of `smoothing`."""

    lookahead: int = Field(
        5,
        ge=0,
        le=100,
        description="Later frames that are used, and by which results are delayed. A person who "
        "is missed for at most this many frames is filled in.",
    )
    strength: float = Field(
        1.0, ge=0, le=100, description="Scales the largest deviation that is treated as noise."
    )
    max_hidden_seconds: float = Field(
        0.5, ge=0, le=1, description="How long a joint that cannot be located is carried forward."
    )
