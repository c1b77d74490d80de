"""The work for one image or frame, in a form that can be sent to another process."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from posetk.config import ConfigLike, Overrides, read_config
from posetk.errors import ConfigError, PhotoError
from posetk.io.atomic import write_atomically
from posetk.io.images import LazyImage, open_image
from posetk.pipeline import Pipeline
from posetk.result import Result
from posetk.runner.provenance import build_provenance, compute_digest
from posetk.structures.scene import Box, parse_boxes, validate_hints

if TYPE_CHECKING:
    from posetk.io.frames import Frame

_OVERLAY_JPEG_QUALITY = 90


class FrameRange(NamedTuple):
    """The frames `range(start, stop, stride)` of each video; a `stop` of None is its end."""

    start: int = 0
    stop: int | None = None
    stride: int = 1


ALL_FRAMES = FrameRange()


@dataclass(frozen=True)
class Job:
    """One image, one video or one frame to process."""

    name: str
    """The record's `image`."""
    boxes: Sequence[Box] | None = None
    """This image's person boxes. Empty means nobody; None defers to `RunSpec.boxes`."""
    path: str | None = None
    """The file to read, if `name` does not lead to it from the working directory."""
    frame: Frame | None = None
    error: str | None = None
    """Why the input cannot be read, if that is already known."""
    overlay_path: Path | None = None
    stored_line: str | None = None
    """The image's record from an earlier run, if only its overlay is missing."""
    needs_digest: bool = False
    """Whether the result must carry the digest of the input file."""

    def create_error_result(self, reason: str) -> Result:
        """Return this job's error record."""
        result = Result(image=self.name, error=reason)
        if self.frame is not None:
            result.frame = self.frame.index
            result.time = self.frame.time
        return result


@dataclass(frozen=True)
class JobResult:
    """A record as a line of JSON, with the fields that a run needs without parsing it."""

    name: str
    line: str
    frame: int | None = None
    error: str | None = None
    is_truncated: bool = False
    seconds: float = 0.0
    """The time from file to result."""
    input_digest: str | None = None
    overlay_digest: str | None = None

    @classmethod
    def from_result(cls, result: Result) -> JobResult:
        """Serialize `result`."""
        return cls(
            str(result.image), result.to_json(), result.frame, result.error, bool(result.truncated)
        )


@dataclass(frozen=True)
class RunSpec:
    """A pipeline and its call arguments. It pickles small; each process loads the pipeline once."""

    config_json: str
    """The resolved config."""
    plugins: tuple[Path, ...] = ()
    person_height: float | None = None
    boxes: Sequence[Box] | None = None
    """The person boxes for every image."""
    min_score: float | None = None
    angles: bool = False
    track: bool = True
    """Whether the people in a video are tracked."""
    frame_range: FrameRange = ALL_FRAMES
    working_directory: Path = field(default_factory=Path.cwd)
    """The base of relative paths, which a cluster's workers may not share."""
    run_id: str = field(default_factory=lambda: os.urandom(8).hex())
    """Keeps a cluster's workers from reusing a pipeline whose model has since changed."""

    @property
    def pipeline(self) -> Pipeline:
        """This process's pipeline."""
        return _load_pipeline(self.config_json, self.plugins, self.run_id)

    def get_call_arguments(self) -> dict[str, Any]:
        """Return the keyword arguments for a call of the pipeline."""
        return {
            "person_height": self.person_height,
            "box": self.boxes,
            "min_score": self.min_score,
            "angles": self.angles,
        }

    def get_provenance(self) -> dict[str, Any]:
        """Return everything but the image that determines a result, as JSON data."""
        provenance = build_provenance(self.pipeline) | self.get_call_arguments()
        if self.boxes is not None and len(self.boxes) == 1:
            provenance["box"] = self.boxes[0]
        start, stop, stride = self.frame_range
        return provenance | {"track": self.track, "frames": [start, stop], "stride": stride}

    def get_input_path(self, job: Job) -> Path:
        """Return the absolute path of a job's file."""
        return self.working_directory / (job.path or job.name)

    def process_job(self, job: Job) -> JobResult:
        """Estimate the poses of one image or frame, and write its overlay.

        An image that cannot be read or does not fit in memory gets an error record.
        """
        if job.error is not None:
            return JobResult.from_result(job.create_error_result(job.error))
        path = self.get_input_path(job)
        try:
            # The digest precedes decoding, so that a concurrent change is detected on resume.
            input_digest = compute_digest([path]) if job.needs_digest else None
        except OSError as error:
            return JobResult.from_result(job.create_error_result(error.strerror or repr(error)))
        start_time = time.perf_counter()
        overlay_digest = None
        try:
            image = open_image(job.frame.image if job.frame and job.frame.image else path)
            result = self._estimate_poses(job, image)
            seconds = time.perf_counter() - start_time
            if job.overlay_path is not None:
                overlay_digest = _write_overlay(result, image, job.overlay_path)
        except (PhotoError, MemoryError) as error:
            reason = str(error) if isinstance(error, PhotoError) else "out of memory"
            result = job.create_error_result(reason or repr(error))
            seconds = time.perf_counter() - start_time
        return replace(
            JobResult.from_result(result),
            seconds=seconds,
            input_digest=input_digest,
            overlay_digest=overlay_digest,
        )

    def _estimate_poses(self, job: Job, image: LazyImage) -> Result:
        if job.stored_line is not None:
            return Result.model_validate(json.loads(job.stored_line))
        arguments = self.get_call_arguments()
        if job.boxes is not None:
            arguments["box"] = job.boxes
        result = self.pipeline(image, name=job.name, **arguments)
        if job.frame is not None:
            result.frame = job.frame.index
            result.time = job.frame.time
        return result


def create_run_spec(
    config: ConfigLike,
    overrides: Overrides = (),
    plugins: Sequence[Path] = (),
    person_height: float | None = None,
    *,
    boxes: Sequence[Box] | None = None,
    min_score: float | None = None,
    angles: bool = False,
    track: bool = True,
    frame_range: FrameRange = ALL_FRAMES,
) -> RunSpec:
    """Resolve a config, validate the arguments and load the pipeline.

    The first three parameters are those of `posetk.load`, and the others are `RunSpec`'s.
    """
    validate_hints(person_height, None)
    if min_score is not None and not 0 <= min_score <= 1:
        raise ConfigError(f"min_score must be in [0, 1], got {min_score}")
    plugin_paths = tuple(path.resolve() for path in plugins)
    config_json = json.dumps(read_config(config, overrides, plugin_paths).to_dict())
    spec = RunSpec(
        config_json,
        plugin_paths,
        person_height,
        parse_boxes(boxes),
        min_score,
        angles,
        track,
        frame_range,
    )
    _load_pipeline(spec.config_json, spec.plugins, spec.run_id)
    return spec


def _write_overlay(result: Result, image: LazyImage, path: Path) -> str:
    """Write the overlay as a JPEG file, and return its digest."""
    with write_atomically(path) as temporary_path:
        result.overlay(image).save(temporary_path, quality=_OVERLAY_JPEG_QUALITY)
        return compute_digest([temporary_path])


@lru_cache(maxsize=2)
def _load_pipeline(config_json: str, plugins: tuple[Path, ...], run_id: str) -> Pipeline:
    return Pipeline.from_config(read_config(json.loads(config_json), plugins=plugins))
