import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from posetk.datasets import read_dataset
from tests.helpers import read_jsonl


def exchange_sides(joints):
    def get_opposite(name):
        return name.replace("left", "right") if "left" in name else name.replace("right", "left")

    return {name: joints[get_opposite(name)] for name in joints}


def remove_wrists(joints):
    return {name: joint for name, joint in joints.items() if "wrist" not in name}


def capitalize_names(joints):
    return {name.replace("_", " ").title(): joint for name, joint in joints.items()}


def remove_probabilities(joints):
    return {name: {"x": joint["x"], "y": joint["y"]} for name, joint in joints.items()}


def write_records(path, records):
    Path(path).write_text("".join(json.dumps(record) + "\n" for record in records))


@pytest.mark.parametrize(
    ("transform", "sides", "expected"),
    [
        (
            dict,
            "person",
            {"pcp": 100, "pck": 100, "hidden_auc": 100, "confidence_ece": 0.2, "visibility_ece": 0},
        ),
        (
            remove_wrists,
            "person",
            {"pcp": 80, "limb_pcp": 75, "precision": 100, "parts": 7, "coverage": 700 / 9},
        ),
        (capitalize_names, "person", {"pcp": 100, "pck": 100}),
        (dict, "image", {"limb_pcp": 100}),
    ],
)
def test_metric_values(evaluate_json, write_results, synthetic_dataset, transform, sides, expected):
    output = evaluate_json(write_results("r.jsonl", transform, sides=sides), synthetic_dataset)
    assert {name: output["figures"][name] for name in expected} == pytest.approx(expected, abs=1e-3)
    assert output["sides"] == sides
    assert f"the {sides}'s sides" in output["definitions"]["pcp"]


def test_exchanged_sides_are_correct_only_where_the_two_joints_coincide(
    evaluate_json, write_results, synthetic_dataset
):
    is_within_radius = []
    for example in read_dataset(synthetic_dataset).examples:
        joints = dict(zip(example.people[0].names, example.people[0].xy, strict=True))
        radius = 0.2 * np.linalg.norm(joints["left_shoulder"] - joints["right_hip"])
        for name, position in exchange_sides(joints).items():
            if name.startswith(("left", "right")):
                is_within_radius.append(np.linalg.norm(position - joints[name]) <= radius)
    metrics = evaluate_json(write_results("r.jsonl", exchange_sides), synthetic_dataset)["figures"]
    assert metrics["pck"] == pytest.approx(100 * np.mean(is_within_radius), abs=1e-3)
    assert metrics["limb_pcp_any"] == 100


def test_label_is_matched_with_the_first_person_or_in_a_group_with_the_nearest(
    evaluate_json, write_results, write_labels, synthetic_dataset
):
    records = read_jsonl(write_results("r.jsonl"))
    for record in records:
        (person,) = record["people"]
        distant_joints = {
            name: joint | {"x": joint["x"] + 500} for name, joint in person["joints"].items()
        }
        record["people"] = [{"joints": distant_joints}, person]
    write_records("r.jsonl", records)
    assert evaluate_json("r.jsonl", synthetic_dataset)["figures"]["pcp"] == 0

    def add_people_without_joints(content):
        content["annotations"] += [
            annotation | {"id": 1000 + index, "keypoints": [0] * 42, "num_keypoints": 0}
            for index, annotation in enumerate(content["annotations"])
        ]

    assert (
        evaluate_json("r.jsonl", write_labels(add_people_without_joints))["figures"]["pcp"] == 100
    )


def test_missing_results_and_images_are_named_and_count_as_nobody(
    run_cli, write_results, synthetic_dataset
):
    shutil.copytree(synthetic_dataset.parent, "set")
    records = read_jsonl(write_results("r.jsonl", dataset="set/labels.json"))
    records[1] = {"image": records[1]["image"], "error": "out of memory"}
    write_records("r.jsonl", records[1:])
    Path("set/photos/figure0005.jpg").unlink()
    result = run_cli("eval", "r.jsonl", "set/labels.json")
    assert result.exit_code == 1
    assert "INCOMPLETE" in result.stdout
    for message in (
        "figure0001.jpg': the results lack it",
        "figure0002.jpg': out of memory",
        "figure0005.jpg",
    ):
        assert message in result.stderr
    metrics = json.loads(run_cli("eval", "r.jsonl", "set/labels.json", "--json").stdout)["figures"]
    assert metrics["pcp"] == pytest.approx(100 * 87 / 90, abs=1e-3)


