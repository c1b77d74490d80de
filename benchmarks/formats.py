"""The CPU time and peak memory of the readers and exporters."""

import json
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from common import BenchmarkSettings, format_markdown_table
from evaluation import write_case

import posetk
from posetk.datasets import read_dataset
from posetk.formats import read_results
from posetk.formats.base import ExportOptions
from posetk.formats.exporting import create_exporter
from posetk.structures.pose import Skeleton

_IMAGE_COUNT = 10_000
_EXPORT_FORMATS = ("coco", "coco-annotations", "csv", "openpose", "yolo")


def measure_formats(settings: BenchmarkSettings) -> str:
    """Read and export files with one person of 17 joints in each image, each in a new process."""
    image_count = settings.limit_count(_IMAGE_COUNT)
    skeleton = posetk.load("default").skeleton
    with TemporaryDirectory() as directory:
        results_path, labels_path = write_case(Path(directory, "case"), image_count)
        annotations = json.loads(labels_path.read_text())["annotations"]
        coco_path = Path(directory, "coco-results.json")
        coco_path.write_text(json.dumps([person | {"score": 0.5} for person in annotations]))
        tasks: dict[str, Callable[[], object]] = {
            "Imports only": int,
            "Read COCO labels": partial(read_dataset, labels_path),
            "Read COCO results": partial(_read_all, coco_path, labels_path),
            "Read JSON lines": partial(_read_all, results_path, None),
        }
        for format_name in _EXPORT_FORMATS:
            task = partial(_export_all, results_path, format_name, skeleton)
            tasks[f"Read JSON lines and encode `{format_name}`"] = task
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as executor:
            measurements = list(executor.map(_measure_task, tasks.values()))
    rows = [[label, *cells] for label, cells in zip(tasks, measurements, strict=True)]
    return format_markdown_table([[f"{image_count:,} images", "CPU seconds", "peak MB"], *rows])


def _measure_task(task: Callable[[], object]) -> tuple[str, str]:
    start_time = time.process_time()
    task()
    cpu_seconds = time.process_time() - start_time
    # Unlike `ru_maxrss`, VmHWM does not start at the parent's peak.
    peak_kilobytes = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    return f"{cpu_seconds:.2f}", f"{peak_kilobytes / 1024:.0f}"


def _read_all(path: Path, annotations_path: Path | None) -> None:
    deque(read_results(path, annotations_path), maxlen=0)


def _export_all(results_path: Path, format_name: str, skeleton: Skeleton) -> None:
    directory = results_path.parent
    input_paths = list(map(str, directory.glob("*.jpg")))
    exporter = create_exporter(format_name, ExportOptions(skeleton, directory / "out", input_paths))
    for file in exporter.iter_files(read_results(results_path)):
        deque(file.chunks, maxlen=0)
