import gzip
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.io import savemat

import posetk
from posetk.datasets import COCO_JOINTS
from posetk.formats import ImagePathIndex, read_results
from posetk.formats.boxes import read_boxes
from tests.datasets.labels import BOX, POSE, build_coco, flatten_keypoints, write_json
from tests.formats.results import build_result, get_points

RECORD = build_result().model_dump(by_alias=True, exclude_none=True)
LINE = json.dumps(RECORD) + "\n"
DETECTION = {"image_id": 1, "category_id": 1, "keypoints": flatten_keypoints(POSE, 0.8), "score": 1}


def read_detections(detections, labels=None):
    labels_path = labels and write_json("labels.json", labels)
    return list(read_results(write_json("results.json", detections), labels_path))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("r.jsonl.gz", gzip.compress(LINE.encode() * 2)),
        ("r.json.gz", gzip.compress(LINE.encode() * 2)),
        ("r.jsonl", f"{LINE}\n{LINE}".replace("\n", "\r\n").encode("utf-8-sig")),
        ("r.json", json.dumps([RECORD, RECORD], indent=1).encode()),
        # posetk 0.1 wrote plain JSON lines under any name.
        *((name, LINE.encode() * 2) for name in ("r.json", "r.csv", "r.jsonl.gz")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_posetk_records(name, content):
    Path(name).write_bytes(content)
    assert list(read_results(name)) == [build_result()] * 2


def test_non_utf8_file_name_is_preserved():
    Path("r.jsonl").write_text(json.dumps({"image": "caf\udce9.jpg", "people": []}))
    assert next(read_results("r.jsonl")).image == "caf\udce9.jpg"


def test_json_lines_are_streamed():
    Path("r.jsonl").write_text(LINE + LINE[:50])
    results = read_results("r.jsonl")
    assert next(results) == build_result()
    with pytest.raises(posetk.DataError, match=r"r.jsonl, line 2, column \d+: invalid JSON"):
        next(results)


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (LINE.encode("utf-16"), "expected UTF-8"),
        (gzip.compress(LINE.encode())[:-20], "r.jsonl: Compressed file ended"),
        (b'{"image": "a.jpg"}', "neither `people` nor `error`"),
        (b'{"schema": 2, "people": 3}', "schema 2 needs a newer posetk"),
        (LINE.replace("60.0", "NaN").encode(), r"line 1: `people\[0\].joints.nose.x`"),
        (b'{"people": [{"joints": {"nose": {"x": 0.5, "y": 0.25}}}]}', "normalized"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_json_lines_are_explained(content, expected_message):
    Path("r.jsonl").write_bytes(content)
    with pytest.raises(posetk.DataError, match=expected_message):
        list(read_results("r.jsonl"))


@given(st.lists(st.integers(-300, 300), min_size=2, max_size=6, unique=True))
def test_scores_keep_their_ranking(tmp_path_factory, hundredths):
    detections = [DETECTION | {"image_id": i, "score": s / 100} for i, s in enumerate(hundredths)]
    path = write_json(tmp_path_factory.getbasetemp() / "scores.json", detections)
    scores = {int(result.image): result.people[0].score for result in read_results(path)}
    assert len(set(scores.values())) == len(hundredths)
    assert sorted(scores, key=scores.get) == np.argsort(hundredths).tolist()


@pytest.mark.parametrize("keypoint_count", [17, 26, 133, 136])
@pytest.mark.parametrize(
    ("third_value", "confidence"), [(0.8, 0.8), (1.1, 1), (2, None), (0, None)]
)
def test_coco_keypoint_conventions(keypoint_count, third_value, confidence):
    keypoints = flatten_keypoints(np.resize(POSE, (keypoint_count, 2)), third_value)
    detections = [DETECTION | {"keypoints": []}, DETECTION | {"keypoints": keypoints, "score": 0.5}]
    (result,) = read_detections(detections, build_coco())
    (person,) = result.people
    assert_array_equal(get_points(person), POSE)
    assert (person.score, person.joints["nose"].confidence) == (0.5, confidence)


@pytest.mark.parametrize(
    "members", [{"image_id": 30}, {"image_id": "30"}, {"image_id": 9}, {"image_id": "0009.jpg"}]
)
def test_coco_results_name_images_by_id_number_or_name(members):
    labels = build_coco(["0008.jpg", "0009.jpg"], [20, 30])
    results = read_detections([DETECTION | members], labels)
    assert {r.image: len(r.people) for r in results} == {"0008.jpg": 0, "0009.jpg": 1}


@pytest.mark.parametrize(
    ("category_ids", "expected_count"), [([1, 2], 1), ([0, 0], 2), ([0, 1], 1)]
)
@pytest.mark.parametrize("labels", [None, build_coco()])
def test_only_people_are_read(category_ids, expected_count, labels):
    (result,) = read_detections([DETECTION | {"category_id": key} for key in category_ids], labels)
    assert len(result.people) == expected_count


@pytest.mark.parametrize(
    ("members", "expected_message"),
    [
        ({"category_id": 2}, r"`category_id` is \[2\], but people have \[1\]"),
        ({"image_id": 99}, "no entry is of an image in the annotations; the first is of 99"),
        ({"keypoints": flatten_keypoints([*POSE[:-1] / 200, (0.5, 3.5)], 0.8)}, "normalized"),
        ({"keypoints": flatten_keypoints(POSE[:14], 0.8)}, "order of 14 keypoints is unknown"),
        ({"keypoints": None, "bbox": BOX}, "pass it as --boxes"),
        ({"score": "high"}, "entry 1: `score`"),
    ],
)
def test_unusable_coco_results_are_explained(members, expected_message):
    with pytest.raises(posetk.DataError, match=expected_message):
        read_detections([DETECTION | members], build_coco())


def test_coco_results_follow_the_joint_order_of_the_annotations():
    labels = build_coco()
    labels["categories"][0]["keypoints"].reverse()
    labels["annotations"][0]["keypoints"] = flatten_keypoints(POSE[::-1])
    reversed_detection = DETECTION | {"keypoints": flatten_keypoints(POSE[::-1], 0.8)}
    (result,) = read_detections([reversed_detection], labels)
    assert_array_equal(get_points(result.people[0]), POSE)
    with pytest.raises(posetk.DataError, match="fit COCO's standard joint order"):
        read_detections([DETECTION], labels)


def test_coco_annotations_as_results():
    (result,) = read_results(write_json("labels.json", build_coco()))
    assert (result.image, result.width) == ("a.jpg", 120)
    assert_array_equal(get_points(result.people[0]), POSE)


@pytest.mark.parametrize(
    ("key", "keypoint_count", "expected_indices"),
    [
        ("pose_keypoints", 18, {"nose": 0, "right_hip": 8, "left_ear": 17}),
        ("pose_keypoints_2d", 25, {"nose": 0, "right_hip": 9, "left_ear": 18}),
        ("pose_keypoints_2d", 15, {"head_top": 0, "neck": 1, "right_hip": 8, "left_ankle": 13}),
    ],
)
def test_openpose_models(key, keypoint_count, expected_indices):
    keypoints = flatten_keypoints([(index, 50) for index in range(keypoint_count)], 0.5)
    write_json("out/day/a_keypoints.json", {"people": [{key: []}, {key: keypoints}]})
    Path("out/day/._a_keypoints.json").write_bytes(b"\x00\x05")
    (result,) = read_results("out")
    (person,) = result.people
    assert result.image == "day/a"
    assert {name: person.joints[name].x for name in expected_indices} == expected_indices


@pytest.mark.parametrize(("format_name", "name"), [("coco", "r.json"), ("openpose", "out")])
def test_image_sides_survive_a_round_trip(export, format_name, name):
    export(format_name, name, [build_result(sides="image")])
    (result,) = read_results(name)
    assert result.sides == "image"
    assert set(result.people[0].joints) == set(COCO_JOINTS)


def test_buffy_kit_results():
    stickman = {"coor": np.arange(1.0, 25).reshape(6, 4).T, "det": [11, 21, 41, 61]}
    frames = [
        {"episode": 2, "frame": 63, "stickmen": stickman},
        {"episode": 5, "frame": 7, "stickmen": np.empty((0, 0))},
    ]
    savemat("results.mat", {"results": frames})
    first, second = read_results("results.mat")
    (person,) = first.people
    assert first.image == "buffy_s5e2_original/000063.jpg"
    assert (person.parts["head"].start, person.parts["head"].end) == ((20, 21), (22, 23))
    assert person.window == (10, 20, 30, 40)
    assert second.people == []


@pytest.mark.parametrize(
    ("path", "expected_name"),
    [
        ("/new/lsp/images/1.jpg", "old/lsp/images/1.jpg"),
        ("/new/lspet/images/1.jpg", "lspet\\images\\1.jpg"),
        ("/covered/2.jpg", None),
        ("/any/3.png", "3"),
        ("/any/COCO_val2014_000000004765.jpg", "000000004765"),
    ],
)
def test_records_are_matched_by_the_end_of_their_path(path, expected_name):
    names = ["old/lsp/images/1.jpg", "lspet\\images\\1.jpg", "people/2.jpg", "3", "000000004765"]
    assert ImagePathIndex((name, name) for name in names).get(path) == expected_name


def test_ambiguous_match_is_rejected():
    index = ImagePathIndex([("lsp/images/1.jpg", 0), ("lspet/images/1.jpg", 1)])
    with pytest.raises(posetk.DataError, match="2 records could each be"):
        index.get("/other/images/1.jpg")


def test_boxes_from_annotations():
    labels = build_coco(["a.jpg", "crowd.jpg", "flat.jpg"])
    labels["annotations"][1]["iscrowd"] = 1
    labels["annotations"][2]["bbox"] = [5, 5, 0, 9]
    boxes = read_boxes(write_json("labels.json", labels))
    assert boxes.get_boxes("photos/a.jpg", min_score=0.9) == [tuple(BOX)]
    assert boxes.get_boxes("photos/crowd.jpg") == []
    assert boxes.get_boxes("photos/flat.jpg") == []


def test_boxes_from_detections():
    detections = [
        {"image_id": 5, "category_id": category_id, "bbox": [left, 2, 30, 40], "score": score}
        for left, category_id, score in [(1, 1, 0.2), (2, 1, 0.9), (3, 18, 1.0)]
    ]
    path = write_json("boxes.json", detections)
    boxes = read_boxes(path, write_json("labels.json", build_coco(["a.jpg"], [5])))
    assert [box[0] for box in boxes.get_boxes("a.jpg")] == [2, 1]
    assert boxes.get_boxes("a.jpg", min_score=0.5) == [(2, 2, 30, 40)]
    assert len(read_boxes(path).get_boxes("COCO_val2014_000000000005.jpg")) == 2
    with pytest.raises(posetk.DataError, match="--annotations"):
        read_boxes(path).check_coverage(["a.jpg"])


@pytest.mark.parametrize(
    ("bbox", "expected_message"), [(None, "has no `bbox`"), ([0.1, 0.1, 0.5, 0.5], "normalized")]
)
def test_unusable_boxes_are_explained(bbox, expected_message):
    with pytest.raises(posetk.DataError, match=expected_message):
        read_boxes(write_json("boxes.json", [DETECTION | {"bbox": bbox}]))
