"""Evaluates one source: collects its predictions, matches them, and computes the metrics."""

import numpy as np

from posetk.datasets import Dataset
from posetk.datasets.joints import COCO_JOINTS
from posetk.errors import DataError
from posetk.evaluation.coco_ap import AP_METRICS, add_ap_metrics
from posetk.evaluation.keypoints import (
    JOINT_METRICS,
    PART_METRICS,
    add_joint_metrics,
    add_part_metrics,
)
from posetk.evaluation.matching import match_predictions
from posetk.evaluation.predictions import Predictions, collect_predictions
from posetk.evaluation.results import EvaluationResult, Ratio
from posetk.evaluation.skeletons import load_skeleton
from posetk.evaluation.sources import PredictionSource
from posetk.evaluation.stickmen import add_stickmen_metrics
from posetk.formats.keypoints import get_exported_joints
from posetk.structures.pose import Skeleton


def evaluate_source(source: PredictionSource) -> EvaluationResult:
    """Return every metric that the labels and the results define, and the reasons for the others.

    Raises:
        DataError: The labels or the results would give wrong values.
    """
    dataset = source.dataset
    skeleton = source.load_skeleton()
    if get_exported_joints(skeleton) == COCO_JOINTS:
        # Every human skeleton is evaluated on the full body, so that the metrics are comparable.
        skeleton = load_skeleton()
    dataset.check_joint_names(skeleton.joints)
    if not dataset.joint_names and any(example.unlabeled_regions for example in dataset.examples):
        raise DataError(
            f"{dataset.source}: its people have boxes, but no labeled joint to evaluate"
        )

    result = compute_metrics(
        source.label,
        dataset,
        skeleton,
        collect_predictions(dataset, skeleton, source.iter_results()),
    )
    result.provenance = source.get_provenance()
    if seconds := source.get_seconds():
        result.add_value(
            "ms",
            1000 * float(np.median(seconds)),
            "median milliseconds from file to result; a worker has one thread, --jobs 1 has all",
        )
    return result


def compute_metrics(
    label: str, dataset: Dataset, skeleton: Skeleton, predictions: Predictions
) -> EvaluationResult:
    """Return the metrics of `predictions` on `dataset`, under the name `label`."""
    instances = match_predictions(dataset, skeleton, predictions)
    result = EvaluationResult(
        label=label,
        dataset_name=f"{dataset.name}:{dataset.split}",
        image_count=len(dataset.examples),
        sides=instances.sides,
        missing=predictions.missing,
        notes=list(dataset.notes),
    )
    if not len(instances.image_indices):
        result.omit_metrics((*PART_METRICS, *JOINT_METRICS, *AP_METRICS), "no joint is labeled")
    else:
        if predictions.stickmen:
            reason = "the Buffy kit's segments have no direction, so they give no joints"
            result.omit_metrics((*PART_METRICS, *JOINT_METRICS), reason)
        else:
            _note_unreported_joints(result, dataset, predictions)
            add_part_metrics(result, instances)
            add_joint_metrics(result, instances)
        del instances  # It is the largest array, and the remaining metrics match in their own way.
        if dataset.layout == "buffy":
            add_stickmen_metrics(result, dataset, skeleton, predictions)
        add_ap_metrics(result, dataset, skeleton, predictions)
    is_found = Ratio((predictions.person_counts > 0).astype(float), np.ones(result.image_count))
    result.add_statistic("found", is_found, "images in which anyone is reported")
    return result


def _note_unreported_joints(
    result: EvaluationResult, dataset: Dataset, predictions: Predictions
) -> None:
    is_reported = np.any(np.isfinite(predictions.joints[..., 0]), axis=0)
    labeled_names = dataset.joint_names
    names = [
        name
        for name, is_present in zip(predictions.joint_names, is_reported, strict=True)
        if name in labeled_names and not is_present
    ]
    if names and is_reported.any():
        result.notes.append(f"never reported, so always wrong: {', '.join(names)}")
