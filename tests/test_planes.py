import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import map_coordinates

import posetk
from posetk.planes import Planes
from posetk.structures import PyramidLevel

seeds = st.integers(0, 1000)


def create_planes(rng):
    return Planes(rng.normal(size=(3, 5, 7)).astype(np.float32), rng.normal(size=2), step=4.0)


@given(seeds)
def test_point_samples_equal_scipys(seed):
    rng = np.random.default_rng(seed)
    planes = create_planes(rng)
    channels = rng.integers(3, size=20)
    xy = rng.uniform(-10, 40, (20, 2))
    columns, rows = ((xy - planes.origin) / planes.step).T
    expected = map_coordinates(planes.values, [channels, rows, columns], order=1, mode="nearest")
    assert planes.sample_points(channels, xy) == pytest.approx(expected, abs=2e-3)


@given(seeds)
def test_grid_samples_equal_point_samples(skeleton, seed):
    rng = np.random.default_rng(seed)
    planes = create_planes(rng)
    level = PyramidLevel(np.zeros((14, 18, 3), np.uint8), np.zeros(2), scale_factor=2.0)
    grid = posetk.Grid.from_angles(level, stride=2, count=1)
    channels = rng.integers(3, size=(1, 4))
    offsets = rng.uniform(-20, 20, (1, 4, 2))
    weights = rng.normal(size=(1, 4))
    centers = next(grid.iter_batches(skeleton, 0)).centre[:, :1]
    expected = planes.sample_points(channels, centers + offsets * level.scale_factor) @ weights[0]
    actual = planes.sample_grid(grid, channels, offsets, weights)
    assert actual.ravel() == pytest.approx(expected, abs=5e-3)
