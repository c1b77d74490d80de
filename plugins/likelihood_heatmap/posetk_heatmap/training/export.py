"""Converts between PyTorch networks and the plain arrays of a model file.

A model stores each network's state once. Its ONNX graph refers to that state as external
initializers, so one copy serves both inference and fine-tuning.
"""

import io
import warnings
from collections.abc import Mapping, Sequence

import numpy as np
import onnx
import torch
from torch import nn

from posetk.topdown import DETECTOR_GRAPH, pack_weights
from posetk.typing import Array
from posetk_heatmap.training.networks import LargePoseNetwork, PoseOutputs

_SCALE_SUFFIX = ".scale"
_MAX_QUANTIZED_WEIGHT = 63
"""Without VNNI, x86 sums pairs of products in 16 bits, which 8-bit weights could overflow."""
_CONTRIB_DOMAIN = "com.microsoft"


def export_network(network: nn.Module, graph_key: str, size: int) -> dict[str, Array]:
    """Return a CPU network's weights, and under `graph_key` its graph for `size`-pixel inputs.

    Matrices are stored as float16, except that the large network's transformer is quantized to int8.
    """
    is_detector = graph_key == DETECTOR_GRAPH
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.eval(),
            (torch.zeros(1, 3, size, size),),
            serialized := io.BytesIO(),
            input_names=["pixels"],
            output_names=["boxes"] if is_detector else list(PoseOutputs._fields),
            dynamic_axes={"pixels": {2: "height", 3: "width"}} if is_detector else None,
            # Folding would merge weights into new ones; onnxruntime does it when it loads.
            do_constant_folding=False,
            opset_version=17,
            dynamo=False,
        )
    model = onnx.load_from_string(serialized.getvalue())
    # A batch norm's variance may lie outside the range of float16.
    weights = {
        name: np.ascontiguousarray(values.numpy(), np.float16 if values.ndim > 1 else np.float32)
        for name, values in network.state_dict().items()
        if values.is_floating_point()
    }
    if isinstance(network, LargePoseNetwork):
        weights |= _quantize_transformer(model, weights)
    external_names = _externalize_weights(model.graph, weights)
    return pack_weights(weights, graph_key) | {
        graph_key: np.frombuffer(model.SerializeToString(), np.uint8),
        f"{graph_key}_weights": np.array(external_names),
    }


def _quantize_transformer(model: onnx.ModelProto, weights: Mapping[str, Array]) -> dict[str, Array]:
    """Make the transformer's linear layers integer products, and return their new weights."""
    graph = model.graph
    initializers = {tensor.name: tensor for tensor in graph.initializer}
    transposed = {
        node.output[0]: node.input[0] for node in graph.node if node.op_type == "Transpose"
    }
    quantized = {}
    for node in graph.node:
        name = transposed.get(node.input[1], "") if node.op_type == "MatMul" else ""
        if name.startswith("backbone.blocks."):
            matrix = weights[name].astype(np.float32)
            scales = np.maximum(np.abs(matrix).max(1), 1e-12) / _MAX_QUANTIZED_WEIGHT
            quantized[name] = np.rint(matrix / scales[:, None]).astype(np.int8)
            quantized[name + _SCALE_SUFFIX] = scales
            initializers[name].data_type = onnx.TensorProto.INT8
            graph.initializer.append(onnx.numpy_helper.from_array(scales, name + _SCALE_SUFFIX))
            node.op_type = "DynamicQuantizeMatMul"
            node.domain = _CONTRIB_DOMAIN
            node.input.append(name + _SCALE_SUFFIX)
    model.opset_import.append(onnx.helper.make_opsetid(_CONTRIB_DOMAIN, 1))
    return quantized


def _externalize_weights(graph: onnx.GraphProto, weights: Mapping[str, Array]) -> list[str]:
    """Remove the data of the initializers that are in `weights`, and return their names."""
    tensors = [tensor for tensor in graph.initializer if tensor.name in weights]
    for tensor in tensors:
        onnx.external_data_helper.set_external_data(tensor, "model")
        tensor.ClearField("raw_data")
    return [tensor.name for tensor in tensors]


def import_weights(
    network: nn.Module,
    weights: Mapping[str, Array],
    stored_joints: Sequence[str] = (),
    joints: Sequence[str] = (),
) -> None:
    """Copy stored weights into a network. A pose network's `joints` may differ from the stored ones.

    The head's rows for a joint that is not stored keep their initial values.
    """
    destination = [index for index, joint in enumerate(joints) if joint in stored_joints]
    source = [stored_joints.index(joints[index]) for index in destination]
    for name, values in network.state_dict().items():
        if not values.is_floating_point():
            continue
        stored = torch.from_numpy(weights[name].astype(np.float32))
        if name + _SCALE_SUFFIX in weights:
            stored *= torch.from_numpy(weights[name + _SCALE_SUFFIX])[:, None]
        if name.startswith(("head.heatmaps", "head.local_visibility")):
            by_joint = stored.unflatten(0, (len(stored_joints), -1))
            values.unflatten(0, (len(joints), -1))[destination] = by_joint[source]
        elif name.startswith("head.flags.1"):
            by_joint = stored[:-1].unflatten(0, (2, -1))
            values[:-1].unflatten(0, (2, -1))[:, destination] = by_joint[:, source]
            values[-1] = stored[-1]
        else:
            values.copy_(stored)
