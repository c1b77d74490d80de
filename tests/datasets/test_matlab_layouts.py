import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.io import savemat

import posetk
from posetk.datasets import read_dataset
from posetk.datasets.buffy import BUFFY_JOINTS, derive_joints
from tests.datasets.labels import write_images, write_json

STICKS = np.array(
    [
        [(50, 42), (50, 100)],
        [(35, 45), (25, 70)],
        [(65, 45), (75, 70)],
        [(25, 74), (20, 98)],
        [(75, 74), (98, 76)],
        [(50, 10), (50, 38)],
    ],
    float,
)
STICK_JOINTS = {
    "head_top": (50, 10),
    "neck": (50, 40),
    "right_shoulder": (35, 45),
    "right_elbow": (25, 72),
    "right_wrist": (20, 98),
    "left_shoulder": (65, 45),
    "left_elbow": (75, 72),
    "left_wrist": (98, 76),
    "left_hip": (np.nan, np.nan),
    "right_hip": (np.nan, np.nan),
}


def test_lsp_counts_from_one_and_flags_occluded_joints(tmp_path):
    joints = np.ones((3, 14, 2000))
    joints[:, 6, 1000] = (11, 21, 1)
    joints[2, 7, 1000] = 0
    savemat(tmp_path / "joints.mat", {"joints": joints})
    first = read_dataset(tmp_path).examples[0]
    assert first.path.name == "im1001.jpg"
    assert first.people[0].get_points(["right_wrist"]).tolist() == [[10, 20]]
    assert first.people[0].get_visibility(["right_wrist", "right_elbow"]).tolist() == [0, 1]
    splits = ("train", "val", "trainval", "all")
    sizes = [len(read_dataset(f"{tmp_path}:{split}").examples) for split in splits]
    assert sizes == [800, 200, 1000, 2000]


def test_lsp_extended_drops_unlabeled_joints_and_has_no_test_split(tmp_path):
    joints = np.ones((14, 3, 5))
    joints[0, :, 0] = (-7, 99, 0)
    savemat(tmp_path / "joints.mat", {"joints": joints})
    first = read_dataset(tmp_path, "trainval").examples[0]
    assert first.path == tmp_path / "images/im00001.jpg"
    assert np.isnan(first.people[0].xy[0]).all()
    with pytest.raises(posetk.DataError, match="no 'test' images"):
        read_dataset(tmp_path)


def test_hr_lspet_pairs_images_by_position(tmp_path):
    joints = np.ones((14, 3, 2))
    joints[0, :2, 1] = (31, 41)
    savemat(tmp_path / "joints.mat", {"joints": joints})
    write_images(tmp_path, "im00001.png", "im00004.png", "._im00001.png")
    second = read_dataset(tmp_path, "all").examples[1]
    assert second.path.name == "im00004.png"
    assert second.people[0].xy[0].tolist() == [30, 40]
    (tmp_path / "im00001.png").unlink()
    with pytest.raises(posetk.DataError, match="2 poses, but there are 1 images"):
        read_dataset(tmp_path, "all")


def test_image_parse(tmp_path):
    savemat(tmp_path / "labels.mat", {"ptsAll": np.ones((14, 2, 305))})
    examples = read_dataset(tmp_path).examples
    assert (len(examples), examples[0].path.name, examples[0].sides) == (205, "im0101.jpg", "image")


@pytest.mark.parametrize(
    ("variables", "expected_message"),
    [
        ({"points": np.ones((3, 14, 2))}, "no variable 'joints', only: points"),
        ({"joints": np.ones((3, 16, 2))}, r"got float64 \(3, 16, 2\)"),
        ({"joints": "text"}, "must be numbers"),
        (None, "cannot be read as a MATLAB file"),
    ],
)
def test_invalid_matlab_file_is_explained(tmp_path, variables, expected_message):
    savemat(path := tmp_path / "joints.mat", variables or {"joints": np.ones((3, 14, 2))})
    if variables is None:
        path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(posetk.DataError, match=expected_message):
        read_dataset(tmp_path)


