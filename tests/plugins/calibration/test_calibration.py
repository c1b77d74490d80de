from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import posetk
from posetk.config import read_config
from posetk.datasets import Annotation, Example
from posetk.metrics import compute_calibration_error
from posetk.ops import logit, sigmoid
from posetk.pipeline import build_components
from posetk_calibration.features import compute_log_search_area
from posetk_calibration.options import CalibrationOptions
from posetk_calibration.postprocessor import CalibrationPostprocessor
from posetk_calibration.samples import Sample, Search, iter_searches
from posetk_calibration.training import fit_joint_regressions, fit_score_regressions

X_AXIS = np.array([1, 0])


def create_estimate(skeleton, joints, evidence):
    evidence = np.broadcast_to(evidence, len(skeleton.parts)).astype(float)
    return posetk.Estimate.from_pose(skeleton.batch_of(joints[None]), {"term": evidence}, evidence)


def load_calibration(skeleton, model, **options):
    calibration = CalibrationPostprocessor(CalibrationOptions(**options), skeleton)
    calibration.load(model)
    return calibration


def create_scene(skeleton, size=(200, 200), person_height=None):
    return posetk.Scene(Image.new("RGB", size), skeleton, person_height)


@pytest.fixture(scope="module")
def searches(skeleton, synthetic_person):
    """People with evidence near 3 a part, and backgrounds near 0 with a height and 1 without.

    A joint is correct with log odds of half its evidence, and visible with probability 0.8.
    """
    rng = np.random.default_rng(0)
    scene = create_scene(skeleton)
    searches = []
    for index in range(800):
        has_height = index % 2 == 1
        is_background = index % 4 >= 2
        mean = float(not has_height) if is_background else 3
        evidence = rng.normal(mean, 2, len(skeleton.parts))
        estimate = create_estimate(skeleton, synthetic_person[1], evidence)
        sample = Sample(
            estimate, compute_log_search_area(scene, estimate), float(not is_background)
        )
        if not is_background:
            draws = rng.random((2, len(skeleton.joints)))
            is_correct = draws[0] < sigmoid(logit(estimate.confidence) / 2)
            sample = replace(sample, is_correct=is_correct, is_visible=draws[1] < 0.8)
        searches.append(Search([sample], has_height, is_background))
    return searches


@pytest.fixture(scope="module")
def model(skeleton, searches):
    samples = [search.samples[0] for search in searches]
    return fit_joint_regressions(skeleton, samples) | fit_score_regressions(skeleton, searches, 0.1)


def test_joint_probabilities_match_their_frequencies(skeleton, searches, model):
    calibration = load_calibration(skeleton, model)
    scene = create_scene(skeleton)
    samples = [search.samples[0] for search in searches if not search.is_background]
    revised = [calibration.revise(scene, None, sample.estimate) for sample in samples]
    is_correct = np.ravel([sample.is_correct for sample in samples])
    before = np.ravel([sample.estimate.confidence for sample in samples])
    after = np.ravel([estimate.confidence for estimate in revised])
    assert compute_calibration_error(before, is_correct) > 0.08
    assert compute_calibration_error(after, is_correct) < 0.02
    assert np.mean([estimate.visibility for estimate in revised]) == pytest.approx(0.8, abs=0.02)
    np.testing.assert_array_equal(revised[0].joints, samples[0].estimate.joints)


@pytest.mark.parametrize("person_height", [None, 150])
@pytest.mark.parametrize(("is_background", "expected_rate"), [(True, 0.1), (False, 0.98)])
def test_threshold_gives_the_false_positive_rate(
    skeleton, searches, model, person_height, is_background, expected_rate
):
    calibration = load_calibration(skeleton, model)
    scene = create_scene(skeleton, person_height=person_height)
    scores = [
        calibration.revise(scene, None, search.samples[0].estimate).score
        for search in searches
        if (search.is_background, search.has_height) == (is_background, person_height is not None)
    ]
    rate = np.mean(np.array(scores) >= calibration.get_min_score(scene))
    assert rate == pytest.approx(expected_rate, abs=0.025)


def test_score_falls_with_the_area_searched(skeleton, synthetic_person, model):
    calibration = load_calibration(skeleton, model)
    estimate = create_estimate(skeleton, synthetic_person[1], 2)
    small, large = (
        calibration.revise(create_scene(skeleton, (side, side), 150), None, estimate).score
        for side in (200, 2000)
    )
    assert logit(large) < logit(small) - 2


def test_score_of_a_moved_estimate_is_that_of_its_original(skeleton, synthetic_person, model):
    calibration = load_calibration(skeleton, model)
    scene = create_scene(skeleton)
    original = create_estimate(skeleton, synthetic_person[1], 3)
    moved = replace(create_estimate(skeleton, synthetic_person[1], 0), original=original)
    expected, revised = (calibration.revise(scene, None, item) for item in (original, moved))
    assert revised.score == expected.score
    assert (revised.confidence < expected.confidence).all()


def test_score_false_keeps_the_score_and_has_no_threshold(skeleton, synthetic_person, model):
    calibration = load_calibration(skeleton, model, score=False)
    scene = create_scene(skeleton)
    estimate = replace(create_estimate(skeleton, synthetic_person[1], 0), score=0.123)
    assert calibration.revise(scene, None, estimate).score == 0.123
    assert calibration.get_min_score(scene) == 0


def test_v0_1_model_gives_its_original_probabilities(skeleton, synthetic_person):
    model = {
        "joints": np.array(skeleton.joints),
        "slopes": np.array([[0.5, 0, 0.25, 0.1], [0, -0.5, 0, 0]]),
        "offsets": np.ones((2, len(skeleton.joints))),
        "score": np.array([0.3, 0.2, -1]),
    }
    calibration = load_calibration(skeleton, model)
    scene = create_scene(skeleton)
    revised = calibration.revise(scene, None, create_estimate(skeleton, synthetic_person[1], 2))
    assert revised.confidence == pytest.approx(sigmoid(0.85 * 2 + 1), abs=1e-4)
    assert revised.visibility == pytest.approx(0.5, abs=1e-4)
    assert revised.score == pytest.approx(sigmoid(0.3 * 20 / 10 + 0.2 * 2 - 1))
    assert calibration.get_min_score(scene) == 0


def test_every_labeled_person_of_a_group_is_a_sample(tmp_path, skeleton, synthetic_person):
    """The third person is 30 pixels tall, and the fourth estimate is of nobody."""
    joints = synthetic_person[1]
    people = [joints, joints + 200 * X_AXIS, joints / 5 + 500 * X_AXIS]

    class FixedSearcher(posetk.Searcher):
        name = "fixed"
        knows_sides = True

        def search(self, scene, objective):
            return [
                create_estimate(skeleton, xy, 1) for xy in [*people[::-1], joints + 700 * X_AXIS]
            ]

    Image.new("RGB", (900, 200)).save(tmp_path / "group.png")
    annotations = tuple(Annotation(skeleton.joints, xy, np.ones(len(xy))) for xy in people)
    example = Example(tmp_path / "group.png", annotations, is_fully_labeled=True)
    config = read_config("pictorial")
    components = [build_components(config)[0], FixedSearcher(posetk.Options(), skeleton)]
    training = posetk.Training([[]], [[example]], config, components, Path())
    (search,) = iter_searches(training, CalibrationOptions(hints=False))
    assert [sample.is_person for sample in search.samples] == [1, 1, 1, 0]
    assert np.all([sample.is_correct for sample in search.samples[:3]])
