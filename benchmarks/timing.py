"""Measures the time and memory of calls and of posetk commands."""

from __future__ import annotations

import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

# latency.py imports this module under earlier releases of posetk too.
if TYPE_CHECKING:
    import posetk
    from posetk.typing import FloatArray

# A small intermediate process, because a child's peak memory starts at its parent's.
_MEASURING_SCRIPT = """
import resource, subprocess, sys, time
start_time = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start_time, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
"""
USAGE_COLUMNS = ("seconds", "CPU seconds", "peak MB")


class Usage(NamedTuple):
    """The resources that a command took. The memory is that of its largest process."""

    seconds: float
    cpu_seconds: float
    peak_megabytes: float

    def format_cells(self) -> list[str]:
        """Return the cells under USAGE_COLUMNS."""
        return [f"{self.seconds:.2f}", f"{self.cpu_seconds:.2f}", f"{self.peak_megabytes:.0f}"]


def measure_command(*arguments: object, repeat_count: int = 1) -> Usage:
    """Run `posetk` with `arguments`, and return the usage of the run with the median time."""
    executable = Path(sys.executable).with_name("posetk")
    command = [sys.executable, "-S", "-c", _MEASURING_SCRIPT, executable, *arguments]
    usages = [Usage(*map(float, capture_output(command).split())) for _ in range(repeat_count)]
    return sorted(usages)[repeat_count // 2]


def capture_output(command: Sequence[object], stdin: str | None = None) -> str:
    """Return what `command` prints. If it fails, raise RuntimeError with its standard error."""
    process = subprocess.run(list(map(str, command)), input=stdin, capture_output=True, text=True)
    if process.returncode:
        raise RuntimeError(f"{command[0]} exited with {process.returncode}:\n{process.stderr}")
    return process.stdout


def measure_seconds(function: Callable[[], object], repeat_count: int = 1) -> float:
    """Return the median wall-clock time of `repeat_count` calls."""
    durations = []
    for _ in range(repeat_count):
        start_time = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start_time)
    return float(np.median(durations))


def measure_ms(function: Callable[[], object], repeat_count: int = 1) -> float:
    """Return `measure_seconds` in milliseconds."""
    return 1000 * measure_seconds(function, repeat_count)


def measure_latencies(
    pipelines: Sequence[posetk.Pipeline],
    image_paths: Sequence[Path],
    person_height: float | None = None,
) -> FloatArray:
    """Return (images, pipelines) milliseconds from file to result, after one warm-up image.

    The pipelines alternate on each image, so that system load variation affects them equally.
    """
    latencies = [
        [measure_ms(partial(pipeline, path, person_height=person_height)) for pipeline in pipelines]
        for path in (image_paths[0], *image_paths)
    ]
    return np.array(latencies[1:])
