"""Turns planned inputs into jobs, and their results into records and overlays."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from itertools import groupby
from pathlib import Path

from posetk.runner.executors import map_jobs
from posetk.runner.inputs import is_video
from posetk.runner.jobs import Job, JobResult, RunSpec
from posetk.runner.messages import print_message
from posetk.runner.overlays import OverlayDirectory
from posetk.runner.provenance import compute_digest
from posetk.runner.state import PlannedInput, RunState
from posetk.runner.summary import RunSummary
from posetk.runtime.processes import WorkerPool
from posetk.structures.scene import Box

_MAX_CLIP_BYTES = 100_000_000
"""A larger video probably has more frames than `videos.process_clip` returns."""


class _InputKind(Enum):
    IMAGE = auto()
    """Also an input that cannot be opened."""
    CLIP = auto()
    """A short video, which one worker tracks whole."""
    VIDEO = auto()


@dataclass(frozen=True)
class InputProcessor:
    """Processes inputs in order."""

    spec: RunSpec
    pool: WorkerPool
    state: RunState | None
    """None if the records are streamed, and not kept."""
    overlays: OverlayDirectory | None
    get_boxes: Callable[[str], Sequence[Box]] | None
    """Returns the person boxes of an image's path, with `--boxes`."""
    video_count: int
    summary: RunSummary

    def process_inputs(
        self, inputs: Iterable[PlannedInput], job_count: int | None
    ) -> Iterator[JobResult]:
        """Yield each new record; the caller must store it before it asks for the next.

        For an input that is done, only a missing or outdated overlay is drawn.
        """
        for kind, group in groupby(inputs, self._classify_input):
            if kind is _InputKind.IMAGE:
                yield from self._process_images(group, job_count)
            elif kind is _InputKind.CLIP:
                yield from self._process_clips(group)
            else:
                yield from self._process_videos(group)

    def _process_images(
        self, inputs: Iterable[PlannedInput], job_count: int | None
    ) -> Iterator[JobResult]:
        in_flight: deque[Job] = deque()
        jobs = _append_each(filter(None, map(self._create_image_job, inputs)), in_flight)
        for result in map_jobs(self.pool, self.spec, jobs, job_count):
            job = in_flight.popleft()
            if job.stored_line is None:
                yield result
            elif result.error is not None:
                print_message(f"{job.name!r}: cannot draw the overlay: {result.error}")
                self.summary.failed_count += 1
            if self.overlays and job.overlay_path and result.overlay_digest:
                self.overlays.add_overlay(job.name, job.overlay_path, result.overlay_digest)

    def _create_image_job(self, planned: PlannedInput) -> Job | None:
        """Return None if the input needs neither a record nor an overlay."""
        if planned.error is not None:
            return None if planned.is_done else Job(planned.name, error=planned.error)
        overlay_path = self.overlays.claim_path(planned) if self.overlays else None
        if not planned.is_done:
            return Job(
                planned.name,
                self.get_boxes(planned.path) if self.get_boxes else None,
                path=planned.path,
                overlay_path=overlay_path,
                needs_digest=self.state is not None,
            )
        if overlay_path is None or self.state is None:
            return None
        (line,) = self.state.iter_stored_lines(planned.name)
        return Job(planned.name, path=planned.path, overlay_path=overlay_path, stored_line=line)

    def _process_videos(self, inputs: Iterable[PlannedInput]) -> Iterator[JobResult]:
        from posetk.runner import videos

        for job in filter(None, map(self._start_video, inputs)):
            stored_lines = self.state.iter_stored_lines(job.name) if self.state else ()
            yield from videos.process_video(self.spec, job, stored_lines, self.pool)
            self._finish_video(job)

    def _process_clips(self, inputs: Iterable[PlannedInput]) -> Iterator[JobResult]:
        """Track several videos concurrently. One that proves long is continued in this process."""
        from posetk.runner import videos

        in_flight: deque[Job] = deque()
        jobs = _append_each(filter(None, map(self._start_video, inputs)), in_flight)
        function = partial(videos.process_clip, self.spec)
        for clip in self.pool.map(function, jobs, on_crash=videos.create_crashed_clip_result):
            job = in_flight.popleft()
            yield from clip.results
            if not clip.is_complete:
                lines = (result.line for result in clip.results)
                yield from videos.process_video(self.spec, job, lines, self.pool)
            self._finish_video(job)

    def _start_video(self, planned: PlannedInput) -> Job | None:
        """Return None if the video needs neither records nor an overlay."""
        overlay_path = self.overlays.claim_path(planned) if self.overlays else None
        if planned.is_done and overlay_path is None:
            return None
        if self.state is not None:
            self.state.start_video(planned)
        return Job(planned.name, path=planned.path, overlay_path=overlay_path)

    def _finish_video(self, job: Job) -> None:
        if self.state is None:
            return
        self.state.finish_video(job.name)
        if self.overlays and job.overlay_path and job.overlay_path.exists():
            digest = compute_digest([job.overlay_path])
            self.overlays.add_overlay(job.name, job.overlay_path, digest)

    def _classify_input(self, planned: PlannedInput) -> _InputKind:
        if planned.error is not None or not is_video(planned.name):
            return _InputKind.IMAGE
        is_clip = (
            self.spec.track
            and self.video_count > 1
            and self.pool.get_worker_count() > 1
            and not (self.state and self.state.has_records(planned.name))
            and _get_file_size(planned.path) <= _MAX_CLIP_BYTES
        )
        return _InputKind.CLIP if is_clip else _InputKind.VIDEO


def _append_each(jobs: Iterable[Job], queue: deque[Job]) -> Iterator[Job]:
    """Yield `jobs`, and append each to `queue`, so that it can be paired with its result."""
    for job in jobs:
        queue.append(job)
        yield job


def _get_file_size(path: str) -> int:
    try:
        return Path(path).stat().st_size
    except OSError:
        return 0
