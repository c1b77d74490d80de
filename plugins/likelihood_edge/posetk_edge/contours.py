"""Points on a template's contour, and the image gradient there. Vectors are complex: x + iy."""

from typing import NamedTuple

import numpy as np

import posetk
from posetk.regions import Templates
from posetk.structures import PyramidLevel
from posetk.typing import Array, FloatArray

POINT_COUNT = 20
_MAX_ADJOINING_DISCOUNT = 0.9
_SUPPRESSION_STD_PIXELS = 3.0


class Contour(NamedTuple):
    """Sample points in a part's own frame."""

    points: FloatArray
    """(POINT_COUNT, 2) x and y."""
    normals: Array
    """(POINT_COUNT,) complex unit vectors."""


def select_contour(templates: Templates, part: int) -> Contour:
    """Return separated points where the part's mask is steep and no other part adjoins."""
    gradient_y, gradient_x = np.gradient(templates.masks[part])
    gradients = (gradient_x + 1j * gradient_y).ravel()
    discounts = templates.adjoining[part].sum(0).clip(0, _MAX_ADJOINING_DISCOUNT).ravel()
    strengths = np.abs(gradients) * (1 - discounts)
    points = templates.get_points(part, np.ones_like(templates.support[part]))[:2].T
    indices = []
    for _ in range(POINT_COUNT):
        indices.append(strengths.argmax())
        squared_distances = ((points - points[indices[-1]]) ** 2).sum(1)
        strengths = strengths * (1 - np.exp(-squared_distances / (2 * _SUPPRESSION_STD_PIXELS**2)))
    normals = np.exp(1j * np.angle(gradients[indices])).astype(np.complex64)
    return Contour(points[indices], normals)


def compute_gradients(scene: posetk.Scene, level: PyramidLevel) -> Array:
    """Return the Sobel gradient of `level` in gray levels per pixel, with a border of NaN."""

    def apply_sobel() -> Array:
        from skimage.filters import sobel

        gray = level.pixels.mean(2, dtype=np.float32)
        # scikit-image's kernel is a difference over two pixels.
        gradients = (sobel(gray, axis=1) + 1j * sobel(gray, axis=0)) / 2
        return np.pad(gradients, 1, constant_values=np.nan)

    return scene.derive((compute_gradients, level), apply_sobel)
