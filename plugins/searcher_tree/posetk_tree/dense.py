"""Exact maximization over every state of every part at one scale, by distance transforms."""

from collections.abc import Callable, Container, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

import posetk
from posetk.compiled import kernel
from posetk.ops import compute_normals, find_local_maxima
from posetk.runtime import map_in_threads
from posetk.structures import PyramidLevel
from posetk.typing import FloatArray, IntArray

_KERNEL = "posetk_tree.messages_kernel"
_FORBIDDEN_SCORE = -1e4
_MAX_ALTERNATIVE_COSINE = 0.87
"""Alternative states of a part differ in angle by at least 30 degrees."""


class GridState(NamedTuple):
    """An index into the (states, rows, columns) of a part's grid."""

    state: int
    row: int
    column: int


def create_part_grid(
    level: PyramidLevel, stride: int, length: float, angle_count: int, elongations: Sequence[float]
) -> posetk.Grid:
    """Return a grid whose states start and end on cells, so that joined parts can meet exactly.

    `stride` and the part's `length` are in pixels of `level`.
    """
    segments = _compute_segments(stride, length, angle_count, tuple(elongations))
    angle = np.arctan2(*segments.T).astype(np.float32)
    return posetk.Grid(level, stride, angle, np.hypot(*segments.T) / length, segments / 2)


@lru_cache(maxsize=256)
def _compute_segments(
    stride: int, length: float, angle_count: int, elongations: tuple[float, ...]
) -> FloatArray:
    """Return the distinct (K, 2) start-to-end vectors, rounded to multiples of `stride`."""
    angles = np.arange(angle_count) * 2 * np.pi / angle_count
    directions = np.column_stack([np.sin(angles), np.cos(angles)])
    cell_counts = np.maximum(np.multiply(elongations, length / stride), 1)
    offsets = np.rint(np.multiply.outer(cell_counts, directions))
    return np.unique(offsets.reshape(-1, 2), axis=0) * stride


