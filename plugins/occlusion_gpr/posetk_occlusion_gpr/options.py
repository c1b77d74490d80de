"""The options of `occlusion_gpr`."""

from typing import Literal

from pydantic import Field

import posetk


class OcclusionOptions(posetk.Options):
    """Options of `occlusion_gpr`."""

    occlusion_threshold: float = Field(
        0.5,
        gt=0,
        le=1,
        description="A part is classified as occluded if it has a hidden joint with at least this "
        "probability. It then loses its evidence, and is `rectified` if it moves.",
    )
    min_occlusion: float = Field(
        0.0,
        ge=0,
        le=1,
        description="The upper or lower body is changed only if its SVM gives at least this "
        "probability of a hidden joint.",
    )
    min_gain: float = Field(
        0.0,
        description="A limb takes another hypothesis only if that raises the expected number of "
        "correct parts by more than this.",
    )
    min_shift: float = Field(
        3.0, ge=0, description="Shorter moves of a limb, in pixels at scale 1, are not made."
    )
    people: int = Field(10_000, ge=1, description="Training: the maximum number of searches.")
    occluder_probability: float = Field(
        0.35, ge=0, le=1, description="Training: how often an occluder is pasted over a joint."
    )
    folds: int = Field(2, ge=2, description="Training: folds for cross-fitting the likelihoods.")
    pose_in_svm: bool = Field(True, description="Training: the SVMs get pose features as well.")
    regressors: Literal["part", "limb"] = Field(
        "part",
        description="No effect: each regressor predicts a whole limb. Stored configs set it.",
    )
