"""Trains the cascade. Each forest gets new crops, since earlier stages overfit their own."""

from typing import NamedTuple

import numpy as np

import posetk
from posetk.ops import sigmoid
from posetk.typing import Array, FloatArray, IntArray
from posetk_hog.cascade import Cascade, select_top_cells, shrink_log_odds
from posetk_hog.channels import MAX_OFFSET, ChannelLayout, ChannelStack, JointOffset
from posetk_hog.features import CELL_SIZE
from posetk_hog.filters import ANGLE_COUNT
from posetk_hog.forest import Forest
from posetk_hog.training.augmentation import TrainingCrop, sample_crops
from posetk_hog.training.boosting import fit_boosted_trees
from posetk_hog.training.filters import train_filters
from posetk_hog.training.targets import (
    compute_angle_log_odds,
    compute_gaussian_targets,
    compute_part_targets,
    sample_systematic,
)

_FEATURE_POOL_SIZE = 4096
_CELLS_PER_CROP = 110
_JOINT_LOG_ODDS = -5.5
"""That a cell of an image of one person is at a given joint."""
_MEAN_ELONGATION = 0.9
_JOINT_VOTE_WEIGHT_FACTOR = 4
_PART_OFFSET_FACTORS = (1.4, 0.8)
"""Axial and lateral: parts are long, so their split features extend further along them."""
_CENTER_FEATURE_COPIES = 3
_MIN_PART_SAMPLING_WEIGHT = 0.005
_MIN_JOINT_SAMPLING_WEIGHT = 0.02
_VOTE_SAMPLING_EXPONENT = 8
_PLACEHOLDER_WEIGHT = 1e-6


class _CellSamples(NamedTuple):
    """_CELLS_PER_CROP samples of one crop."""

    angle_indices: IntArray
    cells: IntArray
    log_odds: FloatArray
    targets: FloatArray
    weights: FloatArray


def train_cascade(
    training: posetk.Training, stage_count: int, tree_count: int, crop_count: int
) -> dict[str, Array]:
    """Return the arrays of a model with `stage_count` part forests and one joint forest."""
    skeleton = training.skeleton
    rng = training.create_rng()
    filters = train_filters(training, 2 * crop_count, rng)
    lengths = _MEAN_ELONGATION * skeleton.lengths / CELL_SIZE
    joint_offsets = [
        JointOffset(int(joint), part, (end - 0.5) * float(lengths[part]))
        for (part, end), joint in np.ndenumerate(skeleton.end_joints[..., 0])
        if joint == skeleton.end_joints[part, end, 1]
    ]
    layout = ChannelLayout(len(skeleton.parts), len(skeleton.joints))
    cascade = Cascade(layout, filters, joint_offsets)
    model = {
        "forests": np.array(stage_count + 1),
        "weights": filters.weights.astype(np.float16),
        "biases": filters.biases,
        "angle_log_odds": compute_angle_log_odds(training),
        "voters": np.array(joint_offsets).reshape(-1, 3),
        "joints": np.array(skeleton.joints),
        "parts": np.array(skeleton.parts),
        "mirror_joints": skeleton.mirror_joints,
        "mirror_parts": skeleton.mirror_parts,
    }
    for stage in range(stage_count + 1):
        is_for_joints = stage == stage_count
        forest = _train_forest(training, cascade, is_for_joints, tree_count, crop_count, rng)
        model |= forest.to_model(stage)
        if not is_for_joints:
            cascade.forests.append(forest)
    return model


def _train_forest(
    training: posetk.Training,
    cascade: Cascade,
    is_for_joints: bool,
    tree_count: int,
    crop_count: int,
    rng: np.random.Generator,
) -> Forest:
    stage_name = f"forest {len(cascade.forests) + 1}"
    feature_pool = _sample_feature_pool(cascade.layout, is_for_joints, rng)
    rotated_pool = cascade.layout.rotate_features(feature_pool)
    columns = np.empty((_FEATURE_POOL_SIZE, crop_count * _CELLS_PER_CROP), np.uint8)
    crop_samples = []
    for index, crop in enumerate(
        sample_crops(training, crop_count, rng, f"Sampling, {stage_name}")
    ):
        log_odds, stack = cascade.predict_log_odds(crop.pixels)
        if is_for_joints:
            stack.update_score_channels(log_odds, cascade.joint_offsets)
            samples = _sample_joint_cells(crop, stack, rng)
        else:
            stack.update_score_channels(log_odds)
            samples = _sample_part_cells(training.skeleton, crop, log_odds, rng)
        offsets = stack.compute_flat_offsets(rotated_pool)[samples.angle_indices]
        values = stack.channels.take(offsets + stack.compute_window_starts(samples.cells)[:, None])
        columns[:, index * _CELLS_PER_CROP : (index + 1) * _CELLS_PER_CROP] = values.T
        crop_samples.append(samples)
    samples = _CellSamples(*map(np.concatenate, zip(*crop_samples, strict=True)))
    tree_indices = training.track_progress(range(tree_count), f"Growing {stage_name}")
    features, thresholds, leaves = fit_boosted_trees(
        columns, samples.log_odds, samples.targets, samples.weights, tree_indices, rng
    )
    return Forest(cascade.layout, feature_pool[features], thresholds, leaves)


