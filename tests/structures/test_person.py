import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import posetk
from posetk.structures.person import STANDARD_JOINT_NAMES, compute_joint_angles


def create_joints(**positions):
    return {name: posetk.Joint(x=x, y=y) for name, (x, y) in positions.items()}


def test_standard_joint_names_are_the_default_skeletons(default_pipeline):
    assert default_pipeline.skeleton.joints == STANDARD_JOINT_NAMES


def test_each_angle_is_measured_at_its_joint():
    joints = create_joints(
        left_wrist=(20, -10),
        left_elbow=(10, 0),
        left_shoulder=(0, 0),
        left_hip=(0, 30),
        left_knee=(0, 50),
        left_ankle=(10, 40),
    )
    expected = {"left_elbow": 135, "left_shoulder": 90, "left_hip": 180, "left_knee": 45}
    assert compute_joint_angles(joints) == expected


@given(st.floats(-180, 180), st.floats(-180, 180), st.floats(1, 500))
def test_angle_is_invariant_to_rotation_scale_and_mirroring(angle, rotation, length):
    shoulder = 30 * np.exp(1j * np.radians(rotation))
    wrist = length * np.exp(1j * np.radians(rotation + angle))
    joints = create_joints(
        right_shoulder=(shoulder.real, shoulder.imag),
        right_elbow=(0, 0),
        right_wrist=(wrist.real, wrist.imag),
    )
    assert compute_joint_angles(joints) == {"right_elbow": pytest.approx(abs(angle), abs=0.051)}


def test_angle_with_a_zero_length_limb_is_absent():
    joints = create_joints(left_shoulder=(0, 0), left_elbow=(5, 5), left_wrist=(5, 5))
    assert compute_joint_angles(joints) == {}
