import json
import shlex
from pathlib import Path

import numpy as np
import pytest

import posetk
from tests.helpers import write_plugin_file

SATURATION_MEASURE = """
def measure(self, scene, batch):
    return -1000.0 * np.ptp(scene.sample(scene.pixels, batch.centre), axis=2)
"""


@pytest.fixture
def raw_likelihood_arguments(run_cli, tmp_path):
    """Write config.yaml with a RawLikelihood, and return the arguments that load its plugin."""
    Path("config.yaml").write_text(
        "representation: full_body\nlikelihoods: custom\npriors: kinematic\nsearcher: {tree: {angles: 4}}"
    )
    return "--plugin", write_plugin_file(tmp_path, SATURATION_MEASURE, "RawLikelihood")


@pytest.fixture
def headless_dataset(tmp_path, synthetic_dataset):
    """The synthetic dataset without `head_top` and `neck`, which COCO's joints lack."""
    labels = json.loads(synthetic_dataset.read_text())
    del labels["categories"][0]["keypoints"][:2]
    for annotation in labels["annotations"]:
        del annotation["keypoints"][:6]
    (tmp_path / "photos").symlink_to(synthetic_dataset.parent / "photos")
    (tmp_path / "headless.json").write_text(json.dumps(labels))
    return tmp_path / "headless.json"


def test_suggested_command_runs_a_trained_raw_likelihood(
    run_cli, synthetic_dataset, raw_likelihood_arguments
):
    image = synthetic_dataset.parent / "photos/figure0090.jpg"
    assert "posetk train" in run_cli("run", "config.yaml", image, *raw_likelihood_arguments).stderr
    arguments = "--only", "custom", "--out", "trained models", *raw_likelihood_arguments
    result = run_cli("train", "config.yaml", synthetic_dataset, *arguments)
    command = shlex.split(result.stderr.partition("Use it with: posetk")[2])
    command[command.index("IMAGE")] = image
    parts = run_cli(*command, "--person-height", 150).records[0]["people"][0]["parts"]
    log_ratios = [part["terms"]["custom"] for part in parts.values()]
    assert 1 < min(log_ratios) <= max(log_ratios) <= 8


def test_part_without_labels_scores_zero_in_a_new_model(
    run_cli, headless_dataset, raw_likelihood_arguments, synthetic_person
):
    arguments = "--only", "custom", "--out", "out", *raw_likelihood_arguments
    result = run_cli("train", "config.yaml", headless_dataset, *arguments)
    assert "score zero: head\n" in result.stderr
    pipeline = posetk.load("out/config.yaml", plugins=raw_likelihood_arguments[1:])
    image, joints = synthetic_person
    pose = pipeline.skeleton.batch_of(joints[None])
    scores = pipeline.objective.likelihoods[0].score(pipeline.create_scene(image), pose)[0]
    assert np.array(pipeline.skeleton.parts)[scores == 0].tolist() == ["head"]


def test_part_without_labels_keeps_its_previous_model(run_cli, headless_dataset):
    result = run_cli("train", "pictorial", headless_dataset, "--only", "kinematic", "--out", "out")
    assert "keep their previous model: head\n" in result.stderr
    before, after = (posetk.load(config) for config in ("pictorial", "out/config.yaml"))
    angles = [pipeline.objective.get_tree_factors().angles for pipeline in (before, after)]
    is_unchanged = np.equal(*angles).all((1, 2))
    assert np.array(after.skeleton.parts)[is_unchanged].tolist() == ["head"]


def test_existing_output_is_replaced_only_with_overwrite(run_cli, synthetic_dataset):
    command = "train", "pictorial", synthetic_dataset, "--only", "kinematic", "--out", "out"
    assert run_cli(*command).exit_code == 0
    assert "config.yaml exists" in run_cli(*command).stderr
    assert run_cli(*command, "--overwrite").exit_code == 0
    assert sorted(path.name for path in Path("out").iterdir()) == ["config.yaml", "kinematic.npz"]
