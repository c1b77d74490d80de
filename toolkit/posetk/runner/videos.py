"""Drives one video through a pipeline, continuing from its stored records."""

import json
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from itertools import islice
from typing import NamedTuple

from posetk.io.frames import Frame, read_frames
from posetk.io.video_writer import VideoWriter
from posetk.result import Result
from posetk.runner.executors import create_crash_result, map_jobs
from posetk.runner.jobs import Job, JobResult, RunSpec
from posetk.runtime.processes import ProcessPool, WorkerPool
from posetk.video import ProcessedFrame

MAX_CLIP_FRAME_COUNT = 2000
"""The most records that a worker returns for one video, which bounds memory and unsaved work."""


class ClipResult(NamedTuple):
    """The first records of a video."""

    results: list[JobResult]
    is_complete: bool


def process_clip(spec: RunSpec, job: Job) -> ClipResult:
    """Process the video `job` in this process, up to MAX_CLIP_FRAME_COUNT frames."""
    with closing(process_video(spec, job, (), ProcessPool(1))) as results:
        first_results = list(islice(results, MAX_CLIP_FRAME_COUNT))
    return ClipResult(first_results, is_complete=len(first_results) < MAX_CLIP_FRAME_COUNT)


def create_crashed_clip_result(job: Job) -> ClipResult:
    """Return the error record of a video that kills its worker."""
    return ClipResult([create_crash_result(job)], is_complete=True)


def process_video(
    spec: RunSpec, job: Job, stored_lines: Iterable[str], pool: WorkerPool
) -> Generator[JobResult, None, None]:
    """Yield the records of the video `job` that follow `stored_lines`, and write its overlay.

    A tracked video is sequential, and runs in this process. Without tracking, its frames are
    independent jobs for `pool`. The overlay always covers the whole video.
    """
    start, stop, stride = spec.frame_range
    frames = read_frames(spec.get_input_path(job), start=start, stop=stop, stride=stride)
    stored = (Result.model_validate(json.loads(line)) for line in stored_lines)
    if spec.track:
        processed_frames = spec.pipeline.process_frames(
            frames, name=job.name, finished=stored, **spec.get_call_arguments()
        )
    else:
        processed_frames = _process_frames_independently(spec, job.name, frames, stored, pool)
    with ExitStack() as exit_stack:
        writer = job.overlay_path and exit_stack.enter_context(VideoWriter(job.overlay_path))
        for frame, result, is_new in processed_frames:
            if is_new:
                yield JobResult.from_result(result)
            if writer and result.error is None and frame.image and frame.time is not None:
                writer.write(result.overlay(frame.to_array()), frame.time)


def _process_frames_independently(
    spec: RunSpec, name: str, frames: Iterator[Frame], stored: Iterable[Result], pool: WorkerPool
) -> Iterator[ProcessedFrame]:
    for result, frame in zip(stored, frames, strict=False):
        yield ProcessedFrame(frame, result, is_new=False)
    in_flight: deque[Frame] = deque()

    def create_jobs() -> Iterator[Job]:
        for frame in frames:
            in_flight.append(frame)
            yield Job(name, frame=frame, error=frame.error)

    for job_result in map_jobs(pool, spec, create_jobs()):
        result = Result.model_validate(json.loads(job_result.line))
        yield ProcessedFrame(in_flight.popleft(), result, is_new=True)
