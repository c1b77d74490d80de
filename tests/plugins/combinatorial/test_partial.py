import json

import numpy as np
import pytest
from PIL import Image, ImageDraw
from skimage import data

import posetk
from posetk.metrics import compute_part_errors
from posetk.testing import write_dataset

LEAF_PARTS = {"head", "left_lower_arm", "right_lower_arm", "left_lower_leg", "right_lower_leg"}

STANDING_JOINTS = {
    "head_top": (70, 20),
    "neck": (70, 41),
    "shoulder": (12, 46),
    "elbow": (24, 68),
    "wrist": (30, 91),
    "hip": (8, 91),
    "knee": (13, 126),
    "ankle": (16, 163),
}
"""For a left or right joint, x is the distance from the center line."""
PART_COLORS = {
    "torso": "firebrick",
    "head": "tan",
    "upper_arm": "firebrick",
    "lower_arm": "tan",
    "upper_leg": "navy",
    "lower_leg": "khaki",
}


@pytest.fixture
def standing_person(skeleton):
    """An image of a person with ordinary proportions and an ordinary pose, and their joints."""
    joints = []
    for name in skeleton.joints:
        x, y = STANDING_JOINTS[remove_side(name)]
        joints.append(({"left": 70 + x, "right": 70 - x}.get(name.partition("_")[0], x), y))
    joints = np.array(joints, float)
    image = Image.new("RGB", (140, 190), "seagreen")
    draw = ImageDraw.Draw(image)
    for name, endpoints in zip(skeleton.parts, skeleton.compute_endpoints(joints), strict=True):
        color = PART_COLORS[remove_side(name)]
        if name == "head":
            draw.circle(endpoints.mean(0).tolist(), 10, color)
        else:
            width = 26 if name == "torso" else 11 if "leg" in name else 7
            draw.line(endpoints.ravel().tolist(), color, width)
    return image, joints


def remove_side(name):
    return name.removeprefix("left_").removeprefix("right_")


@pytest.fixture(scope="module")
def partial():
    return posetk.load("partial")


@pytest.fixture(scope="module")
def grown():
    return posetk.load("grown")


def search_person(pipeline, image):
    """Return the searcher's estimate, before any reporting threshold."""
    (estimate,) = pipeline.run_stages(pipeline.create_scene(image, pipeline.skeleton.height))[0]
    return estimate


def find_correct_parts(estimate, joints):
    """Return the names of the present parts that satisfy strict PCP, with image sides."""
    skeleton = estimate.pose.skeleton
    truth = joints[skeleton.compute_image_side_order(joints[None])[0]]
    is_correct = compute_part_errors(skeleton, estimate.joints[None], truth)[0] <= 0.5
    return {skeleton.parts[part] for part in np.flatnonzero(is_correct & estimate.pose.present[0])}


def test_partial_reports_only_head_and_outer_limbs(partial, standing_person):
    image, joints = standing_person
    (person,) = partial(image, person_height=150).people
    assert set(person.parts) <= LEAF_PARTS
    assert len(find_correct_parts(search_person(partial, image), joints)) >= 3


@pytest.mark.parametrize("name", ["brick", "grass", "rocket"])
def test_partial_reports_nobody_in_images_without_people(partial, name):
    image = Image.fromarray(getattr(data, name)()).resize((240, 200))
    assert partial(image, person_height=150).people == []


def test_growth_adds_torso_and_upper_limbs(grown, standing_person):
    image, joints = standing_person
    correct_parts = find_correct_parts(search_person(grown, image), joints)
    assert "torso" in correct_parts
    assert len(correct_parts - LEAF_PARTS) >= 4


def test_growth_proposes_parts_behind_an_occluder(grown, skeleton, standing_person):
    image, joints = standing_person
    names = [f"{side}_{joint}" for side in ("left", "right") for joint in ("hip", "knee")]
    corners = joints[[skeleton.joints.index(name) for name in names]]
    top = corners[:, 1].min()
    bottom = corners[:, 1].max()
    ImageDraw.Draw(image).rectangle((0, top, image.width, bottom), "gray")
    estimate = search_person(grown, image)
    upper_legs = ["left_upper_leg", "right_upper_leg"]
    assert set(upper_legs) <= find_correct_parts(estimate, joints)
    assert {estimate.source[skeleton.parts.index(name)] for name in upper_legs} == {"inferred"}


def test_pairwise_likelihood_alone_is_rejected():
    with pytest.raises(posetk.ConfigError, match=r"single part.*only 'interpart'"):
        posetk.load("partial", ["likelihoods.boundary.enabled=false"])


def test_trained_partial_finds_synthetic_people(run_cli, skeleton, tmp_path):
    labels = write_dataset(skeleton, tmp_path / "dataset", 50)
    training_sizes = [
        "likelihoods.boundary.mining_images=12",
        "likelihoods.interpart.mining_images=8",
        "priors.pose_odds.mining_images=16",
        "postprocessors.calibration.images=3",
    ]
    options = [argument for size in training_sizes for argument in ("--set", size)]
    datasets = labels, labels.parent / "photos"
    result = run_cli("train", "partial", *datasets, "--out", "out", *options)
    assert result.exit_code == 0, result.stderr
    result = run_cli(
        "eval",
        "out/config.yaml",
        f"{labels}:val",
        *("--json", "--jobs", 1, "--person-height", 150),
    )
    metrics = json.loads(result.stdout)["figures"]
    assert metrics["precision"] > 75
    assert metrics["parts"] >= 3


def test_training_without_part_masks_is_rejected(run_cli, synthetic_dataset):
    result = run_cli("train", "partial", synthetic_dataset, "--out", "out", "--only", "boundary")
    assert "part masks" in result.stderr


def test_search_over_scales_does_not_depend_on_the_thread_count(monkeypatch, standing_person):
    pipeline = posetk.load("partial")
    results = []
    for thread_count in ("1", "2"):
        monkeypatch.setenv("POSETK_THREADS", thread_count)
        results.append(pipeline(standing_person[0], min_score=0).people)
    assert results[0]
    assert results[0] == results[1]