def _sample_feature_pool(
    layout: ChannelLayout, is_for_joints: bool, rng: np.random.Generator
) -> Array:
    """Return (_FEATURE_POOL_SIZE, 3) random split features."""
    counts, _, offset_stds, weights = np.array(list(layout.groups.values())).T
    weights[-1] *= _JOINT_VOTE_WEIGHT_FACTOR if is_for_joints else 0
    groups = rng.choice(len(counts), _FEATURE_POOL_SIZE, p=weights / weights.sum())
    channels = layout.starts[groups] + rng.integers(counts[groups].astype(int))
    offsets = rng.normal(size=(_FEATURE_POOL_SIZE, 2)) * offset_stds[groups, None]
    if not is_for_joints:
        offsets *= _PART_OFFSET_FACTORS
    offsets /= np.maximum(np.linalg.norm(offsets, axis=1, keepdims=True) / (MAX_OFFSET - 1), 1)
    features = np.column_stack([channels, np.rint(offsets)])

    # The previous stage's score of the cell itself is the most informative feature.
    if is_for_joints:
        center_channels = layout.get_start("joint_votes") + np.arange(layout.joint_count)
    else:
        center_channels = layout.get_start("log_odds") + ANGLE_COUNT * np.arange(layout.part_count)
    center_channels = np.tile(center_channels, _CENTER_FEATURE_COPIES)[:_FEATURE_POOL_SIZE]
    features[: len(center_channels)] = np.outer(center_channels, (1, 0, 0))
    return features.astype(np.int16)


def _sample_part_cells(
    skeleton: posetk.Skeleton, crop: TrainingCrop, log_odds: FloatArray, rng: np.random.Generator
) -> _CellSamples:
    column_count = log_odds.shape[2]
    log_odds = log_odds.reshape(len(skeleton.parts), ANGLE_COUNT, -1)
    angle_indices, cells = select_top_cells(log_odds)
    is_empty = not len(cells)
    if is_empty:
        angle_indices = cells = np.zeros(1, int)
    centers, angle_targets = compute_part_targets(skeleton, crop.joints)
    y, x = np.divmod(cells, column_count)
    targets = compute_gaussian_targets(centers, x, y) * angle_targets.T[angle_indices]
    initial = shrink_log_odds(log_odds[:, angle_indices, cells].T)
    sampling_weights = np.nan_to_num(targets).max(1) + sigmoid(initial.max(1))
    rows, weights = sample_systematic(
        sampling_weights + _MIN_PART_SAMPLING_WEIGHT, _CELLS_PER_CROP, rng
    )
    if is_empty:
        weights *= _PLACEHOLDER_WEIGHT
    return _CellSamples(angle_indices[rows], cells[rows], initial[rows], targets[rows], weights)


def _sample_joint_cells(
    crop: TrainingCrop, stack: ChannelStack, rng: np.random.Generator
) -> _CellSamples:
    y, x = np.indices(stack.shape).reshape(2, -1)
    targets = compute_gaussian_targets(crop.joints, x, y)
    votes = stack.channels[stack.layout.get_start("joint_votes") :]
    votes = votes[:, MAX_OFFSET:-MAX_OFFSET, MAX_OFFSET:-MAX_OFFSET].max(0).ravel()
    sampling_weights = np.nan_to_num(targets).max(1) + (votes / 255) ** _VOTE_SAMPLING_EXPONENT
    cells, weights = sample_systematic(
        sampling_weights + _MIN_JOINT_SAMPLING_WEIGHT, _CELLS_PER_CROP, rng
    )
    initial = np.full_like(targets[cells], _JOINT_LOG_ODDS)
    return _CellSamples(np.zeros_like(cells), cells, initial, targets[cells], weights)
