"""The time and memory of `eval`, `compare` and `inspect`."""

import json
import os
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from common import ASTRONAUT_PATH, BenchmarkSettings, format_markdown_table
from timing import USAGE_COLUMNS, measure_command

import posetk
from posetk.datasets import COCO_JOINTS

_IMAGE_COUNTS = (10_000, 100_000)
_MAX_LINK_COUNT = 10_000
_POSE_EXTENT_PIXELS = 400
_JITTER_PIXELS = 10


def measure_evaluation(settings: BenchmarkSettings) -> str:
    """Return a Markdown table for stored results with one person of 17 joints in each image."""
    usages = {}
    with TemporaryDirectory() as name:
        for full_count in _IMAGE_COUNTS:
            count = settings.limit_count(full_count)
            results_path, labels_path = write_case(Path(name, str(full_count)), count)
            usages[f"`eval`, {count:,} results"] = measure_command(
                "eval", results_path, labels_path
            )
            if full_count < max(_IMAGE_COUNTS):
                usages[f"`compare`, twice {count:,} results"] = measure_command(
                    "compare", results_path, results_path, "--data", labels_path
                )
        usages["`inspect default`"] = measure_command(
            "inspect", "default", ASTRONAUT_PATH, "--out", Path(name, "figures"), repeat_count=3
        )
    rows = [[label, *usage.format_cells()] for label, usage in usages.items()]
    return format_markdown_table([["", *USAGE_COLUMNS], *rows])


def write_case(directory: Path, image_count: int) -> tuple[Path, Path]:
    """Write links to one image, COCO labels, and jittered results; return the last two paths."""
    directory.mkdir()
    template = json.loads(posetk.load("default")(ASTRONAUT_PATH).to_json())
    rng = np.random.default_rng(0)
    images = []
    annotations = []
    with (results_path := directory / "results.jsonl").open("w") as file:
        for index in range(image_count):
            image_path = directory / f"{index}.jpg"
            if index % _MAX_LINK_COUNT:
                os.link(directory / f"{index - 1}.jpg", image_path)
            else:
                shutil.copy(ASTRONAUT_PATH, image_path)
            positions = rng.uniform(0, _POSE_EXTENT_PIXELS, (len(COCO_JOINTS), 2))
            flags = rng.integers(1, 3, len(COCO_JOINTS))
            images.append({"id": index, "file_name": image_path.name})
            annotations.append(
                {
                    "image_id": index,
                    "category_id": 1,
                    "keypoints": np.column_stack([positions, flags]).round(1).ravel().tolist(),
                    "bbox": [0, 0, _POSE_EXTENT_PIXELS, _POSE_EXTENT_PIXELS],
                }
            )
            predicted = rng.normal(positions, _JITTER_PIXELS).round(1).tolist()
            probabilities = rng.uniform(size=(len(COCO_JOINTS), 2)).round(4).tolist()
            joints = {
                name: {"x": x, "y": y, "confidence": confidence, "visibility": visibility}
                for name, (x, y), (confidence, visibility) in zip(
                    COCO_JOINTS, predicted, probabilities, strict=True
                )
            }
            person = template["people"][0] | {"joints": joints, "score": round(rng.uniform(), 4)}
            print(json.dumps(template | {"image": str(image_path), "people": [person]}), file=file)
    categories = [{"id": 1, "keypoints": COCO_JOINTS}]
    labels = {"images": images, "annotations": annotations, "categories": categories}
    (labels_path := directory / "labels.json").write_text(json.dumps(labels))
    return results_path, labels_path
