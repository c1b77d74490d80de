import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import posetk
from posetk.regions import compute_bhattacharyya, compute_color_bins
from posetk.training import scattered
from tests.regions import reference_equations as equations

seeds = st.integers(0, 2**32 - 1)
IMAGE_SIZE = 110
BINS = 8


@pytest.fixture(scope="module")
def likelihoods():
    return posetk.load("partial").objective.likelihoods


@pytest.fixture(scope="module")
def boundary(likelihoods):
    return likelihoods[0]


def make_overlapping_pose(skeleton, seed, center_range=(-10, IMAGE_SIZE + 10)):
    """Return a smooth random image, and a pose whose parts overlap each other and its border."""
    rng = np.random.default_rng(seed)
    image = Image.fromarray(rng.integers(256, size=(9, 9, 3), dtype=np.uint8))
    scene = posetk.Scene(image.resize((IMAGE_SIZE, IMAGE_SIZE)), skeleton, skeleton.height)
    pose = scattered(scene, rng, 1)
    pose.centre[:] = rng.uniform(*center_range, pose.centre.shape)
    pose.present[0] = rng.random(len(skeleton.parts)) < 0.7
    pose.layer[0] = rng.integers(4, size=len(skeleton.parts))
    pose.scale[:] = rng.uniform(0.92, 1.08)
    return scene, pose


def compute_reference_histograms(boundary, scene, pose, part):
    color_bins = compute_color_bins(scene.level(1), BINS)
    return equations.compute_histograms(boundary.templates, pose, part, color_bins)


@given(seed=seeds)
def test_boundary_matches_equations(boundary, skeleton, seed):
    scene, pose = make_overlapping_pose(skeleton, seed)
    expected = np.zeros(len(skeleton.parts))
    for part in np.flatnonzero(pose.present[0]):
        foreground, surround = compute_reference_histograms(boundary, scene, pose, part)
        coefficient = equations.compute_bhattacharyya(foreground, surround)
        log_ratio = equations.compute_sigmoid(coefficient, *boundary.curves[part])
        expected[part] = log_ratio * foreground.sum() / boundary.templates.masks[part].sum()
    assert boundary.score(scene, pose)[0] == pytest.approx(expected, abs=0.05)


@given(seed=seeds)
def test_interpart_matches_equations(likelihoods, skeleton, seed):
    boundary, interpart = likelihoods
    scene, pose = make_overlapping_pose(skeleton, seed, (20, IMAGE_SIZE - 20))
    actual = interpart.regions.compare_with_mirror_part(scene, pose, BINS).coefficient[0]
    expected = np.zeros(len(skeleton.parts))
    for part, mirror_part in enumerate(skeleton.mirror_parts):
        if part != mirror_part and pose.present[0, [part, mirror_part]].all():
            foreground, _ = compute_reference_histograms(boundary, scene, pose, part)
            mirror_foreground, _ = compute_reference_histograms(boundary, scene, pose, mirror_part)
            expected[part] = equations.compute_bhattacharyya(foreground, mirror_foreground)
    assert actual == pytest.approx(expected, abs=0.01)


@given(seed=seeds)
def test_weights_match_equations_and_sum_to_at_most_one(boundary, skeleton, seed):
    _, pose = make_overlapping_pose(skeleton, seed, (40, 70))
    for part in np.flatnonzero(pose.present[0]):
        weights = boundary.regions.compute_weights(pose, part)
        assert weights.min() >= -1e-6
        assert weights.sum(0).max() <= 1 + 1e-6
        points = pose.to_photo(part, boundary.regions.points[part][:2].T)[0]
        visibilities = equations.compute_visibilities(boundary.templates, pose, points)
        # A point halfway between two template pixels may round either way in float32.
        assert np.isclose(weights[0], visibilities[part], atol=1e-4).mean() > 0.99


@given(seed=seeds, shift=st.tuples(st.integers(0, 30), st.integers(0, 30)))
def test_scores_are_invariant_to_translation(likelihoods, skeleton, seed, shift):
    scene, pose = make_overlapping_pose(skeleton, seed, (45, 65))
    canvas = Image.new("RGB", (IMAGE_SIZE + 30, IMAGE_SIZE + 30))
    canvas.paste(scene.photo, shift)
    shifted_scene = posetk.Scene(canvas, skeleton, skeleton.height)
    shifted_pose = pose.copy()
    shifted_pose.centre[:] += shift
    for term in likelihoods:
        expected = term.score(scene, pose)
        assert term.score(shifted_scene, shifted_pose) == pytest.approx(expected, abs=0.05)


@given(seed=seeds)
def test_scores_are_invariant_to_mirroring(likelihoods, skeleton, seed):
    scene, pose = make_overlapping_pose(skeleton, seed)
    mirrored_image = scene.photo.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    mirrored_scene = posetk.Scene(mirrored_image, skeleton, skeleton.height)
    mirrored_pose = pose.copy()
    mirrored_pose.centre[..., 0] = IMAGE_SIZE - 1 - pose.centre[..., 0]
    mirrored_pose.angle[:] = -pose.angle
    for term in likelihoods:
        expected = term.score(scene, pose)
        assert term.score(mirrored_scene, mirrored_pose) == pytest.approx(expected, abs=0.05)


def test_chunks_and_mixed_levels_score_as_single_rows(likelihoods, skeleton, monkeypatch):
    monkeypatch.setattr("posetk.regions.histograms._MAX_PARTS_PER_CHUNK", 40)
    scene, _ = make_overlapping_pose(skeleton, 0)
    rng = np.random.default_rng(0)
    batch = scattered(scene, rng, 23)
    batch.scale[:] = rng.choice([0.6, 1, 2], len(batch))
    for term in likelihoods:
        expected = np.concatenate([term.score(scene, batch[row]) for row in range(len(batch))])
        np.testing.assert_allclose(term.score(scene, batch), expected, atol=1e-4)


def test_parts_outside_image_score_zero(likelihoods, skeleton):
    scene, pose = make_overlapping_pose(skeleton, 1, (500, 600))
    for term in likelihoods:
        np.testing.assert_array_equal(term.score(scene, pose), 0)


def test_templates_are_symmetric_with_surround_of_equal_area(boundary):
    templates = boundary.templates
    np.testing.assert_array_equal(templates.masks, templates.masks[..., ::-1])
    surround_areas = ((1 - templates.masks) * templates.support).sum((1, 2))
    assert surround_areas == pytest.approx(templates.masks.sum((1, 2)), rel=0.15)


def test_bhattacharyya_rejects_out_of_range_index():
    with pytest.raises(IndexError, match=r"\[0, 2\)"):
        compute_bhattacharyya(np.ones((2, 4)), np.array([0]), np.array([2]))
