"""Adds COCO's OKS average precision to a result."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from posetk.datasets import Dataset
from posetk.datasets.joints import COCO_JOINTS
from posetk.evaluation.predictions import Predictions
from posetk.evaluation.results import EvaluationResult
from posetk.evaluation.skeletons import convert_to_image_sides
from posetk.metrics import oks
from posetk.structures.pose import Skeleton
from posetk.typing import FloatArray, IntArray

# For each metric, its OKS thresholds in words and as indices of OKS_THRESHOLDS.
_THRESHOLDS = {
    "oks_ap": ("0.5 to 0.95", range(10)),
    "oks_ap50": ("0.5", [0]),
    "oks_ap75": ("0.75", [5]),
}
AP_METRICS = tuple(_THRESHOLDS)
_AREA_PER_BOX_AREA = 0.53
"""The mean ratio of a person's segmentation area to their box's area in COCO."""


def add_ap_metrics(
    result: EvaluationResult, dataset: Dataset, skeleton: Skeleton, predictions: Predictions
) -> None:
    """Add AP_METRICS, if the labels have COCO's 17 joints, in any order, and people's sizes."""
    if reason := _find_omission_reason(dataset):
        result.omit_metrics(AP_METRICS, reason)
        return
    if any(not person.area for example in dataset.examples for person in example.people):
        result.notes.append(f"OKS takes {_AREA_PER_BOX_AREA} of the box where a label has no area")

    rows, image_indices = predictions.list_people()
    scores = predictions.scores[rows]
    if np.isnan(scores).any():
        result.notes.append("OKS AP ranks people without a score by their order in the image")
        scores = np.where(np.isnan(scores), 1 / (1 + _rank_within_images(image_indices)), scores)
    # pycocotools breaks ties by image id.
    order = np.lexsort((_rank_image_ids(dataset)[image_indices], -scores))
    ranks = _rank_within_images(image_indices[order])
    order = order[ranks < oks.MAX_DETECTIONS_PER_IMAGE]
    ranks = ranks[ranks < oks.MAX_DETECTIONS_PER_IMAGE]
    image_indices = image_indices[order]

    positions = predictions.joints[..., :2]
    is_converted = predictions.sides == "person" and dataset.examples[0].sides == "image"
    if is_converted:
        positions = convert_to_image_sides(skeleton, positions)
    columns = [predictions.joint_names.index(name) for name in COCO_JOINTS]
    # COCO results put a joint that is not reported at (0, 0).
    joints = np.nan_to_num(positions[rows[order, None], columns], copy=False)
    targets = _collect_targets(dataset)
    is_true_positive, is_false_positive = oks.match_detections(
        joints, image_indices, ranks, targets
    )
    labeled_image_indices = targets.image_indices[np.isfinite(targets.joints[..., 0]).any(1)]

    def compute_ap(thresholds: Sequence[int], image_weights: FloatArray) -> float:
        weights = image_weights.astype(int)[image_indices]
        positive_count = image_weights[labeled_image_indices].sum()
        precisions = [
            oks.compute_average_precision(
                weights * is_true_positive[index],
                weights * is_false_positive[index],
                positive_count,
            )
            for index in thresholds
        ]
        return 100 * sum(precisions) / len(precisions)

    sides = "the image's sides" if is_converted else "sides as reported"
    for name, (description, thresholds) in _THRESHOLDS.items():
        result.add_statistic(
            name,
            partial(compute_ap, thresholds),
            f"COCO's average precision at OKS {description}; {sides}",
            "none of COCO's joints is labeled",
        )


def _find_omission_reason(dataset: Dataset) -> str | None:
    labeled_names = dataset.joint_names
    if absent_names := [name for name in COCO_JOINTS if name not in labeled_names]:
        return f"the labels lack some of COCO's 17 joints: {', '.join(absent_names)}"
    if dataset.match_closest:
        return "the labels leave out some people, whose detections would count as false"
    for example in dataset.examples:
        if not all(_get_area(person.area, person.box) for person in example.people):
            return (
                f"OKS needs each person's `area` or `bbox`; one in {example.path.name} has neither"
            )
    return None


def _get_area(area: float | None, box: FloatArray | None) -> float:
    return area or (0 if box is None else _AREA_PER_BOX_AREA * box[2] * box[3])


def _collect_targets(dataset: Dataset) -> oks.OksTargets:
    counts = [len(example.people) + len(example.unlabeled_regions) for example in dataset.examples]
    targets = oks.OksTargets(
        image_indices=np.repeat(np.arange(len(counts)), counts),
        joints=np.full((sum(counts), len(COCO_JOINTS), 2), np.nan),
        areas=np.zeros(sum(counts)),
        boxes=np.zeros((sum(counts), 4)),
        is_crowd=np.zeros(sum(counts), bool),
    )
    row = 0
    for example in dataset.examples:
        for person in example.people:
            targets.joints[row] = person.get_points(COCO_JOINTS)
            targets.areas[row] = _get_area(person.area, person.box)
            targets.boxes[row] = 0 if person.box is None else person.box
            row += 1
        for region in example.unlabeled_regions:
            targets.areas[row] = _get_area(region.area, region.box)
            targets.boxes[row] = region.box
            targets.is_crowd[row] = region.is_crowd
            row += 1
    return targets


def _rank_image_ids(dataset: Dataset) -> IntArray:
    """Return each image's rank by id, or its index if the ids cannot be ordered."""
    image_ids = [example.key for example in dataset.examples]
    if set(map(type, image_ids)) in ({int}, {str}):
        return np.unique(np.array(image_ids), return_inverse=True)[1]
    return np.arange(len(image_ids))


def _rank_within_images(image_indices: IntArray) -> IntArray:
    """Return, for each entry, the number of earlier entries with the same image index."""
    order = np.argsort(image_indices, kind="stable")
    sorted_indices = image_indices[order]
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order)) - sorted_indices.searchsorted(sorted_indices)
    return ranks
