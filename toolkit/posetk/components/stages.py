"""The base classes of the pipeline's stages: searchers and postprocessors."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

from posetk.components.base import Component
from posetk.components.objective import Objective
from posetk.structures.estimate import Estimate
from posetk.structures.scene import Box, Scene


class Searcher(Component, ABC):
    """Finds the best configurations of an objective."""

    kind = "searcher"

    @abstractmethod
    def search(self, scene: Scene, objective: Objective) -> list[Estimate]:
        """Return the people in `scene`, most prominent first, each made by `objective.estimate`."""

    def check(self, objective: Objective) -> None:
        """Optional: raise ConfigError, with the reason, if `objective` cannot be searched."""


class Postprocessor(Component, ABC):
    """Revises a person that was found."""

    kind = "postprocessor"

    @abstractmethod
    def revise(self, scene: Scene, objective: Objective, estimate: Estimate) -> Estimate:
        """Return a revised copy of `estimate`, or `estimate` itself if nothing changes."""

    def get_min_score(self, scene: Scene) -> float:
        """Optional: return the `score` below which people in `scene` are not reported.

        A `min_score` argument to the pipeline overrides it.
        """
        return 0.0


@dataclass(eq=False)
class FrameEstimates:
    """The people in one frame of a video. A `VideoPostprocessor` may assign to its fields."""

    scene: Scene
    time: float
    """Seconds from the start of the video."""
    estimates: list[Estimate]
    """Most prominent first."""
    next_boxes: Sequence[Box] | None = None
    """Where to look for people in the next frame. Set before that frame is requested, it becomes
    that frame's `scene.predicted_boxes`; if one of the boxes holds nobody, the whole frame is
    searched instead."""


class VideoPostprocessor(Postprocessor, ABC):
    """Revises the people in a video, using other frames. It runs after the other postprocessors."""

    assigns_track_ids: ClassVar[bool] = False
    """Whether it is a tracker. A tracker runs first, and replaces the default tracker."""

    @abstractmethod
    def revise_video(self, frames: Iterator[FrameEstimates]) -> Iterator[FrameEstimates]:
        """Yield each of `frames` once, in order, with its `estimates` revised.

        Write it as a generator that keeps its state in local variables, because one component
        serves several videos at a time. It may read a bounded number of frames ahead.
        """

    def revise(self, scene: Scene, objective: Objective, estimate: Estimate) -> Estimate:
        """Return `estimate`: a single image has no other frames."""
        return estimate
