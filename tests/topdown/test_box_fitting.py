import numpy as np
import pytest
from PIL import Image

from posetk.ops import compute_pairwise_iou
from posetk.topdown import Detection, KeypointPrediction
from posetk.topdown.box_fitting import fit_person_box

# The first is head_top.
JOINTS = np.array([(150, 104), *[(120, 200), (180, 288)] * 9]) - 0.5
PERSON = np.array([108.0, 100, 192, 300])


@pytest.fixture
def fit_box(default_pipeline):
    scene = default_pipeline.create_scene(Image.new("RGB", (400, 320)))

    def fit_corners(corners, joints=JOINTS, visibility=1.0):
        ones = np.ones(len(joints))
        prediction = KeypointPrediction(
            detection=Detection(np.array(corners, float), 0.5),
            log_ratios=None,
            peaks=joints[:, None],
            peak_log_ratios=None,
            peak_masses=ones[:, None],
            visibility=ones * visibility,
            in_image=ones,
            person_logit=0,
        )
        return fit_person_box(scene, prediction)

    return fit_corners


def test_box_that_fits_the_joints_is_kept(fit_box):
    assert fit_box(PERSON) == pytest.approx(PERSON)


@pytest.mark.parametrize("seed", range(10))
def test_perturbed_box_moves_toward_the_person(fit_box, seed):
    detected = PERSON + np.random.default_rng(seed).uniform(-15, 15, 4)
    before, after = compute_pairwise_iou(PERSON[None], np.array([detected, fit_box(detected)]))[0]
    assert after > before


def test_hidden_joint_does_not_extend_the_box(fit_box):
    joints = np.vstack([JOINTS[:-1], (260, 200)])
    assert fit_box(PERSON, joints, np.array([1] * 18 + [0.1])) == pytest.approx(PERSON)
    assert fit_box(PERSON, joints)[2] > 240


def test_box_keeps_the_legs_that_an_upper_body_skeleton_lacks(fit_box):
    assert fit_box(PERSON, np.minimum(JOINTS, 200)) == pytest.approx(PERSON)


def test_edge_on_the_image_border_does_not_move_inward(fit_box):
    assert fit_box((108, 100, 192, 320))[3] == 320
