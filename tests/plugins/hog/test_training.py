import json
from pathlib import Path

import numpy as np

import posetk
from posetk.description import Description
from posetk.io.yaml_files import parse_yaml
from posetk.testing import write_dataset
from posetk_hog.training.filters import restore_untrained_filters

LIZARD_YAML = """
height: 120
joints: [snout, nape, rump, tail_tip, left_foot, right_foot]
mirror: [[left_foot, right_foot]]
parts:
  body: {start: nape, end: rump, length: 40}
  head: {parent: body, start: nape, end: snout, length: 22}
  tail: {parent: body, start: rump, end: tail_tip, length: 36}
  left_leg: {parent: body, start: rump, end: left_foot, length: 24}
  right_leg: {parent: body, start: rump, end: right_foot, length: 24}
"""


def evaluate_trained_config(run_cli, dataset, *arguments):
    result = run_cli("eval", "out/config.yaml", f"{dataset}:val", "--json", "--jobs", 1, *arguments)
    return json.loads(result.stdout)


def test_custom_skeleton_trains_and_runs_through_pictorial(run_cli, tmp_path):
    Path("lizard.yaml").write_text(LIZARD_YAML)
    Path("config.yaml").write_text(
        "extends: pictorial\nrepresentation: {skeleton: {file: lizard.yaml}}\n"
        "likelihoods: {hog: {views: 400}}"
    )
    skeleton = posetk.Skeleton(Description(**parse_yaml(LIZARD_YAML.encode(), "")))
    dataset = write_dataset(skeleton, tmp_path / "set", 60)
    assert "posetk train" in run_cli("run", "config.yaml", "set/photos/figure0001.jpg").stderr
    assert run_cli("train", "config.yaml", dataset, "--out", "out").exit_code == 0
    with_height = evaluate_trained_config(run_cli, dataset, "--person-height", 120)
    assert with_height["figures"]["limb_pcp_any"] > 50
    pcp_by_part = evaluate_trained_config(run_cli, dataset)["pcp_by_part"]
    assert min(pcp_by_part[part] for part in ("body", "head", "tail")) > 70


def test_boosted_learns_synthetic_people(run_cli, synthetic_dataset):
    options = "likelihoods.boosted={views: 120, trees: 8, stages: 1}"
    arguments = ["--only", "kinematic", "--only", "boosted", "--set", options, "--out", "out"]
    assert run_cli("train", "classic", synthetic_dataset, *arguments).exit_code == 0
    metrics = evaluate_trained_config(run_cli, synthetic_dataset, "--person-height", 150)
    assert metrics["figures"]["pcp"] > 70


def test_untrained_parts_keep_previous_filters_or_score_zero():
    model = {"parts": np.array(["a", "b", "c"]), "weights": np.ones((6, 4)), "biases": np.ones(6)}
    previous = {"parts": np.array(["b"]), "weights": np.full((2, 4), 7), "biases": np.full(2, 7)}
    kept_previous = restore_untrained_filters(model, previous, np.array([False, True, True]))
    assert kept_previous.tolist() == [False, True, False]
    assert model["biases"].tolist() == [1, 1, 7, 7, 0, 0]
    assert model["weights"][:, 0].tolist() == [1, 1, 7, 7, 0, 0]
