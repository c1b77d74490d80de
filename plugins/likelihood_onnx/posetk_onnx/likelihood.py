"""The `onnx` likelihood."""

from __future__ import annotations

from pathlib import Path

import numpy as np

import posetk
from posetk.errors import require_extra
from posetk.topdown import Detector, TopDownEstimator, TopDownLikelihood
from posetk_onnx.options import OnnxOptions
from posetk_onnx.pose_model import PoseModel

_SCORE_WEIGHTS = np.array([1.0, 1.0, 0.0, 0.0])
"""A person's log odds are the detector's plus those of the mean joint score."""


class OnnxLikelihood(TopDownLikelihood):
    """posetk's person detector, and a top-down pose model from an ONNX file."""

    name = "onnx"
    options: OnnxOptions

    def __init__(self, options: OnnxOptions, skeleton: posetk.Skeleton) -> None:
        super().__init__(options, skeleton)
        pose_model = PoseModel(options, skeleton)
        self.estimator = TopDownEstimator(
            options, Detector(options), pose_model.predict_keypoints, _SCORE_WEIGHTS
        )

    @classmethod
    def example_options(cls, photo: Path) -> dict[str, object]:
        """Write a model with fixed outputs beside `photo`, and return the options that use it."""
        with require_extra("train"):
            from posetk_onnx.example import write_example_model
        return {"model": write_example_model(photo.parent / "example.onnx"), "preset": "vitpose"}
