"""A working directory in which `posetk run` uses the stub searcher."""

import json
import os
import sys
import time
from pathlib import Path

import av
import numpy as np
from PIL import Image

from tests.helpers import read_jsonl

PLUGIN_PATH = Path(__file__).with_name("stub_plugin.py")
DEFAULT_LEVEL = 200
TIMEOUT_SECONDS = 120


class StubProject:
    def __init__(self, control_directory):
        self.control_directory = control_directory
        control_directory.mkdir(parents=True)
        config_path = control_directory / "stub.yaml"
        config_path.write_text(json.dumps({"representation": "full_body", "searcher": "stub"}))
        self.arguments = ["run", str(config_path), "--plugin", str(PLUGIN_PATH)]
        self.command = [sys.executable, "-m", "posetk", *self.arguments]

    def pop_calls(self):
        """Return the names of the images that were searched since the last call."""
        path = self.control_directory / "calls"
        names = os.fsdecode(path.read_bytes()).splitlines() if path.exists() else []
        path.unlink(missing_ok=True)
        return names

    def set_out_of_memory(self, level, is_failing):
        self._set_marker(f"out-of-memory-{level}", is_failing)

    def set_blocked(self, level, is_blocked):
        self._set_marker(f"blocked-{level}", is_blocked)

    def _set_marker(self, name, is_present):
        if is_present:
            (self.control_directory / name).touch()
        else:
            (self.control_directory / name).unlink(missing_ok=True)


def write_images(*names, level=DEFAULT_LEVEL):
    """Write BMP content under any suffix, so that every level gives the same file size."""
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (32, 32), (level, 0, 0)).save(name, "BMP")
    return list(names)


def write_video(name, frame_count, container_format=None):
    with av.open(name, "w", container_format) as video:
        stream = video.add_stream("libx264", rate=10, width=64, height=64, pix_fmt="yuv420p")
        for index in range(frame_count):
            pixels = np.full((64, 64, 3), 200 + index, np.uint8)
            video.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        video.mux(stream.encode())


def get_level(record):
    """Return the red level of the record's image, or None for an error record."""
    return None if "error" in record else round(record["people"][0]["score"] * 255)


def read_names(path):
    return [record["image"] for record in read_jsonl(path)]


def read_tree(directory="."):
    """Return the content of every file under `directory`, by relative path."""
    paths = filter(Path.is_file, Path(directory).rglob("*"))
    return {str(path.relative_to(directory)): path.read_bytes() for path in paths}


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def count_lines(path):
    return Path(path).read_bytes().count(b"\n") if Path(path).exists() else 0
