import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from posetk.ops import sigmoid
from posetk_hog.channels import MAX_OFFSET, ChannelLayout, ChannelStack, JointOffset
from posetk_hog.features import compute_cell_features
from posetk_hog.filters import ANGLE_COUNT
from posetk_hog.forest import LEAF_UNIT, Forest
from posetk_hog.training.boosting import fit_boosted_trees

LAYOUT = ChannelLayout(part_count=2, joint_count=3)
LEAF_COUNT = 8


def create_random_forest(rng, channel_count):
    shape = (9, LEAF_COUNT)
    channels = rng.choice(channel_count, (*shape, 1))
    split_features = np.concatenate([channels, rng.integers(-6, 7, (*shape, 2))], axis=2)
    leaves = rng.integers(-127, 128, (*shape, 32))
    return Forest(LAYOUT, split_features, rng.integers(60, 200, shape), leaves)


@given(st.integers(0, 2**32 - 1))
def test_kernel_equals_tree_traversal(seed):
    rng = np.random.default_rng(seed)
    pixels = rng.integers(256, size=(21, 30, 3), dtype=np.uint8)
    stack = ChannelStack(LAYOUT, compute_cell_features(pixels))
    log_odds = rng.normal(-4, 2, (2 * ANGLE_COUNT, *stack.shape))
    stack.update_score_channels(log_odds, [JointOffset(0, 1, 3.0)])
    forest = create_random_forest(rng, LAYOUT.starts[-1])
    cells = rng.integers(np.prod(stack.shape), size=5)
    for cell, actual in zip(cells, forest.predict(stack, cells), strict=True):
        row, column = np.add(divmod(cell, stack.shape[1]), MAX_OFFSET)
        expected = 0
        for tree, leaves in enumerate(forest.leaves):
            node = 1
            while node < LEAF_COUNT:
                channel, dy, dx = forest.split_features[tree, node]
                value = stack.channels[channel, row + dy, column + dx]
                node = 2 * node + int(value > forest.thresholds[tree, node])
            expected = expected + leaves[node - LEAF_COUNT].astype(int)
        assert actual == pytest.approx(expected * LEAF_UNIT)


def test_forest_is_equivariant_to_rotation(astronaut):
    pixels = np.asarray(astronaut.resize((84, 84)))
    forest = create_random_forest(np.random.default_rng(0), LAYOUT.get_start("angle"))
    center_cell = np.array([10 * 21 + 10])
    upright = ChannelStack(LAYOUT, compute_cell_features(pixels))
    rotated = ChannelStack(LAYOUT, compute_cell_features(np.rot90(pixels)))
    np.testing.assert_array_equal(
        forest.predict(upright, center_cell), forest.predict(rotated, center_cell, ANGLE_COUNT // 4)
    )


def test_out_of_range_split_channel_is_rejected():
    split_features = np.zeros((1, 2, 3), int)
    split_features[0, 1, 0] = 812
    with pytest.raises(ValueError, match="split channel index 812 is outside"):
        Forest(LAYOUT, split_features, np.zeros((1, 2)), np.zeros((1, 2, 16)))


def test_boosting_fits_log_odds():
    rng = np.random.default_rng(0)
    sample_count = 20_000
    columns = rng.integers(256, size=(256, sample_count), dtype=np.uint8)
    probabilities = np.where(columns[3] > 127, 0.8, 0.1)[:, None]
    weights = np.ones(sample_count, np.float32)
    trees = fit_boosted_trees(columns, 0 * probabilities, probabilities, weights, range(25), rng)
    log_odds = np.zeros(sample_count)
    for features, thresholds, leaves in zip(*trees, strict=True):
        nodes = np.ones(sample_count, int)
        while nodes[0] < len(leaves):
            values = columns[features[nodes], np.arange(sample_count)]
            nodes = 2 * nodes + (values > thresholds[nodes])
        log_odds += leaves[nodes - len(leaves), 0] * LEAF_UNIT
    assert np.abs(sigmoid(log_odds) - probabilities[:, 0]).mean() < 0.08
