import io

import numpy as np
import pytest
from PIL import JpegImagePlugin

import posetk
from posetk.io.images import load_image, open_image
from posetk.structures.scene import parse_boxes


@pytest.fixture(scope="module")
def large_jpeg(astronaut):
    """The astronaut at 3840x1024, which has a preview at half the scale."""
    canvas = astronaut.resize((1024, 1024)).crop((-1400, 0, 2440, 1024))
    canvas.save(file := io.BytesIO(), "JPEG", quality=90)
    return file.getvalue()


@pytest.fixture
def decoded_widths(monkeypatch):
    """The width of each JPEG decode, in order."""
    widths = []
    load_prepare = JpegImagePlugin.JpegImageFile.load_prepare

    def record_decode(image):
        widths.append(image.width)
        load_prepare(image)

    monkeypatch.setattr(JpegImagePlugin.JpegImageFile, "load_prepare", record_decode)
    return widths


def test_default_decodes_a_large_jpeg_once_at_reduced_scale(
    default_pipeline, large_jpeg, decoded_widths
):
    result = default_pipeline(large_jpeg, box=(1420, 20, 720, 1000))
    result.overlay()
    assert (result.width, result.height) == (3840, 1024)
    assert decoded_widths == [1920]


def test_ordinary_jpeg_is_decoded_once(skeleton, astronaut_path, decoded_widths):
    scene = posetk.Scene(open_image(astronaut_path), skeleton)
    scene.get_reduced_image(4)
    scene.level(0.5)
    assert scene.with_box((0, 0, 50, 50)).pixels is scene.pixels
    assert decoded_widths == [256]


def test_pyramid_of_a_large_jpeg_matches_that_of_its_pixels(skeleton, large_jpeg, decoded_widths):
    box = (1501, 33, 600, 900)
    scene = posetk.Scene(open_image(large_jpeg), skeleton, box=box)
    levels = [scene.level(scale) for scale in (4, 6.3)]
    assert decoded_widths == [1920]
    full_scene = posetk.Scene(load_image(large_jpeg), skeleton, box=box)
    for level in levels:
        expected = full_scene.level(level.scale_factor)
        np.testing.assert_array_equal(level.origin, expected.origin)
        assert np.abs(level.pixels - expected.pixels.astype(float)).mean() < 1


@pytest.mark.parametrize(
    ("scale_factor", "expected_for_pixels", "expected_for_jpeg"),
    [(0.5, 1, 1), (0.8, 1, 2), (1.9, 1, 2), (2, 2, 2), (15.9, 8, 8)],
)
def test_reduction_factor_prefers_the_preview(
    skeleton, astronaut, large_jpeg, scale_factor, expected_for_pixels, expected_for_jpeg
):
    pixel_scene = posetk.Scene(astronaut, skeleton)
    jpeg_scene = posetk.Scene(open_image(large_jpeg), skeleton)
    assert pixel_scene.select_reduction_factor(scale_factor) == expected_for_pixels
    assert jpeg_scene.select_reduction_factor(scale_factor) == expected_for_jpeg


@pytest.mark.parametrize(
    ("box", "expected"),
    [
        (None, None),
        ([], []),
        (np.empty((0, 4)), []),
        ((1, 2, 3, 4), [(1, 2, 3, 4)]),
        (np.arange(1, 9, dtype=np.float32).reshape(2, 4), [(1, 2, 3, 4), (5, 6, 7, 8)]),
    ],
)
def test_parse_boxes(box, expected):
    assert parse_boxes(box) == expected


@pytest.mark.parametrize(
    "box",
    [(1, 2, 3), "1,2,3,4", 7, [()], (0, 0, 0, 5), (0, 0, np.nan, 5), [(1, 2, 3, 4), (1, 2)]],
)
def test_invalid_box_is_rejected(box):
    with pytest.raises(posetk.ConfigError, match="X,Y,W,H"):
        parse_boxes(box)


def test_level_over_the_size_limit_is_rejected(skeleton, astronaut):
    scene = posetk.Scene(astronaut, skeleton, person_height=5)
    with pytest.raises(posetk.PhotoError, match="give a box"):
        scene.level(scene.scale)


def test_levels_of_a_batch_of_one(skeleton, astronaut):
    ((level, rows),) = posetk.Scene(astronaut, skeleton).levels(np.array([2], np.float32))
    assert level.pixels.shape == (256, 256, 3)
    assert rows.tolist() == [0]
