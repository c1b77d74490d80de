"""The path of one image: scene, search, postprocessing, result."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, SupportsIndex, TypeVar

from posetk.components.base import Component
from posetk.components.model_files import load_model
from posetk.components.objective import Objective
from posetk.components.representation import Representation
from posetk.components.stages import Postprocessor, Searcher
from posetk.components.terms import Likelihood, Prior
from posetk.config import Config, ConfigLike, Overrides, read_config
from posetk.errors import ConfigError, PhotoError
from posetk.io.images import ImageSource, get_image_name, open_image
from posetk.io.pixels import ChannelOrder, validate_channel_order
from posetk.result import Result
from posetk.runtime.forking import retain_after_fork
from posetk.streaming import attach_latest_frame, map_images, validate_image_iterable
from posetk.structures.estimate import Estimate
from posetk.structures.person import compute_joint_angles
from posetk.structures.scene import Box, BoxesLike, Scene, parse_boxes, validate_hints

if TYPE_CHECKING:
    from posetk.io.frames import Frame
    from posetk.video import ProcessedFrame

_Kind = TypeVar("_Kind")
_SCORE_ROUNDING = 5e-5
"""A record's score is rounded, so it may exceed the estimate's by this much."""


def load(
    config: ConfigLike = "default", overrides: Overrides = (), plugins: Sequence[str | Path] = ()
) -> Pipeline:
    """Return the pipeline of a config, with its models loaded.

    Args:
        config: A path, the name of a bundled config, or a config's content as a mapping.
        overrides: `KEY=VALUE` strings as for `--set`, or a mapping from dotted keys to values.
        plugins: Python files whose components the config may use.

    Raises:
        ConfigError, ModelError, PluginError: The config, a model or a plugin is invalid.
    """
    return Pipeline.from_config(read_config(config, overrides, plugins))


def build_components(config: Config) -> list[Component]:
    """Return a config's components, the representation first, without loading their models."""
    first, *others = config.entries
    representation_type = first.registry_entry.component
    assert issubclass(representation_type, Representation)
    with representation_type.attribute_errors():
        representation = representation_type(first.options)
    components: list[Component] = [representation]
    for entry in others:
        component_type = entry.registry_entry.component
        with component_type.attribute_errors():
            components.append(component_type(entry.options, representation.skeleton))
    return components


