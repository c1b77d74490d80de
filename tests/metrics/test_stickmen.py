import numpy as np
import pytest

from posetk.metrics import compute_stickman_windows, find_correct_segments
from posetk.metrics.stickmen import compute_window_iou


@pytest.mark.parametrize(
    ("segment", "expected"),
    [
        pytest.param([[0, 10], [0, 0]], True, id="reversed"),
        pytest.param([[0, 0], [9, 10]], True, id="ends are averaged"),
        pytest.param([[4, 4], [4, 14]], True, id="axes are separate"),
        pytest.param([[5, 0], [5, 10]], False, id="lateral limit"),
        pytest.param([[0, -5], [0, 5]], False, id="axial limit"),
        pytest.param([[0, 0], [np.nan, np.nan]], False, id="not reported"),
    ],
)
def test_segment_correctness(segment, expected):
    ground_truth = np.array([[[0.0, 0], [0, 10]]])
    assert find_correct_segments(np.array([segment], float), ground_truth).tolist() == [expected]


def test_window_spans_the_head_and_the_upper_torso():
    stickmen = np.zeros((1, 6, 2, 2))
    stickmen[0, 0] = [[50, 30], [50, 60]]
    stickmen[0, 5] = [[40, 0], [40, 25]]
    assert compute_stickman_windows(stickmen).tolist() == [[20, 0, 70, 45]]


def test_window_iou_includes_both_edges():
    assert compute_window_iou(np.array([[0.0, 0, 9, 4]]), np.array([0.0, 0, 9, 9])).tolist() == [
        0.5
    ]
