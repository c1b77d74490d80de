import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import posetk
from posetk.compiled import kernel
from posetk.description import Description
from posetk.structures import PyramidLevel
from posetk_tree.dense import DenseSearch, create_part_grid
from posetk_tree.sparse import maximize_over_candidates

seeds = st.integers(0, 2**32 - 1)


def create_small_problem(rng):
    """Return a skeleton of three parts, in a chain or a fork, and random factors."""
    parent = rng.choice(["trunk", "first"])
    parts = {
        "trunk": {"start": "a", "end": "b", "length": 4},
        "first": {"parent": "trunk", "start": "b", "end": "c", "length": 4},
        "second": {"parent": parent, "start": "c", "end": "d", "length": 4},
    }
    skeleton = posetk.Skeleton(Description(height=10, joints=list("abcd"), parts=parts))
    angles = rng.normal(size=(3, 4, 4))
    angles[0] = angles[0, 0]
    anchor = np.column_stack([4.0 * rng.integers(-1, 2, 3), rng.integers(2, size=3)])
    stiffness = rng.uniform(0.005, 0.1, 3)
    return skeleton, posetk.TreeFactors(anchor, stiffness, angles, rng.normal(size=(3, 5)))


def create_grid(size):
    level = PyramidLevel(np.zeros((size, size, 3), np.uint8), np.zeros(2), 1.0)
    return create_part_grid(level, 4, 4, 4, [1])


@given(seeds, st.integers(1, 9), st.integers(1, 20), st.floats(0.001, 5))
def test_distance_transform_is_exact(seed, row_count, column_count, stiffness):
    rng = np.random.default_rng(seed)
    planes = rng.normal(0, 5, (2, row_count, column_count)).astype(np.float32)
    cells = np.argwhere(np.ones((row_count, column_count)))
    costs = stiffness * ((cells[:, None] - cells) ** 2).sum(2)
    expected = (planes.reshape(2, 1, -1) - costs).max(2)
    kernel("posetk_tree.messages_kernel").apply_distance_transform(planes, stiffness)
    assert planes.reshape(2, -1) == pytest.approx(expected, abs=1e-3)


@given(seeds)
def test_dense_search_equals_brute_force(seed):
    rng = np.random.default_rng(seed)
    skeleton, factors = create_small_problem(rng)
    grid = create_grid(12)
    part_maps = rng.normal(0, 2, (3, *grid.shape)).astype(np.float32)

    indices = np.indices((part_maps[0].size,) * 3).reshape(3, -1)
    all_poses = posetk.Batch.empty(skeleton, indices.shape[1])
    scores = np.zeros(len(all_poses))
    for part in range(3):
        grid.place_part(all_poses, part, *np.unravel_index(indices[part], grid.shape))
        scores += part_maps[part].ravel()[indices[part]]
    scores += factors.score(all_poses).sum(1)
    is_on_grid = (np.abs(factors.compute_anchors(all_poses)[:, 1:] - 5.5) < 5).all((1, 2))
    scores[~is_on_grid] = -np.inf

    search = DenseSearch(skeleton, [grid] * 3, lambda part: part_maps[part].copy(), factors)
    score, root_state = next(search.find_roots(-np.inf))
    pose = search.create_batch([search.backtrack(0, root_state)])
    assert score == pytest.approx(scores.max(), abs=1e-3)
    assert pose.ends() == pytest.approx(all_poses[scores.argmax()].ends(), abs=1e-3)


def test_absence_leaves_out_a_part_without_evidence():
    skeleton, factors = create_small_problem(np.random.default_rng(0))
    grid = create_grid(20)
    part_scores = [9.0, 9.0, -6.0]
    search = DenseSearch(
        skeleton, [grid] * 3, lambda part: np.full(grid.shape, part_scores[part]), factors, -1.0
    )
    _, root_state = next(search.find_roots(0))
    assert set(search.backtrack(0, root_state)) == {0, 1}


@given(seeds)
def test_sparse_search_equals_brute_force_for_each_person(seed):
    rng = np.random.default_rng(seed)
    skeleton, factors = create_small_problem(rng)
    people = [
        posetk.Candidates(
            posetk.Batch.from_ends(skeleton, rng.uniform(0, 12, (row_count, 3, 2, 2)), 1.0),
            rng.normal(0, 2, (row_count, 3)),
        )
        for row_count in (5, 5, 3)
    ]
    for candidates, pose in zip(people, maximize_over_candidates(people, factors), strict=True):
        rows = np.array([*itertools.product(range(len(candidates.batch)), repeat=3)])
        all_poses = candidates.batch[rows[:, 0]]
        all_poses.set_parts(slice(None), candidates.batch, (rows, np.arange(3)))
        scores = (factors.score(all_poses) + candidates.scores[rows, np.arange(3)]).sum(1)
        np.testing.assert_array_equal(pose.centre, all_poses[scores.argmax()].centre)