class Pipeline:
    """Estimates the poses in an image. Create one with `posetk.load`.

    Several threads may call one pipeline at once. It pickles as its config and the paths of its
    plugin files, and the process that unpickles it loads the models again.
    """

    def __init__(self, config: Config, components: Sequence[Component]) -> None:
        self.config = config
        self.components = components
        self.skeleton = components[0].skeleton
        self.objective = Objective(self._get_components(Likelihood), self._get_components(Prior))  # type: ignore[type-abstract]
        (self.searcher,) = self._get_components(Searcher)  # type: ignore[type-abstract]
        self.postprocessors = self._get_components(Postprocessor)  # type: ignore[type-abstract]
        with self.searcher.attribute_errors():
            self.searcher.check(self.objective)
        self.knows_sides = self.objective.knows_sides or self.searcher.knows_sides
        retain_after_fork(self)
        self._load_id: bytes | None = None
        """Unique to each `from_config` call. None if `config` may not describe `components`."""

    @classmethod
    def from_config(cls, config: Config) -> Pipeline:
        """Build a config's components and load their models."""
        components = build_components(config)
        for component in components:
            if component.implements("fit"):
                load_model(component)
        pipeline = cls(config, components)
        pipeline._load_id = os.urandom(16)
        return pipeline

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        if self._load_id is None:
            return super().__reduce_ex__(protocol)
        config_json = json.dumps(self.config.to_dict())
        return _unpickle_pipeline, (config_json, self.config.plugin_files, self._load_id)

    def __call__(
        self,
        image: ImageSource,
        *,
        person_height: float | None = None,
        box: BoxesLike | None = None,
        min_score: float | None = None,
        angles: bool = False,
        channel_order: ChannelOrder = "rgb",
        name: str | None = None,
    ) -> Result:
        """Return the people in one image.

        Args:
            image: A path, a file's bytes, a binary file object, an array or a PIL image.
            person_height: The people's standing height in pixels, if known.
            box: (left, top, width, height) in pixels, or a sequence or (N, 4) array of them. Each
                is searched separately, in order. An empty sequence gives no people.
            min_score: Drop people whose score is lower. By default, the config's threshold.
            angles: Whether to compute each person's `angles`.
            channel_order: "bgr" for an array from OpenCV.
            name: The result's `image`; by default the path, if `image` is one.

        Raises:
            PhotoError: The image cannot be read, or the hints do not fit it.
            ConfigError: Another argument is invalid.
        """
        boxes = parse_boxes(box)
        _validate_min_score(min_score)
        scene = self.create_scene(image, person_height, name=name, channel_order=channel_order)
        try:
            estimates = self.estimate_people(scene, boxes, min_score)
        except MemoryError:
            raise PhotoError(f"out of memory for a {scene.width}x{scene.height} image") from None
        result = self.build_result(scene, estimates, min_score=min_score, angles=angles)
        if scene.name is None or scene.name != get_image_name(image):
            result.attach_image(scene.image)
        return result

    def process_images(
        self,
        images: Iterable[ImageSource],
        *,
        jobs: int | None = None,
        person_height: float | None = None,
        box: BoxesLike | None = None,
        min_score: float | None = None,
        angles: bool = False,
        channel_order: ChannelOrder = "rgb",
    ) -> Iterator[Result]:
        """Return an iterator of one result per image, in order, computed on all cores.

        `images` is consumed lazily, so memory does not grow with its length. An image that cannot
        be read gives a result with `error` set. The other arguments are as for a call.

        Args:
            jobs: The number of worker processes; 1 uses only this process. By default, one per
                core, started once the remaining work outweighs their start-up.
        """
        validate_image_iterable(images, "images")
        _validate_options(person_height, box, min_score, channel_order)
        if jobs is not None and jobs < 1:
            raise ConfigError(f"jobs must be >= 1, got {jobs}")
        call = partial(
            self,
            person_height=person_height,
            box=parse_boxes(box),
            min_score=min_score,
            angles=angles,
            channel_order=channel_order,
        )
        return map_images(call, images, self.skeleton.joints, jobs if self._load_id else 1)

    def process_video(
        self,
        source: str | os.PathLike[str] | Iterable[ImageSource],
        *,
        start: int = 0,
        stop: int | None = None,
        stride: int = 1,
        fps: float = 30.0,
        track: bool = True,
        person_height: float | None = None,
        box: BoxesLike | None = None,
        min_score: float | None = None,
        angles: bool = False,
        channel_order: ChannelOrder = "rgb",
    ) -> Iterator[Result]:
        """Return an iterator of one result per frame, in order and in constant memory.

        A frame that cannot be read gives a result with `error` set. Only the latest result holds
        its frame for `overlay()`. The other arguments are as for a call.

        Args:
            source: The path of a video file, or any iterable of images, such as a camera's frames.
            start, stop, stride: Process only the frames `range(start, stop, stride)`.
            fps: The frame rate of an iterable. A file has its own timestamps.
            track: Whether to assign `track_id` and smooth the poses over time.
        """
        from posetk.io.frames import read_frames, wrap_frames

        validate_channel_order(channel_order)
        if isinstance(source, str | os.PathLike):
            name = os.fspath(source)
            frames = read_frames(name, start=start, stop=stop, stride=stride)
        else:
            validate_image_iterable(source, "source")
            name = None
            frames = wrap_frames(
                source, fps=fps, start=start, stop=stop, stride=stride, channel_order=channel_order
            )
        processed_frames = self.process_frames(
            frames,
            name=name,
            track=track,
            person_height=person_height,
            box=box,
            min_score=min_score,
            angles=angles,
        )
        return attach_latest_frame(processed_frames)

    def process_frames(
        self,
        frames: Iterable[Frame],
        *,
        name: str | None = None,
        track: bool = True,
        finished: Iterable[Result] = (),
        person_height: float | None = None,
        box: BoxesLike | None = None,
        min_score: float | None = None,
        angles: bool = False,
    ) -> Iterator[ProcessedFrame]:
        """Return an iterator of each frame with its result. See `posetk.video.process_sequence`."""
        from posetk.video import load_video_postprocessors, process_sequence

        _validate_options(person_height, box, min_score)
        boxes = parse_boxes(box)

        def estimate_frame(
            frame: Frame, predicted_boxes: Sequence[Box] | None
        ) -> tuple[Scene, list[Estimate]]:
            assert frame.lazy_image is not None
            scene = self.create_scene(frame.lazy_image, person_height, name=name)
            scene.predicted_boxes = predicted_boxes if boxes is None else None
            return scene, self.estimate_people(scene, boxes, min_score)

        return process_sequence(
            frames,
            load_video_postprocessors(self.config, self.components) if track else [],
            estimate_frame,
            partial(self.build_result, min_score=min_score, angles=angles),
            name=name,
            finished=finished,
            resumable=name is not None,
        )

    def create_scene(
        self,
        image: ImageSource,
        person_height: float | None = None,
        box: Box | None = None,
        *,
        name: str | None = None,
        channel_order: ChannelOrder = "rgb",
    ) -> Scene:
        """Open `image`, and return its scene. The arguments are as for a call, with one `box`."""
        return Scene(
            open_image(image, channel_order),
            self.skeleton,
            person_height,
            box,
            get_image_name(image) if name is None else name,
            self.config.seed,
        )

    def run_stages(self, scene: Scene) -> list[list[Estimate]]:
        """Return the searcher's estimates, then the same people after each postprocessor."""
        with self.searcher.attribute_errors():
            stages = [self._convert_sides(self.searcher.search(scene, self.objective))]
        for postprocessor in self.postprocessors:
            revise = partial(postprocessor.revise, scene, self.objective)
            with postprocessor.attribute_errors():
                stages.append([revise(estimate) for estimate in stages[-1]])
        return stages

    def estimate_people(
        self, scene: Scene, boxes: Sequence[Box] | None = None, min_score: float | None = None
    ) -> list[Estimate]:
        """Return the final estimates that reach `min_score`, or by default the config's threshold.

        With `boxes`, each box is searched in a scene of its own.
        """
        if boxes is not None:
            box_scenes = [scene.with_box(box) for box in boxes]
            estimates = []
            while box_scenes:
                box_scene = box_scenes.pop(0)  # frees its derived data before the next search
                estimates += self.estimate_people(box_scene, min_score=min_score)
                scene.truncated |= box_scene.truncated
            return estimates
        if min_score is None:
            min_score = max((step.get_min_score(scene) for step in self.postprocessors), default=0)
        estimates = self.run_stages(scene)[-1]
        threshold = min_score - _SCORE_ROUNDING
        if estimates and estimates[-1].score < threshold:
            scene.truncated = False  # `max_people` excluded only candidates that rank lower still
        return [estimate for estimate in estimates if estimate.score >= threshold]

    def build_result(
        self,
        scene: Scene,
        estimates: Sequence[Estimate],
        *,
        min_score: float | None = None,
        angles: bool = False,
    ) -> Result:
        """Return the record of the `estimates` that are inside the image and reach `min_score`."""
        people = []
        for estimate in self._convert_sides(estimates):
            person = estimate.to_person(scene)
            if person is not None and (person.score or 0) >= (min_score or 0):
                if angles:
                    person.angles = compute_joint_angles(person.joints)
                people.append(person)
        result = Result(
            image=scene.name,
            width=scene.width,
            height=scene.height,
            sides="person" if self.knows_sides else "image",
            people=people,
            truncated=scene.truncated,
        )
        result.attach_joint_names(self.skeleton.joints)
        return result

    def list_input_files(self) -> list[Path]:
        """Return the models and other files that the components' options name."""
        values = (value for component in self.components for _, value in component.options)
        return [value for value in values if isinstance(value, Path) and value.is_absolute()]

    def _get_components(self, kind: type[_Kind]) -> list[_Kind]:
        return [component for component in self.components if isinstance(component, kind)]

    def _convert_sides(self, estimates: Sequence[Estimate]) -> list[Estimate]:
        if self.knows_sides:
            return list(estimates)
        return [estimate.to_image_sides() for estimate in estimates]


def _unpickle_pipeline(
    config_json: str, plugin_files: tuple[Path, ...], load_id: bytes
) -> Pipeline:
    return _load_once(config_json, plugin_files, load_id, os.getpid())


@lru_cache(maxsize=4)
def _load_once(
    config_json: str, plugin_files: tuple[Path, ...], load_id: bytes, process_id: int
) -> Pipeline:
    """Load a pipeline once per worker, although an executor sends it with every task.

    `load_id` keeps a long-lived worker from reusing a model file that has since changed, and
    `process_id` keeps a forked child from using its parent's pipeline.
    """
    return load(json.loads(config_json), plugins=plugin_files)


def _validate_options(
    person_height: float | None,
    box: BoxesLike | None,
    min_score: float | None,
    channel_order: str = "rgb",
) -> None:
    validate_hints(person_height, box)
    _validate_min_score(min_score)
    validate_channel_order(channel_order)


def _validate_min_score(min_score: float | None) -> None:
    if min_score is not None and not (isinstance(min_score, Real) and 0 <= min_score <= 1):
        raise ConfigError(f"min_score must be in [0, 1], got {min_score!r}")
