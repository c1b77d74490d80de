"""Gradient boosting of trees that predict many log odds at once."""

from collections.abc import Iterable

import numpy as np

from posetk.compiled import kernel
from posetk.typing import Array, FloatArray, IntArray
from posetk_hog.forest import KERNEL, LEAF_UNIT, OUTPUT_BLOCK_SIZE
from posetk_hog.training.targets import sample_systematic

_DEPTH = 7
_LEAF_COUNT = 2**_DEPTH
_FEATURES_PER_TREE = 256
_SAMPLES_PER_TREE = 40_000
_LEARNING_RATE = 0.2
_LEAF_REGULARIZATION = 60.0
_SPLIT_REGULARIZATION = 10.0
_MIN_GRADIENT_NORM = 0.01
_SKETCH_SIZE = 15
_THRESHOLD_STEP = 16
_MAX_LABEL = 254
_UNLABELED = 255


def fit_boosted_trees(
    columns: Array,
    log_odds: FloatArray,
    targets: FloatArray,
    weights: FloatArray,
    tree_indices: Iterable[int],
    rng: np.random.Generator,
) -> tuple[IntArray, Array, Array]:
    """Return each tree's feature indices, thresholds and leaves, as `Forest` describes them.

    Args:
        columns: (features, samples) uint8.
        log_odds: (samples, outputs) initial predictions.
        targets: (samples, outputs) probabilities; NaN if unlabeled.
        weights: (samples,) float32.
        tree_indices: One item for each tree to grow.
        rng: For subsampling.
    """
    padding = ((0, 0), (0, -targets.shape[1] % OUTPUT_BLOCK_SIZE))
    odds = np.exp(np.pad(log_odds, padding)).astype(np.float32, order="C")
    labels = np.rint(_MAX_LABEL * np.pad(targets, padding, constant_values=np.nan))
    labels = np.nan_to_num(labels, nan=_UNLABELED).astype(np.uint8, order="C")
    gradients = np.empty_like(odds)
    gradient_norms = np.empty_like(weights)

    def update_gradients(leaf_indices: Array) -> FloatArray:
        return kernel(KERNEL).compute_leaf_sums(
            leaf_indices, _LEAF_COUNT, odds, labels, weights, gradients, gradient_norms
        )

    update_gradients(np.zeros(len(odds), np.uint16))
    trees = []
    for _ in tree_indices:
        features, thresholds = _grow_tree(columns, gradients, gradient_norms, weights, rng)
        leaf_indices = kernel(KERNEL).find_leaves(columns, features, thresholds)
        # To save a pass, the next tree's splits use these gradients, which are one tree old.
        gradient_sums, hessian_sums = update_gradients(leaf_indices).swapaxes(0, 1)
        steps = _LEARNING_RATE * gradient_sums / (hessian_sums + _LEAF_REGULARIZATION)
        leaves = np.rint(steps / LEAF_UNIT).clip(-127, 127).astype(np.int8)
        kernel(KERNEL).multiply_odds(odds, leaf_indices, np.exp(leaves * np.float32(LEAF_UNIT)))
        trees.append((features, thresholds, leaves))
    features, thresholds, leaves = (np.array(column) for column in zip(*trees, strict=True))
    return features, thresholds, leaves


def _grow_tree(
    columns: Array,
    gradients: FloatArray,
    gradient_norms: FloatArray,
    weights: FloatArray,
    rng: np.random.Generator,
) -> tuple[IntArray, Array]:
    """Choose a tree's splits among random features, on samples drawn by their gradient norm."""
    count = min(_SAMPLES_PER_TREE, len(weights))
    norms = gradient_norms + _MIN_GRADIENT_NORM
    samples, _ = sample_systematic(norms * weights, count, rng)
    candidates = rng.choice(len(columns), _FEATURES_PER_TREE, replace=False)
    values = np.ascontiguousarray(
        np.array([columns[index].take(samples) for index in candidates]).T
    )
    # Splits are scored on a random projection of the outputs, which is cheaper than all of them.
    sketch = np.linalg.qr(rng.normal(size=(gradients.shape[1], _SKETCH_SIZE)))[0].astype(np.float32)
    targets = np.ones((count, 1 + _SKETCH_SIZE), np.float32)
    targets[:, 1:] = gradients[samples] @ sketch / norms[samples, None]

    features = np.zeros(_LEAF_COUNT, np.int64)
    thresholds = np.zeros(_LEAF_COUNT, np.uint8)
    nodes = np.zeros(count, np.uint8)
    for depth in range(_DEPTH):
        starts = np.append(0, np.cumsum(np.bincount(nodes, minlength=2**depth)))
        order = np.argsort(nodes, kind="stable")
        splits = kernel(KERNEL).find_best_splits(
            values, order, targets, starts, _SPLIT_REGULARIZATION
        )
        split_columns, split_bins = splits.T
        level = slice(2**depth, 2 ** (depth + 1))
        features[level] = candidates[split_columns]
        thresholds[level] = _THRESHOLD_STEP * (split_bins + 1) - 1
        is_right = values[np.arange(count), split_columns[nodes]] > thresholds[level][nodes]
        nodes = 2 * nodes + is_right
    return features, thresholds
