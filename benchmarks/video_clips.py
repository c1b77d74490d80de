"""Clips with known joints: a noisy camera that pans over labeled stills of one person."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from posetk.io.video_writer import VideoWriter
from posetk.typing import FloatArray

FPS = 30
_NOISE_SD = 5.0
"""Gray levels of sensor noise, added before H.264 compression."""
_MIN_LABELED_JOINTS = 12


class Still(NamedTuple):
    """An image of one person."""

    path: Path
    joints: dict[str, FloatArray]
    """x and y of each labeled joint."""
    size: float
    """The longer side of the person's box, in pixels."""


class Pan(NamedTuple):
    """A sinusoidal camera motion."""

    amplitude: float
    """Pixels, horizontally; a quarter of it vertically."""
    period: float
    """Frames."""
    frame_size: tuple[int, int]


SLOW_PAN = Pan(20, 90, (640, 480))
FAST_PAN = Pan(160, 40, (960, 480))
"""Up to 25 pixels a frame."""
HD_PAN = Pan(150, 150, (1280, 720))


def iter_stills(labels: Path, image_directory: Path) -> Iterator[Still]:
    """Yield the images of a COCO file that have exactly one, nearly fully labeled, person."""
    dataset = json.loads(labels.read_bytes())
    names = dataset["categories"][0]["keypoints"]
    for image in dataset["images"]:
        people = [person for person in dataset["annotations"] if person["image_id"] == image["id"]]
        if len(people) == 1:
            rows = np.reshape(people[0]["keypoints"], (-1, 3))
            joints = {name: row[:2] for name, row in zip(names, rows, strict=True) if row[2]}
            if len(joints) >= _MIN_LABELED_JOINTS:
                yield Still(
                    image_directory / image["file_name"], joints, max(people[0]["bbox"][2:])
                )


def write_pan(still: Still, pan: Pan, frame_count: int, path: Path) -> list[Still]:
    """Write the clip to `path`, and return the true joints and size in each frame."""
    image = Image.open(still.path).convert("RGB")
    frame_size = np.array(pan.frame_size)
    zoom = (frame_size / image.size).min()
    image = image.resize((zoom * np.array(image.size)).round().astype(int).tolist())
    rng = np.random.default_rng(0)
    truth = []
    with VideoWriter(path) as writer:
        for index in range(frame_count):
            phase = 2 * np.pi * index / pan.period
            motion = pan.amplitude * np.array([np.sin(phase), np.sin(2 * phase) / 4])
            offset = (frame_size - image.size) / 2 + motion
            frame = image.transform(
                pan.frame_size,
                Image.Transform.AFFINE,
                (1, 0, -offset[0], 0, 1, -offset[1]),
                Image.Resampling.BILINEAR,
                fillcolor="gray",
            )
            noise = _NOISE_SD * rng.standard_normal((frame.height, frame.width, 1), np.float32)
            writer.write((np.asarray(frame) + noise).clip(0, 255).astype(np.uint8), index / FPS)
            joints = {name: (xy + 0.5) * zoom - 0.5 + offset for name, xy in still.joints.items()}
            truth.append(Still(path, joints, still.size * zoom))
    return truth
