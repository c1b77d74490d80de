"""The one image loader: a path, bytes, a file, an array or a PIL image becomes upright 8-bit RGB."""

import math
import os
from abc import ABC, abstractmethod
from io import BytesIO, TextIOBase
from pathlib import Path
from threading import RLock
from typing import IO, TypeAlias

import numpy as np
from PIL import Image

from posetk.errors import PhotoError
from posetk.io.decoding import (
    convert_to_displayed,
    decode_pixels,
    get_displayed_size,
    read_header,
    translate_decoder_errors,
)
from posetk.io.pixels import (
    ChannelOrder,
    convert_array,
    validate_channel_order,
    validate_size,
)
from posetk.typing import Array

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".jif", ".mpo"}
    | {".png", ".apng", ".webp", ".tif", ".tiff", ".bmp", ".gif"}
    | {".heic", ".heif", ".hif", ".avif"}
    | {".pnm", ".ppm", ".pgm", ".pbm"}
)
"""The lowercase suffixes of the files that count as images in a directory."""

_MIN_PREVIEW_SIDE = 1920
"""Pixels. A JPEG's preview is its smallest decodable scale whose longer side is at least this."""
_JPEG_FACTORS = (1, 2, 4, 8)
"""The reductions that libjpeg performs while decoding."""


class LazyImage(ABC):
    """An upright RGB image whose pixels are computed on request, at the requested scale only."""

    size: tuple[int, int]
    """Width and height at full scale."""
    preview_factor: int = 1
    """All reductions by this factor or more share one decode. Each smaller one costs another."""
    _pixels: Array | None = None

    @abstractmethod
    def get_reduced(self, factor: int) -> Image.Image:
        """Return the image reduced by `factor`, a power of two, with its size rounded up.

        The result is cached, so do not modify it. It does not depend on earlier calls.
        """

    def get_full(self) -> Image.Image:
        """Return the image at full scale."""
        return self.get_reduced(1)

    @property
    def pixels(self) -> Array:
        """(height, width, 3) uint8 at full scale; cached and read-only."""
        if self._pixels is None:
            self._pixels = np.asarray(self.get_full())
        return self._pixels


class DecodedImage(LazyImage):
    """An RGB image that is already in memory."""

    def __init__(self, image: Image.Image) -> None:
        self.size = image.size
        self._reductions = {1: image}

    def get_reduced(self, factor: int) -> Image.Image:
        """Return the mean of each block of `factor` by `factor` pixels."""
        if factor not in self._reductions:
            self._reductions[factor] = self._reductions[1].reduce(factor)
        return self._reductions[factor]


class _LargeJpeg(LazyImage):
    """A JPEG file's bytes. Decoding at a reduced scale takes a sixth to a half of the time."""

    def __init__(self, data: bytes, size: tuple[int, int], preview_factor: int) -> None:
        self.size = size
        self.preview_factor = preview_factor
        self._data = data
        self._reductions: dict[int, Image.Image] = {}
        self._lock = RLock()  # searchers request pyramid levels from several threads

    def __reduce__(self) -> tuple[object, ...]:
        return open_image, (self._data,)

    def get_reduced(self, factor: int) -> Image.Image:
        # Each factor has one fixed source. Reducing whatever is cached would be faster, but would
        # make the pixels depend on the order of the calls.
        with self._lock:
            if factor not in self._reductions:
                if factor > self.preview_factor:
                    preview = self.get_reduced(self.preview_factor)
                    self._reductions[factor] = preview.reduce(factor // self.preview_factor)
                else:
                    self._reductions[factor] = self._decode(factor)
            return self._reductions[factor]

    def _decode(self, factor: int) -> Image.Image:
        with translate_decoder_errors():
            file = BytesIO(self._data)
            header = read_header(file)
            header.draft(None, (header.width // factor, header.height // factor))
            image = decode_pixels(header, file)
            # A lossless JPEG ignores `draft`.
            is_reduced = image.width == math.ceil(self.size[0] / factor)
            return image if is_reduced else image.reduce(factor)


ImageSource: TypeAlias = (
    str
    | os.PathLike[str]
    | bytes
    | bytearray
    | memoryview
    | IO[bytes]
    | Array
    | Image.Image
    | LazyImage
)
"""A path, a file's contents, a binary file object, a pixel array or an image."""


def open_image(source: ImageSource, channel_order: ChannelOrder = "rgb") -> LazyImage:
    """Return the image as a viewer displays it. A large JPEG is decoded on request; others at once.

    The result holds no open file, and no reference to the caller's array or image.

    Args:
        source: The image. A seekable file object is read from its start, and is left open.
        channel_order: The order of an array's color channels. Other sources declare their own.

    Raises:
        PhotoError: The image cannot be read, is too large, or has an ambiguous value range.
    """
    validate_channel_order(channel_order)
    with translate_decoder_errors():
        if isinstance(source, LazyImage):
            return source
        if isinstance(source, np.ndarray):
            return DecodedImage(convert_array(source, channel_order))
        if isinstance(source, Image.Image):
            validate_size(*source.size)
            return DecodedImage(convert_to_displayed(source.copy(), source))
        if isinstance(source, bytes | bytearray | memoryview):
            return _open_file(BytesIO(source))
        if isinstance(source, str | os.PathLike):
            with Path(source).open("rb") as file:
                return _open_file(file)
        if isinstance(source, TextIOBase):
            raise PhotoError("an image file must be opened in binary mode ('rb'), got a text file")
        if hasattr(source, "read"):
            return _open_file(source)
    raise PhotoError(
        "an image must be a path, bytes, a binary file, an array or a PIL image, "
        f"got {type(source).__name__}"
    )


def load_image(source: ImageSource, channel_order: ChannelOrder = "rgb") -> Image.Image:
    """Return the image at full scale, as a viewer displays it. See `open_image`."""
    return open_image(source, channel_order).get_full()


def read_image_size(path: str | os.PathLike[str]) -> tuple[int, int]:
    """Return the displayed width and height from a file's metadata. Raises PhotoError."""
    with translate_decoder_errors(), Path(path).open("rb") as file:
        return get_displayed_size(read_header(file), file)


def get_image_name(source: ImageSource) -> str | None:
    """Return the path as given, or None if `source` is not a path."""
    return os.fspath(source) if isinstance(source, str | os.PathLike) else None


def _open_file(file: IO[bytes]) -> LazyImage:
    if not (hasattr(file, "seekable") and file.seekable()):
        file = BytesIO(file.read())
    header = read_header(file)
    if header.format in ("JPEG", "MPO"):
        max_factor = min(max(header.size) / _MIN_PREVIEW_SIDE, *header.size)
        preview_factor = max((f for f in _JPEG_FACTORS if f <= max_factor), default=1)
        if preview_factor > 1:
            file.seek(0)
            return _LargeJpeg(file.read(), get_displayed_size(header, file), preview_factor)
    return DecodedImage(decode_pixels(header, file))