@pytest.mark.parametrize("labels_have_sizes", [True, False])
def test_results_for_resized_images_are_not_evaluated(
    run_cli, write_results, write_labels, labels_have_sizes
):
    def set_sizes(content):
        for image in content["images"]:
            image["width"], image["height"] = Image.open(image["file_name"]).size
            if not labels_have_sizes:
                del image["width"], image["height"]

    result = run_cli(
        "eval", write_results("r.jsonl", width=4000, height=3000), write_labels(set_sizes)
    )
    assert result.exit_code == 1
    assert result.stderr.count("an image of 4000x3000 pixels") == 90


def set_flags(content, flag):
    for annotation in content["annotations"]:
        annotation["keypoints"][2::3] = [flag] * 14


def remove_right_hip(content):
    index = content["categories"][0]["keypoints"].index("right_hip")
    for annotation in content["annotations"]:
        annotation["keypoints"][3 * index : 3 * index + 3] = [0, 0, 0]


@pytest.mark.parametrize(
    ("edit", "transform", "name", "reason"),
    [
        (lambda content: set_flags(content, 1), dict, "hidden_pck", "do not distinguish"),
        (lambda content: set_flags(content, 2), dict, "hidden_auc", "do not distinguish"),
        (remove_right_hip, dict, "pck", "both left_shoulder and right_hip"),
        (dict, remove_probabilities, "confidence_ece", "no confidence"),
        (dict, remove_probabilities, "hidden_auc", "no visibility"),
        (dict, dict, "oks_ap", "nose, left_eye"),
    ],
)
def test_undefined_metric_is_omitted_with_the_reason(
    run_cli, write_results, write_labels, edit, transform, name, reason
):
    result = run_cli("eval", write_results("r.jsonl", transform), write_labels(edit), "--json")
    output = json.loads(result.stdout)
    assert result.exit_code == 0
    assert name not in output["figures"]
    assert reason in output["omitted"][name]
    assert reason in result.stderr


def test_joints_that_are_never_reported_are_noted(evaluate_json, write_results, synthetic_dataset):
    (note,) = evaluate_json(write_results("r.jsonl", remove_wrists), synthetic_dataset)["notes"]
    assert note.endswith("left_wrist, right_wrist")


def number_joints(content):
    content["categories"][0]["keypoints"] = [f"point{index}" for index in range(14)]


def remove_keypoints(content):
    for entry in (*content["categories"], *content["annotations"]):
        del entry["keypoints"]


def normalize_coordinates(joints):
    return {name: {"x": joint["x"] / 300, "y": joint["y"] / 300} for name, joint in joints.items()}


@pytest.mark.parametrize(
    ("edit", "transform", "message"),
    [
        (number_joints, dict, "point0, point1"),
        (remove_keypoints, dict, "no labeled joint"),
        (
            dict,
            lambda joints: {f"kp{i}": joint for i, joint in enumerate(joints.values())},
            "kp0, kp1",
        ),
        (dict, normalize_coordinates, "normalized"),
    ],
)
def test_input_that_would_give_wrong_values_is_rejected(
    run_cli, write_results, write_labels, edit, transform, message
):
    result = run_cli("eval", write_results("r.jsonl", transform), write_labels(edit))
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.parametrize(
    "manifest",
    [
        "{",
        "[]",
        '{"config": 3}',
        '{"config": {"representation": {}}}',
        '{"config": {"representation": {"full_body": {"x": 1}}}}',
    ],
)
def test_invalid_run_record_is_named(run_cli, write_results, synthetic_dataset, manifest):
    Path("r.jsonl.run.json").write_text(manifest)
    result = run_cli("eval", write_results("r.jsonl"), synthetic_dataset)
    assert result.exit_code == 2
    assert "r.jsonl.run.json" in result.stderr


@pytest.mark.parametrize(
    "option", [("--set", "seed=1"), ("--person-height", 0), ("--boxes", "r.jsonl")]
)
def test_run_options_are_rejected_for_stored_results(
    run_cli, write_results, synthetic_dataset, option
):
    result = run_cli("eval", write_results("r.jsonl"), synthetic_dataset, *option)
    assert result.exit_code == 2
    assert "apply to a config" in result.stderr


