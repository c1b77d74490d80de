"""Keeps left and right consistent along a track."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

import posetk
from posetk.typing import Array, BoolArray, FloatArray, IntArray

_EXCHANGE_COST = 20.0
"""The cost of overruling the estimator's sides for one second."""
_DISTANCE_COST = 2.0
_WEIGHT_EXPONENT = 0.15
"""Small, because confidence is low just where the sides are in doubt."""
_BASE_DISTANCE = 0.03
"""In person heights: how far a joint may be from its previous position by noise alone."""
_JOINT_SPEED = 1.0
"""In person heights per second."""


class SideStep(NamedTuple):
    """One step of the Viterbi algorithm for each of G limb pairs. State 1 exchanges the sides."""

    costs: FloatArray
    """(G, 2) the cost of the best path that ends in each state."""
    switches: BoolArray
    """(G, 2) whether that path was in the other state one step earlier."""


class SideResolver:
    """Finds the frames in which a pair of limbs has its sides exchanged.

    Each pair has a two-state chain: exchanging the estimator's sides costs a little in every frame,
    and a jump of the joints costs more. Brief flips are thus undone, but a lasting one is followed.
    """

    def __init__(self, skeleton: posetk.Skeleton) -> None:
        self._skeleton = skeleton
        limbs = skeleton.get_left_limbs()
        # The last group holds the paired joints that are on no limb, such as the eyes and ears.
        self._part_groups = np.full(len(skeleton.parts), len(limbs))
        self._joint_groups = np.full(len(skeleton.joints), len(limbs))
        for group, limb in enumerate(limbs):
            parts = skeleton.get_subtree(limb) + skeleton.get_subtree(skeleton.mirror_parts[limb])
            self._part_groups[parts] = group
            self._joint_groups[skeleton.end_joints[parts]] = group
        self._group_count = len(limbs) + 1

    def start_path(self) -> SideStep:
        """Return the step of a track's first sample."""
        costs = np.tile([0, 1e-3], (self._group_count, 1))
        return SideStep(costs, np.zeros(costs.shape, bool))

    def extend_path(
        self, previous: SideStep, points: Array, weights: FloatArray, seconds: float
    ) -> SideStep:
        """Return the step after `previous`.

        Args:
            previous: The step of the previous sample.
            points: (2, J) complex joints of that sample and the new one, in person heights.
            weights: (2, J) their weights.
            seconds: The time between the samples.
        """
        mirror = self._skeleton.mirror_joints
        pair_weights = weights.min(0)
        pair_weights = np.minimum(pair_weights, pair_weights[mirror]) ** _WEIGHT_EXPONENT
        # The mean of a mirror pair is the same whichever side is which.
        shift = (points[1] - points[0]) @ pair_weights / max(pair_weights.sum(), 1e-9)
        distances = np.abs(points[1] - shift - np.array([points[0], points[0, mirror]]))
        same, exchanged = np.log1p((distances / (_BASE_DISTANCE + _JOINT_SPEED * seconds)) ** 2)
        switch_costs = np.bincount(
            self._joint_groups,
            _DISTANCE_COST * pair_weights * (exchanged - same),
            self._group_count,
        )
        switched = previous.costs[:, ::-1] + switch_costs[:, None]
        costs = np.minimum(previous.costs, switched) + np.array([0, _EXCHANGE_COST * seconds])
        return SideStep(costs - costs.min(1, keepdims=True), switched < previous.costs)

    def backtrack(self, steps: Sequence[SideStep]) -> BoolArray:
        """Return (T, G): whether the best path exchanges each group in each of T steps."""
        states = steps[-1].costs.argmin(1).tolist()
        path = []
        for switches in np.array([step.switches for step in reversed(steps)]).tolist():
            path.append(states)
            states = [state ^ row[state] for state, row in zip(states, switches, strict=True)]
        return np.array(path[::-1], bool)

    def get_joint_order(self, is_exchanged: BoolArray) -> IntArray:
        """Return the (..., J) joint permutations for (..., G) exchanges."""
        mirror = self._skeleton.mirror_joints
        return np.where(is_exchanged[..., self._joint_groups], mirror, np.arange(len(mirror)))

    def get_part_order(self, is_exchanged: BoolArray) -> IntArray:
        """Return the (P,) part permutation for (G,) exchanges."""
        mirror = self._skeleton.mirror_parts
        return np.where(is_exchanged[self._part_groups], mirror, np.arange(len(mirror)))
