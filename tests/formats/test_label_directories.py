import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import posetk
from posetk.datasets import COCO_JOINTS, read_dataset
from posetk.formats.base import ExportOptions
from posetk.formats.exporting import create_exporter
from posetk.io import read_yaml
from tests.datasets.labels import BOX, POSE, write_images
from tests.formats.results import build_person, build_result


def list_label_files(directory):
    return sorted(str(path.relative_to(directory)) for path in Path(directory).rglob("*.txt"))


def test_yolo_row(export):
    export("yolo", "labels", [build_result("a.jpg"), build_result("empty.jpg", [])])
    values = np.array(Path("labels/a.txt").read_text().split(), float)
    assert len(values) == 5 + 17 * 3
    expected = [0, 60.5 / 120, 103 / 200, 80 / 120, 185 / 200, 60.5 / 120, 20.5 / 200, 2]
    assert_allclose(values[:8], expected, atol=1e-6)
    assert Path("labels/empty.txt").read_text() == ""


def test_yolo_box_is_clipped_to_the_image(export):
    export("yolo", "labels", [build_result(people=[build_person(box=(-30, 99.5, 500, 500))])])
    assert Path("labels/a.txt").read_text().split()[1:5] == ["0.5", "0.75", "1", "0.5"]


@pytest.mark.parametrize(
    ("input_directories", "output_name"),
    [(["ds/images"], "ds/labels"), (["ds/images/train"], "ds/labels"), ([], "ds/labels/train")],
)
def test_yolo_labels_mirror_the_images_directory(export, input_directories, output_name):
    results = [build_result("ds/images/train/a.jpg")]
    notes = export("yolo", output_name, results, input_directories=input_directories)
    description = read_yaml(Path(output_name, "data.yaml"))
    assert list_label_files("ds") == ["labels/train/a.txt"]
    assert Path(output_name, description["train"]).samefile("ds/images/train")
    assert description["val"] == description["train"]
    assert description["kpt_shape"] == [17, 3]
    mirrored = [COCO_JOINTS[index] for index in description["flip_idx"]]
    assert [name.replace("right", "left") for name in mirrored[1::2]] == list(COCO_JOINTS[1::2])
    assert mirrored[::2] == ["nose", *COCO_JOINTS[1::2]]
    assert notes == []


def test_yolo_description_excludes_images_without_labels(export):
    write_images("ds/images/val", "not_run.jpg")
    results = [
        build_result("ds/images/train/a.jpg"),
        posetk.Result(image="ds/images/train/failed.jpg", error="out of memory"),
        build_result("ds/images/val/b.jpg"),
    ]
    export("yolo", "ds/labels", results)
    assert list_label_files("ds/labels") == ["train/a.txt", "val/b.txt"]
    assert Path("ds/labels/train.list").read_text() == "./../images/train/a.jpg\n"
    assert Path("ds/labels/val.list").read_text() == "./../images/val/b.jpg\n"
    assert [example.path.name for example in read_dataset("ds:all").examples] == ["a.jpg", "b.jpg"]


@pytest.mark.parametrize("image_directory", ["images", "photos"])
def test_yolo_export_is_a_data_set(export, image_directory):
    notes = export("yolo", "labels", [build_result(f"{image_directory}/day/a.jpg")])
    (person,) = read_dataset("labels").examples[0].people
    assert_allclose(person.xy, POSE, atol=1e-3)
    assert_allclose(person.box, BOX, atol=1e-3)
    assert any("Ultralytics will look" in note for note in notes) == (image_directory == "photos")


def test_images_with_the_same_stem_get_distinct_label_files(export):
    export("yolo", "labels", [build_result(name) for name in ("a/p.jpg", "b/p.jpg", "b/p.png")])
    assert list_label_files("labels") == ["a/p.txt", "b/p.jpg.txt", "b/p.png.txt"]


@pytest.mark.parametrize(
    ("format_name", "expected_name"), [("yolo", "a.txt"), ("openpose", "a_keypoints.json")]
)
def test_symbolic_links_are_named_as_given(export, format_name, expected_name):
    write_images("cache", "0f3c.jpg")
    Path("images").mkdir()
    Path("images/a.jpg").symlink_to("../cache/0f3c.jpg")
    export(format_name, "labels", [build_result("images/a.jpg")])
    assert Path("labels", expected_name).is_file()


def test_label_file_of_a_deleted_image_stays_in_the_output_directory(face_skeleton):
    write_images("images", "a.jpg")
    names = ["images/a.jpg", "deleted/b.jpg"]
    exporter = create_exporter("yolo", ExportOptions(face_skeleton, Path("labels"), names))
    paths = [file.path for file in exporter.iter_files(map(build_result, names))]
    assert paths[0] == Path("labels/a.txt")
    assert all(path.resolve().is_relative_to(Path("labels").resolve()) for path in paths)


def test_openpose_file(export):
    export("openpose", "out", [build_result("v.mp4", [build_person(track_id=2)], frame=7)])
    (person,) = json.loads(Path("out/v_000000000007_keypoints.json").read_text())["people"]
    keypoints = np.reshape(person["pose_keypoints_2d"], (25, 3)).tolist()
    assert keypoints[:3] == [[60, 20, 0.75], [60, 50, 0.75], [40, 50, 0.75]]
    assert keypoints[-1] == [0, 0, 0]
    assert person["person_id"] == [2]


@pytest.mark.parametrize("format_name", ["coco", "coco-annotations", "openpose", "yolo"])
def test_image_sides_are_noted(export, format_name):
    (note,) = export(format_name, "labels", [build_result("images/a.jpg", sides="image")])
    assert "the image's sides" in note
