import gzip
import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import posetk
from posetk.datasets import COCO_JOINTS, read_dataset
from tests.datasets.labels import BOX, POSE, build_coco, flatten_keypoints, write_images, write_json


@pytest.fixture
def read_content(tmp_path):
    return lambda content: read_dataset(write_json(tmp_path / "labels.json", content))


def test_annotation_fields(read_content):
    content = build_coco()
    content["annotations"][0]["keypoints"] = flatten_keypoints(POSE, [0, 1] + [2] * 15)
    (example,) = read_content(content).examples
    (person,) = example.people
    assert_array_equal(person.xy, [(np.nan, np.nan), *POSE[1:]])
    assert_array_equal(person.visible, [0, 0] + [1] * 15)
    assert_array_equal(person.box, BOX)
    assert person.area == 7000
    assert example.size == (120, 200)
    assert example.is_fully_labeled


@pytest.mark.parametrize(
    ("label_name", "image_directory"),
    [
        ("annotations/person_keypoints_val2017.json", "val2017"),
        ("annotations/person_keypoints_default.json", "images/default"),
        ("annotations/person_keypoints_my_task.json", "images/my_task"),
        ("train/_annotations.coco.json", "train"),
    ],
)
def test_downloads_and_exports_are_read_by_file_or_directory(tmp_path, label_name, image_directory):
    label_path = write_json(tmp_path / label_name, build_coco())
    write_images(tmp_path / image_directory, "a.jpg")
    for dataset in (read_dataset(label_path), read_dataset(tmp_path)):
        assert dataset.examples[0].path == tmp_path / image_directory / "a.jpg"
        assert dataset.coco_path == label_path


def test_images_are_found_in_the_only_subdirectory_that_has_them(tmp_path, read_content):
    write_images(tmp_path, "holiday/a.jpg", "other/b.jpg")
    assert read_content(build_coco()).examples[0].path == tmp_path / "holiday/a.jpg"


def test_training_never_reads_the_validation_file(tmp_path):
    for subset in ("train2017", "val2017"):
        write_json(tmp_path / f"annotations/person_keypoints_{subset}.json", build_coco([subset]))
    expected_names = {
        "trainval": ["train2017"],
        "train": ["train2017"],
        "val": ["val2017"],
        "test": ["val2017"],
        "all": ["train2017", "val2017"],
    }
    for split, names in expected_names.items():
        assert [e.path.name for e in read_dataset(tmp_path, split).examples] == names


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_encodings_and_compression(tmp_path, encode):
    (path := tmp_path / "labels.json").write_bytes(encode(json.dumps(build_coco(), indent=1)))
    assert_array_equal(read_dataset(path).examples[0].people[0].xy, POSE)


@pytest.mark.parametrize(
    "respell",
    [
        lambda name: name.replace("_", " ").title(),
        lambda name: name.upper().replace("_", "-"),
        lambda name: name.title().replace("_", ""),
        lambda name: name.replace("left_", "L_").replace("right_", "R_"),
        lambda name: ".".join(name.split("_")[::-1]),
    ],
)
def test_joint_names_ignore_case_and_separators(read_content, respell):
    content = build_coco()
    content["categories"][0]["keypoints"] = list(map(respell, COCO_JOINTS))
    assert read_content(content).joint_names == COCO_JOINTS


def test_custom_joint_names_ignore_case_and_separators(read_content):
    content = build_coco()
    content["categories"][0]["keypoints"][3] = "Tail Base"
    person = read_content(content).examples[0].people[0]
    assert_array_equal(person.get_points(["tail_base", "tail"]), [POSE[3], (np.nan, np.nan)])


def test_unknown_joint_names_are_listed(read_content, skeleton):
    content = build_coco()
    read_content(content).check_joint_names(skeleton.joints)
    content["categories"][0]["keypoints"] = [*range(1, 17), "neck"]
    with pytest.raises(posetk.DataError, match=r"has: 1, 2, 3.*has: head_top, neck"):
        read_content(content).check_joint_names(skeleton.joints)


@pytest.mark.parametrize("iscrowd", ["0", "false", False, 0.0, None])
def test_numbers_may_be_strings(read_content, iscrowd):
    content = build_coco()
    keypoints = list(map(str, flatten_keypoints()))
    changes = {"iscrowd": iscrowd, "image_id": "1", "category_id": 1.0, "keypoints": keypoints}
    content["annotations"][0] |= changes
    assert_array_equal(read_content(content).examples[0].people[0].xy, POSE)


