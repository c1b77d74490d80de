"""The latency, throughput and memory of the bundled configs."""

import json
import shutil
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import BENCHMARK_DIRECTORY, TEST_SETS, BenchmarkSettings, format_markdown_table
from PIL import Image
from timing import (
    USAGE_COLUMNS,
    capture_output,
    measure_command,
    measure_latencies,
    measure_ms,
    measure_seconds,
)
from video_clips import SLOW_PAN, iter_stills, write_pan

import posetk
from posetk.runtime.threads import get_cpu_count
from posetk.topdown.session import OnnxSession
from posetk.typing import FloatArray
from posetk_onnx.example import write_example_model

_NETWORK_CONFIGS = ("default", "accurate")
_CLASSICAL_CONFIGS = ("pictorial", "rectified", "classic", "partial")
_BLOCK_IMAGE_COUNT = 50
_GROUP_IMAGE_COUNT = 30
_DIRECTORY_IMAGE_COUNT = 1500
_CLIP_FRAME_COUNTS = (200, 2000)
_PEOPLE_IMAGE_COUNT = 12
_PEOPLE_HEIGHT_PIXELS = 150
_VGA_IMAGE_COUNT = 3
_COLD_START_COUNT = 3
_ONNX_INPUT_SHAPE = (256, 192, 3)


def measure_network_latency(settings: BenchmarkSettings) -> str:
    """Time `default`, `accurate` and MediaPipe on one image at a time."""
    image_paths = settings.list_images("everyday")
    pipelines = [posetk.load(name) for name in _NETWORK_CONFIGS]
    # The systems alternate on blocks of images, because MediaPipe needs a process of its own.
    blocks = []
    for start in range(0, len(image_paths), _BLOCK_IMAGE_COUNT):
        paths = image_paths[start : start + _BLOCK_IMAGE_COUNT]
        columns = [measure_latencies([pipeline], paths) for pipeline in pipelines]
        blocks.append(np.column_stack([*columns, _measure_mediapipe_latencies(settings, paths)]))
    *everyday_ms, mediapipe_ms = np.median(np.concatenate(blocks), 0)
    group_paths = settings.list_images("groups")[:_GROUP_IMAGE_COUNT]

    rows = [["", "everyday, ms", "time ratio", "groups, ms", "cold command, s", "peak MB"]]
    for name, pipeline, ms in zip(_NETWORK_CONFIGS, pipelines, everyday_ms, strict=True):
        group_ms = np.median(measure_latencies([pipeline], group_paths))
        cells = [f"{ms:.1f}", f"{ms / mediapipe_ms:.2f}", f"{group_ms:.1f}"]
        rows.append([f"`{name}`", *cells, *_measure_cold_command(settings, name)])
    rows.append(["MediaPipe", f"{mediapipe_ms:.1f}", "1.00", "", "", ""])
    return format_markdown_table(rows)


def measure_throughput(settings: BenchmarkSettings) -> str:
    """Time `posetk run default` on a directory, and MediaPipe in one process per core."""
    image_count = settings.limit_count(_DIRECTORY_IMAGE_COUNT)
    process_count = get_cpu_count()
    with TemporaryDirectory() as directory, ThreadPoolExecutor(process_count) as executor:
        sources = islice(cycle(settings.list_images("everyday")), image_count)
        paths = [
            Path(shutil.copy(source, Path(directory, f"{index:06}.jpg")))
            for index, source in enumerate(sources)
        ]
        commands = [
            settings.build_mediapipe_command(paths[index::process_count])
            for index in range(process_count)
        ]
        usage = measure_command("run", "default", directory)
        mediapipe_seconds = measure_seconds(lambda: list(executor.map(capture_output, commands)))
    rows = [
        [label, f"{image_count / seconds:.0f}", f"{mediapipe_seconds / seconds:.2f}"]
        for label, seconds in (("`default`", usage.seconds), ("MediaPipe", mediapipe_seconds))
    ]
    header = [f"{image_count:,} everyday images", "images per second", "throughput ratio"]
    return format_markdown_table([header, *rows])


def measure_video_memory(settings: BenchmarkSettings) -> str:
    """Run `default` with tracking on a short and a long pan over one person."""
    data_directory = settings.data_directory
    still = next(iter_stills(data_directory / TEST_SETS["everyday"], data_directory))
    rows = [["frames of 320x240", *USAGE_COLUMNS]]
    for frame_count in map(settings.limit_count, _CLIP_FRAME_COUNTS):
        with TemporaryDirectory() as directory:
            path = Path(directory, "pan.mp4")
            write_pan(still, SLOW_PAN._replace(frame_size=(320, 240)), frame_count, path)
            usage = measure_command("run", "default", path, "--out", path.with_suffix(".jsonl"))
        rows.append([f"{frame_count:,}", *usage.format_cells()])
    return format_markdown_table(rows)


