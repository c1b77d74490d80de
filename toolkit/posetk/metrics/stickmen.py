"""The Buffy evaluation kit's measures, which are several points more lenient than strict PCP.

A stickman is (6, 2, 2): the endpoints of the torso, two upper arms, two lower arms and the head.
"""

import numpy as np

from posetk.metrics.keypoints import PCP_THRESHOLD
from posetk.ops.boxes import compute_pairwise_iou
from posetk.ops.geometry import compute_normals
from posetk.typing import BoolArray, FloatArray

TORSO_INDEX = 0
HEAD_INDEX = 5
_WINDOW_HEIGHT_TO_WIDTH = 0.9
# The kit counts pixels, so the right and bottom edges are inside a window.
_INCLUSIVE_EDGES = np.array([0, 0, 1, 1])


def compute_stickman_windows(stickmen: FloatArray) -> FloatArray:
    """Return the (N, 4) corners of the head-and-shoulders windows of (N, 6, 2, 2) stickmen."""
    head = stickmen[:, HEAD_INDEX]
    torso = stickmen[:, TORSO_INDEX]
    top = np.minimum(head[..., 1].min(1), torso[..., 1].min(1))
    bottom = np.maximum(torso[..., 1].mean(1), head[..., 1].max(1))
    center_x = (head[..., 0].mean(1) + torso[..., 0].mean(1)) / 2
    half_width = (bottom - top) / _WINDOW_HEIGHT_TO_WIDTH / 2
    return np.column_stack([center_x - half_width, top, center_x + half_width, bottom])


def compute_window_iou(windows: FloatArray, true_window: FloatArray) -> FloatArray:
    """Return the (N,) IoU of (N, 4) windows with one (4,) window, all given by their corners."""
    return compute_pairwise_iou(windows + _INCLUSIVE_EDGES, true_window[None] + _INCLUSIVE_EDGES)[
        :, 0
    ]


def find_correct_segments(predicted: FloatArray, ground_truth: FloatArray) -> BoolArray:
    """Return which (N, 2, 2) segments are correct by the Buffy kit's PCP.

    A segment is reversed if its start is nearer the true end than the true start. It is correct
    if the mean axial and the mean lateral error of its endpoints are both under half the true length.
    """
    to_start, to_end = np.linalg.norm(predicted[:, :1] - ground_truth, axis=2).T
    oriented = np.where((to_end < to_start)[:, None, None], predicted[:, ::-1], predicted)
    directions = ground_truth[:, 1] - ground_truth[:, 0]
    axes = np.stack([directions, compute_normals(directions)], axis=2)
    # The axes are not normalized, so both sides carry a factor of the length.
    scaled_errors = np.abs((oriented - ground_truth) @ axes).mean(1)
    return (scaled_errors < PCP_THRESHOLD * (directions**2).sum(1, keepdims=True)).all(1)
