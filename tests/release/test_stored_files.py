"""Files that users stored with an earlier release must work unchanged in this one.

`write_fixtures.py` wrote `data/VERSION/` with that release. Bundled models may be retrained, so
the poses of the classical configs are compared using the models in `trained/`, which never change.
The reporting threshold is part of a bundled model, so runs that use one pass `min_score=0`.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import posetk
from posetk.config import read_config
from posetk.formats.jsonl import read_jsonl as read_results
from posetk.io import read_yaml
from posetk.testing import checks_for
from tests.helpers import read_jsonl

DATA_DIRECTORY = Path(__file__).parent / "data"
ASTRONAUT_PATH = Path(__file__).parents[2] / "docs/astronaut.jpg"


def parametrize_paths(pattern):
    paths = sorted(DATA_DIRECTORY.glob(f"*/{pattern}"))
    assert paths, pattern
    return pytest.mark.parametrize(
        "path", paths, ids=lambda path: str(path.relative_to(DATA_DIRECTORY))
    )


def assert_contains(actual, expected, key="root"):
    """Assert that `actual` equals `expected`, except that its mappings may have more keys."""
    if isinstance(expected, dict):
        for name, value in expected.items():
            assert name in actual, f"{key}.{name}"
            assert_contains(actual[name], value, f"{key}.{name}")
    elif isinstance(expected, list):
        for index, (item, value) in enumerate(zip(actual, expected, strict=True)):
            assert_contains(item, value, f"{key}[{index}]")
    else:
        assert actual == expected, key


def compute_joint_errors(person, expected_joints):
    """Return the distance in pixels to each of `expected_joints`; inf for a missing joint."""
    return np.array(
        [
            np.hypot(person.joints[name].x - joint["x"], person.joints[name].y - joint["y"])
            if name in person.joints
            else np.inf
            for name, joint in expected_joints.items()
        ]
    )


@parametrize_paths("configs/*.yaml")
def test_resolved_config_keeps_its_options_and_runs(path, cameraman):
    stored_config = read_yaml(path)
    config = read_config(path).to_dict()
    assert_contains(config, stored_config)
    assert list(config["postprocessors"]) == list(stored_config["postprocessors"])
    assert posetk.load(path)(cameraman, person_height=520, min_score=0).people


@parametrize_paths("results/*.jsonl")
def test_results_are_read_without_loss(path):
    results = [
        result.model_dump(mode="json", by_alias=True, exclude_none=True)
        for result in read_results(path)
    ]
    assert_contains(results, read_jsonl(path))


@parametrize_paths("results/default.jsonl")
def test_results_with_run_record_are_evaluated(path, run_cli):
    joints = read_jsonl(path)[0]["people"][0]["joints"]
    keypoints = [value for joint in joints.values() for value in (joint["x"], joint["y"], 2)]
    labels = {
        "images": [{"id": 1, "file_name": "astronaut.jpg"}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "keypoints": keypoints}],
        "categories": [{"id": 1, "keypoints": list(joints)}],
    }
    Path("labels.json").write_text(json.dumps(labels))
    shutil.copy(ASTRONAUT_PATH, ".")
    evaluation = json.loads(run_cli("eval", path, "labels.json", "--json").stdout)
    assert evaluation["figures"]["pck"] == 100
    assert evaluation["provenance"] == json.loads(Path(f"{path}.run.json").read_text())


@parametrize_paths("results/default.jsonl")
def test_config_in_run_record_gives_a_similar_pose(path):
    config = json.loads(Path(f"{path}.run.json").read_text())["config"]
    joints = read_jsonl(path)[0]["people"][0]["joints"]
    # The other joints are hidden by the suit and the helmet, or are outside the image.
    names = ["nose", "left_eye", "right_eye", "neck", "left_shoulder", "right_shoulder"]
    person = posetk.load(config)(ASTRONAUT_PATH).people[0]
    errors = compute_joint_errors(person, {name: joints[name] for name in names})
    pck_radius = 0.2 * abs(joints["left_shoulder"]["y"] - joints["right_hip"]["y"])
    assert errors.max() < pck_radius


@parametrize_paths("trained/*/config.yaml")
def test_trained_models_give_a_similar_pose(path):
    expected_person = read_jsonl(path.with_name("expected.jsonl"))[0]["people"][0]
    person = posetk.load(path)(path.with_name("image.jpg"), person_height=150).people[0]
    errors = compute_joint_errors(person, expected_person["joints"])
    pck_radius = 0.07 * 150
    assert np.mean(errors < pck_radius) >= 0.8, errors


@parametrize_paths("trained/heatmap.npz")
def test_trained_network_loads_and_runs(path, astronaut):
    """Its weights are constants, so this tests the file's layout and its graphs, not a pose."""
    pipeline = posetk.load(
        path.parents[1] / "configs/default.yaml", {"likelihoods.heatmap.model": str(path)}
    )
    assert pipeline(astronaut).people == []
    assert pipeline(astronaut, box=(40, 20, 320, 480)).error is None


@parametrize_paths("plugins/*/__init__.py")
def test_scaffolded_plugin_passes_its_checks_and_runs(path, cameraman):
    for check in checks_for(path.parent.name, plugins=[path]):
        check()
    pipeline = posetk.load(path.with_name("config.yaml"), plugins=[path])
    assert pipeline(cameraman, person_height=520, min_score=0).people
