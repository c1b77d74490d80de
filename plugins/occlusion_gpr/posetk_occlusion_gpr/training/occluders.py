"""Pastes patches of other images over joints, to make hidden joints with known positions."""

import numpy as np
from PIL import Image
from skimage.draw import ellipse

from posetk.typing import BoolArray, FloatArray

_SIZE_RANGE = (0.12, 0.33)
"""Of each side of an occluder, in person heights."""
_ZOOM_RANGE = (0.7, 2.0)
"""The source image's pixels for each pixel of an occluder on a person of the reference height."""
_REFERENCE_HEIGHT = 150
_MAX_OFFSET = 0.2
"""From the joint to the occluder's center, as a fraction of its size."""


def paste_occluder(
    image: Image.Image,
    source: Image.Image,
    center: FloatArray,
    person_height: float,
    rng: np.random.Generator,
) -> tuple[Image.Image, BoolArray]:
    """Return a copy of `image` with a rectangle or ellipse of `source` over `center`, and its mask."""
    relative_size = rng.uniform(*_SIZE_RANGE, 2)
    size = np.maximum(relative_size * person_height, 2).astype(int)
    extent = np.minimum(relative_size * _REFERENCE_HEIGHT * rng.uniform(*_ZOOM_RANGE), source.size)
    corner = rng.random(2) * (source.size - extent)
    box = (*corner, *np.minimum(corner + extent, source.size))
    patch = source.resize(size.tolist(), Image.Resampling.BILINEAR, box)
    shape = np.full(size[::-1], rng.random() < 0.5)
    shape[ellipse(*(size[::-1] - 1) / 2, *size[::-1] / 2, shape.shape)] = True

    top_left = center + size * (rng.uniform(-_MAX_OFFSET, _MAX_OFFSET, 2) - 0.5)
    left, top = np.rint(top_left).astype(int).tolist()
    mask = Image.new("1", image.size)
    mask.paste(Image.fromarray(shape), (left, top))
    occluded = image.copy()
    occluded.paste(patch, (left, top), Image.fromarray(shape))
    return occluded, np.asarray(mask)
