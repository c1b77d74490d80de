"""Trains the filters jointly, by logistic regression with hard-negative mining."""

from collections.abc import Mapping

import numpy as np

import posetk
from posetk.ops import sigmoid
from posetk.typing import Array, BoolArray, FloatArray
from posetk_hog.features import compute_cell_features
from posetk_hog.filters import ANGLE_COUNT, FILTER_SIZE, FilterBank, get_cell_windows
from posetk_hog.training.augmentation import TrainingCrop, sample_crops
from posetk_hog.training.targets import (
    compute_gaussian_targets,
    compute_part_targets,
    sample_systematic,
)

_ROUND_FRACTIONS = (0.2, 0.3, 0.5)
"""Each round's fraction of the crops. It mines negatives with the previous round's filters."""
_NEGATIVES_PER_CROP = 24
_MIN_SAMPLING_WEIGHT = 0.003
_POSITIVE_JITTER_CELLS = 0.3
_QUANTIZATION_GAIN = 32
"""Windows are stored as int8 to save memory."""
_INITIAL_BIAS = -6
_BATCH_SIZE = 1024
_EPOCH_COUNT = 2
_MIN_STEP_COUNT = 40
_LEARNING_RATE = 0.003
_WEIGHT_DECAY = 0.5
_ADAM_BETAS = (0.9, 0.99)
_MEAN_SAMPLE_COUNT = 5000


def train_filters(
    training: posetk.Training, crop_count: int, rng: np.random.Generator
) -> FilterBank:
    """Return ANGLE_COUNT filters for each part, whose outputs are log odds."""
    skeleton = training.skeleton
    filter_count = len(skeleton.parts) * ANGLE_COUNT
    capacity = (crop_count + len(_ROUND_FRACTIONS)) * (_NEGATIVES_PER_CROP + len(skeleton.parts))
    windows = np.empty((capacity, FILTER_SIZE), np.int8)
    targets = np.empty((capacity, filter_count), np.float16)
    count = 0
    # These constant filters make the first round sample uniformly.
    filters = FilterBank(
        np.zeros((filter_count, FILTER_SIZE)), np.full(filter_count, _INITIAL_BIAS)
    )
    for number, fraction in enumerate(_ROUND_FRACTIONS, start=1):
        description = f"Sampling windows, round {number}"
        for crop in sample_crops(training, int(crop_count * fraction) + 1, rng, description):
            crop_windows, crop_targets = _sample_windows(skeleton, crop, filters, rng)
            rows = slice(count, count + len(crop_windows))
            windows[rows] = crop_windows
            targets[rows] = crop_targets
            count = rows.stop
        filters = _run_adam(training, windows[:count], targets[:count], filters, rng)
    return filters


def restore_untrained_filters(
    model: dict[str, Array], previous_model: Mapping[str, Array] | None, is_untrained: BoolArray
) -> BoolArray:
    """Give the `is_untrained` parts of `model` their previous filters, or zeros, in place.

    Returns the (P,) mask of the parts that `previous_model` had.
    """
    previous_names = previous_model["parts"].tolist() if previous_model else []
    kept_previous = is_untrained & np.isin(model["parts"], previous_names)
    for key in ("weights", "biases"):
        values = model[key].reshape(len(is_untrained), -1)
        values[is_untrained] = 0
        if previous_model and kept_previous.any():
            rows = [previous_names.index(name) for name in model["parts"][kept_previous]]
            values[kept_previous] = previous_model[key].reshape(len(previous_names), -1)[rows]
        model[key] = values.reshape(model[key].shape)
    return kept_previous


def _sample_windows(
    skeleton: posetk.Skeleton, crop: TrainingCrop, filters: FilterBank, rng: np.random.Generator
) -> tuple[Array, FloatArray]:
    """Return (N, FILTER_SIZE) int8 windows, and their (N, filters) soft labels."""
    features = compute_cell_features(crop.pixels)
    row_count, column_count, _ = features.shape
    centers, angle_targets = compute_part_targets(skeleton, crop.joints)
    sampling_weights = (
        sigmoid(filters.apply_filters(features).max(0)).ravel() + _MIN_SAMPLING_WEIGHT
    )
    cells, _ = sample_systematic(sampling_weights, _NEGATIVES_PER_CROP, rng)
    y, x = np.divmod(cells, column_count)
    if crop.has_person:
        positives = centers[np.isfinite(centers[:, 0])]
        positives = np.rint(positives + rng.normal(0, _POSITIVE_JITTER_CELLS, positives.shape))
        positives = positives.clip(0, (column_count - 1, row_count - 1)).astype(int)
        x = np.append(x, positives[:, 0])
        y = np.append(y, positives[:, 1])
    quantized = (features * _QUANTIZATION_GAIN).clip(-127, 127).round().astype(np.int8)
    targets = compute_gaussian_targets(centers, x, y)[..., None] * angle_targets
    return get_cell_windows(quantized)[y, x].reshape(len(x), -1), targets.reshape(len(x), -1)


def _run_adam(
    training: posetk.Training,
    windows: Array,
    targets: FloatArray,
    filters: FilterBank,
    rng: np.random.Generator,
) -> FilterBank:
    """Continue from `filters`. Each has one second moment, so that rare angles learn as fast."""
    mean = windows[:: len(windows) // _MEAN_SAMPLE_COUNT + 1].mean(0, dtype=np.float32)
    centered_biases = filters.biases + filters.weights @ mean / _QUANTIZATION_GAIN
    parameters = np.vstack([filters.weights.T, centered_biases])
    first_moment = np.zeros_like(parameters)
    second_moment = np.zeros_like(centered_biases)
    step_count = max(_EPOCH_COUNT * len(windows) // _BATCH_SIZE, _MIN_STEP_COUNT)
    batch = np.ones((_BATCH_SIZE, FILTER_SIZE + 1), np.float32)
    for step in training.track_progress(range(step_count), "Fitting filters"):
        rows = rng.integers(len(windows), size=_BATCH_SIZE)
        np.subtract(windows[rows], mean, out=batch[:, :-1])
        batch[:, :-1] *= 1 / _QUANTIZATION_GAIN
        gradient = batch.T @ np.nan_to_num(sigmoid(batch @ parameters) - targets[rows])
        first_moment += (1 - _ADAM_BETAS[0]) * (gradient - first_moment)
        update_rate = max(1 - _ADAM_BETAS[1], 1 / (step + 1))
        second_moment += update_rate * (np.mean(gradient**2, axis=0) - second_moment)
        learning_rate = _LEARNING_RATE * (1 - step / step_count)
        parameters[:-1] *= 1 - learning_rate * _WEIGHT_DECAY
        parameters -= first_moment * (learning_rate / np.sqrt(second_moment + 1e-12))
    biases = parameters[-1] - mean / _QUANTIZATION_GAIN @ parameters[:-1]
    return FilterBank(parameters[:-1].T, biases)
