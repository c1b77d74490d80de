import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

import posetk
from posetk.testing import draw_synthetic_person
from posetk.training import scattered
from posetk_anchor_box.odds import Odds
from posetk_anchor_box.training import Hypotheses, fit_odds

seeds = st.integers(0, 2**32 - 1)


@pytest.fixture(scope="module")
def objective():
    return posetk.load("partial").objective


@pytest.fixture(scope="module")
def poses(skeleton):
    rng = np.random.default_rng(0)
    return skeleton.batch_of(np.array([draw_synthetic_person(skeleton, rng)[2] for _ in range(20)]))


def perturb_poses(poses, seed):
    """Return `poses` with displaced parts, some of them absent, at other scales."""
    rng = np.random.default_rng(seed)
    batch = poses.copy()
    batch.centre[:] += rng.normal(0, 4, batch.centre.shape)
    batch.present[:] = rng.random(batch.present.shape) < rng.random((len(batch), 1))
    batch.scale[:] *= rng.uniform(0.9, 1.1, len(batch))
    return batch


@given(seed=seeds)
def test_anchor_box_matches_pairwise_bounds(objective, poses, seed):
    anchor_box = objective.priors[0]
    batch = perturb_poses(poses, seed)
    endpoints = batch.ends() / batch.scale[:, None, None, None]
    # Row, first part, second part, the first's endpoint, the second's endpoint, axis.
    offsets = endpoints[:, None, :, None] - endpoints[:, :, None, :, None]
    low, high = np.moveaxis(anchor_box.bounds.reshape(*offsets.shape[1:], 2), -1, 0)
    is_outside = ((offsets < low) | (offsets > high)).any((3, 4, 5))
    is_pair = np.triu(batch.present[:, :, None] & batch.present[:, None], 1)
    expected = np.where((is_outside & is_pair).any(1), -np.inf, 0)
    np.testing.assert_array_equal(anchor_box.score(batch), expected)


def test_priors_allow_true_poses_and_prefer_them_to_random_ones(objective, skeleton, poses):
    true_poses = poses.copy()
    scene = posetk.Scene(Image.new("RGB", (100, 150)), skeleton, skeleton.height)
    random_poses = scattered(scene, np.random.default_rng(0), 200)
    for batch in (true_poses, random_poses):
        batch.present[:, skeleton.parents[1:]] = False
    true_scores = objective.prior(true_poses)
    # The bounds are quantiles, so they exclude a few true poses.
    assert np.isfinite(true_scores).mean() >= 0.9
    assert np.median(true_scores) > objective.prior(random_poses).max()


def test_density_is_the_marginal_of_the_mixture(objective, poses):
    density = objective.priors[1].density
    batch = perturb_poses(poses, 0)
    batch.present[0] = False
    expected = np.zeros(len(batch))
    for row in np.flatnonzero(batch.present.any(1)):
        # Each row of `projection` is a present coordinate minus the first endpoint's.
        selection = np.eye(density.means.shape[1])[np.repeat(batch.present[row], 4)]
        projection = selection[2:] - np.tile(selection[:2], (len(selection) // 2 - 1, 1))
        displacements = projection @ batch.ends()[row].ravel() / batch.scale[row]
        log_densities = [
            multivariate_normal.logpdf(
                displacements, projection @ mean, projection @ covariance @ projection.T
            )
            for mean, covariance in zip(density.means, density.covariances, strict=True)
        ]
        expected[row] = logsumexp(log_densities, b=density.weights)
    np.testing.assert_allclose(density.compute_log_density(batch), expected, rtol=1e-3)


@given(seed=seeds, factor=st.floats(0.3, 8), shift=st.floats(-2000, 2000))
def test_odds_are_invariant_to_translation_and_scale(objective, poses, seed, factor, shift):
    pose_odds = objective.priors[1]
    batch = perturb_poses(poses, seed)
    transformed = batch.copy()
    transformed.centre[:] = factor * batch.centre + shift
    transformed.scale[:] *= factor
    np.testing.assert_allclose(pose_odds.score(transformed), pose_odds.score(batch), atol=0.01)


@pytest.mark.parametrize(("min_precision", "is_arm_reported"), [(0.15, True), (0.5, False)])
def test_odds_report_a_part_only_above_min_precision(skeleton, min_precision, is_arm_reported):
    """Every scene offers a correct head, alone or with an arm that is correct in 30% of them."""
    part_count = len(skeleton.parts)
    arm = skeleton.parts.index("left_lower_arm")
    present = np.zeros((2, part_count), bool)
    present[:, skeleton.parts.index("head")] = True
    present[1, arm] = True
    hypotheses = [
        Hypotheses(
            other_scores=np.array([3.0, 5.0]),
            log_densities=np.array([-5.0, -15.0]),
            present=present,
            correct_counts=np.array([1, 1 + is_correct]),
            false_counts=np.array([0, 1 - is_correct]),
        )
        for is_correct in (np.arange(100) < 30).astype(int)
    ]
    odds = fit_odds(skeleton, hypotheses, Odds(0.5, 0, np.full(part_count, 3.0)), min_precision)
    priors = odds.compute_contributions(hypotheses[0].log_densities, present).sum(1)
    without_arm, with_arm = hypotheses[0].other_scores + priors
    assert (with_arm > without_arm) == is_arm_reported
