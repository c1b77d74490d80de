"""The options of `combinatorial`. Counts bound every stage, so clutter adds no time."""

from pydantic import Field

import posetk


class CombinatorialOptions(posetk.Options):
    """Options of `combinatorial`."""

    parts: tuple[str, ...] | None = Field(
        None, description="The parts to search for; by default the head and the outer limbs."
    )
    max_parts: int = Field(5, ge=1, description="The maximum number of those in a configuration.")
    grow: bool = Field(
        False,
        description="Whether the best configuration is extended to the torso, the upper limbs and "
        "any other part that its parts predict.",
    )
    threshold: float = Field(
        0.0, description="The log likelihood ratio that a part or a group must exceed."
    )
    stride: int = Field(3, ge=1, le=32, description="Pixels between grid samples, at scale 1.")
    angles: int = Field(8, ge=1, le=72, description="The number of angles sampled.")
    candidates: int = Field(
        100, ge=1, le=500, description="Grid samples kept for each part or left-right pair."
    )
    groups: int = Field(400, ge=1, le=100_000, description="Groups of each size that are scored.")
    beam: int = Field(100, ge=1, le=5000, description="Groups of each size that are extended.")
    rounds: int = Field(6, ge=0, description="Rounds of local optimization after each stage.")
    final_rounds: int = Field(
        25, ge=0, description="Rounds of local optimization of the result, including its scale."
    )
    final_tries: int = Field(8, ge=1, le=1000, description="Perturbations in each final round.")
    smallest: float = Field(
        0.4,
        ge=0.1,
        description="Without a height hint: the minimum height, over the image's mean side.",
    )
    largest: float = Field(
        1.6,
        gt=0,
        le=20,
        description="Without a height hint: the maximum height, over the image's mean side.",
    )
    size_bonus: float = Field(
        0.0,
        ge=0,
        description="Added for each doubling of scale when scales are compared. A doubling leaves "
        "a quarter of the positions, so log(4) = 1.39 makes all scales equally probable.",
    )