def test_boxes_are_passed_to_the_config(evaluate_json, write_labels, box_config):
    labels = write_labels(dict)
    assert evaluate_json(*box_config, labels)["figures"]["found"] == 0
    assert evaluate_json(*box_config, labels, "--boxes", labels)["figures"]["found"] == 100
    detections = [
        {"image_id": image_id, "category_id": 1, "bbox": [5, 5, 40, 40], "score": 0.9}
        for image_id in range(1, 10)
    ]
    Path("boxes.json").write_text(json.dumps(detections))
    output = evaluate_json(*box_config, labels, "--boxes", "boxes.json")
    assert output["figures"]["found"] == 10
    assert output["provenance"]["boxes"]["file"] == "boxes.json"


# The torso, the upper arms, the lower arms and the head: x1, y1, x2, y2, counted from 1.
STICKMAN = np.array(
    [
        [100, 60, 100, 160],
        [70, 60, 60, 110],
        [130, 60, 140, 110],
        [60, 110, 60, 160],
        [140, 110, 140, 160],
        [100, 10, 100, 50],
    ],
    float,
)


@pytest.fixture
def buffy_dataset(run_cli):
    """Four frames of episode 2, as the authors ship them."""
    for directory in ("buffy/data", "buffy/images/buffy_s5e2_original"):
        Path(directory).mkdir(parents=True)
    rows = "".join(" ".join(map(str, segment)) + "\n" for segment in STICKMAN)
    Path("buffy/data/buffy_s5e2_sticks.txt").write_text(
        "".join(f"{frame}\n{rows}" for frame in range(1, 5))
    )
    for episode in (5, 6):
        Path(f"buffy/data/buffy_s5e{episode}_sticks.txt").touch()
    for frame in range(1, 5):
        Image.new("RGB", (8, 8)).save(f"buffy/images/buffy_s5e2_original/{frame:06}.jpg")
    return "buffy"


def test_stickmen_metrics_of_the_kits_results(evaluate_json, buffy_dataset):
    window = [44, 10, 156, 110]
    wrong_lower_arms = STICKMAN.copy()
    wrong_lower_arms[3:5] += 40

    def make_stickman(segments, corners=window):
        return {"coor": segments.T, "det": corners}

    people_by_frame = [
        [make_stickman(STICKMAN[:, [2, 3, 0, 1]])],
        [make_stickman(wrong_lower_arms), make_stickman(STICKMAN)],
        [make_stickman(STICKMAN + 300, np.add(window, 300)), make_stickman(STICKMAN)],
        [make_stickman(STICKMAN, [44, 10, 90, 110])],
    ]
    frames = [
        {"episode": 2, "frame": frame, "stickmen": np.array(people, object)}
        for frame, people in enumerate(people_by_frame, start=1)
    ]
    savemat("results.mat", {"results": np.array(frames, object)})
    output = evaluate_json("results.mat", buffy_dataset)
    expected = {
        "detection_rate": 75,
        "stickmen_pcp": 100 * 16 / 18,
        "stickmen_overall": 100 * 16 / 24,
        "found": 100,
    }
    assert output["figures"] == pytest.approx(expected, abs=1e-3)
    assert "no direction" in output["omitted"]["pcp"]


def test_stickmen_metrics_of_joints_accept_a_torso_without_hips(evaluate_json, buffy_dataset):
    torso, right_arm, left_arm, right_forearm, left_forearm, head = (
        (STICKMAN - 1).reshape(6, 2, 2).tolist()
    )
    positions = {
        "head_top": head[0],
        "neck": head[1],
        "right_shoulder": right_arm[0],
        "right_elbow": right_arm[1],
        "right_wrist": right_forearm[1],
        "left_shoulder": left_arm[0],
        "left_elbow": left_arm[1],
        "left_wrist": left_forearm[1],
    }
    joints = {name: {"x": x, "y": y} for name, (x, y) in positions.items()}
    parts = {"torso": {"start": torso[0], "end": torso[1]}}
    people_by_frame = [
        [{"joints": joints, "parts": parts}],
        [{"joints": remove_wrists(joints), "parts": parts}],
        [{"joints": joints}],
        [],
    ]
    write_records(
        "r.jsonl",
        (
            {"image": f"{frame:06}.jpg", "sides": "image", "people": people}
            for frame, people in enumerate(people_by_frame, start=1)
        ),
    )
    metrics = evaluate_json("r.jsonl", buffy_dataset)["figures"]
    assert metrics["detection_rate"] == 50
    assert metrics["stickmen_overall"] == pytest.approx(100 * 10 / 24, abs=1e-3)