def measure_classical_latency(settings: BenchmarkSettings) -> str:
    """Time each config without a neural network, against the previous release if one is given."""
    people_paths = settings.list_images("People")[:_PEOPLE_IMAGE_COUNT]
    cases = [(people_paths, _PEOPLE_HEIGHT_PIXELS), (_list_vga_images(settings), None)]
    header = ["", "People, height given, ms", "time ratio", "640x480, no height, ms", "time ratio"]
    rows = [[*header, "cold command, s", "peak MB"]]
    for name in _CLASSICAL_CONFIGS:
        request = json.dumps([name, cases], default=str)
        medians = _run_latency_script(sys.executable, request)
        ratios = [""] * len(cases)
        if settings.release_python:
            release_medians = _run_latency_script(settings.release_python, request)
            ratios = [f"{ratio:.2f}" for ratio in medians / release_medians]
        row = [f"`{name}`"]
        for ms, ratio in zip(medians, ratios, strict=True):
            row += [f"{ms:.0f}", ratio]
        rows.append([*row, *_measure_cold_command(settings, name)])
    return format_markdown_table(rows)


def measure_onnx_overhead(settings: BenchmarkSettings) -> str:
    """Time `onnx` beyond its model's own run, on the everyday images and their labeled boxes.

    The model has ViTPose's signature and constant outputs. With a box, the detector does not run.
    """
    default = posetk.load("default")
    with TemporaryDirectory() as directory:
        model_path = write_example_model(Path(directory, "constant.onnx"))
        likelihoods = {
            "heatmap": {"enabled": False},
            "onnx": {"model": str(model_path), "preset": "vitpose"},
        }
        pipeline = posetk.load({"extends": "default", "likelihoods": likelihoods})
        session = OnnxSession(model_path, ["CPUExecutionProvider"])
    # Channels first in memory, so that `run_image` copies nothing.
    crop = np.zeros(np.roll(_ONNX_INPUT_SHAPE, 1), np.float32).transpose(1, 2, 0)
    model_ms = measure_ms(partial(session.run_image, crop), 50)

    examples = settings.read_dataset("everyday").examples[:_BLOCK_IMAGE_COUNT]
    default_ms = np.median(measure_latencies([default], [example.path for example in examples]))
    (likelihood,) = pipeline.objective.likelihoods
    samples = []
    for example in examples:
        image = example.load_image()
        box = example.people[0].box
        assert box is not None
        scene = pipeline.create_scene(image, box=tuple(box))
        term_ms = measure_ms(partial(likelihood.propose, scene))
        samples.append([term_ms, measure_ms(partial(pipeline, image, box=box))])
    labels = ("the `onnx` term: crop, normalization, peaks and candidates", "the whole pipeline")
    rows = [
        [label, f"{ms:.2f}", f"{ms / default_ms:.2f}"]
        for label, ms in zip(labels, np.median(samples, 0) - model_ms, strict=True)
    ]
    return format_markdown_table([["beyond the model, one person", "ms", "time ratio"], *rows])


def _measure_mediapipe_latencies(
    settings: BenchmarkSettings, image_paths: Sequence[Path]
) -> FloatArray:
    """Return the milliseconds from file to result for each image, after one warm-up image."""
    output = capture_output(settings.build_mediapipe_command([image_paths[0], *image_paths]))
    return np.array([1000 * json.loads(line)["seconds"] for line in output.splitlines()[1:]])


def _run_latency_script(python: str, request: str) -> FloatArray:
    output = capture_output([python, BENCHMARK_DIRECTORY / "latency.py"], request)
    return np.array(json.loads(output))


def _measure_cold_command(settings: BenchmarkSettings, config: str) -> list[str]:
    """Return the seconds and the peak memory of `posetk run` on one 640x480 image."""
    repeat_count = settings.limit_count(_COLD_START_COUNT)
    usage = measure_command("run", config, _list_vga_images(settings)[0], repeat_count=repeat_count)
    return [f"{usage.seconds:.2f}", f"{usage.peak_megabytes:.0f}"]


def _list_vga_images(settings: BenchmarkSettings) -> list[Path]:
    paths = sorted((settings.data_directory / "everyday/test").iterdir())
    vga_paths = (path for path in paths if Image.open(path).size == (640, 480))
    return list(islice(vga_paths, settings.limit_count(_VGA_IMAGE_COUNT)))
