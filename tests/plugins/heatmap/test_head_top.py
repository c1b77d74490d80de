import numpy as np
import pytest

from posetk.datasets import Annotation

pytest.importorskip("torch")

from posetk_heatmap.training.dataset import get_joint_labels

UPRIGHT = {
    "nose": (100, 60),
    "left_eye": (105, 55),
    "right_eye": (95, 55),
    "left_shoulder": (125, 100),
    "right_shoulder": (75, 100),
    "left_wrist": (130, 180),
}
BOX = (65, 30.5, 75, 200)


def get_head_top(box=BOX, **changes):
    joints = UPRIGHT | changes
    xy = np.array(list(joints.values()), float)
    visible = np.isfinite(xy[:, 0]).astype(float)
    annotation = Annotation(tuple(joints), xy, visible, box and np.array(box, float))
    points, visible = get_joint_labels(annotation, ("nose", "head_top"))
    assert (visible[1] == 1) == np.isfinite(points[1]).all()
    return points[1]


def test_head_top_lies_on_the_box_above_the_face():
    assert get_head_top() == pytest.approx((100, 30))


def test_labeled_head_top_is_kept():
    assert get_head_top(head_top=(98, 33)) == pytest.approx((98, 33))


@pytest.mark.parametrize(
    "changes",
    [
        pytest.param({"left_wrist": (130, 35)}, id="raised hand"),
        pytest.param({"left_shoulder": (165, 80), "right_shoulder": (125, 110)}, id="tilted"),
        pytest.param({"left_shoulder": (125, 20), "right_shoulder": (75, 20)}, id="upside down"),
        pytest.param({"left_shoulder": (np.nan, np.nan)}, id="one shoulder"),
        pytest.param({"nose": (np.nan, np.nan)}, id="two face joints"),
        pytest.param({"head_top": (np.nan, np.nan)}, id="omitted by the annotator"),
        pytest.param({"box": (65, 4, 75, 200)}, id="box far above the head"),
        pytest.param({"box": (75, 55, 55, 125)}, id="box of the joints"),
        pytest.param({"box": None}, id="no box"),
    ],
)
def test_head_top_is_not_derived_without_evidence(changes):
    assert np.isnan(get_head_top(**changes)).all()
