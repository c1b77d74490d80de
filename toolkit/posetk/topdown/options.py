"""The options that every top-down likelihood has."""

from pydantic import Field

from posetk.components.base import TermOptions


class TopDownOptions(TermOptions):
    """Options of the person detector and of the selection of people."""

    detector_size: int = Field(
        256, ge=64, le=2048, description="The image's longer side in the detector's first pass."
    )
    min_detector_passes: int = Field(
        1,
        ge=1,
        description="Passes over the whole image, each at twice the resolution of the last. "
        "Further ones are made where there may be small people.",
    )
    min_found: float = Field(
        0.12, gt=0, le=1, description="The detector's score from which a box's pose is estimated."
    )
    min_score: float = Field(
        0.15, ge=0, le=1, description="People with a lower `score` are not reported."
    )
    reframe: float = Field(
        0.2,
        ge=0,
        description="Estimate a pose again if its joints move its crop by this fraction.",
    )
    peaks: int = Field(3, ge=1, le=8, description="Positions proposed for each joint.")
    providers: tuple[str, ...] = Field(
        ("CPUExecutionProvider",),
        min_length=1,
        description="onnxruntime's execution providers, in order of preference.",
    )
