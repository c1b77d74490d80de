import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import posetk
from posetk.datasets import COCO_JOINTS, read_dataset
from tests.datasets.labels import BOX, POSE, build_coco, flatten_keypoints, write_json
from tests.formats.results import build_person, build_result


def compute_average_precision(labels_path, results_path):
    labels = COCO(labels_path)
    evaluation = COCOeval(labels, labels.loadRes(results_path), "keypoints")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return evaluation.stats[0]


def read_json(name):
    return json.loads(Path(name).read_text())


@pytest.mark.parametrize(
    ("names", "expected_ids"),
    [
        (["000000004765.jpg", "000000000139.jpg"], [4765, 139]),
        (["COCO_val2014_000000004765.jpg", "COCO_train2014_000000000009.jpg"], [4765, 9]),
        (["a/7.jpg", "b/7.jpg"], [1, 2]),
        (["7.jpg", "im0008.jpg"], [1, 2]),
    ],
)
def test_pycocotools_scores_ids_taken_from_names(export, names, expected_ids):
    export("coco", "results.json", [build_result(name) for name in names])
    write_json("labels.json", build_coco(names, expected_ids))
    assert [detection["image_id"] for detection in read_json("results.json")] == expected_ids
    assert compute_average_precision("labels.json", "results.json") == pytest.approx(1)


@pytest.mark.parametrize("image_ids", [[0, 900], ["front", "back"]])
def test_annotations_supply_ids_category_and_joint_order(export, image_ids):
    content = build_coco(["photos/b.jpg", "a.jpg"], image_ids)
    content["categories"] = [{"id": 5, "keypoints": [n.title() for n in COCO_JOINTS[::-1]]}]
    for annotation in content["annotations"]:
        annotation |= {"category_id": 5, "keypoints": flatten_keypoints(POSE[::-1])}
    content["annotations"][1]["keypoints"] = flatten_keypoints(POSE[::-1] / 2)
    results = [
        build_result("photos/a.jpg", [build_person(POSE / 2)]),
        build_result("photos/b.jpg"),
        build_result("photos/unlisted.jpg"),
    ]
    notes = export("coco", "r.json", results, annotations_path=write_json("labels.json", content))
    assert compute_average_precision("labels.json", "r.json") == pytest.approx(1)
    assert notes == ["Images left out because labels.json does not list them: 1"]


@pytest.mark.parametrize(
    ("names", "expected_message"),
    [(["b.jpg"], "no input matches"), (["x/a.jpg", "y/a.jpg"], "both x/a.jpg and y/a.jpg")],
)
def test_unusable_annotations_are_rejected(export, names, expected_message):
    labels_path = write_json("labels.json", build_coco())
    with pytest.raises(posetk.DataError, match=expected_message):
        export("coco", "r.json", list(map(build_result, names)), annotations_path=labels_path)


def test_both_coco_exports_agree_and_leave_out_failures(export):
    results = [
        posetk.Result(image="failed.jpg", error=""),
        build_result("empty.jpg", []),
        build_result("a.jpg", [build_person(np.vstack([POSE[:-1], [np.nan, np.nan]]))]),
    ]
    export("coco", "results.json", results)
    notes = export("coco-annotations", "labels.json", results)
    labels = COCO("labels.json")
    (annotation,) = labels.anns.values()
    assert [image["file_name"] for image in labels.imgs.values()] == ["empty.jpg", "a.jpg"]
    assert annotation["keypoints"][2::3] == [2] * 9 + [1] + [2] * 6 + [0]
    assert annotation["bbox"] == BOX
    assert compute_average_precision("labels.json", "results.json") == pytest.approx(1)
    assert notes == ["Failed inputs left out of the coco-annotations export: 1"]


def test_file_names_are_relative_to_the_input_root(export, tmp_path):
    results = [build_result(f"{tmp_path}/data/photos/day/a.jpg")]
    export("coco-annotations", "out/v1/labels.json", results, input_directories=["data/photos"])
    assert read_json("out/v1/labels.json")["images"][0]["file_name"] == "day/a.jpg"
    (example,) = read_dataset("out/v1/labels.json").examples
    assert example.path == Path("data/photos/day/a.jpg")
    assert_array_equal(example.people[0].xy, POSE)


def test_video_frames_have_cvat_names_and_track_ids(export):
    results = [build_result("7.mp4", [build_person(track_id=3)], frame=frame) for frame in (6, 7)]
    export("coco-annotations", "labels.json", results)
    content = read_json("labels.json")
    assert [image["file_name"] for image in content["images"]] == ["frame_000006", "frame_000007"]
    assert [annotation["image_id"] for annotation in content["annotations"]] == [1, 2]
    assert [annotation["track_id"] for annotation in content["annotations"]] == [3, 3]


def test_frames_of_several_videos_have_distinct_names(export):
    notes = export("coco-annotations", "l.json", [build_result(f"{n}.mp4", frame=0) for n in "ab"])
    names = [image["file_name"] for image in read_json("l.json")["images"]]
    assert names == ["a.mp4/frame_000000", "b.mp4/frame_000000"]
    assert len(notes) == 1


def test_cvat_label_specification_matches_the_category(export):
    export("coco-annotations", "labels.json", [build_result()])
    (category,) = read_json("labels.json")["categories"]
    (label,) = read_json("labels.json.cvat-labels.json")
    svg = ElementTree.fromstring(f"<svg>{label['svg']}</svg>")
    edges = [[int(e.get(f"data-node-{end}")) for end in ("from", "to")] for e in svg.iter("line")]
    assert (label["name"], label["type"]) == (category["name"], "skeleton")
    assert [sublabel["name"] for sublabel in label["sublabels"]] == list(COCO_JOINTS)
    assert re.findall('data-label-name="(.*?)"', label["svg"]) == list(COCO_JOINTS)
    assert edges == category["skeleton"]
    assert len(edges) == 19
    assert {number for edge in edges for number in edge} == set(range(1, 18))


def test_datumaro_loads_annotations_and_posetk_reads_its_export(export):
    datumaro = pytest.importorskip("datumaro")
    person = build_person(np.vstack([POSE[:-1], [np.nan, np.nan]]), track_id=4)
    results = [build_result("images/default/day/a.jpg", [person])]
    label_name = "annotations/person_keypoints_default.json"
    export("coco-annotations", label_name, results, input_directories=["images/default"])
    dataset = datumaro.Dataset.import_from(label_name, "coco_person_keypoints")
    (item,) = dataset
    (points,) = (a for a in item.annotations if a.type == datumaro.AnnotationType.points)
    assert item.id == "day/a"
    assert points.points[:-2] == POSE[:-1].ravel().tolist()
    assert [flag.value for flag in points.visibility] == [2] * 9 + [1] + [2] * 6 + [0]
    assert points.attributes["track_id"] == 4

    dataset.export("exported", "coco_person_keypoints", save_media=True)
    (example,) = read_dataset("exported").examples
    assert example.path.is_file()
    assert_array_equal(example.people[0].xy, [*POSE[:-1], (np.nan, np.nan)])
