import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from posetk.ops import (
    compute_pairwise_iom,
    compute_pairwise_iou,
    corners_to_xywh,
    suppress_non_maxima,
    xywh_to_corners,
)

boxes = st.lists(st.tuples(*[st.integers(0, 8)] * 4), min_size=1, max_size=4)


def rasterize_box(left, top, width, height):
    mask = np.zeros((16, 16), bool)
    mask[top : top + height, left : left + width] = True
    return mask


@given(boxes, boxes)
def test_overlaps_equal_pixel_counts(first, second):
    iou = compute_pairwise_iou(xywh_to_corners(first), xywh_to_corners(second))
    iom = compute_pairwise_iom(xywh_to_corners(first), xywh_to_corners(second))
    for row, column in np.ndindex(len(first), len(second)):
        masks = np.array([rasterize_box(*first[row]), rasterize_box(*second[column])])
        intersection = masks.all(0).sum()
        assert iou[row, column] == pytest.approx(intersection / max(masks.any(0).sum(), 1))
        assert iom[row, column] == pytest.approx(intersection / max(masks.sum((1, 2)).min(), 1))


def test_format_conversions():
    assert xywh_to_corners((1, 2, 30, 40)).tolist() == [1, 2, 31, 42]
    assert corners_to_xywh([(1, 2, 31, 42)]).tolist() == [[1, 2, 30, 40]]


def test_suppressed_box_suppresses_nothing():
    corners = xywh_to_corners([(0, 0, 10, 10), (4, 0, 10, 10), (8, 0, 10, 10)])
    assert suppress_non_maxima(compute_pairwise_iou(corners, corners), 0.3) == [0, 2]
