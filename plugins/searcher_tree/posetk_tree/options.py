"""The options of `tree`."""

from typing import Annotated

from pydantic import Field

import posetk


class TreeOptions(posetk.Options):
    """Options of `tree`."""

    propose_with: tuple[str, ...] | None = Field(
        None,
        description="The likelihoods that are maximized exactly; the others re-rank and refine. "
        "By default the first that proposes candidates, or else those with part maps, or else all.",
    )
    max_people: int = Field(
        8, ge=1, description="The maximum number of people. A result with more is `truncated`."
    )
    threshold: float = Field(0.0, description="The log ratio that a person must exceed.")
    runner_up: float = Field(
        0.5,
        ge=0,
        le=1,
        description="Dense search: the fraction of the best ranking score that other people need.",
    )
    overlap: float = Field(
        0.3,
        ge=0,
        le=1,
        description="Dense search: the maximum intersection over minimum area of the boxes "
        "around two people's head and torso.",
    )
    absence: float | None = Field(
        None, description="The score of each part that is left out; null forbids leaving parts out."
    )
    cut_off: float | None = Field(
        None,
        description="The score of each part that is left out because it would usually end outside "
        "the image; null means `absence`.",
    )
    size_bonus: float = Field(
        0.0,
        ge=0,
        description="Added to the ranking score for each doubling of the height, because small "
        "scales have more positions and so more false positives.",
    )
    stride: int = Field(4, ge=2, le=32, description="Pixels between grid cells, at scale 1.")
    angles: int = Field(24, ge=1, le=72, description="The number of angles of each part.")
    elongations: tuple[Annotated[float, Field(gt=0, le=2)], ...] = Field(
        (0.5, 0.75, 0.95, 1.2),
        min_length=1,
        max_length=8,
        description="The lengths of each part, as multiples of its usual length.",
    )
    alternatives: int = Field(
        3, ge=0, le=24, description="The number of other states of each part for re-ranking."
    )
    rounds: int = Field(4, ge=0, description="Rounds of refinement under the whole objective.")
    smallest: float = Field(
        0.4,
        ge=0.1,
        description="Without a person height: the minimum height, as a multiple of the geometric "
        "mean of the image's sides.",
    )
    largest: float = Field(
        2.0,
        gt=0,
        le=20,
        description="Without a person height: the maximum height, in the unit of `smallest`.",
    )
