"""Stores a network's weights in a model file as a few flat arrays, which load faster than hundreds."""

import json
import math
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from posetk.typing import Array

_UNPACKED_PREFIX = "weights/"


def pack_weights(weights: Mapping[str, Array], graph_key: str) -> dict[str, Array]:
    """Return a model's arrays for named weights: one for each dtype, and their layout."""
    layout = [(name, values.dtype.name, values.shape) for name, values in weights.items()]
    by_dtype = defaultdict(list)
    for values in weights.values():
        by_dtype[f"{graph_key}_{values.dtype.name}"].append(values.ravel())
    packed = {key: np.concatenate(arrays) for key, arrays in by_dtype.items()}
    return packed | {f"{graph_key}_layout": np.frombuffer(json.dumps(layout).encode(), np.uint8)}


def unpack_weights(model: Mapping[str, Array], graph_key: str) -> dict[str, Array]:
    """Return the weights of the graph under `graph_key`, by name, as views of the model's arrays.

    A model of posetk 0.1 has an array for each weight instead, shared by its graphs.
    """
    if f"{graph_key}_layout" not in model:
        keys = [key for key in model if key.startswith(_UNPACKED_PREFIX)]
        return {key.removeprefix(_UNPACKED_PREFIX): model[key] for key in keys}
    weights = {}
    offsets: dict[str, int] = defaultdict(int)
    for name, dtype, shape in json.loads(model[f"{graph_key}_layout"].tobytes()):
        start = offsets[dtype]
        offsets[dtype] += math.prod(shape)
        weights[name] = model[f"{graph_key}_{dtype}"][start : offsets[dtype]].reshape(shape)
    return weights
