import numpy as np
import pytest

import posetk
from posetk.part_peaks import swap_sides
from posetk.ratios import MiningScene


@pytest.fixture
def sample(skeleton, synthetic_person):
    image, joints = synthetic_person
    return MiningScene(posetk.Scene(image, skeleton, skeleton.height), joints.copy())


def get_part_names(skeleton, mask):
    return {skeleton.parts[part] for part in np.flatnonzero(mask)}


def test_limbs_are_correct_under_either_side(skeleton, sample):
    is_correct, is_false = sample.label_parts(swap_sides(skeleton.batch_of(sample.joints[None])))
    assert is_correct.all()
    assert not is_false.any()


def test_duplicate_of_a_limb_is_false(skeleton, sample):
    pose = skeleton.batch_of(sample.joints[None])
    left, right = (skeleton.parts.index(f"{side}_lower_arm") for side in ("left", "right"))
    pose.set_parts((0, right), pose, (0, left))
    _, is_false = sample.label_parts(pose)
    assert get_part_names(skeleton, is_false) == {"right_lower_arm"}


def test_unlabeled_part_is_neither_correct_nor_false(skeleton, sample):
    pose = skeleton.batch_of(sample.joints[None])
    sample.joints[skeleton.joints.index("head_top")] = np.nan
    is_correct, is_false = sample.label_parts(pose)
    assert get_part_names(skeleton, ~is_correct) == {"head"}
    assert not is_false.any()


def test_every_part_in_a_background_is_false(skeleton, sample):
    pose = skeleton.batch_of(sample.joints[None])
    pose.present[0, 0] = False
    is_correct, is_false = MiningScene(sample.scene, None).label_parts(pose)
    assert not is_correct.any()
    np.testing.assert_array_equal(is_false, pose.present)
