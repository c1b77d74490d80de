"""Fits the kinematic prior's springs and tables to labeled poses."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from skimage.filters import gaussian

import posetk
from posetk.datasets import Sides
from posetk.ops import compute_normals
from posetk.structures import MAX_ELONGATION
from posetk.typing import Array, BoolArray, FloatArray

_ANGLE_BIN_COUNT = 24
_ELONGATION_BIN_COUNT = 21
_MIN_POSE_COUNT = 2
"""A labeled person and their mirror image."""
_ANGLE_PROBABILITY_FLOOR = 0.002
_RELATIVE_ANGLE_PSEUDOCOUNT = 10
"""The weight of the relative angle's distribution in each row of the angle table."""
_ANGLE_SMOOTHING_BINS = 0.7
_ELONGATION_SMOOTHING_BINS = 1.0
_ELONGATION_PROBABILITY_FLOOR = 1e-4
_FLAT_SPRING_HEIGHTS = 10
"""The standard deviation of an untrained spring, in person heights."""


class PartFactors(NamedTuple):
    """One part's rows of `TreeFactors`. The field names are keys of the model file."""

    anchor: FloatArray
    spread: float
    """The spring's standard deviation, in pixels at scale 1."""
    angles: FloatArray
    elongations: FloatArray


def train_model(
    training: posetk.Training, previous_model: Mapping[str, Array]
) -> tuple[dict[str, Array], BoolArray, BoolArray]:
    """Return the model, and (P,) masks of the untrained parts and of those in `previous_model`."""
    skeleton = training.skeleton
    conventions: list[Sides] = ["image"]
    if any(example.sides == "person" and example.people for example in training.examples):
        conventions.append("person")
    model: dict[str, Array] = {"parts": np.array(skeleton.parts)}
    is_untrained = np.zeros(len(skeleton.parts), bool)
    kept_previous = np.zeros(len(skeleton.parts), bool)
    for sides in conventions:
        poses = training.poses(sides)
        rows = []
        for part, name in enumerate(skeleton.parts):
            factors = fit_part_factors(poses, part)
            if factors is None:
                factors = _get_previous_factors(previous_model, sides, name)
                is_untrained[part] = True
                kept_previous[part] = factors is not None
            rows.append(factors or _create_flat_factors(skeleton))
        for key, values in zip(PartFactors._fields, zip(*rows, strict=True), strict=True):
            model[f"{sides}_{key}"] = np.array(values, np.float32)
    return model, is_untrained, kept_previous


def fit_part_factors(poses: posetk.Batch, part: int) -> PartFactors | None:
    """Return the factors of `part`, or None if `poses` do not show it with its parent."""
    parent = max(poses.skeleton.parents[part], 0)
    poses = poses[poses.present[:, part] & poses.present[:, parent]]
    if len(poses) < _MIN_POSE_COUNT:
        return None
    anchor, std = _fit_spring(poses, part, parent)
    angles = _fit_angle_table(poses, part, parent)
    return PartFactors(anchor, std, angles, _fit_elongation_table(poses.elongation[:, part]))


def _fit_spring(poses: posetk.Batch, part: int, parent: int) -> tuple[FloatArray, float]:
    ends = poses.ends() / poses.scale[:, None, None, None]
    offsets = ends[:, part, 0] - ends[:, parent, 0]
    segments = ends[:, parent, 1] - ends[:, parent, 0]
    normals = compute_normals(poses.direction()[:, parent])
    lateral = (offsets * normals).sum(1).mean()
    axial = (offsets * segments).sum() / (segments**2).sum()
    residuals = offsets - lateral * normals - axial * segments
    return np.array([lateral, axial]), float(np.sqrt((residuals**2).mean()))


def _fit_angle_table(poses: posetk.Batch, part: int, parent: int) -> FloatArray:
    bin_count = _ANGLE_BIN_COUNT
    bins = np.rint(poses.angle * bin_count / (2 * np.pi)).astype(int) % bin_count
    counts = np.zeros((bin_count, bin_count))
    if part == parent:
        counts += np.bincount(bins[:, part], minlength=bin_count)
        counts += _ANGLE_PROBABILITY_FLOOR * len(poses)
    else:
        np.add.at(counts, (bins[:, parent], bins[:, part]), 1)
        # Rows of rare parent angles fall back on the distribution of the relative angle.
        relative_bins = (bins[:, part] - bins[:, parent]) % bin_count
        probabilities = np.bincount(relative_bins, minlength=bin_count) / len(poses)
        differences = np.arange(bin_count) - np.arange(bin_count)[:, None]
        counts += _RELATIVE_ANGLE_PSEUDOCOUNT * (
            probabilities[differences] + _ANGLE_PROBABILITY_FLOOR
        )
    counts = gaussian(counts, _ANGLE_SMOOTHING_BINS, mode="wrap")
    log_probabilities = np.log(counts / counts.sum(1, keepdims=True))
    return log_probabilities - log_probabilities.max()


def _fit_elongation_table(elongations: FloatArray) -> FloatArray:
    bin_count = _ELONGATION_BIN_COUNT
    bins = np.rint(elongations * (bin_count - 1) / MAX_ELONGATION).astype(int)
    probabilities = np.bincount(bins[bins < bin_count], minlength=bin_count) / len(bins)
    probabilities = gaussian(probabilities, _ELONGATION_SMOOTHING_BINS, mode="reflect")
    log_probabilities = np.log(probabilities + _ELONGATION_PROBABILITY_FLOOR)
    return log_probabilities - log_probabilities.max()


def _get_previous_factors(
    model: Mapping[str, Array], sides: Sides, name: str
) -> PartFactors | None:
    if f"{sides}_anchor" not in model or name not in model["parts"]:
        return None
    row = model["parts"].tolist().index(name)
    return PartFactors(*(model[f"{sides}_{key}"][row] for key in PartFactors._fields))


def _create_flat_factors(skeleton: posetk.Skeleton) -> PartFactors:
    return PartFactors(
        anchor=np.zeros(2),
        spread=_FLAT_SPRING_HEIGHTS * skeleton.height,
        angles=np.zeros((_ANGLE_BIN_COUNT, _ANGLE_BIN_COUNT)),
        elongations=np.zeros(_ELONGATION_BIN_COUNT),
    )
