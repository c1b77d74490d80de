from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from posetk.components import FrameEstimates
from posetk_smoothing.options import SmoothingOptions
from posetk_smoothing.postprocessor import SmoothingPostprocessor
from posetk_smoothing.regression import smooth_joints

FPS = 30
FRAME_COUNT = 60


@pytest.fixture
def still(standing_joints):
    return np.tile(standing_joints + 200, (FRAME_COUNT, 1, 1))


@pytest.fixture
def smooth(skeleton):
    """Smooths one track given as an estimate, or None, for each frame."""

    def run(estimates, **options):
        frames = (
            FrameEstimates(None, index / FPS, [replace(estimate, track_id=1)] if estimate else [])
            for index, estimate in enumerate(estimates)
        )
        frames = SmoothingPostprocessor(SmoothingOptions(**options), skeleton).revise_video(frames)
        return [frame.estimates[0] if frame.estimates else None for frame in frames]

    return run


def stack_joints(estimates):
    return np.array([estimate.joints for estimate in estimates])


def add_noise(joints):
    return joints + np.random.default_rng(0).normal(0, 1.5, joints.shape)


def test_jitter_of_a_still_person_is_removed(smooth, make_estimate, still):
    noisy = add_noise(still)
    smoothed = stack_joints(smooth(map(make_estimate, noisy)))
    jitter_before, jitter_after = (
        np.diff(joints - joints[:, :1], axis=0).std() for joints in (noisy, smoothed)
    )
    assert jitter_after < 0.2 * jitter_before


def test_camera_shake_is_followed_without_lag(smooth, make_estimate, still):
    shaken = still + np.random.default_rng(1).normal(0, 20, (FRAME_COUNT, 1, 2))
    np.testing.assert_allclose(stack_joints(smooth(map(make_estimate, shaken))), shaken, atol=1)


@pytest.mark.parametrize("frequency", [0.3, 1, 2])
def test_swinging_limb_keeps_its_amplitude_and_phase(
    smooth, make_estimate, skeleton, still, frequency
):
    wrist = skeleton.joints.index("left_wrist")
    phasor = np.exp(2j * np.pi * frequency * np.arange(FRAME_COUNT) / FPS)
    still[:, wrist, 1] += 25 * phasor.imag
    smoothed = stack_joints(smooth(map(make_estimate, add_noise(still))))
    basis = np.column_stack([phasor.imag, phasor.real, np.ones(FRAME_COUNT)])
    in_phase, quadrature, _ = np.linalg.lstsq(basis, smoothed[:, wrist, 1])[0]
    assert in_phase == pytest.approx(25, rel=0.08)
    assert abs(np.arctan2(quadrature, in_phase)) / (2 * np.pi * frequency) < 1 / FPS


@given(st.complex_numbers(max_magnitude=10), st.integers(0, 1000))
def test_constant_velocity_is_reproduced_under_any_weights(velocity, seed):
    rng = np.random.default_rng(seed)
    times = np.arange(-20, 6) / FPS
    shape = rng.normal(size=6) + 1j * rng.normal(size=6)
    smoothed = smooth_joints(
        times, shape + velocity * times[:, None], rng.uniform(0.01, 1, (26, 6)), 1
    )
    np.testing.assert_allclose(smoothed, shape, atol=2e-3)


@pytest.mark.parametrize("displacement", [np.nan, 30], ids=["unknown", "misplaced"])
def test_hidden_joint_is_carried_and_never_seen(
    smooth, make_estimate, skeleton, still, displacement
):
    wrist = skeleton.joints.index("left_wrist")
    forearm = skeleton.parts.index("left_lower_arm")
    moving = still + 5 * np.arange(FRAME_COUNT)[:, None, None]
    estimates = [make_estimate(joints.copy()) for joints in moving]
    for estimate in estimates[30:38]:
        estimate.joints[wrist] += displacement
        estimate.confidence[wrist] = 0.3
        estimate.visibility[wrist] = 0.1 if displacement == 30 else 0.9
    smoothed = smooth(estimates)
    for index in range(30, 38):
        np.testing.assert_allclose(smoothed[index].joints[wrist], moving[index, wrist], atol=3)
        np.testing.assert_allclose(
            smoothed[index].pose.ends()[0, forearm, 1], moving[index, wrist], atol=3
        )
        assert smoothed[index].visibility[wrist] <= 0.1
        assert np.flatnonzero(smoothed[index].source == "inferred").tolist() == [forearm]
    assert set(smoothed[38].source) == {"detected"}


def test_unknown_joint_is_dropped_after_max_hidden_seconds(smooth, make_estimate, still):
    still[10:, -1] = np.nan
    is_known = np.isfinite(
        stack_joints(smooth(map(make_estimate, still), max_hidden_seconds=0.25))[:, -1, 0]
    )
    assert is_known.tolist() == [True] * 17 + [False] * (FRAME_COUNT - 17)


def test_only_short_gaps_are_filled_and_they_are_inferred(smooth, make_estimate, still):
    moving = still + 4 * np.arange(FRAME_COUNT)[:, None, None]
    estimates = [make_estimate(joints, box=(*joints[0], 50, 150)) for joints in moving]
    estimates[10:14] = [None] * 4
    estimates[30:40] = [None] * 10
    smoothed = smooth(estimates)
    assert smoothed[30:40] == [None] * 10
    for index in range(10, 14):
        np.testing.assert_allclose(smoothed[index].joints, moving[index], atol=1)
        np.testing.assert_allclose(smoothed[index].box[:2], moving[index, 0], atol=1)
        assert set(smoothed[index].source) == {"inferred"}
        assert smoothed[index].visibility.max() == 0


def test_brief_side_flip_is_undone(smooth, make_estimate, skeleton, still):
    flipped = still.copy()
    flipped[20:26] = still[20:26, skeleton.mirror_joints]
    np.testing.assert_allclose(stack_joints(smooth(map(make_estimate, flipped))), still, atol=0.1)


def test_wrong_sides_in_the_first_frames_do_not_persist(smooth, make_estimate, skeleton, still):
    flipped = still.copy()
    flipped[:10] = still[:10, skeleton.mirror_joints]
    np.testing.assert_allclose(
        stack_joints(smooth(map(make_estimate, flipped)))[20:], still[20:], atol=0.1
    )


def test_crossing_legs_keep_their_sides(smooth, make_estimate, skeleton, still):
    swing = np.sin(2 * np.pi * np.arange(FRAME_COUNT) / FPS)
    for index, name in enumerate(skeleton.joints):
        if amplitude := {"hip": 1, "knee": 15, "ankle": 30}.get(name.partition("_")[2]):
            still[:, index, 0] = 200 + amplitude * swing * (1 if "left" in name else -1)
    np.testing.assert_allclose(stack_joints(smooth(map(make_estimate, still))), still, atol=4)


def test_stride_survives_an_estimator_that_often_puts_both_ankles_on_one_foot(
    smooth, make_estimate, skeleton, still
):
    ankles = [skeleton.joints.index(name) for name in ("left_ankle", "right_ankle")]
    swing = 35 * np.sin(2 * np.pi * np.arange(FRAME_COUNT) / FPS)
    still[:, ankles, 0] = 200 + np.outer(swing, (1, -1))
    measured = add_noise(still)
    measured[::7, ankles[0]] = measured[::7, ankles[1]]
    confidence = np.full(len(skeleton.joints), 0.5)
    smoothed = stack_joints(
        smooth(make_estimate(joints, confidence=confidence) for joints in measured)
    )
    assert np.median(np.abs(smoothed - still)[:, ankles, 0]) < 3
