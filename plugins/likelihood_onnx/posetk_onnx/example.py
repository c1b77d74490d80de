"""Writes ONNX models that have a real model's signature and fixed outputs, for checks."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import helper

from posetk.typing import FloatArray

_INPUT_SHAPE = ("batch", 3, 256, 192)
_STANDING_POSE = (
    *((24, 9), (25, 8), (23, 8), (27, 9), (21, 9)),
    *((30, 16), (18, 16), (33, 25), (15, 25), (34, 33), (14, 33)),
    *((28, 33), (20, 33), (28, 45), (20, 45), (28, 57), (20, 57)),
)
"""COCO's joints, in the cells of a 48x64 heatmap."""
_PEAK_STD = 2.0


def write_constant_model(
    path: Path, outputs: Sequence[FloatArray], input_shape: Sequence[int | str] = _INPUT_SHAPE
) -> Path:
    """Write a model that returns `outputs`, each with a batch axis added, and return `path`."""
    tensors = [onnx.numpy_helper.from_array(output[None].astype(np.float32)) for output in outputs]
    names = [f"output_{index}" for index in range(len(outputs))]
    graph = helper.make_graph(
        [
            helper.make_node("Constant", [], [n], value=t)
            for n, t in zip(names, tensors, strict=True)
        ],
        "constant",
        [helper.make_tensor_value_info("input", onnx.TensorProto.FLOAT, input_shape)],
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in names],
    )
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path
    )
    return path


def create_standing_heatmaps(offsets: FloatArray | float = 0.0) -> FloatArray:
    """Return (17, 64, 48) heatmaps of a standing person, with joints moved by `offsets` cells."""
    x, y = (np.array(_STANDING_POSE) + offsets).T[..., None, None]
    squared_distances = (np.arange(48) - x) ** 2 + (np.arange(64)[:, None] - y) ** 2
    return 0.9 * np.exp(-squared_distances / (2 * _PEAK_STD**2))


def write_example_model(path: Path) -> Path:
    """Write a heatmap model that sees a standing person in every crop, and return `path`."""
    return write_constant_model(path, [create_standing_heatmaps()])
