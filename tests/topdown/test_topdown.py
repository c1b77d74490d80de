import numpy as np
import pytest
from PIL import Image

import posetk
from posetk.planes import Planes
from posetk.topdown import PADDING_COLOR, Detection, KeypointPrediction, crop_image


def create_prediction(centers, std=1.5, shape=(40, 30)):
    rows, columns = np.indices(shape)
    x, y = np.array(centers, float).T[..., None, None]
    log_densities = -((columns - x) ** 2 + (rows - y) ** 2) / (2 * std**2)
    log_densities -= np.log(np.exp(log_densities).sum((1, 2), keepdims=True))
    heatmaps = Planes(log_densities.astype(np.float32), np.array([100.0, 50.0]), 4.0)
    ones = np.ones(len(centers))
    return KeypointPrediction.from_heatmaps(Detection(np.zeros(4), 1), heatmaps, 2, ones, ones, 0)


def test_peaks_of_gaussians_are_exact_between_cells():
    centers = np.random.default_rng(0).uniform((2, 2), (27, 37), (20, 2))
    peaks = create_prediction(centers).peaks
    np.testing.assert_allclose(peaks[:, 0], 4 * centers + (100, 50), atol=1e-2)
    np.testing.assert_array_equal(peaks[:, 1], peaks[:, 0])


@pytest.mark.parametrize("radius", [6, 9, 14])
def test_mass_near_a_peak_matches_the_gaussian_disk(radius):
    prediction = create_prediction([(12.3, 25.6)])
    expected = 1 - np.exp(-(radius**2) / (2 * 6**2))
    assert prediction.compute_mass_near(prediction.peaks[:, 0], radius) == pytest.approx(
        expected, abs=0.03
    )


@pytest.mark.parametrize("antialias", [True, False])
@pytest.mark.parametrize("step", [0.4, 1, 1.7, 2.5, 5])
def test_crop_pixels_lie_where_the_arguments_say(default_pipeline, step, antialias):
    rows, columns = np.indices((256, 256), np.uint8)
    scene = default_pipeline.create_scene(np.dstack([columns, rows, rows]))
    crop = crop_image(scene, np.array([20.3, 31.8]), step, (32, 24), antialias=antialias)
    expected = np.moveaxis(np.indices((24, 32))[::-1] + 0.5, 0, -1) * step + (19.8, 31.3)
    assert np.abs(crop[..., :2] - expected).max() <= 1.5
    assert abs((crop[..., :2] - expected).mean()) < 0.3 * max(step, 2)


def test_crop_is_padded_outside_the_image():
    scene = posetk.Scene(Image.new("RGB", (10, 10), "red"), posetk.load("partial").skeleton)
    crop = crop_image(scene, np.array([-5.0, 0.0]), 1, (20, 10))
    assert (crop[:, 5:15] == (255, 0, 0)).all()
    assert (crop[:, np.r_[:5, 15:20]] == PADDING_COLOR).all()


@pytest.mark.parametrize("seed", range(20))
def test_crop_matches_pillow_inside_the_image(default_pipeline, seed):
    rng = np.random.default_rng(seed)
    image = Image.fromarray(rng.integers(0, 256, (90, 70, 3), np.uint8))
    step = rng.uniform(0.2, 1.99)
    top_left = rng.uniform(2, 10, 2)
    size = rng.integers(1, 28, 2)
    crop = crop_image(default_pipeline.create_scene(image), top_left, step, tuple(size.tolist()))
    box = (*top_left, *(top_left + step * size))
    expected = image.resize(size.tolist(), Image.Resampling.BILINEAR, box)
    assert np.abs(crop - np.asarray(expected)).max() < 1.1


@pytest.mark.parametrize("antialias", [True, False])
@pytest.mark.parametrize("seed", range(30))
def test_crop_of_a_plain_image_has_only_its_color_and_padding(default_pipeline, seed, antialias):
    rng = np.random.default_rng(seed)
    size = rng.integers(1, 40, 2)
    scene = default_pipeline.create_scene(Image.new("RGB", size.tolist(), (9, 99, 199)))
    step = np.exp(rng.uniform(-3, 3))
    top_left = rng.uniform(0, size) - rng.uniform(-4, 20, 2) * step
    crop = crop_image(scene, top_left, step, (16, 12), antialias=antialias)
    centers = np.moveaxis(np.indices((12, 16))[::-1] + 0.5, 0, -1) * step + top_left
    is_inside = ((centers >= 0) & (centers < size)).all(2, keepdims=True)
    assert crop == pytest.approx(np.where(is_inside, (9, 99, 199), PADDING_COLOR), abs=1e-3)


@pytest.mark.parametrize("position", [np.nan, np.inf, -1e30, 5000.0])
def test_mass_is_zero_far_from_the_heatmap(position):
    prediction = create_prediction([(12.3, 25.6)])
    assert prediction.compute_mass_near(np.full((1, 2), position), 6) == 0
