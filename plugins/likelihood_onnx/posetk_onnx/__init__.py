"""A likelihood from any top-down ONNX pose model, such as RTMPose, ViTPose or HRNet."""

import posetk
from posetk_onnx.likelihood import OnnxLikelihood


@posetk.hookimpl
def register_likelihoods() -> list[type[posetk.Likelihood]]:
    return [OnnxLikelihood]
