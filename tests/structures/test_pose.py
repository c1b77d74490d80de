import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import posetk


@given(st.integers(0, 1000))
def test_joints_round_trip_through_parts(skeleton, seed):
    joints = np.random.default_rng(seed).uniform(0, 200, (3, 14, 2))
    assert skeleton.joints_of(skeleton.batch_of(joints)) == pytest.approx(joints, abs=0.01)


def test_torso_alone_gives_only_its_corner_joints(skeleton, synthetic_person):
    _, joints = synthetic_person
    pose = skeleton.batch_of(joints[None])
    pose.present[0, 1:] = False
    actual = skeleton.joints_of(pose)[0]
    is_known = np.isfinite(actual[:, 0])
    known_names = np.array(skeleton.joints)[is_known].tolist()
    assert known_names == ["left_shoulder", "right_shoulder", "left_hip", "right_hip"]
    assert actual[is_known] == pytest.approx(joints[is_known], abs=1.5)


@given(angle=st.floats(-3.2, 3.2), is_swapped=st.booleans())
def test_image_sides_rotate_with_the_torso(skeleton, synthetic_person, angle, is_swapped):
    rotation = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    expected = synthetic_person[1] @ rotation
    joints = expected[skeleton.mirror_joints] if is_swapped else expected
    joint_order, _ = skeleton.compute_image_side_order(joints[None])
    assert joints[joint_order[0]] == pytest.approx(expected)


def test_part_transform_follows_equation_2(skeleton):
    batch = posetk.Batch.empty(skeleton, 1, 2.0)
    batch.centre[0, 4] = 10, 20
    batch.angle[0, 4] = np.pi / 2
    batch.elongation[0, 4] = 0.75
    points = batch.to_photo(4, np.array([[1.0, 0], [0, 12]]))[0]
    assert points == pytest.approx(np.array([[10, 18], [28, 20]]), abs=1e-4)
    assert batch.ends()[0, 4, 1] == pytest.approx([28, 20], abs=1e-4)


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ("one: {start: a, end: c, length: 1}", "no joint 'c'"),
        ("one: {start: a, end: b, lenght: 1}", "Did you mean 'length'"),
        ("one: {start: a, end: b, length: 1, parent: two}", "must have no parent, got 'two'"),
        (
            "one: {start: a, end: b, length: 1}, two: {start: a, end: b, length: 1, parent: ome}",
            "must be an earlier part, got 'ome'. Did you mean 'one'",
        ),
    ],
)
def test_invalid_skeleton_file_is_rejected(tmp_path, parts, message):
    path = tmp_path / "skeleton.yaml"
    path.write_text(f"height: 9\njoints: [a, b]\nparts: {{{parts}}}")
    with pytest.raises(posetk.ConfigError, match=message):
        posetk.load("pictorial", {"representation.skeleton.file": str(path)})
