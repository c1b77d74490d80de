"""Predictors as plain arrays: scikit-learn fits them, and NumPy alone runs them.

The dataclasses' field names are keys of the model file.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from posetk.typing import Array, FloatArray

_MAX_Z_SCORE = 6
_MIN_MODE_WEIGHT_RATIO = 0.1
"""A mode's weight is at least this fraction of its weight in the training set."""


def compute_squared_distances(first: FloatArray, second: FloatArray) -> FloatArray:
    """Return the (N, M) squared distances between (N, D) and (M, D) points."""
    return np.maximum((first**2).sum(1)[:, None] + (second**2).sum(1) - 2 * first @ second.T, 0)


def compute_rbf_kernel(first: FloatArray, second: FloatArray) -> FloatArray:
    """Return exp(-distance²) between (N, D) and (M, D) points."""
    return np.exp(-compute_squared_distances(first, second))


@dataclass(frozen=True, eq=False)
class StoredPredictor:
    """A predictor whose fields are all arrays."""

    def to_model(self, prefix: str) -> dict[str, Array]:
        """Return the arrays, under keys that start with `prefix`."""
        return {f"{prefix}/{name}": np.asarray(v, np.float32) for name, v in vars(self).items()}

    @classmethod
    def from_model(cls, model: Mapping[str, Array], prefix: str) -> Self:
        """Return the predictor that `to_model(prefix)` stored."""
        return cls(*(model[f"{prefix}/{field.name}"].astype(np.float32) for field in fields(cls)))


@dataclass(frozen=True, eq=False)
class SvmClassifier(StoredPredictor):
    """An RBF support vector machine on projected features, with Platt scaling."""

    mean: FloatArray
    projection: FloatArray
    vectors: FloatArray
    weights: FloatArray
    bias: FloatArray
    platt: FloatArray

    def to_model(self, prefix: str) -> dict[str, Array]:
        """Return the arrays, with the support vectors, which are most of a model, as float16."""
        return super().to_model(prefix) | {f"{prefix}/vectors": self.vectors.astype(np.float16)}

    def predict_margins(self, features: FloatArray) -> FloatArray:
        """Return the (N,) decision function. Columns beyond those it was fitted on are ignored."""
        points = (features[:, : len(self.mean)] - self.mean) @ self.projection
        return compute_rbf_kernel(points, self.vectors) @ self.weights + self.bias

    def predict_log_odds(self, features: FloatArray) -> FloatArray:
        """Return the (N,) log odds of the positive class."""
        return self.platt[0] * self.predict_margins(features) + self.platt[1]


@dataclass(frozen=True, eq=False)
class ModeRegressor(StoredPredictor):
    """A Gaussian process that predicts the weights of M modes of a limb's true joints."""

    modes: FloatArray
    """(M, L + 1, 2) in the torso frame."""
    mean: FloatArray
    """(M,) the modes' weights in the training set."""
    input_scale: FloatArray
    inducing_points: FloatArray
    coefficients: FloatArray

    def predict_weights(self, features: FloatArray) -> FloatArray:
        """Return (N, M) weights that sum to 1, for (N, F) `features`; NaN counts as 0."""
        kernel = compute_rbf_kernel(
            np.nan_to_num(features) * self.input_scale, self.inducing_points
        )
        weights = self.mean + kernel @ self.coefficients
        weights = np.maximum(weights, _MIN_MODE_WEIGHT_RATIO * self.mean)
        return weights / weights.sum(1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Perceptron(StoredPredictor):
    """A multilayer perceptron with two hidden ReLU layers, on standardized features."""

    mean: FloatArray
    std: FloatArray
    first_layer: FloatArray
    """(inputs + 1, outputs): the weights, then a row of biases. The other layers are the same."""
    second_layer: FloatArray
    output_layer: FloatArray

    def predict(self, features: FloatArray) -> FloatArray:
        """Return the (N, outputs) linear outputs: log odds, for a classifier."""
        values = standardize_features(features, self.mean, self.std)
        for layer in (self.first_layer, self.second_layer):
            values = np.maximum(values @ layer[:-1] + layer[-1], 0)
        return values @ self.output_layer[:-1] + self.output_layer[-1]

    def fix_last_inputs(self, values: FloatArray) -> Self:
        """Return a perceptron without the last `len(values)` inputs, which equal `values`."""
        kept_count = len(self.mean) - len(values)
        z_scores = standardize_features(values, self.mean[kept_count:], self.std[kept_count:])
        biases = np.append(z_scores, 1) @ self.first_layer[kept_count:]
        first_layer = np.vstack([self.first_layer[:kept_count], biases], dtype=np.float32)
        return replace(
            self, mean=self.mean[:kept_count], std=self.std[:kept_count], first_layer=first_layer
        )


def standardize_features(features: FloatArray, mean: FloatArray, std: FloatArray) -> FloatArray:
    """Return clipped float32 z-scores, with 0 for an unknown (NaN) feature."""
    z_scores = ((features.astype(np.float32) - mean) / std).clip(-_MAX_Z_SCORE, _MAX_Z_SCORE)
    z_scores[np.isnan(z_scores)] = 0
    return z_scores
