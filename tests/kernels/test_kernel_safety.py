"""No input may make a kernel index out of bounds.

CI runs these again on the baseline kernels of a build with `bounds_checks`, which abort if one does.
"""

import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import posetk
from posetk.config import get_bundled_configs
from posetk.training import scattered

OUT_OF_BOUNDS_CALL = """
import numpy as np
from posetk.compiled import kernel
planes = np.zeros((1, 2, 2), np.float32)
channels = np.array([[1]])
weights = np.ones((1, 1), np.float32)
out = np.zeros((1, 1, 1), np.float32)
kernel("posetk.kernels.planes").add_shifted(planes, channels, np.zeros((1, 1, 2)), weights, out)
"""

side_lengths = st.one_of(st.integers(1, 6), st.integers(1, 90))
extreme_floats = st.sampled_from([0, 1e-30, -1e9, 1e9, 3e38, np.inf, -np.inf, np.nan])


@pytest.fixture(scope="module", params=get_bundled_configs())
def pipeline(request):
    return posetk.load(request.param)


def create_noise_image(width, height):
    rng = np.random.default_rng(width)
    return Image.fromarray(rng.integers(256, size=(height, width, 3), dtype=np.uint8))


@pytest.mark.skipif("POSETK_BOUNDS_CHECKED" not in os.environ, reason="needs the checked build")
def test_checked_build_aborts_out_of_bounds():
    result = subprocess.run([sys.executable, "-c", OUT_OF_BOUNDS_CALL], capture_output=True)
    assert b"Assertion" in result.stderr


@settings(max_examples=12)
@given(
    width=side_lengths,
    height=side_lengths,
    person_height=st.floats(90, 5000),
    has_box=st.booleans(),
)
def test_any_image_size_and_hints(pipeline, width, height, person_height, has_box):
    box = (width / 2 - 1, -3, 2.5, 40) if has_box else None
    result = pipeline(create_noise_image(width, height), person_height=person_height, box=box)
    assert (result.width, result.height) == (width, height)
    for person in result.people:
        for joint in person.joints.values():
            assert 0 <= joint.x < width
            assert 0 <= joint.y < height


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@given(
    width=side_lengths,
    height=side_lengths,
    value=extreme_floats,
    field=st.sampled_from(["centre", "angle", "elongation"]),
    seed=st.integers(0, 99),
)
def test_any_configuration(pipeline, width, height, value, field, seed):
    rng = np.random.default_rng(seed)
    scene = posetk.Scene(create_noise_image(width, height), pipeline.skeleton, 150)
    batch = scattered(scene, rng, 4)
    batch.layer[:] = rng.integers(-128, 128, batch.layer.shape)
    getattr(batch, field)[rng.random(batch.present.shape) < 0.3] = value
    for term in pipeline.objective.likelihoods:
        assert term.score(scene, batch).shape == batch.present.shape
