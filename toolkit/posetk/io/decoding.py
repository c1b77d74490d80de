"""Decodes image files with Pillow, and handles the sample formats that Pillow misreads."""

import os
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from threading import RLock
from typing import IO

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from posetk.errors import PhotoError, PosetkError
from posetk.io.pixels import MAX_PIXELS, convert_array, convert_image, validate_size

# An allowlist, because some of Pillow's formats (EPS) start other programs. Pillow imports all of
# its plugins when it reaches WEBP, so the formats that it preloads come first.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "WEBP", "TIFF", "AVIF")
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_TIFF_WHITE_IS_ZERO = 0
_TIFF_RGB = 2
_TIFF_SEPARATE_PLANES = 2
_MAX_HIGH_BYTE_OF_14_BITS = 63
_ORIENTATION_TRANSPOSES = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_AXIS_SWAPPING_TRANSPOSES = (
    Image.Transpose.TRANSPOSE,
    Image.Transpose.TRANSVERSE,
    Image.Transpose.ROTATE_90,
    Image.Transpose.ROTATE_270,
)
_PNG_ORIENTATION_MARKERS = (b"eXIf", b"Raw profile type exif", b"XML:com.adobe.xmp")
"""The chunk type and the text keywords that may hold a PNG file's orientation."""
_pixel_limit_lock = RLock()
if hasattr(os, "register_at_fork"):
    # A child process must not inherit the lock from a thread that does not exist in it.
    os.register_at_fork(
        before=_pixel_limit_lock.acquire,
        after_in_parent=_pixel_limit_lock.release,
        after_in_child=_pixel_limit_lock.release,
    )


@contextmanager
def translate_decoder_errors() -> Iterator[None]:
    """Raise any error from reading or decoding an image as a PhotoError that names the cause."""
    try:
        yield
    except PosetkError:
        raise
    except UnidentifiedImageError:
        raise PhotoError(
            "the file is empty, or not an image in a known format "
            "(JPEG, PNG, WebP, TIFF, BMP, GIF, HEIF, AVIF or PNM)"
        ) from None
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise PhotoError(f"the image is over the limit of {MAX_PIXELS:,} pixels") from None
    except MemoryError:
        raise PhotoError("out of memory while decoding the image") from None
    except Exception as error:  # decoders raise many types of error for a damaged file
        reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
        if reason.startswith("broken data stream"):  # Pillow's message for any error in libjpeg
            reason += ": the file is damaged, or too large for the available memory"
        raise PhotoError(reason) from error


def read_header(file: IO[bytes]) -> Image.Image:
    """Identify a seekable file and check its size. Pixels are not decoded, except by tifffile."""
    try:
        with _override_pillow_pixel_limit():
            image: Image.Image = Image.open(file, formats=_FORMATS)
    except UnidentifiedImageError:
        file.seek(0)
        image = _read_tiff(file) if file.read(4) in _TIFF_SIGNATURES else _read_heif_header(file)
    validate_size(*image.size)
    return image


def decode_pixels(header: Image.Image, file: IO[bytes]) -> Image.Image:
    """Return the upright RGB image, given the result of `read_header(file)`."""
    if header.format == "PPM" and (image := _decode_16_bit_pnm(header, file)) is not None:
        return image
    if _has_16_bit_planes(header) and header.info.get("compression") == "raw":
        return _read_tiff(file)  # Pillow 12.1 and earlier read these as 8-bit samples
    tiles = getattr(header, "tile", None)
    has_16_bit_color = bool(tiles and re.search("RGB[AX]?;16", str(tiles[0].args)))
    _load_pixels(header)
    # Pillow keeps only the high byte of 16-bit color, which is almost black for 10- to 14-bit data.
    if has_16_bit_color and np.max(header.getextrema()[:3]) <= _MAX_HIGH_BYTE_OF_14_BITS:
        return convert_to_displayed(_decode_16_bit_color(header, file), header)
    return convert_to_displayed(header, header)


def convert_to_displayed(image: Image.Image, metadata: Image.Image) -> Image.Image:
    """Return `image` as upright RGB, according to the tags of the loaded image `metadata`."""
    image = convert_image(image)
    # Pillow inverts white-is-zero samples only up to 8 bits.
    photometric = _get_tiff_tag(metadata, ExifTags.Base.PhotometricInterpretation)
    if metadata.mode.startswith(("I", "F")) and photometric == _TIFF_WHITE_IS_ZERO:
        image = ImageOps.invert(image)
    return _apply_transpose(image, _get_transpose(metadata))


def get_displayed_size(header: Image.Image, file: IO[bytes]) -> tuple[int, int]:
    """Return the size that `decode_pixels(header, file)` would have at full scale."""
    if header.format == "TIFF":
        return header.size  # Pillow has applied the orientation already
    if header.format == "PNG":
        # Metadata may follow the pixels, so Pillow decodes them all to look for it.
        file.seek(0)
        data = file.read()
        if not any(marker in data for marker in _PNG_ORIENTATION_MARKERS):
            return header.size
    is_swapped = _get_transpose(header) in _AXIS_SWAPPING_TRANSPOSES
    return (header.height, header.width) if is_swapped else header.size


def _get_transpose(image: Image.Image) -> Image.Transpose | None:
    """Return the transpose that the orientation tag specifies. Unreadable EXIF specifies none."""
    try:
        orientation = int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except (SyntaxError, TypeError, ValueError, struct.error):
        return None
    return _ORIENTATION_TRANSPOSES.get(orientation)


