"""Small label files, shared by the tests of datasets and formats."""

import json
from pathlib import Path

import numpy as np
from PIL import Image

from posetk.datasets import COCO_JOINTS

IMAGE_SIZE = (120, 200)
POSE = np.array(
    [
        *[(60, 20), (64, 16), (56, 16), (70, 18), (50, 18), (80, 50), (40, 50), (90, 80), (30, 80)],
        *[(95, 105), (25, 105), (72, 110), (48, 110), (74, 150), (46, 150), (75, 190), (45, 190)],
    ],
    float,
)
"""The joints of a standing person in the order of `COCO_JOINTS`."""
BOX = [20.0, 10.0, 80.0, 185.0]


def flatten_keypoints(xy=POSE, third_values=2):
    return np.column_stack([xy, np.broadcast_to(third_values, len(xy))]).ravel().tolist()


def write_json(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps(content))
    return Path(path)


def write_images(directory, *names):
    for name in names:
        Path(directory, name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", IMAGE_SIZE).save(Path(directory, name))


def build_coco(file_names=("a.jpg",), image_ids=None):
    """Return a COCO file's content, with `POSE` in each image."""
    image_ids = image_ids or range(1, len(file_names) + 1)
    width, height = IMAGE_SIZE
    return {
        "info": {},
        "images": [
            {"id": image_id, "file_name": name, "width": width, "height": height}
            for image_id, name in zip(image_ids, file_names, strict=True)
        ],
        "categories": [{"id": 1, "name": "person", "keypoints": list(COCO_JOINTS)}],
        "annotations": [
            {
                "id": number,
                "image_id": image_id,
                "category_id": 1,
                "iscrowd": 0,
                "keypoints": flatten_keypoints(),
                "num_keypoints": len(POSE),
                "bbox": list(BOX),
                "area": 7000,
            }
            for number, image_id in enumerate(image_ids, start=1)
        ],
    }