class DenseSearch:
    """Max-sum belief propagation on one grid for each part. The constructor passes the messages.

    Anchors are rounded to cells.

    Args:
        skeleton: The tree of parts.
        grids: One grid for each part, all with the same rows and columns.
        compute_part_map: Returns a part's (states, rows, columns) likelihood, which is modified.
        factors: The prior.
        absence: The score of each part of a subtree that is left out; None forbids that.
        cut_off: The same where the subtree's top part, at its most frequent angle, would leave the
            grid; None means `absence`.
    """

    def __init__(
        self,
        skeleton: posetk.Skeleton,
        grids: Sequence[posetk.Grid],
        compute_part_map: Callable[[int], FloatArray],
        factors: posetk.TreeFactors,
        absence: float | None = None,
        cut_off: float | None = None,
    ) -> None:
        self.skeleton = skeleton
        self._grids = grids
        self._compute_part_map = compute_part_map
        self._factors = factors
        self._absence = _FORBIDDEN_SCORE if absence is None else absence
        self._cut_off = self._absence if cut_off is None else cut_off
        parts = range(len(grids))
        self._parents = skeleton.parents.tolist()
        self._children = [[c for c in parts if self._parents[c] == part] for part in parts]
        self._subtrees = [skeleton.get_subtree(part) for part in parts]
        self._angle_bins = [factors.compute_angle_bins(grid.angle) for grid in grids]
        self._stiffness = factors.stiffness * grids[0].stride ** 2
        self._anchor_offsets = {part: self._compute_anchor_offsets(part) for part in parts[1:]}
        self._beliefs: dict[int, FloatArray] = {}
        """The best score of each part's subtree, by state, row and column."""
        self._absence_scores: dict[int, FloatArray] = {}
        self._max_offsets: dict[int, int] = {}
        self._pass_messages(0)

    def find_roots(self, threshold: float) -> Iterator[tuple[float, GridState]]:
        """Yield the score and state of the root's local maxima above `threshold`, best first."""
        beliefs = self._beliefs[0]
        scores = beliefs.max(0)
        for row, column in find_local_maxima(scores, max(threshold, _FORBIDDEN_SCORE / 2)).tolist():
            state = int(beliefs[:, row, column].argmax())
            yield float(scores[row, column]), GridState(state, row, column)

    def backtrack(
        self, part: int, state: GridState, parts: Container[int] | None = None
    ) -> dict[int, GridState]:
        """Return the best states of the subtree of `part` given its `state`, or only of `parts`."""
        states = {part: state}
        for child in self._children[part]:
            if parts is None or child in parts:
                for child_state in self._get_top_states(child, state):
                    states |= self.backtrack(child, child_state, parts)
        return states

    def create_batch(self, poses: Sequence[dict[int, GridState]]) -> posetk.Batch:
        """Return one row for each mapping from parts to states. Unlisted parts are absent."""
        batch = posetk.Batch.empty(self.skeleton, len(poses), self._grids[0].level.scale_factor)
        for part in set().union(*poses):
            states = np.array([pose.get(part, (0, 0, 0)) for pose in poses])
            self._grids[part].place_part(batch, part, *states.T)
            batch.present[:, part] = [part in pose for pose in poses]
        return batch

    def create_variations(self, states: dict[int, GridState], max_count: int) -> posetk.Batch:
        """Return `states` as row 0, then up to `max_count` alternatives for each subtree."""
        poses = [states]
        for part, parent in enumerate(self._parents):
            if max_count and parent in states:
                fixed = {p: state for p, state in states.items() if p not in self._subtrees[part]}
                alternatives = self._get_top_states(part, states[parent], max_count + 1)[1:]
                poses += [fixed | self.backtrack(part, state) for state in alternatives]
        return self.create_batch(poses)

    def _compute_anchor_offsets(self, part: int) -> IntArray:
        """Return the (K, 2) cells from the start of each parent state to the anchor of `part`."""
        grid = self._grids[self._parents[part]]
        lateral, axial = self._factors.anchor[part]
        normals = compute_normals(np.column_stack([np.sin(grid.angle), np.cos(grid.angle)]))
        return np.rint((2 * grid.shift * axial + normals * lateral) / grid.stride).astype(np.int64)

    def _pass_messages(self, part: int) -> FloatArray:
        """Compute, store and return the beliefs of `part`, and store those of its subtree."""
        grid = self._grids[part]
        # This runs before the children's threads, so that shared scene data is derived only once.
        beliefs = np.ascontiguousarray(self._compute_part_map(part), np.float32).reshape(grid.shape)
        unary_scores = self._factors.compute_unary_scores(part, grid.angle, grid.elongation)
        beliefs += unary_scores.astype(np.float32)[:, None, None]
        children = self._children[part]
        messages = map_in_threads(self._compute_message, children)
        for child, message in zip(children, messages, strict=True):
            outside_score = float(self._cut_off * len(self._subtrees[child]))
            kernel(_KERNEL).add_message(
                message, self._angle_bins[part], self._anchor_offsets[child], outside_score, beliefs
            )
        self._beliefs[part] = beliefs
        return beliefs

    def _compute_message(self, part: int) -> FloatArray:
        """Return (angle bins, rows, columns): a subtree's best score by parent angle and anchor."""
        beliefs = self._pass_messages(part)
        angle_scores = np.array(self._factors.angles[part], np.float32)
        message = kernel(_KERNEL).maximize_over_angles(
            beliefs.reshape(len(beliefs), -1), self._angle_bins[part], angle_scores
        )
        message = message.reshape(-1, *beliefs.shape[1:])
        stiffness = float(self._stiffness[part])
        self._max_offsets[part] = kernel(_KERNEL).apply_distance_transform(message, stiffness)
        self._absence_scores[part] = self._compute_absence_scores(part, message.shape)
        return np.maximum(message, self._absence_scores[part], out=message)

    def _compute_absence_scores(self, part: int, shape: tuple[int, ...]) -> FloatArray:
        """Return the score of leaving out the subtree of `part`, in the `shape` of its message."""
        absent_score = np.float32(len(self._subtrees[part]) * self._absence)
        cut_off_score = np.float32(len(self._subtrees[part]) * self._cut_off)
        if absent_score == cut_off_score:
            return np.broadcast_to(absent_score, shape)
        bin_count, row_count, column_count = shape
        modal_angles = self._factors.angles[part].argmax(1)[:, None] * 2 * np.pi / bin_count
        length = self.skeleton.lengths[part] / self._grids[part].stride
        end_rows = np.arange(row_count) + length * np.cos(modal_angles)
        end_columns = np.arange(column_count) + length * np.sin(modal_angles)
        is_row_outside = np.abs(2 * end_rows + 1 - row_count) > row_count
        is_column_outside = np.abs(2 * end_columns + 1 - column_count) > column_count
        is_outside = is_row_outside[:, :, None] | is_column_outside[:, None]
        return np.where(is_outside, cut_off_score, absent_score)

    def _get_top_states(
        self, part: int, parent_state: GridState, max_count: int = 1
    ) -> list[GridState]:
        """Return up to `max_count` best states of `part` at distinct angles, given its parent's.

        States that score no better than leaving the subtree out are omitted.
        """
        dx, dy = self._anchor_offsets[part][parent_state.state].tolist()
        row = parent_state.row + dy
        column = parent_state.column + dx
        beliefs = self._beliefs[part]
        if not (0 <= row < beliefs.shape[1] and 0 <= column < beliefs.shape[2]):
            return []
        radius = self._max_offsets[part]
        top = max(row - radius, 0)
        left = max(column - radius, 0)
        window = beliefs[:, top : row + radius + 1, left : column + radius + 1]
        row_offsets = np.arange(window.shape[1]) + (top - row)
        column_offsets = np.arange(window.shape[2]) + (left - column)
        spring_costs = self._stiffness[part] * (row_offsets[:, None] ** 2 + column_offsets**2)
        scores = (window - spring_costs.astype(np.float32)).reshape(len(window), -1)
        best_cells = scores.argmax(1)
        parent_bin = self._angle_bins[self._parents[part]][parent_state.state]
        state_scores = scores[np.arange(len(scores)), best_cells]
        state_scores = state_scores + self._factors.angles[part, parent_bin, self._angle_bins[part]]

        absence_score = self._absence_scores[part][parent_bin, row, column]
        angles = self._grids[part].angle
        states: list[GridState] = []
        while len(states) < max_count and state_scores.max() > absence_score:
            state = int(state_scores.argmax())
            window_row, window_column = divmod(int(best_cells[state]), window.shape[2])
            states.append(GridState(state, top + window_row, left + window_column))
            if max_count > 1:
                state_scores[np.cos(angles - angles[state]) > _MAX_ALTERNATIVE_COSINE] = -np.inf
        return states
