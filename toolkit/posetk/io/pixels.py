"""Converts pixel arrays and Pillow images of any mode to 8-bit RGB."""

from typing import Literal, TypeAlias, get_args

import numpy as np
from PIL import Image

from posetk.errors import ConfigError, PhotoError
from posetk.typing import Array

ChannelOrder: TypeAlias = Literal["rgb", "bgr"]
"""The order of an array's color channels. OpenCV's is "bgr"."""

MAX_PIXELS = 210_000_000
"""The size limit of one image. A 200-megapixel phone camera is within it."""

_SENSOR_BIT_DEPTHS = (8, 10, 12, 14, 16)
"""The bit depths that cameras store, unscaled, in 16-bit samples."""
_UINT8_TO_UINT16_FACTOR = 257


def validate_size(width: int, height: int) -> None:
    """Raise PhotoError unless the pixel count is in [1, MAX_PIXELS]."""
    if not 0 < width * height <= MAX_PIXELS:
        raise PhotoError(f"{width}x{height} is outside the limits of 1 to {MAX_PIXELS:,} pixels")


def validate_channel_order(channel_order: str) -> None:
    """Raise ConfigError unless `channel_order` is "rgb" or "bgr"."""
    if channel_order not in get_args(ChannelOrder):
        raise ConfigError(f"channel_order must be 'rgb' or 'bgr', got {channel_order!r}")


def convert_array(pixels: Array, channel_order: ChannelOrder = "rgb") -> Image.Image:
    """Return a new RGB image from an array.

    Args:
        pixels: (height, width) or (height, width, 1, 3 or 4) of uint8, uint16 or floats in [0, 1].
            A fourth channel is alpha.
        channel_order: The order of the color channels.

    Raises:
        PhotoError: The shape, size or value range is not supported.
    """
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    if pixels.ndim != 2 and not (pixels.ndim == 3 and pixels.shape[2] in (3, 4)):
        raise PhotoError(
            "an image array must have shape (height, width) or (height, width, 3 or 4), "
            f"got {pixels.shape}"
        )
    size = (pixels.shape[1], pixels.shape[0])
    validate_size(*size)
    if pixels.ndim == 2:
        return Image.fromarray(_scale_to_uint8(pixels)).convert("RGB")
    if pixels.shape[2] == 4:
        image = convert_array(pixels[..., :3], channel_order)
        image.paste("white", mask=Image.fromarray(pixels[..., 3] == 0))
        return image
    if pixels.strides[2] < 0:
        # `frame[..., ::-1]` is a view that NumPy copies slowly; Pillow reorders it while unpacking.
        return convert_array(pixels[..., ::-1], "rgb" if channel_order == "bgr" else "bgr")
    samples = np.ascontiguousarray(_scale_to_uint8(pixels))
    return Image.frombytes("RGB", size, samples.data, "raw", channel_order.upper())


def convert_image(image: Image.Image) -> Image.Image:
    """Return `image` if it is opaque RGB, else an RGB copy. Fully transparent pixels become white."""
    if image.mode.startswith(("I", "F")):
        # `Image.convert` would clip these modes to 255 instead of scaling them.
        pixels = np.asarray(image)
        if image.mode == "I" and pixels.min() >= 0 and pixels.max() < 2**16:
            pixels = pixels.astype(np.uint16)
        return convert_array(pixels)
    if image.has_transparency_data:
        image = image.convert("RGBA")
        is_transparent = image.getchannel("A").point(lambda alpha: 255 * (alpha == 0))
        image.paste("white", mask=is_transparent)
    return image if image.mode == "RGB" else image.convert("RGB")


def _scale_to_uint8(pixels: Array) -> Array:
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype.kind == "u" and pixels.dtype.itemsize == 2:
        full_scale = _infer_full_scale(pixels)
        lookup_table = np.rint(np.arange(full_scale + 1) * (255 / full_scale)).astype(np.uint8)
        return lookup_table[pixels]
    if pixels.dtype.kind == "f":
        if not (pixels.min() >= 0 and pixels.max() <= 1):
            raise PhotoError(
                f"float pixels must be in [0, 1], got [{pixels.min():g}, {pixels.max():g}]; "
                "divide them by their full scale"
            )
        return np.rint(pixels * 255).astype(np.uint8)
    raise PhotoError(
        f"the full scale of {pixels.dtype} pixels is ambiguous; use uint8, uint16 or floats in [0, 1]"
    )


def _infer_full_scale(pixels: Array) -> int:
    """Return the white level of 16-bit samples: that of the lowest bit depth that holds them all."""
    max_value = int(pixels.max())
    bit_depth = next(depth for depth in _SENSOR_BIT_DEPTHS if max_value < 2**depth)
    if bit_depth < 16 and not (pixels % _UINT8_TO_UINT16_FACTOR).any():
        return 2**16 - 1  # a dark 8-bit image that an editor converted to 16 bits
    return 2**bit_depth - 1
