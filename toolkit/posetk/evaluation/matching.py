"""Matches each labeled person with the prediction that is evaluated against them."""

from dataclasses import dataclass

import numpy as np

from posetk.datasets import Dataset
from posetk.evaluation.predictions import Predictions
from posetk.evaluation.skeletons import convert_to_image_sides
from posetk.structures.pose import Skeleton
from posetk.typing import FloatArray, IntArray


@dataclass(frozen=True)
class MatchedInstances:
    """M labeled people and their predictions, in one side convention."""

    skeleton: Skeleton
    sides: str
    image_indices: IntArray
    """(M,)"""
    ground_truth: FloatArray
    """(M, J, 2)"""
    true_visibility: FloatArray
    """(M, J): 1 visible, 0 occluded, NaN not labeled."""
    predicted: FloatArray
    """(M, J, 4): x, y, confidence and visibility; NaN where nothing is reported."""


def match_predictions(
    dataset: Dataset, skeleton: Skeleton, predictions: Predictions
) -> MatchedInstances:
    """Match each labeled person with the first prediction, or in a group with the nearest.

    If either the labels or the predictions have the image's sides, the other is converted.
    """
    image_indices, labels = _collect_labels(dataset, skeleton)
    people = predictions.joints[:, : len(skeleton.joints)]
    label_sides = dataset.examples[0].sides
    if label_sides != predictions.sides:
        if label_sides == "person":
            labels = convert_to_image_sides(skeleton, labels)
        else:
            people = convert_to_image_sides(skeleton, people)

    rows = predictions.first_rows[image_indices]
    person_counts = predictions.person_counts[image_indices]
    for instance in np.flatnonzero(person_counts > 1):
        example = dataset.examples[image_indices[instance]]
        if dataset.match_closest or len(example.people) + len(example.unlabeled_regions) > 1:
            candidates = people[predictions.get_rows(image_indices[instance]), :, :2]
            rows[instance] += _find_nearest(skeleton, candidates, labels[instance, :, :2])
    predicted = people[rows] if len(people) else np.empty((len(rows), len(skeleton.joints), 4))
    predicted[person_counts == 0] = np.nan

    return MatchedInstances(
        skeleton=skeleton,
        sides="image" if "image" in (label_sides, predictions.sides) else "person",
        image_indices=image_indices,
        ground_truth=labels[..., :2],
        true_visibility=labels[..., 2],
        predicted=predicted,
    )


def _collect_labels(dataset: Dataset, skeleton: Skeleton) -> tuple[IntArray, FloatArray]:
    """Return the (M,) image indices and the (M, J, 3) x, y and visibility of the labeled people."""
    person_counts = [len(example.people) for example in dataset.examples]
    image_indices = np.repeat(np.arange(len(person_counts)), person_counts)
    labels = np.empty((len(image_indices), len(skeleton.joints), 3))
    annotations = (annotation for example in dataset.examples for annotation in example.people)
    for row, annotation in enumerate(annotations):
        labels[row, :, :2] = annotation.get_points(skeleton.joints)
        labels[row, :, 2] = annotation.get_visibility(skeleton.joints)
    labels[np.isnan(labels[..., 0])] = np.nan
    return image_indices, labels


def _find_nearest(skeleton: Skeleton, candidates: FloatArray, ground_truth: FloatArray) -> int:
    """Return the index of the (N, J, 2) candidate nearest to a (J, 2) label.

    The distance is that of the shoulders or, where one is not labeled, the mean over the joints.
    """
    distances = np.linalg.norm(candidates - ground_truth, axis=2)
    shoulders = skeleton.end_joints[0, 0]
    if np.isfinite(ground_truth[shoulders]).all():
        candidate_distances = np.linalg.norm(distances[:, shoulders], axis=1)
    else:
        shared_counts = np.isfinite(distances).sum(1)
        candidate_distances = np.nansum(distances, 1) / np.where(
            shared_counts, shared_counts, np.nan
        )
    return int(np.nan_to_num(candidate_distances, nan=np.inf).argmin())