@pytest.fixture
def buffy_directory(tmp_path):
    (tmp_path / "data").mkdir()
    lines = ["\ufeff63", *(" {} {} {} {} ".format(*stick.ravel()) for stick in STICKS + 1)]
    for episode in range(2, 7):
        path = tmp_path / f"data/buffy_s5e{episode}_sticks.txt"
        path.write_bytes("\r\n".join(lines).encode())
    return tmp_path


def test_buffy_with_joint_labels(buffy_directory):
    (buffy_directory / "labels").mkdir()
    for episode in range(2, 7):
        path = buffy_directory / f"labels/buffy_s5e{episode}_labels.mat"
        savemat(path, {"labels": np.full((10, 2, 1), 8)})
    examples = read_dataset(buffy_directory).examples
    assert [example.path.parent.name[9] for example in examples] == ["2", "5", "6"]
    assert examples[0].path.name == "000063.jpg"
    assert_array_equal(examples[0].people[0].sticks, STICKS)
    assert_array_equal(examples[0].people[0].xy, 7)


def test_buffy_with_sticks_only(buffy_directory):
    dataset = read_dataset(buffy_directory)
    person = dataset.examples[0].people[0]
    assert_array_equal(person.get_points(list(STICK_JOINTS)), list(STICK_JOINTS.values()))
    assert "derived from the sticks" in dataset.notes[0]


@given(st.lists(st.booleans(), min_size=6, max_size=6))
def test_derived_joints_do_not_depend_on_stick_direction(is_reversed):
    sticks = np.where(np.array(is_reversed)[:, None, None], STICKS[:, ::-1], STICKS)
    assert_array_equal(derive_joints(sticks), [STICK_JOINTS[name] for name in BUFFY_JOINTS])


def test_mpii_json(tmp_path):
    joints = np.arange(32.0).reshape(16, 2) + 1
    person = {"image": "a.jpg", "joints": joints.tolist(), "joints_vis": [0] + [1] * 15, "scale": 2}
    write_json(tmp_path / "annot/valid.json", [person, person | {"image": "b.jpg"}, person])
    write_json(tmp_path / "annot/train.json", [person | {"image": "c.jpg"}])
    write_images(tmp_path / "images", "a.jpg")
    dataset = read_dataset(tmp_path)
    first = dataset.examples[0]
    assert first.path == tmp_path / "images/a.jpg"
    assert [len(example.people) for example in dataset.examples] == [2, 1]
    assert_array_equal(
        first.people[0].get_points(["right_ankle", "neck", "head_top", "left_wrist"]),
        [(np.nan, np.nan), (16, 17), (18, 19), (30, 31)],
    )
    assert np.isnan(first.people[0].visible).all()


def test_mpii_matlab_release(tmp_path):
    empty = np.empty((0, 0))
    points = [
        {"id": 9, "x": 11, "y": 21, "is_visible": empty},
        {"id": 0, "x": 31, "y": 41, "is_visible": "0"},
        {"id": 15, "x": 51, "y": 61, "is_visible": 1},
    ]
    person = {"annopoints": {"point": points}, "scale": 2.0}
    annolist = [
        {"image": {"name": "a.jpg"}, "annorect": [person, {"annopoints": empty}]},
        {"image": {"name": "b.jpg"}, "annorect": {"annopoints": {"point": points[0]}}},
        {"image": {"name": "test.jpg"}, "annorect": {"scale": 2.0}},
        {"image": {"name": "empty.jpg"}, "annorect": empty},
    ]
    savemat(tmp_path / "mpii_human_pose_v1_u12_1.mat", {"RELEASE": {"annolist": annolist}})
    first, second = read_dataset(tmp_path).examples
    names = ["head_top", "right_ankle", "left_wrist"]
    assert_array_equal(first.people[0].get_points(names), [(10, 20), (30, 40), (50, 60)])
    assert_array_equal(first.people[0].get_visibility(names), [np.nan, 0, 1])
    assert second.path.name == "b.jpg"
