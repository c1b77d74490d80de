import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import generate_binary_structure
from skimage.feature import peak_local_max

from posetk.ops import find_local_maxima


@given(seed=st.integers(0, 1000), connectivity=st.sampled_from([4, 8]))
def test_maxima_equal_scikit_images(seed, connectivity):
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=(2, *rng.integers(2, 12, 2)))
    footprint = generate_binary_structure(2, connectivity // 4)[None]
    expected = peak_local_max(scores, threshold_abs=0.2, footprint=footprint, exclude_border=False)
    assert find_local_maxima(scores, 0.2, 5, connectivity).tolist() == expected[:5].tolist()
