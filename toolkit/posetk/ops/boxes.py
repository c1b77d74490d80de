"""Axis-aligned boxes: format conversion, overlap and non-maximum suppression.

A box is the last axis of an array: `xywh` is left, top, width and height, and `corners` is left,
top, right and bottom.
"""

import numpy as np
from numpy.typing import ArrayLike

from posetk.typing import FloatArray


def xywh_to_corners(boxes: ArrayLike) -> FloatArray:
    """Convert (..., 4) boxes from left, top, width and height to left, top, right and bottom."""
    corners = np.array(boxes, float)
    corners[..., 2:] += corners[..., :2]
    return corners


def corners_to_xywh(corners: ArrayLike) -> FloatArray:
    """Convert (..., 4) boxes from left, top, right and bottom to left, top, width and height."""
    boxes = np.array(corners, float)
    boxes[..., 2:] -= boxes[..., :2]
    return boxes


def compute_box_areas(corners: FloatArray) -> FloatArray:
    """Return the (...) areas of (..., 4) corner boxes. An inverted box has area 0."""
    return np.maximum(corners[..., 2:] - corners[..., :2], 0).prod(-1)


def compute_pairwise_intersection(first: FloatArray, second: FloatArray) -> FloatArray:
    """Return the (N, M) intersection areas of (N, 4) and (M, 4) corner boxes."""
    top_left = np.maximum(first[:, None, :2], second[:, :2])
    bottom_right = np.minimum(first[:, None, 2:], second[:, 2:])
    return np.maximum(bottom_right - top_left, 0).prod(-1)


def compute_pairwise_iou(first: FloatArray, second: FloatArray) -> FloatArray:
    """Return the (N, M) intersection over union of (N, 4) and (M, 4) corner boxes."""
    intersection = compute_pairwise_intersection(first, second)
    union = compute_box_areas(first)[:, None] + compute_box_areas(second) - intersection
    return intersection / np.where(union > 0, union, 1)


def compute_pairwise_iom(first: FloatArray, second: FloatArray) -> FloatArray:
    """Return the (N, M) intersection over minimum area of (N, 4) and (M, 4) corner boxes."""
    min_area = np.minimum(compute_box_areas(first)[:, None], compute_box_areas(second))
    return compute_pairwise_intersection(first, second) / np.where(min_area > 0, min_area, 1)


def suppress_non_maxima(overlaps: FloatArray, threshold: float) -> list[int]:
    """Return the indices that greedy non-maximum suppression keeps, in increasing order.

    Args:
        overlaps: (N, N) pairwise overlap, such as IoU, of items sorted by decreasing score.
        threshold: An item is suppressed if its overlap with a kept item is above this.
    """
    is_suppressed = np.zeros(len(overlaps), bool)
    kept_indices = []
    for index, row in enumerate(overlaps):
        if not is_suppressed[index]:
            kept_indices.append(index)
            is_suppressed |= row > threshold
    return kept_indices
