"""Adds the metrics of the Buffy protocol to a result."""

import numpy as np

from posetk.datasets import Dataset
from posetk.datasets.buffy import STICK_NAMES
from posetk.evaluation.predictions import Predictions
from posetk.evaluation.results import EvaluationResult, Ratio
from posetk.evaluation.skeletons import convert_to_image_sides
from posetk.metrics import stickmen
from posetk.structures.pose import Skeleton
from posetk.typing import FloatArray

STICKMEN_METRICS = ("detection_rate", "stickmen_pcp", "stickmen_overall")
_MIN_WINDOW_IOU = 0.5


def add_stickmen_metrics(
    result: EvaluationResult, dataset: Dataset, skeleton: Skeleton, predictions: Predictions
) -> None:
    """Add STICKMEN_METRICS. The detection is the first person whose window overlaps the true one."""
    if absent_parts := [name for name in STICK_NAMES if name not in skeleton.parts]:
        result.omit_metrics(STICKMEN_METRICS, f"the skeleton lacks {', '.join(absent_parts)}")
        return
    segments, windows = _build_stickmen(skeleton, predictions)
    is_detected = np.zeros(len(dataset.examples))
    correct_fractions = np.zeros(len(dataset.examples))
    for image_index, example in enumerate(dataset.examples):
        ground_truth = example.people[0].sticks
        assert ground_truth is not None
        rows = predictions.get_rows(image_index)
        (true_window,) = stickmen.compute_stickman_windows(ground_truth[None])
        is_match = stickmen.compute_window_iou(windows[rows], true_window) > _MIN_WINDOW_IOU
        if is_match.any():
            is_correct = stickmen.find_correct_segments(
                segments[rows][is_match.argmax()], ground_truth
            )
            is_detected[image_index] = 1
            correct_fractions[image_index] = is_correct.mean()

    person_counts = np.ones(len(dataset.examples))
    result.add_statistic(
        "detection_rate",
        Ratio(is_detected, person_counts),
        f"people whose upper-body window is found, at IoU over {_MIN_WINDOW_IOU}; the image's sides",
    )
    result.add_statistic(
        "stickmen_pcp",
        Ratio(correct_fractions, is_detected),
        "Buffy's PCP of the detected: mean axial and lateral errors under half the length; "
        "the image's sides",
        "no window is found",
    )
    result.add_statistic(
        "stickmen_overall",
        Ratio(correct_fractions, person_counts),
        "stickmen_pcp times detection_rate; the image's sides",
    )


def _build_stickmen(skeleton: Skeleton, predictions: Predictions) -> tuple[FloatArray, FloatArray]:
    """Return everyone's (N, 6, 2, 2) segments and (N, 4) window.

    A window that the results do not give is derived from the segments, as the true one is.
    """
    joints = predictions.joints[:, : len(skeleton.joints), :2]
    if predictions.sides == "person":
        joints = convert_to_image_sides(skeleton, joints)
    segments = skeleton.compute_endpoints(joints)[:, [skeleton.parts.index(n) for n in STICK_NAMES]]
    lacks_torso = np.isnan(segments[:, stickmen.TORSO_INDEX]).any((1, 2))
    segments[lacks_torso, stickmen.TORSO_INDEX] = predictions.torsos[lacks_torso]
    windows = stickmen.compute_stickman_windows(segments)
    for row, stickman in predictions.stickmen.items():
        segments[row] = stickman.segments
        windows[row] = stickman.window
    return segments, windows