def _apply_transpose(image: Image.Image, transpose: Image.Transpose | None) -> Image.Image:
    """Return the transposed image without its metadata, so that it is never transposed twice."""
    if transpose is None:
        return image
    transposed = image.transpose(transpose)
    transposed.info = {}
    return transposed


@contextmanager
def _override_pillow_pixel_limit() -> Iterator[None]:
    """Replace Pillow's process-wide limit, which warns from 89 megapixels, with MAX_PIXELS."""
    with _pixel_limit_lock:
        previous_limit = Image.MAX_IMAGE_PIXELS
        Image.MAX_IMAGE_PIXELS = MAX_PIXELS
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = previous_limit


def _load_pixels(header: Image.Image) -> None:
    # Only the TIFF decoder checks the limit again. The others need not wait for the lock.
    with _override_pillow_pixel_limit() if header.format == "TIFF" else nullcontext():
        header.load()


def _get_tiff_tag(image: Image.Image, tag: int) -> object:
    return getattr(image, "tag_v2", {}).get(tag)


def _has_16_bit_planes(image: Image.Image) -> bool:
    """Return whether `image` is a TIFF file with a separate 16-bit plane for each color."""
    layout = _get_tiff_tag(image, ExifTags.Base.PlanarConfiguration)
    bit_depths = _get_tiff_tag(image, ExifTags.Base.BitsPerSample)
    return layout == _TIFF_SEPARATE_PLANES and bit_depths in ((16,) * 3, (16,) * 4)


def _decode_16_bit_color(high_bytes: Image.Image, file: IO[bytes]) -> Image.Image:
    """Decode a PNG or TIFF file again, to get the bits that are missing from `high_bytes`."""
    if _has_16_bit_planes(high_bytes):
        return _read_tiff(file)  # Pillow ignores the raw mode's byte order for these
    low_bytes = _decode_low_bytes(file)
    return convert_array(np.asarray(high_bytes).astype(np.uint16) << 8 | np.asarray(low_bytes))


def _decode_low_bytes(file: IO[bytes]) -> Image.Image:
    """Decode 16-bit color with the byte order reversed, so that Pillow keeps the low bytes."""
    header = read_header(file)
    assert isinstance(header, ImageFile.ImageFile)

    def reverse_byte_order(raw_mode: str) -> str:
        # "N" is the native byte order, which is little-endian on all supported platforms.
        return raw_mode[:-1] + ("L" if raw_mode.endswith("B") else "B")

    for index, tile in enumerate(header.tile):
        if isinstance(tile.args, tuple):
            header.tile[index] = tile._replace(
                args=(reverse_byte_order(tile.args[0]), *tile.args[1:])
            )
        else:
            header.tile[index] = tile._replace(args=reverse_byte_order(str(tile.args)))
    _load_pixels(header)
    return header


def _decode_16_bit_pnm(header: Image.Image, file: IO[bytes]) -> Image.Image | None:
    """Decode binary PNM with 2-byte samples, which Pillow does in Python and rounds to 8 bits."""
    assert isinstance(header, ImageFile.ImageFile)
    (tile,) = header.tile
    if tile.codec_name != "ppm" or not isinstance(tile.args, tuple) or tile.args[-1] <= 255:
        return None
    max_value = tile.args[-1]
    shape = (header.height, header.width, len(header.getbands()))
    byte_count = 2 * int(np.prod(shape))
    file.seek(tile.offset)
    if len(data := file.read(byte_count)) < byte_count:
        raise PhotoError("image file is truncated")
    pixels = np.frombuffer(data, ">u2").reshape(shape)
    if max_value == 2**16 - 1:
        return convert_array(pixels)
    return convert_array(pixels.clip(max=max_value) / np.float32(max_value))


def _read_tiff(file: IO[bytes]) -> Image.Image:
    """Decode the first page of a TIFF file that Pillow cannot identify, such as float RGB."""
    import tifffile

    file.seek(0)
    # tifffile would derive a name from `file.name`, which may be absent or a file descriptor.
    with tifffile.TiffFile(file, name="image") as tiff:
        if not tiff.pages:
            raise PhotoError("the TIFF file is truncated, or has no image")
        page = tiff.pages.first
        validate_size(page.imagewidth, page.imagelength)
        if page.photometric > _TIFF_RGB or page.samplesperpixel > 4 or page.imagedepth > 1:
            raise PhotoError(
                f"a TIFF image must be gray, RGB or RGBA if its samples are {page.dtype}, "
                f"got {page.photometric!r} with shape {page.shape}"
            )
        pixels = page.asarray()
        if "S" in page.axes:
            pixels = np.moveaxis(pixels, page.axes.index("S"), -1)
        if page.samplesperpixel == 2:
            pixels = pixels[..., [0, 0, 0, 1]]
        image = convert_array(pixels)
        if page.photometric == _TIFF_WHITE_IS_ZERO:
            image = ImageOps.invert(image)
        orientation = page.tags.valueof(ExifTags.Base.Orientation, 1)
    return _apply_transpose(image, _ORIENTATION_TRANSPOSES.get(orientation))


def _read_heif_header(file: IO[bytes]) -> Image.Image:
    import pillow_heif  # slow to import, so it is tried last

    pillow_heif.register_heif_opener()
    with _override_pillow_pixel_limit():
        return Image.open(file, formats=["HEIF"])
