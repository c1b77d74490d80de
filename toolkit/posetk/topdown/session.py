"""Runs ONNX graphs with onnxruntime."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from posetk.errors import ConfigError
from posetk.runtime.threads import get_thread_count
from posetk.topdown.weights import unpack_weights
from posetk.typing import Array, FloatArray


class OnnxSession:
    """An ONNX graph that takes one batch of images. It may be run from several threads at once.

    Args:
        graph: A file, or a serialized graph.
        providers: onnxruntime's execution providers, in order of preference.
        weights: The graph's external initializers, by name.

    Raises:
        ConfigError: A provider is not installed.
        ValueError: The graph does not load.
    """

    def __init__(
        self,
        graph: Path | bytes,
        providers: Sequence[str],
        weights: Mapping[str, Array] | None = None,
    ) -> None:
        # Importing onnxruntime otherwise starts a thread that uploads usage data.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        available = onnxruntime.get_available_providers()
        if missing := [name for name in providers if name not in available]:
            raise ConfigError(
                f"providers: {', '.join(missing)} is not in this build of onnxruntime, "
                f"which has {', '.join(available)}"
            )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = get_thread_count()
        options.log_severity_level = 4
        # Threads may spin between layers, but not after the run.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        if weights:
            values = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in weights.values()]
            options.add_external_initializers(list(weights), values)
        try:
            self._session: Any = onnxruntime.InferenceSession(graph, options, list(providers))
        except Exception as error:  # onnxruntime's errors have no other common base class.
            raise ValueError(f"the ONNX graph does not load: {error}") from error
        self.inputs: list[Any] = self._session.get_inputs()
        """onnxruntime's descriptions of the inputs, each with `name`, `shape` and `type`."""
        self.outputs: list[Any] = self._session.get_outputs()
        """The same for the outputs."""
        self._input_name = self.inputs[0].name

    @classmethod
    def from_model(
        cls, model: Mapping[str, Array], graph_key: str, providers: Sequence[str]
    ) -> "OnnxSession":
        """Load the graph that a posetk model stores under `graph_key`, apart from its weights."""
        stored = unpack_weights(model, graph_key)
        weights = {}
        for name in model[f"{graph_key}_weights"].tolist():
            array = stored[name]
            weights[name] = array.astype(np.float32) if array.dtype.kind == "f" else array
        return cls(model[graph_key].tobytes(), providers, weights)

    def run_image(self, pixels: Array) -> list[FloatArray]:
        """Return the outputs, without their batch axis, for one (height, width, 3) image."""
        batch = np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], np.float32)
        try:
            outputs = self._session.run(None, {self._input_name: batch})
        except Exception as error:  # onnxruntime has no error class for a failed allocation.
            if "Failed to allocate memory" in str(error) or "bad_alloc" in str(error):
                raise MemoryError(str(error)) from error
            raise
        return [output[0] for output in outputs]
