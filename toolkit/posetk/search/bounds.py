"""A lower bound on the distance that reads 12 bytes for each person, and excludes most of them.

Translation and scaling leave the direction from one joint to another unchanged. If a person's
direction differs from the query's by an angle A, the errors of the two joints add up to at least
the query's joint distance times sin(min(A, 90 degrees)). So a 16-bit code of the direction and
the two confidences bounds a pair's cost, by table lookup. Pairs share no joint, so their bounds add.
"""

from collections.abc import Sequence

import numpy as np

from posetk.typing import Array, FloatArray

_JOINT_PAIRS = (
    ("right_wrist", "left_shoulder"),
    ("left_wrist", "right_shoulder"),
    ("right_ankle", "left_hip"),
    ("left_ankle", "right_hip"),
    ("right_elbow", "left_knee"),
    ("left_elbow", "right_knee"),
)
"""Distant joints give the tightest bounds. Other skeletons are searched without one."""
_DIRECTION_BIN_COUNT = 256
_BIN_RADIANS = 2 * np.pi / _DIRECTION_BIN_COUNT
_CONFIDENCE_LIMITS = 1 - np.linspace(1, 0, 16) ** 2
"""The upper limit of each confidence bin. Most confidences are high, so the bins narrow toward 1."""
_CODE_SHAPE = (len(_CONFIDENCE_LIMITS), len(_CONFIDENCE_LIMITS), _DIRECTION_BIN_COUNT)


def encode_pairs(joint_names: Sequence[str], positions: Array, confidences: FloatArray) -> Array:
    """Return the (6, N) uint16 pair codes of (2, J, N) positions and (J, N) confidences."""
    codes = np.zeros((len(_JOINT_PAIRS), positions.shape[2]), np.uint16)
    for pair_index, start, end in _find_pairs(joint_names):
        dx, dy = positions[:, end].astype(float) - positions[:, start]
        directions = np.rint(np.arctan2(dy, dx) / _BIN_RADIANS).astype(int) % _DIRECTION_BIN_COUNT
        confidence_bins = _CONFIDENCE_LIMITS.searchsorted(confidences[[start, end]])
        codes[pair_index] = np.ravel_multi_index((*confidence_bins, directions), _CODE_SHAPE)
    return codes


def build_bound_tables(
    joint_names: Sequence[str],
    positions: FloatArray,
    confidences: FloatArray,
    weights: FloatArray,
    unknown_cost: float,
) -> dict[int, FloatArray]:
    """Return, for each pair that a query has, the (65536,) least cost of each code.

    Args:
        joint_names: The query's J joints.
        positions: (J, 2) their positions.
        confidences: (J,) their confidences.
        weights: (J,) their weights.
        unknown_cost: The cost of a joint of reliability 0.
    """
    bin_directions = np.exp(1j * _BIN_RADIANS * np.arange(_DIRECTION_BIN_COUNT))
    reliable_weights = weights[:, None] * np.minimum(_CONFIDENCE_LIMITS / confidences[:, None], 1)
    unreliable_costs = unknown_cost * (weights[:, None] - reliable_weights)
    tables = {}
    for pair_index, start, end in _find_pairs(joint_names):
        offset = complex(*(positions[end] - positions[start]))
        angles = np.clip(np.abs(np.angle(offset / bin_directions)) - _BIN_RADIANS / 2, 0, np.pi / 2)
        # A larger error would cost less at a confidence below the bin's limit.
        errors = np.minimum(abs(offset) * np.sin(angles), unknown_cost).astype(np.float32)
        error_weights = np.minimum.outer(reliable_weights[start], reliable_weights[end])
        base_costs = np.add.outer(unreliable_costs[start], unreliable_costs[end])
        table = np.outer(error_weights.astype(np.float32), errors)
        table += base_costs.astype(np.float32).reshape(-1, 1)
        tables[pair_index] = table.ravel()
    return tables


def compute_lower_bounds(tables: dict[int, FloatArray], codes: Array) -> FloatArray:
    """Return the (N,) lower bounds on the distances of people with (6, N) pair `codes`."""
    bounds = np.zeros(codes.shape[1], np.float32)
    for pair_index, table in tables.items():
        # Every code is a valid index, and "wrap" is the fastest mode.
        bounds += table.take(codes[pair_index], mode="wrap")
    return bounds


def _find_pairs(joint_names: Sequence[str]) -> list[tuple[int, int, int]]:
    """Return the index of each pair that `joint_names` contains, and those of its two joints."""
    return [
        (pair_index, joint_names.index(start), joint_names.index(end))
        for pair_index, (start, end) in enumerate(_JOINT_PAIRS)
        if start in joint_names and end in joint_names
    ]
