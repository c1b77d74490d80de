"""Any value in any position of a label or results file is either read or a DataError."""

import json
from contextlib import suppress
from pathlib import Path

import pytest

import posetk
from posetk.datasets import read_dataset
from posetk.formats import read_results
from posetk.formats.boxes import read_boxes
from tests.datasets.labels import BOX, POSE, build_coco, flatten_keypoints, write_images, write_json

REPLACEMENTS = [None, True, -1, 1e308, 10**400, "", ".", "a\0b", "x" * 300, [], [[]], {}, {"a": 1}]
DETECTION = {"image_id": 1, "category_id": 1, "file_name": "a.jpg", "score": 0.5, "bbox": BOX}
KEYPOINTS = flatten_keypoints(POSE, 0.5)
YOLO_DESCRIPTION = {
    "path": ".",
    "val": ["images"],
    "test": "images",
    "kpt_shape": [1, 3],
    "kpt_names": [["nose"]],
    "names": ["person"],
    "flip_idx": [0],
}


def iter_mutations(content):
    """Yield copies with one value replaced, or one member removed. Only a list's first item varies."""
    yield from REPLACEMENTS
    if isinstance(content, dict):
        for key, value in content.items():
            yield {name: member for name, member in content.items() if name != key}
            yield from (content | {key: mutation} for mutation in iter_mutations(value))
    elif isinstance(content, list) and content:
        yield from ([mutation, *content[1:]] for mutation in iter_mutations(content[0]))


def read_all_results(path):
    return list(read_results(path, "labels.json"))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "content", "readers"),
    [
        (
            "coco.json",
            build_coco() | {"info": {"image_root": "images"}},
            [read_dataset, read_boxes, read_all_results],
        ),
        (
            "results.json",
            [DETECTION | {"keypoints": KEYPOINTS, "track_id": 1}],
            [read_boxes, read_all_results],
        ),
        ("openpose.json", {"people": [{"pose_keypoints_2d": KEYPOINTS}]}, [read_all_results]),
        (
            "mpii.json",
            [{"image": "a.jpg", "joints": POSE[:16].tolist(), "joints_vis": [1] * 16}],
            [read_dataset],
        ),
        ("data.yaml", YOLO_DESCRIPTION, [read_dataset]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_only_data_errors_are_raised(name, content, readers):
    write_json("labels.json", build_coco())
    write_images("images", "a.jpg")
    Path("labels").mkdir()
    Path("labels/a.txt").write_text("0 0.5 0.5 1 1 0.5 0.5 2")
    assert all(read(write_json(name, content)) for read in readers)
    for mutation in iter_mutations(content):
        Path(name).write_text(json.dumps(mutation))
        for read in readers:
            with suppress(posetk.DataError):
                read(Path(name))
