import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import ExifTags, Image

import posetk
from posetk.datasets import read_dataset
from tests.datasets.labels import IMAGE_SIZE, POSE, flatten_keypoints, write_images

NORMALIZED_POSE = (POSE + 0.5) / IMAGE_SIZE
POSE_ROW = " ".join(map(str, [0, 0.5, 0.5, 0.5, 0.25, *flatten_keypoints(NORMALIZED_POSE)]))
KEYPOINT_MEMBERS = "kpt_shape: [17, 3]\nnames: {0: person, 1: dog}\n"


@pytest.fixture
def write_dataset(tmp_path):
    def write(yaml_text, rows=POSE_ROW, image_names=("images/val/a.jpg",)):
        write_images(tmp_path, *image_names)
        for name in image_names:
            label_path = (tmp_path / name.replace("images", "labels")).with_suffix(".txt")
            label_path.parent.mkdir(parents=True, exist_ok=True)
            label_path.write_bytes(rows.encode())
        (tmp_path / "data.yaml").write_text(yaml_text)
        return tmp_path / "data.yaml"

    return write


def test_labels_are_converted_to_pixels(write_dataset):
    rows = f"\ufeff{POSE_ROW} \r\n\r\n1{POSE_ROW[1:]}\r\n0 0.5 0.5 1 1"
    path = write_dataset(f"val: images/val\n{KEYPOINT_MEMBERS}", rows)
    for split in ("test", "trainval"):
        (example,) = read_dataset(path, split).examples
        (person,) = example.people
        assert_allclose(person.xy, POSE)
        assert_allclose(person.box, [29.5, 74.5, 60, 50])
        assert example.unlabeled_boxes.tolist() == [[-0.5, -0.5, 120, 200]]


def test_image_size_follows_exif_orientation(write_dataset, tmp_path):
    path = write_dataset(f"val: images/val\n{KEYPOINT_MEMBERS}")
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.new("RGB", IMAGE_SIZE[::-1]).save(tmp_path / "images/val/a.jpg", exif=exif)
    assert_allclose(read_dataset(path).examples[0].people[0].xy, POSE)


@pytest.mark.parametrize(
    ("members", "image_name"),
    [
        ("path: /moved/away\nval: images/val", "images/val/a.jpg"),
        ("path: inner\nval: [images/val]", "inner/images/val/a.jpg"),
        ("val: ../valid/images\ntest: ../test/images", "valid/images/a.jpg"),
        ("val: images\\val\ntest:", "images/val/a.jpg"),
        ("path: .\ntrain: cvat.txt", "images/val/a.jpg"),
        ("val: coco.txt", "images/val/a.jpg"),
    ],
)
def test_image_sources(write_dataset, tmp_path, members, image_name):
    (tmp_path / "cvat.txt").write_text("data/images/val/a.jpg\n")
    (tmp_path / "coco.txt").write_text("./images/val/a.jpg \n\n")
    write_dataset(f"{members}\n{KEYPOINT_MEMBERS}", image_names=[image_name])
    (example,) = read_dataset(tmp_path).examples
    assert example.path == tmp_path / image_name
    assert len(example.people) == 1


def test_test_images_without_labels_are_not_scored_as_backgrounds(write_dataset, tmp_path):
    members = "train: images/train\nval: images/val\ntest: images/test\n"
    path = write_dataset(
        members + KEYPOINT_MEMBERS, image_names=["images/train/t.jpg", "images/val/v.jpg"]
    )
    write_images(tmp_path, "images/test/unlabeled.jpg", "images/val/z.jpg")
    dataset = read_dataset(path)
    assert dataset.split == "val"
    assert [example.is_background for example in dataset.examples] == [False, True]
    assert "1 of 2 images have no label file" in dataset.notes[0]
    assert [example.path.name for example in read_dataset(path, "trainval").examples] == ["t.jpg"]


def test_two_values_per_keypoint_and_custom_names(write_dataset):
    members = "val: images/val\nkpt_shape: [2, 2]\nkpt_names: {0: [Left Hip, tail]}"
    path = write_dataset(members, "0 0.5 0.5 1 1 0.5 0.25 0 0")
    (person,) = read_dataset(path).examples[0].people
    assert person.names == ("left_hip", "tail")
    assert_allclose(person.xy, [(59.5, 49.5), (np.nan, np.nan)])
    assert np.isnan(person.visible).all()


@pytest.mark.parametrize(
    ("members", "rows", "expected_message"),
    [
        ("names: [person]", POSE_ROW, "`kpt_shape` is missing"),
        ("kpt_shape: [1, 3]", "0 0.5 0.5 1 1 0.5 0.5 2", "`kpt_names` must list the 1 joints"),
        (KEYPOINT_MEMBERS, f"\n{POSE_ROW} 0.9", "a.txt, line 2: expected 56 numbers.*got 57"),
        (KEYPOINT_MEMBERS, POSE_ROW.replace(".", ","), "line 1: expected numbers"),
        (f"{KEYPOINT_MEMBERS}flip_idx: [0, 4, 5, 6, 1]", POSE_ROW, "joints are not COCO's"),
        (KEYPOINT_MEMBERS, "0 60 100 50 50", r"must be in \[0, 1\], got 100"),
        (KEYPOINT_MEMBERS, "7 0.5 0.5 1 1", "class 7 is not in `names`"),
        (f"{KEYPOINT_MEMBERS}train: [", POSE_ROW, "data.yaml, line"),
    ],
)
def test_invalid_data_set_is_explained(write_dataset, members, rows, expected_message):
    with pytest.raises(posetk.DataError, match=expected_message):
        read_dataset(write_dataset(f"val: images/val\n{members}", rows))


def test_labeled_images_are_not_taken_for_backgrounds(write_dataset, tmp_path):
    write_dataset(KEYPOINT_MEMBERS)
    with pytest.raises(posetk.DataError, match="have YOLO labels"):
        read_dataset(tmp_path / "images/val")
