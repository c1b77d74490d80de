import numpy as np
import pytest

from posetk.metrics import compute_part_errors, compute_side_invariant_part_errors


@pytest.fixture
def ground_truth(skeleton):
    return np.random.default_rng(0).uniform(0, 200, (1, len(skeleton.joints), 2))


def test_part_error_is_the_worse_end_over_the_true_length(skeleton, ground_truth):
    joint = skeleton.joints.index
    ground_truth[0, [joint("left_elbow"), joint("left_wrist")]] = [[0, 0], [0, 20]]
    predicted = ground_truth.copy()
    predicted[0, [joint("left_elbow"), joint("left_wrist")]] = [[1, 0], [3, 24]]
    predicted[0, joint("head_top")] = np.nan
    ground_truth[0, joint("left_ankle")] = np.nan
    errors = dict(
        zip(skeleton.parts, compute_part_errors(skeleton, predicted, ground_truth)[0], strict=True)
    )
    assert errors["left_lower_arm"] == 0.25
    assert errors["torso"] == 0
    assert errors["head"] == np.inf
    assert np.isnan(errors["left_lower_leg"])


def test_side_invariant_errors_exchange_arms_and_legs_independently(skeleton, ground_truth):
    is_arm = [name.endswith(("shoulder", "elbow", "wrist")) for name in skeleton.joints]
    predicted = ground_truth[:, np.where(is_arm, skeleton.mirror_joints, np.arange(len(is_arm)))]
    assert np.count_nonzero(compute_part_errors(skeleton, predicted, ground_truth)) == 4
    assert not compute_side_invariant_part_errors(skeleton, predicted, ground_truth).any()
