import json
from pathlib import Path

import numpy as np
import pytest

import posetk
from posetk.components import read_model
from posetk_kinematic.separation import SeparationOptions, SeparationPrior
from tests.helpers import get_bundled_model_path


@pytest.fixture
def headless_dataset(synthetic_dataset):
    """The synthetic dataset without `neck` and `head_top`, which COCO's 17 joints lack."""
    content = json.loads(Path(synthetic_dataset).read_text())
    names = content["categories"][0]["keypoints"]
    kept = [index for index, name in enumerate(names) if name not in ("neck", "head_top")]
    content["categories"][0]["keypoints"] = [names[index] for index in kept]
    for annotation in content["annotations"]:
        keypoints = np.reshape(annotation["keypoints"], (-1, 3))
        annotation["keypoints"] = keypoints[kept].ravel().tolist()
    path = Path(synthetic_dataset).with_name("headless.json")
    path.write_text(json.dumps(content))
    return path


def test_unlabeled_part_keeps_its_previous_factors(run_cli, headless_dataset, skeleton):
    result = run_cli("train", "pictorial", headless_dataset, "--only", "kinematic", "--out", "out")
    assert result.exit_code == 0
    assert "keep their previous model: head" in " ".join(result.stderr.split())
    trained = read_model(Path("out/kinematic.npz"), "kinematic")[0]
    bundled = read_model(get_bundled_model_path("pictorial", "kinematic"), "kinematic")[0]
    is_unchanged = (trained["image_angles"] == bundled["image_angles"]).all((1, 2))
    assert np.array(skeleton.parts)[is_unchanged].tolist() == ["head"]


def test_unlabeled_part_without_previous_model_scores_zero(
    run_cli, headless_dataset, skeleton, synthetic_person
):
    arguments = ["--only", "kinematic", "--set", "priors.kinematic.model=none", "--out", "out"]
    result = run_cli("train", "pictorial", headless_dataset, *arguments)
    assert "score zero: head" in " ".join(result.stderr.split())
    (prior,) = posetk.load("out/config.yaml").objective.priors
    scores = prior.score(skeleton.batch_of(synthetic_person[1][None]))
    assert scores[0, skeleton.parts.index("head")] == pytest.approx(0, abs=1e-3)


def test_separation_penalizes_only_coinciding_mirror_parts(skeleton):
    batch = posetk.Batch.empty(skeleton)
    batch.present[:] = True
    batch.centre[0, :, 0] = 100 * np.arange(len(skeleton.parts))
    legs = [skeleton.parts.index(f"{side}_lower_leg") for side in ("left", "right")]
    batch.centre[0, legs] = 0
    expected = np.zeros(len(skeleton.parts))
    expected[legs] = -1
    scores = SeparationPrior(SeparationOptions(), skeleton).score(batch)
    assert scores[0] == pytest.approx(expected)
