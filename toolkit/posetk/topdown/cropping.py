"""Resamples a network's input from an image."""

import math

import numpy as np

from posetk.compiled import kernel
from posetk.structures.scene import Scene
from posetk.typing import FloatArray

PADDING_COLOR = (124, 116, 104)
"""The RGB value of a crop's pixels that lie outside the image."""


def crop_image(
    scene: Scene,
    top_left: FloatArray,
    step: float,
    size: tuple[int, int],
    padding_color: tuple[int, int, int] = PADDING_COLOR,
    antialias: bool = True,
) -> FloatArray:
    """Return a (height, width, 3) float32 RGB crop in [0, 255], padded outside the image.

    Its memory is channels first, as networks take it.

    Args:
        scene: Holds the image.
        top_left: (2,) the crop's corner in image pixels, measured from the image's corner.
        step: Image pixels per crop pixel.
        size: The crop's width and height.
        padding_color: For the pixels whose center lies outside the image.
        antialias: False interpolates between four pixels only, as OpenCV's `warpAffine` does,
            unless `step` is 4 or more.
    """
    crop = np.empty((3, size[1], size[0]), np.float32)
    crop[:] = np.array(padding_color)[:, None, None]
    first_center = (top_left + step / 2).tolist()
    (left, right), (top, bottom) = (
        [min(max(math.ceil((edge - center) / step), 0), count) for edge in (0, length)]
        for center, length, count in zip(first_center, scene.image.size, size, strict=True)
    )
    if left < right and top < bottom:
        factor = scene.select_reduction_factor(step if antialias else step / 2)
        source = scene.get_reduced_image(factor)
        source_step = step / factor
        radius = max(source_step, 1) if antialias else 1
        x = (first_center[0] + left * step) / factor
        y = (first_center[1] + top * step) / factor
        window = (
            max(int(x - radius), 0),
            max(int(y - radius), 0),
            min(math.ceil(x + (right - left - 1) * source_step + radius), source.width),
            min(math.ceil(y + (bottom - top - 1) * source_step + radius), source.height),
        )
        # RGBX is Pillow's own layout, so the bytes are copied without conversion.
        pixels = np.frombuffer(source.crop(window).tobytes("raw", "RGBX"), np.uint8)
        kernel("posetk.kernels.resampling").resample(
            pixels.reshape(window[3] - window[1], -1),
            *map(float, (x - window[0], y - window[1], source_step, radius)),
            crop,
            *(left, top, right, bottom),
        )
    return crop.transpose(1, 2, 0)
