"""Runs a stored pose network on one person's box."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

import posetk
from posetk.components import get_name_indices
from posetk.ops import sigmoid
from posetk.planes import Planes
from posetk.topdown import (
    DETECTOR_GRAPH,
    Detection,
    Detector,
    KeypointPrediction,
    OnnxSession,
    TopDownEstimator,
    crop_image,
)
from posetk.typing import Array, FloatArray
from posetk_heatmap.options import HeatmapOptions

POSE_GRAPH = "poser"
"""The key of the pose network's graph in a model file."""
_DEFAULT_CROP_MARGIN = 1.1
"""For a model that does not store its `margin`."""
_BLUR_STD = 1.0
"""In heatmap cells."""
_MIN_LOG_PROBABILITY = -25.0


def create_estimator(
    model: Mapping[str, Array], skeleton: posetk.Skeleton, options: HeatmapOptions
) -> TopDownEstimator:
    """Load a model's pose network, and its detector or else the bundled one."""
    pose_model = PoseModel(model, skeleton, options)
    detector = Detector(options, model if DETECTOR_GRAPH in model else None)
    score_weights = model["person_weights"].reshape(4)
    # A model without `margin` is of posetk 0.1, whose detector draws loose boxes.
    may_shrink_boxes = "margin" not in model
    return TopDownEstimator(
        options, detector, pose_model.predict_keypoints, score_weights, may_shrink_boxes
    )


class PoseModel:
    """The pose network of a model file, predicting the joints of `skeleton`."""

    def __init__(
        self, model: Mapping[str, Array], skeleton: posetk.Skeleton, options: HeatmapOptions
    ) -> None:
        self._options = options
        self._joint_indices = np.array(get_name_indices(skeleton.joints, model["joints"]))
        self._mirror_indices = self._joint_indices[skeleton.mirror_joints]
        self._size = int(model["size"])
        self._margin = float(model.get("margin", _DEFAULT_CROP_MARGIN))
        self._session = OnnxSession.from_model(model, POSE_GRAPH, options.providers)

    def predict_keypoints(self, scene: posetk.Scene, detection: Detection) -> KeypointPrediction:
        """Run the network on a square crop around `detection`."""
        side = detection.longer_side * self._margin
        top_left = detection.center - side / 2
        pixels = crop_image(scene, top_left, side / self._size, (self._size, self._size))
        heatmaps, logits = self._run_network(pixels, self._joint_indices)
        if self._options.mirror:
            mirrored, mirrored_logits = self._run_network(pixels[:, ::-1], self._mirror_indices)
            heatmaps = np.logaddexp(heatmaps, mirrored[..., ::-1]) - np.float32(np.log(2))
            logits = [(a + b) / 2 for a, b in zip(logits, mirrored_logits, strict=True)]
        visible, in_image, person = logits
        cell_side = side / heatmaps.shape[1]
        origin = (top_left + cell_side / 2 - 0.5).astype(np.float32)
        return KeypointPrediction.from_heatmaps(
            detection,
            Planes(_blur_heatmaps(heatmaps), origin, cell_side),
            self._options.peaks,
            visibility=sigmoid(visible),
            in_image=sigmoid(in_image),
            person_logit=float(person),
        )

    def _run_network(
        self, pixels: Array, joint_indices: Array
    ) -> tuple[FloatArray, Sequence[FloatArray]]:
        heatmaps, visible, in_image, person = self._session.run_image(pixels)
        return heatmaps[joint_indices], [visible[joint_indices], in_image[joint_indices], person]


def _blur_heatmaps(log_probabilities: FloatArray) -> FloatArray:
    """Smooth (J, cells, cells) heatmaps, so that nearby peaks pool their mass and do not compete."""
    blur = _get_blur_matrix(log_probabilities.shape[1])
    return np.log(blur @ np.exp(np.maximum(log_probabilities, _MIN_LOG_PROBABILITY)) @ blur.T)


@cache
def _get_blur_matrix(cell_count: int) -> FloatArray:
    offsets = np.abs(np.arange(cell_count)[:, None] - np.arange(cell_count)) / _BLUR_STD
    weights = np.exp(-(offsets**2) / 2) * (offsets <= 3)
    return (weights / weights.sum(0)).astype(np.float32)
