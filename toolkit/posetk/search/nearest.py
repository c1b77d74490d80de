"""Selects the people nearest to a query, block by block."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from posetk.runtime.threads import map_in_threads, single_threaded_blas, split_range
from posetk.search.blocks import QUANTIZATION_LEVELS, PoseBlock
from posetk.search.bounds import build_bound_tables, compute_lower_bounds
from posetk.search.distance import UNKNOWN_JOINT_COST, compute_distances
from posetk.search.query import PoseQuery
from posetk.typing import BoolArray, FloatArray, IntArray

DISTANCE_DECIMALS = 4
"""Rounding makes equal poses tie, so that they are returned in the order of the results."""
_ROUNDING_MARGIN = 2 * 10**-DISTANCE_DECIMALS
_MAX_GATHERED_FRACTION = 0.6
_FIRST_SPAN_SIZE = 8192
"""The people compared before any bound is applied."""


class Neighbor(NamedTuple):
    """A person and their distance. Neighbors sort by distance, then in the order of the results."""

    distance: float
    block_index: int
    row: int
    variant: int
    """The index of the query that is nearest."""


def find_nearest(
    queries: Mapping[str, Sequence[PoseQuery]], blocks: Sequence[PoseBlock], count: int
) -> list[Neighbor]:
    """Return exactly the `count` nearest people in order, or all who can be compared.

    Args:
        queries: For each side convention, variants of the query; a person's nearest one counts.
        blocks: The people.
        count: The maximum number to return.
    """
    bound_tables = {
        sides: [_build_tables(query) for query in variants] for sides, variants in queries.items()
    }

    def search_blocks(block_indices: slice) -> list[Neighbor]:
        nearest: list[Neighbor] = []
        for block_index in range(len(blocks))[block_indices]:
            block = blocks[block_index]
            for span in _split_block(block, is_first=block_index == block_indices.start):
                for variant, query in enumerate(queries[block.sides]):
                    limit = nearest[-1].distance if len(nearest) == count else np.inf
                    tables = bound_tables[block.sides][variant]
                    bounds = compute_lower_bounds(tables, block.pair_codes[:, span])
                    rows = _select_rows(span, bounds <= limit + _ROUNDING_MARGIN)
                    neighbors = [
                        Neighbor(distance, block_index, row, variant)
                        for distance, row in _find_nearest_rows(query, block, rows, limit, count)
                    ]
                    nearest = _merge_neighbors([nearest, neighbors], count)
        return nearest

    with single_threaded_blas():
        return _merge_neighbors(map_in_threads(search_blocks, split_range(len(blocks), 1)), count)


def _build_tables(query: PoseQuery) -> dict[int, FloatArray]:
    confidences = query.confidence_levels / QUANTIZATION_LEVELS
    return build_bound_tables(
        query.joint_names, query.positions, confidences, query.weights, UNKNOWN_JOINT_COST
    )


def _select_rows(span: slice, is_candidate: BoolArray) -> IntArray:
    """Return the candidates' rows, or the whole span if reading that is faster than gathering."""
    if np.count_nonzero(is_candidate) > _MAX_GATHERED_FRACTION * len(is_candidate):
        return np.arange(span.start, span.stop)
    return span.start + np.flatnonzero(is_candidate)


def _find_nearest_rows(
    query: PoseQuery, block: PoseBlock, rows: IntArray, limit: float, count: int
) -> Iterable[tuple[float, int]]:
    """Return the distance and row of the `count` nearest of `rows` that are within `limit`."""
    distances = compute_distances(query, block, rows).round(DISTANCE_DECIMALS)
    selected = np.flatnonzero(np.isfinite(distances) & (distances <= limit))
    selected = selected[distances[selected].argsort(kind="stable")[:count]]
    return zip(distances[selected].tolist(), rows[selected].tolist(), strict=True)


def _split_block(block: PoseBlock, is_first: bool) -> list[slice]:
    if is_first and len(block) > _FIRST_SPAN_SIZE:
        return [slice(0, _FIRST_SPAN_SIZE), slice(_FIRST_SPAN_SIZE, len(block))]
    return [slice(0, len(block))]


def _merge_neighbors(groups: Sequence[Sequence[Neighbor]], count: int) -> list[Neighbor]:
    """Return the `count` nearest, with each person once."""
    by_person: dict[tuple[int, int], Neighbor] = {}
    for neighbor in sorted(neighbor for group in groups for neighbor in group):
        by_person.setdefault((neighbor.block_index, neighbor.row), neighbor)
    return list(by_person.values())[:count]
