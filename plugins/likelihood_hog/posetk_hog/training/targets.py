"""The detectors' soft labels, and importance sampling of cells."""

import numpy as np

import posetk
from posetk.typing import BoolArray, FloatArray, IntArray
from posetk_hog.filters import ANGLE_COUNT

_ANGLE_STD = 0.7
"""In steps between filters. The standard deviation of position is one cell."""
_ANGLE_CONCENTRATION = 10
"""Of the von Mises kernel that widens labeled angles as augmentation does."""
_CELL_LOG_ODDS = -3.5
"""That a cell is near a given part, at any angle."""


def compute_gaussian_targets(points: FloatArray, x: IntArray, y: IntArray) -> FloatArray:
    """Return (cells, points) soft labels in [0, 1] for cells (x, y); NaN for an unlabeled point."""
    return np.exp(-((x[:, None] - points[:, 0]) ** 2 + (y[:, None] - points[:, 1]) ** 2) / 2)


def compute_part_targets(
    skeleton: posetk.Skeleton, joints: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the parts' (P, 2) centers, and (P, ANGLE_COUNT) soft labels for their angles."""
    ends = skeleton.compute_endpoints(joints)
    positions = np.arctan2(*(ends[:, 1] - ends[:, 0]).T) * ANGLE_COUNT / (2 * np.pi)
    differences = positions[:, None] - np.arange(ANGLE_COUNT)
    differences = (differences + ANGLE_COUNT / 2) % ANGLE_COUNT - ANGLE_COUNT / 2
    return ends.mean(1), np.exp(-((differences / _ANGLE_STD) ** 2) / 2)


def compute_angle_log_odds(training: posetk.Training) -> FloatArray:
    """Return each filter's prior log odds, to be subtracted: the pose prior scores angles."""
    poses = training.poses()
    cosines = np.cos(poses.angle[..., None] - np.arange(ANGLE_COUNT) * 2 * np.pi / ANGLE_COUNT)
    counts = (np.exp(_ANGLE_CONCENTRATION * (cosines - 1)) * poses.present[..., None]).sum(0) + 1
    log_odds = np.log(counts / counts.sum(1, keepdims=True)) + _CELL_LOG_ODDS
    return log_odds.ravel().astype(np.float32)


def find_unlabeled_parts(training: posetk.Training) -> BoolArray:
    """Return (P,): True for a part that no training label covers."""
    return training.poses().present.sum(0) == 0


def sample_systematic(
    sampling_weights: FloatArray, count: int, rng: np.random.Generator
) -> tuple[IntArray, FloatArray]:
    """Return `count` indices in proportion to `sampling_weights`, and their importance weights."""
    cumulative = np.cumsum(sampling_weights, dtype=float)
    step = cumulative[-1] / count
    indices = np.searchsorted(cumulative[:-1], (np.arange(count) + rng.random()) * step)
    return indices, (step / sampling_weights[indices]).astype(np.float32)
