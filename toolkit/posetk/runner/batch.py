"""One `posetk run`, from its arguments to its summary."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from posetk.errors import ConfigError, require_extra
from posetk.runner.destination import (
    NATIVE_FORMAT,
    Destination,
    check_writable,
    open_text_output,
    protect_inputs,
)
from posetk.runner.executors import create_worker_pool
from posetk.runner.inputs import InputList
from posetk.runner.jobs import JobResult, RunSpec, create_run_spec
from posetk.runner.messages import print_message, show_progress
from posetk.runner.overlays import OverlayDirectory, get_overlay_path
from posetk.runner.processing import InputProcessor
from posetk.runner.provenance import compute_digest
from posetk.runner.request import RunRequest
from posetk.runner.resume import open_run_state
from posetk.runner.state import PlannedInput, RunState
from posetk.runner.summary import RunSummary, format_count
from posetk.runtime.processes import SINGLE_THREAD_ENVIRONMENT
from posetk.runtime.threads import get_cpu_count, get_thread_count
from posetk.structures.scene import Box

if TYPE_CHECKING:
    from posetk.runner.conversion import Conversion


class BatchRunner:
    """Creating it lists the inputs, loads the pipeline and validates `request`, writing nothing.

    Attributes:
        summary: The counts so far, which are valid even if `run` is interrupted.
        is_resumable: Whether `--resume` can continue what `run` has written so far.
    """

    def __init__(self, request: RunRequest) -> None:
        self._request = request
        self._destination = Destination.from_arguments(
            request.output_path, request.format_name, request.resume
        )
        self._inputs = InputList(request.inputs)
        self._validate_arguments()
        self._spec = self._create_spec()
        self._get_boxes = self._read_boxes()
        self._conversion = self._create_conversion()
        self._protect_inputs()
        self.summary = RunSummary(skipped_count=self._inputs.skipped_count)
        self.is_resumable = False

    def run(self, print_line: Callable[[str], None]) -> None:
        """Process the inputs, and write the outputs.

        Args:
            print_line: Receives each record if the run writes JSON lines to stdout.
        """
        with closing(self._inputs):
            if self._destination.journal_path is None and self._conversion is None:
                self._run_to_stream(print_line)
            else:
                self._run_to_journal()

    def _run_to_stream(self, print_line: Callable[[str], None]) -> None:
        planned_inputs = (PlannedInput(name, name, error, False) for name, _, error in self._inputs)
        with ExitStack() as exit_stack:
            path = self._destination.output_path
            stream = path and exit_stack.enter_context(open_text_output(path, "ab"))

            def write_record(result: JobResult) -> None:
                if stream:
                    print(result.line, file=stream, flush=True)
                else:
                    print_line(result.line)

            self._process_inputs(planned_inputs, len(self._inputs), None, write_record)

    def _run_to_journal(self) -> None:
        with open_run_state(
            self._request, self._destination, self._inputs, self._build_manifest(), self._conversion
        ) as state:
            self.is_resumable = self._destination.journal_path is not None
            state.count_stored_records(self.summary)
            needs_done_inputs = bool(self._request.overlay_directory and self.summary.stored_count)
            job_count = None if needs_done_inputs else state.get_pending_count()
            planned_inputs = state.iter_plan(needs_done_inputs)
            self._process_inputs(planned_inputs, job_count, state, state.add_record)
            state.sort_records()
            if self._conversion is not None:
                self._conversion.write_export(state, self.summary)

    def _process_inputs(
        self,
        planned_inputs: Iterable[PlannedInput],
        input_count: int | None,
        state: RunState | None,
        write_record: Callable[[JobResult], None],
    ) -> None:
        request = self._request
        overlays = None
        if request.overlay_directory is not None:
            overlays = OverlayDirectory(request.overlay_directory, state, request.overwrite)
        has_videos = self._inputs.video_count > 0
        job_count = None if has_videos and not request.track else input_count
        # The pool may fork, so it is created before the progress bar starts its thread.
        with create_worker_pool(request.worker_count, request.scheduler, job_count) as pool:
            processor = InputProcessor(
                self._spec,
                pool,
                state,
                overlays,
                self._get_boxes,
                self._inputs.video_count,
                self.summary,
            )
            record_count = None if has_videos else input_count
            results = processor.process_inputs(planned_inputs, record_count)
            description = "Frames" if has_videos else "Images"
            for result in show_progress(results, description, record_count):
                write_record(result)
                self.summary.add_record(result)
                if result.error is not None:
                    print_message(f"{result.name!r}: {result.error}")
        if overlays is not None and overlays.kept_count:
            print_message(
                f"Kept {format_count(overlays.kept_count, 'overlay')} that changed since posetk "
                "drew them"
            )

    def _validate_arguments(self) -> None:
        request = self._request
        if request.boxes_path and request.boxes:
            raise ConfigError("--box and --boxes cannot be combined")
        if request.boxes_path and self._inputs.video_count:
            raise ConfigError("--boxes applies to images only, but the inputs include a video")
        is_coco = self._destination.format_name.startswith("coco")
        if request.annotations_path and not (is_coco or request.boxes_path):
            raise ConfigError("--annotations needs --boxes, or --format coco or coco-annotations")
        if request.overlay_directory is not None:
            check_writable(request.overlay_directory, "--overlay")
        if self._inputs.video_count:
            with require_extra("video"):
                import av  # noqa: F401

    def _create_spec(self) -> RunSpec:
        request = self._request
        with _set_environment(SINGLE_THREAD_ENVIRONMENT if self._should_fork() else {}):
            return create_run_spec(
                request.config,
                request.overrides,
                request.plugins,
                request.person_height,
                boxes=request.boxes,
                min_score=request.min_score,
                angles=request.angles,
                track=request.track,
                frame_range=request.frame_range,
            )

    def _should_fork(self) -> bool:
        """Return whether processes will use the cores better than one image's threads would.

        If so, the pipeline is loaded without threads, and forked workers share it at no cost.
        """
        request = self._request
        worker_count = request.worker_count or get_cpu_count()
        if sys.platform != "linux" or request.scheduler is not None or worker_count == 1:
            return False
        if self._inputs.video_count:
            return not request.track
        return self._inputs.image_count >= max(get_thread_count(), 2)

    def _read_boxes(self) -> Callable[[str], Sequence[Box]] | None:
        if self._request.boxes_path is None:
            return None
        from posetk.formats.boxes import read_boxes

        box_index = read_boxes(self._request.boxes_path, self._request.annotations_path)
        box_index.check_coverage(self._inputs.get_names())
        return partial(box_index.get_boxes, min_score=self._request.min_score or 0.0)

    def _create_conversion(self) -> Conversion | None:
        if self._destination.format_name == NATIVE_FORMAT:
            return None
        from posetk.runner.conversion import Conversion

        skeleton = self._spec.pipeline.skeleton
        return Conversion(self._request, self._destination, self._inputs, skeleton)

    def _protect_inputs(self) -> None:
        request = self._request
        output_paths: Iterable[Path] = self._destination.list_paths()
        if self._conversion is not None:
            output_paths = chain(output_paths, self._conversion.companion_paths)
        names = self._inputs.get_names()
        if (directory := request.overlay_directory) is not None:
            output_paths = chain(
                output_paths, (get_overlay_path(directory, name) for name in names)
            )
        model_paths = self._spec.pipeline.list_input_files()
        protect_inputs(output_paths, self._inputs, [*request.list_auxiliary_paths(), *model_paths])

    def _build_manifest(self) -> dict[str, Any]:
        manifest = self._spec.get_provenance()
        if self._request.boxes_path is not None:
            paths = (self._request.boxes_path, self._request.annotations_path)
            manifest["boxes"] = compute_digest(filter(None, paths))
        return manifest


@contextmanager
def _set_environment(variables: dict[str, str]) -> Iterator[None]:
    previous_values = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(previous_values)
