import json
from pathlib import Path

import numpy as np
import pytest

import posetk
from posetk.datasets import read_dataset
from posetk_occlusion_gpr.hypotheses import LimbPrior, LimbQuery, search_limbs
from posetk_occlusion_gpr.limbs import PoseContext, find_limbs


class RightwardLikelihood(posetk.Likelihood):
    """Gives strong evidence to any part that points right in the image."""

    name = "rightward"
    scores_parts_apart = True

    def score(self, scene, batch):
        return 200 * np.sin(batch.angle) * batch.present


@pytest.mark.parametrize("limb_index", [1, 2])
@pytest.mark.parametrize("is_occluded", [False, True])
def test_occluded_part_follows_the_prior_and_visible_part_its_evidence(
    skeleton, synthetic_person, limb_index, is_occluded
):
    image, joints = synthetic_person
    scene = posetk.Scene(image, skeleton, 150)
    objective = posetk.Objective([RightwardLikelihood(posetk.TermOptions(), skeleton)], [])
    estimate = objective.estimate(scene, skeleton.batch_of(joints[None]))
    context = PoseContext(scene, objective, estimate)
    limb = find_limbs(skeleton)[limb_index]
    frame = context.frames[limb.is_mirrored]
    raised_arm = frame.from_image(estimate.joints[limb.joints[0]] - np.outer(range(3), (0, 24)))
    prior = LimbPrior(raised_arm[None], np.ones(1))
    query = LimbQuery(limb, prior, np.array([is_occluded, False]))

    (hypotheses,) = search_limbs(context, [query])
    vectors = np.diff(frame.to_image(hypotheses.joints[hypotheses.seed_count]), axis=0)
    directions = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    expected = [(0, -1) if is_occluded else (1, 0), (1, 0)]
    np.testing.assert_allclose(directions, expected, atol=0.3)
    assert hypotheses.evidence[:, 0].any() != is_occluded


def run_rectifier(image, occlusion_threshold):
    overrides = {"postprocessors.occlusion_gpr.occlusion_threshold": occlusion_threshold}
    pipeline = posetk.load("rectified", overrides)
    scene = pipeline.create_scene(image, 520)
    searched, rectified, _ = (stage[0] for stage in pipeline.run_stages(scene))
    return searched, rectified, pipeline.objective.score_terms(scene, rectified.pose)


def test_moved_parts_that_are_not_classified_as_occluded_keep_their_evidence(cameraman):
    searched, rectified, terms = run_rectifier(cameraman, occlusion_threshold=1)
    assert (rectified.joints != searched.joints).any()
    assert rectified.original is searched
    assert "rectified" not in rectified.source
    np.testing.assert_allclose(rectified.evidence, terms["hog"][0], atol=1e-4)


def test_rectified_parts_have_moved_and_have_no_evidence(cameraman):
    searched, rectified, terms = run_rectifier(cameraman, occlusion_threshold=1e-9)
    is_rectified = rectified.source == "rectified"
    assert is_rectified.any()
    assert (rectified.pose.centre != searched.pose.centre).any(2)[0, is_rectified].all()
    assert not rectified.terms["hog"][is_rectified].any()
    np.testing.assert_allclose(rectified.terms["kinematic"], terms["kinematic"][0])
    layers = rectified.pose.layer[0]
    assert layers[is_rectified].min() > layers[~is_rectified].max()


@pytest.mark.parametrize("config", ["rectified", "classic"])
def test_calibration_runs_after_rectification_with_its_own_model(config):
    rectifier, calibration = posetk.load(config).postprocessors
    assert (rectifier.name, calibration.name) == ("occlusion_gpr", "calibration")
    assert calibration.options.model == Path(config)


def test_bundled_model_runs_on_the_upper_body(cameraman):
    pipeline = posetk.load("rectified", ["representation=upper_body"])
    searched, rectified, _ = pipeline.run_stages(pipeline.create_scene(cameraman, 520))
    assert np.isfinite(rectified[0].joints).all()
    assert (rectified[0].joints != searched[0].joints).any()


def test_hips_do_not_move_if_the_legs_are_truncated(cameraman):
    pipeline = posetk.load("rectified")
    searched = pipeline.run_stages(pipeline.create_scene(cameraman, 520))[0][0]
    hips = pipeline.skeleton.end_joints[0, 1]
    scene = pipeline.create_scene(cameraman, 520)
    scene.height = int(searched.joints[hips, 1].max()) + 10
    rectified = pipeline.postprocessors[0].revise(scene, pipeline.objective, searched)
    assert (rectified.joints != searched.joints).any()
    np.testing.assert_array_equal(rectified.joints[hips], searched.joints[hips])


def test_rectifier_learns_another_systems_errors(run_cli, synthetic_dataset):
    """In every other image, this system puts the left wrist on the neck, with low confidence."""
    with Path("other.jsonl").open("w") as file:
        for index, example in enumerate(read_dataset(synthetic_dataset).examples):
            person = example.people[0]
            joints = {
                name: {"x": x, "y": y, "confidence": 0.9}
                for name, (x, y) in zip(person.names, person.xy.tolist(), strict=True)
            }
            if index % 2:
                joints["left_wrist"] = joints["neck"] | {"confidence": 0.1}
            record = {"image": str(example.path), "people": [{"joints": joints}]}
            print(json.dumps(record), file=file)
    Path("other.yaml").write_text(
        "representation: full_body\nsearcher: {imported: {results: other.jsonl}}\n"
        "postprocessors: {occlusion_gpr: {people: 72}}"
    )
    assert run_cli("train", "other.yaml", synthetic_dataset, "--out", "fitted").exit_code == 0
    arguments = ["--data", f"{synthetic_dataset}:val", "--json"]
    before, after = json.loads(
        run_cli("compare", "other.jsonl", "fitted/config.yaml", *arguments).stdout
    )
    assert before["figures"]["pcp"] == 95
    assert after["figures"]["pcp"] > 97.5
