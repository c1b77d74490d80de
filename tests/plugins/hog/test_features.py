import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.feature import hog

from posetk_hog.features import CELL_SIZE, CHANNEL_COUNT, ORIENTATION_COUNT, compute_cell_features
from posetk_hog.filters import FILTER_SIZE, FilterBank, get_cell_windows
from posetk_hog.training.augmentation import _rotate_crop


@given(st.integers(0, 2**32 - 1), st.integers(2, 45), st.integers(2, 9))
def test_filter_bank_equals_direct_correlation(seed, row_count, column_count):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(row_count, column_count, CHANNEL_COUNT)).astype(np.float32)
    weights = rng.normal(size=(3, FILTER_SIZE))
    biases = rng.normal(size=3)
    windows = get_cell_windows(features).reshape(row_count, column_count, FILTER_SIZE)
    expected = (windows @ weights.T + biases).transpose(2, 0, 1)
    actual = FilterBank(weights, biases).apply_filters(features)
    np.testing.assert_allclose(actual, expected, atol=1e-3)


@pytest.mark.parametrize("orientation", range(ORIENTATION_COUNT))
def test_dominant_orientation_matches_scikit_image(orientation):
    # scikit-image's bin k spans [k, k + 1) steps, and ours is centered on k.
    angle = (orientation + 0.25) * np.pi / ORIENTATION_COUNT
    y, x = np.indices((32, 32))
    gray = (127 + 120 * np.sin((x * np.cos(angle) + y * np.sin(angle)) / 3)).astype(np.uint8)
    features = compute_cell_features(np.dstack([gray] * 3))[1:-1, 1:-1, :ORIENTATION_COUNT]
    expected = hog(gray, ORIENTATION_COUNT, (CELL_SIZE,) * 2, (1, 1), feature_vector=False)
    assert features.sum((0, 1)).argmax() == expected.sum((0, 1, 2, 3)).argmax()


def test_rotation_moves_joints_with_the_pixels():
    pixels = np.zeros((60, 40, 3), np.uint8)
    pixels[14:17, 24:27] = 255
    rotated, joints = _rotate_crop(pixels, np.array([[25.5, 15.5]]), 0.3)
    weights = rotated[..., 0] / rotated[..., 0].sum()
    centroid = (np.indices(weights.shape)[::-1] * weights).sum((1, 2)) + 0.5
    assert joints[0] == pytest.approx(centroid, abs=0.2)
