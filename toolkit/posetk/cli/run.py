"""`posetk run`."""

import gc
import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from posetk.cli import options
from posetk.errors import ConfigError

_EXIT_FAILED = 1
_EXIT_INTERRUPTED = 130

_LIBRARY_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "ORT_DISABLE_TELEMETRY": "1"}
"""Without these, importing NumPy and onnxruntime starts threads, which rules out forked workers."""


class Format(StrEnum):
    """The values of `--format`."""

    JSONL = "jsonl"
    COCO = "coco"
    COCO_ANNOTATIONS = "coco-annotations"
    OPENPOSE = "openpose"
    YOLO = "yolo"
    CSV = "csv"


def run(
    config: options.Config,
    inputs: Annotated[
        list[str],
        Argument(help="Images, videos, directories or globs; `-` reads a list from stdin."),
    ],
    output_path: Annotated[
        Path | None, Option("--out", readable=False, help="Write the results to this path.")
    ] = None,
    output_format: Annotated[
        Format | None, Option("--format", show_default="csv for --out *.csv, else jsonl")
    ] = None,
    overlay_directory: Annotated[
        Path | None,
        Option("--overlay", file_okay=False, help="Draw each result into this directory."),
    ] = None,
    overrides: options.Set = None,
    person_height: options.PersonHeight = None,
    boxes: options.Boxes = None,
    boxes_path: options.BoxesFile = None,
    annotations_path: Annotated[
        Path | None,
        Option(
            "--annotations",
            exists=True,
            dir_okay=False,
            help="The COCO file with the image ids for --boxes and the COCO formats.",
        ),
    ] = None,
    min_score: Annotated[
        float | None,
        Option(
            "--min-score",
            metavar="P",
            help="Omit people whose score is below this.",
            show_default="the config's",
        ),
    ] = None,
    angles: Annotated[
        bool, Option("--angles", help="Add elbow, shoulder, hip and knee angles.")
    ] = False,
    no_track: Annotated[
        bool, Option("--no-track", help="Process a video's frames independently.")
    ] = False,
    frames: Annotated[
        str | None,
        Option("--frames", metavar="START:STOP", help="Process only these frames, from 0."),
    ] = None,
    stride: Annotated[
        int, Option("--stride", metavar="N", min=1, help="Process every Nth frame.")
    ] = 1,
    resume: Annotated[
        bool, Option("--resume", help="Keep the up-to-date records of --out, and add the rest.")
    ] = False,
    overwrite: options.Overwrite = False,
    worker_count: options.Jobs = None,
    scheduler: options.Scheduler = None,
    plugins: options.Plugin = None,
) -> None:
    """Estimate the poses of the people in images and videos."""
    start_time = time.perf_counter()
    for name, value in _LIBRARY_ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    with _suspend_garbage_collection():
        import sqlite3

        from posetk.runner.batch import BatchRunner
        from posetk.runner.jobs import FrameRange
        from posetk.runner.messages import print_message
        from posetk.runner.request import RunRequest
        from posetk.runtime.processes import WorkerCrashError

        request = RunRequest(
            config=config,
            inputs=inputs,
            overrides=overrides or (),
            plugins=plugins or (),
            person_height=person_height,
            boxes=options.parse_boxes(boxes),
            boxes_path=boxes_path,
            min_score=min_score,
            angles=angles,
            track=not no_track,
            frame_range=FrameRange(*_parse_frames(frames), stride),
            output_path=output_path,
            format_name=output_format and output_format.value,
            annotations_path=annotations_path,
            overlay_directory=overlay_directory,
            resume=resume,
            overwrite=overwrite,
            worker_count=worker_count,
            scheduler=scheduler,
        )
        runner = BatchRunner(request)

    shows_tables = sys.stdout.isatty() and output_format is None
    try:
        runner.run(_print_tables if shows_tables else _print_line)
    except BrokenPipeError:
        raise
    except (KeyboardInterrupt, OSError, sqlite3.OperationalError, WorkerCrashError) as error:
        is_interrupted = isinstance(error, KeyboardInterrupt)
        cause = "Interrupted" if is_interrupted else f"posetk: {error}; stopped"
        advice = "; continue with --resume" if runner.is_resumable else ""
        print_message(f"{cause} after {runner.summary.format_progress()}{advice}")
        raise typer.Exit(_EXIT_INTERRUPTED if is_interrupted else _EXIT_FAILED) from None
    print_message(f"{runner.summary.format_totals()}, in {time.perf_counter() - start_time:.1f} s")
    raise typer.Exit(_EXIT_FAILED if runner.summary.failed_count else 0)


def _parse_frames(text: str | None) -> tuple[int, int | None]:
    """Return the start and the exclusive stop of `--frames`."""
    if text is None:
        return 0, None
    start_text, separator, stop_text = text.partition(":")
    if not separator or not all(
        not bound or bound.isdecimal() for bound in (start_text, stop_text)
    ):
        raise ConfigError(
            f"--frames {text}: expected START:STOP, two frame indices >= 0; either may be omitted"
        )
    start = int(start_text or 0)
    stop = int(stop_text) if stop_text else None
    if stop is not None and stop <= start:
        raise ConfigError(f"--frames {text}: STOP is exclusive, so it must be > START")
    return start, stop


def _print_line(line: str) -> None:
    print(line, flush=True)


def _print_tables(line: str) -> None:
    from posetk.cli.tables import print_result

    print_result(json.loads(line))


@contextmanager
def _suspend_garbage_collection() -> Iterator[None]:
    """Exempt what start-up allocates from collection, which takes a fifth of a short run."""
    gc.disable()
    try:
        yield
        gc.freeze()
    finally:
        gc.enable()
