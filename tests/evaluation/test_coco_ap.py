import json
from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from posetk.datasets import read_dataset
from posetk.datasets.joints import COCO_JOINTS
from posetk.evaluation import RunOptions, create_source, evaluate_source
from posetk.metrics import oks

AP_METRICS = ("oks_ap", "oks_ap50", "oks_ap75")


def sample_case(seed, image_count=12):
    """Overlapping people, crowds, unlabeled people, tied scores, and over 20 detections in an image."""
    rng = np.random.default_rng(seed)
    image_ids = (rng.permutation(image_count) + 1).tolist()
    annotations = []
    detections = []
    for image_id in image_ids:
        base_pose = rng.uniform(100, 200, (17, 2))
        for _ in range(rng.integers(5)):
            pose = base_pose + rng.normal(0, 4, (17, 2)) + rng.choice([0, 400])
            kind = rng.choice(["person", "unlabeled", "crowd"], p=[0.7, 0.15, 0.15])
            flags = np.append(2, rng.integers(3, size=16)) * (kind == "person")
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image_id,
                    "category_id": 1,
                    "iscrowd": int(kind == "crowd"),
                    "keypoints": (np.column_stack([pose, flags]) * (flags[:, None] > 0))
                    .ravel()
                    .tolist(),
                    "num_keypoints": int(np.count_nonzero(flags)),
                    "bbox": [*(pose.mean(0) - 15), 30, 30],
                    "area": rng.uniform(3000, 9000),
                }
            )
        for _ in range(rng.choice([0, 1, 3, 6, 25])):
            pose = base_pose + rng.normal(0, rng.uniform(1, 8), (17, 2)) + rng.choice([0, 400])
            keypoints = np.column_stack([pose, np.ones(17)]).ravel().tolist()
            score = round(rng.uniform(), 1)
            detections.append(
                {"image_id": image_id, "category_id": 1, "keypoints": keypoints, "score": score}
            )
    labels = {
        "info": {},
        "images": [{"id": image_id, "file_name": f"image{image_id}.jpg"} for image_id in image_ids],
        "annotations": annotations,
        "categories": [{"id": 1, "name": "person", "keypoints": list(COCO_JOINTS)}],
    }
    return labels, detections


def evaluate_case(labels, detections):
    for image in labels["images"]:
        Path(image["file_name"]).touch()
    Path("labels.json").write_text(json.dumps(labels))
    Path("results.json").write_text(json.dumps(detections))
    return evaluate_source(create_source("results.json", read_dataset("labels.json"), RunOptions()))


def get_ap_values(result):
    return [result.metrics[name].value for name in AP_METRICS]


def evaluate_with_pycocotools(labels, detections):
    ground_truth = COCO()
    ground_truth.dataset = json.loads(json.dumps(labels))
    ground_truth.createIndex()
    evaluation = COCOeval(
        ground_truth, ground_truth.loadRes(json.loads(json.dumps(detections))), "keypoints"
    )
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return pytest.approx(100 * evaluation.stats[:3], abs=1e-9)


@pytest.fixture(autouse=True)
def _use_temporary_directory(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("seed", range(12))
def test_ap_equals_pycocotools(seed, monkeypatch):
    monkeypatch.setattr(oks, "_CHUNK_SIZE", 5)
    case = sample_case(seed)
    assert get_ap_values(evaluate_case(*case)) == evaluate_with_pycocotools(*case)


def test_weighted_ap_equals_pycocotools_on_repeated_images():
    labels, detections = sample_case(0)
    for index, detection in enumerate(detections):
        detection["score"] = (index * 37 % 1009) / 1009
    weights = np.random.default_rng(0).integers(3, size=len(labels["images"]))
    result = evaluate_case(labels, detections)
    values = [result.metrics[name].statistic(weights.astype(float)) for name in AP_METRICS]

    source_ids = np.repeat([image["id"] for image in labels["images"]], weights).tolist()

    def repeat_entries(entries):
        copies = [
            entry | {"image_id": image_id}
            for image_id, source_id in enumerate(source_ids)
            for entry in entries
            if entry["image_id"] == source_id
        ]
        return [entry | {"id": index} for index, entry in enumerate(copies, start=1)]

    images = [{"id": image_id} for image_id in range(len(source_ids))]
    repeated_labels = labels | {
        "images": images,
        "annotations": repeat_entries(labels["annotations"]),
    }
    assert values == evaluate_with_pycocotools(repeated_labels, repeat_entries(detections))


def test_ap_does_not_depend_on_the_order_of_the_joints():
    labels, detections = sample_case(1)
    expected = evaluate_with_pycocotools(labels, detections)
    labels["categories"][0]["keypoints"].reverse()
    for entry in (*labels["annotations"], *detections):
        entry["keypoints"] = np.reshape(entry["keypoints"], (17, 3))[::-1].ravel().tolist()
    assert get_ap_values(evaluate_case(labels, detections)) == expected


def test_ap_needs_an_area_or_a_box():
    labels, detections = sample_case(2)
    labels["annotations"] = [entry for entry in labels["annotations"] if entry["num_keypoints"]]
    for annotation in labels["annotations"]:
        annotation["bbox"][2:] = [100, annotation["area"] / 53]
    expected = evaluate_with_pycocotools(labels, detections)

    def evaluate_without(*keys):
        annotations = [
            {k: v for k, v in entry.items() if k not in keys} for entry in labels["annotations"]
        ]
        return evaluate_case(labels | {"annotations": annotations}, detections)

    assert get_ap_values(evaluate_without("bbox")) == expected
    assert get_ap_values(evaluate_without("area")) == expected
    assert "`area` or `bbox`" in evaluate_without("area", "bbox").omitted["oks_ap"]


def test_ap_without_detections_is_zero():
    labels, _ = sample_case(3)
    assert get_ap_values(evaluate_case(labels, [])) == [0, 0, 0]
