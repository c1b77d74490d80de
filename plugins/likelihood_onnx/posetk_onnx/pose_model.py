"""Runs a third party's pose model on one person's box, and turns its responses into log ratios."""

from collections.abc import Sequence

import numpy as np

import posetk
from posetk.ops import logit
from posetk.planes import Planes
from posetk.topdown import Detection, KeypointPrediction, OnnxSession, crop_image
from posetk.typing import FloatArray, IntArray
from posetk_onnx.decoders import DECODERS, DecodedJoints
from posetk_onnx.options import OnnxOptions

_PROBABILITY_RANGE = (0.02, 0.98)
_MIN_RESPONSE_MASS = 1e-20
_BLACK = (0, 0, 0)


class PoseModel:
    """The model that `options` describe, predicting those joints of `skeleton` that it has.

    Raises:
        ModelError: The file is missing or damaged, or its signature contradicts the options.
    """

    def __init__(self, options: OnnxOptions, skeleton: posetk.Skeleton) -> None:
        self._options = options
        self._mean = np.array(options.mean, np.float32)[:, None, None]
        self._std = np.array(options.std, np.float32)[:, None, None]
        names = options.get_joint_names()
        self._is_predicted = np.isin(skeleton.joints, names)
        self._joint_indices = [
            names.index(name) if name in names else 0 for name in skeleton.joints
        ]
        try:
            if not options.model.is_file():
                raise ValueError("no such model file")
            if not self._is_predicted[skeleton.end_joints[0]].all():
                required = sorted({skeleton.joints[i] for i in skeleton.end_joints[0].ravel()})
                raise ValueError(f"`joints` must include {', '.join(required)}")
            self._session = OnnxSession(options.model, options.providers)
            self._input_size = _get_input_size(self._session, options.input_size)
            self._check_outputs(len(names))
        except ValueError as error:
            raise posetk.ModelError(f"{options.model}: {error}") from None

    def _check_outputs(self, joint_count: int) -> None:
        outputs = self._session.run_image(np.zeros((*self._input_size[::-1], 3), np.float32))
        shapes = [output.shape for output in outputs]
        preset = self._options.preset
        expected_ranks = [2, 2] if preset == "rtmpose" else [3]
        if [len(shape) for shape in shapes] != expected_ranks:
            expected = (
                "two (joints, bins)" if preset == "rtmpose" else "one (joints, rows, columns)"
            )
            raise ValueError(f"preset '{preset}' needs {expected} outputs per image, got {shapes}")
        if any(shape[0] != joint_count for shape in shapes):
            raise ValueError(f"it predicts {shapes[0][0]} joints, but `joints` has {joint_count}")
        extents = [shape[1] for shape in shapes] if preset == "rtmpose" else shapes[0][:0:-1]
        if np.ptp(self._input_size / extents) > 0:
            raise ValueError(
                f"its outputs of shapes {shapes} lack the aspect ratio of its input, whose width "
                f"and height are {self._input_size.tolist()}"
            )

    def preprocess_box(
        self, scene: posetk.Scene, detection: Detection
    ) -> tuple[FloatArray, FloatArray, float]:
        """Return the (height, width, 3) input, the image position of its first pixel, and the
        number of image pixels per input pixel."""
        extent = np.maximum(detection.corners[2:] - detection.corners[:2], 1)
        step = float((extent * self._options.box_padding / self._input_size).max())
        origin = detection.center - 0.5 - step * self._input_size / 2
        size = tuple(self._input_size.tolist())
        pixels = crop_image(scene, origin + 0.5 - step / 2, step, size, _BLACK, antialias=False)
        channels = pixels.transpose(2, 0, 1)[:: 1 if self._options.channel_order == "rgb" else -1]
        channels -= self._mean
        channels /= self._std
        return channels.transpose(1, 2, 0), origin, step

    def predict_keypoints(self, scene: posetk.Scene, detection: Detection) -> KeypointPrediction:
        """Run the model on the crop around `detection`. A joint that it lacks has NaN peaks."""
        pixels, origin, step = self.preprocess_box(scene, detection)
        outputs = [output[self._joint_indices] for output in self._session.run_image(pixels)]
        if not all(np.isfinite(output).all() for output in outputs):
            raise posetk.ModelError(f"{self._options.model}: its outputs hold NaN or infinity")
        decoded = DECODERS[self._options.preset](outputs, self._input_size)
        probabilities = decoded.scores.clip(*_PROBABILITY_RANGE) * self._is_predicted
        heatmaps = Planes(
            _compute_log_probabilities(decoded, probabilities),
            (origin + decoded.origin * step).astype(np.float32),
            float(decoded.step * step),
        )
        prediction = KeypointPrediction.from_heatmaps(
            detection,
            heatmaps,
            self._options.peaks,
            visibility=probabilities,
            in_image=probabilities,
            person_logit=float(logit(probabilities[self._is_predicted].mean())),
        )
        # The highest peak, and its repeats, take the position from the family's own decoder.
        is_highest = (prediction.peaks == prediction.peaks[:, :1]).all(2, keepdims=True)
        np.copyto(prediction.peaks, (origin + decoded.positions * step)[:, None], where=is_highest)
        prediction.peaks[~self._is_predicted] = np.nan
        return prediction


def _get_input_size(session: OnnxSession, requested: Sequence[int] | None) -> IntArray:
    """Return the (2,) input width and height, from the graph or else as `requested`."""
    signature = [(item.type, item.shape) for item in session.inputs]
    item_type, shape = signature[0]
    if len(signature) > 1 or item_type != "tensor(float)" or len(shape) != 4 or shape[1] != 3:
        raise ValueError(f"expected one float input (batch, 3, height, width), got {signature}")
    declared = shape[:1:-1]
    if not all(isinstance(side, int) for side in declared):
        if requested is None:
            raise ValueError(f"its input has the open shape {shape}; set `input_size`")
        return np.array(requested)
    if requested is not None and list(requested) != declared:
        raise ValueError(f"its input's width and height are {declared}, not {list(requested)}")
    return np.array(declared)


def _compute_log_probabilities(decoded: DecodedJoints, probabilities: FloatArray) -> FloatArray:
    """Return (J, rows, columns) log probabilities that sum to 1 over each joint's cells.

    With its (J,) probability a joint follows its squared response, and otherwise is uniform.
    """
    densities = np.square(decoded.responses, dtype=np.float32)
    masses = densities.sum((1, 2))
    weights = np.where(masses > _MIN_RESPONSE_MASS, probabilities, 0).astype(np.float32)
    densities *= (weights / np.maximum(masses, _MIN_RESPONSE_MASS))[:, None, None]
    densities += ((1 - weights) / densities[0].size)[:, None, None]
    return np.log(densities, out=densities)
