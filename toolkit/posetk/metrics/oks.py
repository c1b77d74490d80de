"""COCO's object keypoint similarity (OKS) and average precision (AP), equal to pycocotools'.

pycocotools cannot weight images, which a bootstrap needs, and takes kilobytes for each person.
"""

from typing import NamedTuple

import numpy as np

from posetk.typing import BoolArray, FloatArray, IntArray

OKS_THRESHOLDS = np.linspace(0.5, 0.95, 10)
MAX_DETECTIONS_PER_IMAGE = 20
# The nose, then each left and right eye, ear, shoulder, elbow, wrist, hip, knee and ankle.
_SIGMAS = np.repeat([26, 25, 35, 79, 72, 62, 107, 87, 89], [1, *[2] * 8]) / 1000
_RECALL_LEVELS = np.linspace(0, 1, 101)
_CHUNK_SIZE = 4096


class OksTargets(NamedTuple):
    """G labeled people and regions to ignore, sorted by image."""

    image_indices: IntArray
    joints: FloatArray
    """(G, 17, 2); all NaN for a region to ignore."""
    areas: FloatArray
    boxes: FloatArray
    """(G, 4) xywh; needed only for regions to ignore."""
    is_crowd: BoolArray
    """(G,): a crowd may match any number of detections."""


def compute_oks(predicted: FloatArray, ground_truth: FloatArray, areas: FloatArray) -> FloatArray:
    """Return the (N,) object keypoint similarity of N pairs of poses, in [0, 1].

    Args:
        predicted: (N, 17, 2) positions of COCO's joints. A NaN joint has similarity 0.
        ground_truth: (N, 17, 2) positions. NaN joints are skipped; each pose needs one other.
        areas: (N,) areas of the labeled people, in square pixels.
    """
    squared_distances = ((predicted - ground_truth) ** 2).sum(2)
    variances = (2 * _SIGMAS) ** 2 * (areas[:, None] + np.spacing(1))
    similarities = np.exp(-squared_distances / variances / 2)
    return np.nansum(similarities, 1) / np.isfinite(ground_truth[..., 0]).sum(1)


def match_detections(
    joints: FloatArray, image_indices: IntArray, ranks: IntArray, targets: OksTargets
) -> tuple[BoolArray, BoolArray]:
    """Greedily match D detections to the targets in their images, at each of OKS_THRESHOLDS.

    Args:
        joints: (D, 17, 2) positions.
        image_indices: (D,) the image of each detection.
        ranks: (D,) each detection's rank by score within its image, from 0.
        targets: What the detections may match.

    Returns:
        Two (10, D) masks: the true positives and the false positives. A detection that matches
        a region to ignore is neither.
    """
    is_true_positive = np.zeros((len(OKS_THRESHOLDS), len(joints)), bool)
    is_false_positive = np.ones_like(is_true_positive)
    is_available = np.ones((len(OKS_THRESHOLDS), len(targets.areas)), bool)
    is_labeled = np.any(np.isfinite(targets.joints[..., 0]), axis=1)
    target_starts = targets.image_indices.searchsorted(image_indices)
    target_counts = targets.image_indices.searchsorted(image_indices, "right") - target_starts

    # Detections of one rank are in different images, so they are matched together.
    for rank in range(ranks.max(initial=-1) + 1):
        candidates = np.flatnonzero((ranks == rank) & (target_counts > 0))
        for start in range(0, len(candidates), _CHUNK_SIZE):
            detections = candidates[start : start + _CHUNK_SIZE]
            counts = target_counts[detections]
            pair_starts = counts.cumsum() - counts
            pair_offsets = np.repeat(target_starts[detections] - pair_starts, counts)
            pair_targets = np.arange(counts.sum()) + pair_offsets
            oks = _compute_pair_oks(joints[np.repeat(detections, counts)], targets, pair_targets)

            # A labeled person takes precedence over any region to ignore; the last of equals wins.
            is_eligible = (oks >= OKS_THRESHOLDS[:, None]) & is_available[:, pair_targets]
            priorities = np.where(is_eligible, oks + is_labeled[pair_targets], -1)
            best_priorities = np.maximum.reduceat(priorities, pair_starts, 1)
            is_best = is_eligible & (priorities == np.repeat(best_priorities, counts, 1))
            best_targets = np.maximum.reduceat(np.where(is_best, pair_targets, -1), pair_starts, 1)

            thresholds, columns = np.nonzero(best_targets >= 0)
            matched_targets = best_targets[thresholds, columns]
            is_available[thresholds, matched_targets] = targets.is_crowd[matched_targets]
            is_true_positive[thresholds, detections[columns]] = is_labeled[matched_targets]
            is_false_positive[thresholds, detections[columns]] = False
    return is_true_positive, is_false_positive


def _compute_pair_oks(joints: FloatArray, targets: OksTargets, indices: IntArray) -> FloatArray:
    """A region's ground truth is the nearest point of its box, enlarged threefold."""
    ground_truth = targets.joints[indices]
    is_region = np.isnan(ground_truth[..., 0]).all(1)
    top_left, size = np.split(targets.boxes[indices[is_region], None], 2, axis=2)
    ground_truth[is_region] = joints[is_region].clip(top_left - size, top_left + 2 * size)
    return compute_oks(joints, ground_truth, targets.areas[indices])


def compute_average_precision(
    true_positives: IntArray | BoolArray,
    false_positives: IntArray | BoolArray,
    positive_count: float,
) -> float:
    """Return COCO's average precision: the mean interpolated precision at 101 recall levels.

    Args:
        true_positives: (D,) masks or repeat counts of detections, sorted by decreasing score.
        false_positives: (D,) the same.
        positive_count: The number of labeled objects. If 0, the result is NaN.
    """
    if positive_count == 0:
        return np.nan
    true_counts = true_positives.cumsum()
    counts = (true_positives + false_positives).cumsum()
    # The interpolated precision at a recall level is the maximum from its first detection onward.
    first_indices = (true_counts / positive_count).searchsorted(_RECALL_LEVELS)
    precisions = np.append(true_counts / (counts + np.spacing(1)), 0)
    maxima = np.maximum.reduceat(precisions, first_indices)
    return float(np.maximum.accumulate(maxima[::-1]).mean())