@pytest.mark.parametrize("triple", [[np.nan, np.nan, 0], [None, None, 0], [None, None, None]])
def test_missing_joint_may_be_nan_or_null(read_content, triple):
    content = build_coco()
    content["annotations"][0]["keypoints"][:3] = triple
    person = read_content(content).examples[0].people[0]
    assert_array_equal(person.xy, [(np.nan, np.nan), *POSE[1:]])


def test_people_without_joints_and_crowds_are_kept_as_regions(read_content):
    content = build_coco()
    unlabeled = content["annotations"][0] | {"keypoints": [0] * 51, "bbox": [1, 2, 3, 4]}
    content["annotations"] += [unlabeled, unlabeled | {"iscrowd": "1", "bbox": [5, 6, 7, 8]}]
    (example,) = read_content(content).examples
    assert len(example.people) == 1
    assert example.unlabeled_boxes.tolist() == [[1, 2, 3, 4]]
    assert example.crowd_boxes.tolist() == [[5, 6, 7, 8]]
    assert example.everyone_boxed
    assert not example.is_fully_labeled


def test_boxes_without_keypoints(read_content):
    content = build_coco(["a.jpg", "dog.jpg"])
    content["categories"] = [{"id": 1, "name": "Person"}, {"id": 18, "name": "dog"}]
    content["annotations"][1]["category_id"] = 18
    for annotation in content["annotations"]:
        del annotation["keypoints"]
    person_example, dog_example = read_content(content).examples
    assert person_example.unlabeled_boxes.tolist() == [BOX]
    assert not person_example.is_background
    assert dog_example.is_background


def test_other_categories_with_keypoints_are_skipped(read_content):
    content = build_coco(["a.jpg", "b.jpg"])
    content["categories"].insert(0, content["categories"][0] | {"id": 2, "name": "statue"})
    content["annotations"][1]["category_id"] = 2
    dataset = read_content(content)
    assert [len(example.people) for example in dataset.examples] == [1, 0]
    assert "statue" in dataset.notes[0]


def test_visibility_is_unknown_if_no_flag_is_two(read_content):
    content = build_coco()
    content["annotations"][0]["keypoints"] = flatten_keypoints(POSE, 1)
    dataset = read_content(content)
    assert np.isnan(dataset.examples[0].people[0].visible).all()
    assert "visibility of joints is unknown" in dataset.notes[0]


@pytest.mark.parametrize(
    ("changes", "expected_message"),
    [
        ({"keypoints": [None, 5, 2] * 17}, "annotation 77: `keypoints`: value 0 .* got None"),
        ({"keypoints": [5, np.nan, 1] * 17}, "annotation 77: `keypoints`: value 1 .* got nan"),
        ({"bbox": [1, 2, np.inf, 4]}, r"annotation 77: `bbox\[2\]`: should be a finite"),
        ({"bbox": [1, 2, 3]}, "annotation 77: `bbox`: should be left, top"),
        ({"keypoints": [1] * 50}, "got 50 numbers"),
        ({"keypoints": [1] * 48}, "annotation 77: expected 17 keypoints, got 16"),
        ({"keypoints": flatten_keypoints(POSE, 3)}, "flags must be 0, 1 or 2, got 3"),
        ({"keypoints": flatten_keypoints(POSE / 200)}, "normalized"),
        ({"iscrowd": "maybe"}, "`iscrowd`.*'maybe'"),
        ({"image_id": 9}, "`image_id` 9 is not in `images`"),
        ({"category_id": 9}, "`category_id` 9 is not in `categories`"),
    ],
)
def test_invalid_annotation_is_named(read_content, changes, expected_message):
    content = build_coco()
    content["annotations"][0] |= {"id": 77, **changes}
    with pytest.raises(posetk.DataError, match=expected_message):
        read_content(content)


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ('{"images": [], "images": []}', "duplicate key 'images'"),
        ("[]", "not a COCO annotation file"),
        ("{}", "`images` is missing"),
        ("{", "JSON"),
        (json.dumps(build_coco(["a", "b"], [4, "4"])), "2 images have the id 4"),
        (json.dumps(build_coco()).replace("right_eye", "L Eye"), "name the same joint"),
        (json.dumps(build_coco()).replace("annotations", "labels"), "`annotations` is missing"),
    ],
)
def test_invalid_file_is_explained(tmp_path, text, expected_message):
    (path := tmp_path / "labels.json").write_text(text)
    with pytest.raises(posetk.DataError, match=expected_message):
        read_dataset(path)
