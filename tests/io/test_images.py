import io
import itertools
import os
import pickle
import struct
import warnings
import zlib

import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import ExifTags, Image, ImageFile, ImageOps

import posetk
from posetk.io.images import IMAGE_SUFFIXES, load_image, open_image, read_image_size

ORIENTATION = ExifTags.Base.Orientation


@pytest.fixture(scope="module")
def reference_image(astronaut):
    return astronaut.resize((64, 64)).crop((0, 0, 64, 48))


@pytest.fixture(scope="module")
def panorama(astronaut):
    """Wide enough for a preview at a quarter of the scale. Neither side is a multiple of 4."""
    return astronaut.resize((7683, 66))


def compute_mean_difference(actual, expected):
    assert actual.mode == "RGB"
    assert actual.size == expected.size
    return np.abs(np.asarray(actual, float) - np.asarray(expected.convert("RGB"), float)).mean()


def encode_image(image, image_format, **options):
    image.save(file := io.BytesIO(), image_format, **options)
    return file.getvalue()


def encode_tiff(pixels, **options):
    tifffile.imwrite(file := io.BytesIO(), pixels, **options)
    return file.getvalue()


def encode_16_bit_png(pixels):
    def encode_chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    color_type = 2 if pixels.ndim == 3 else 0
    header = struct.pack(">IIBBBBB", pixels.shape[1], pixels.shape[0], 16, color_type, 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels)
    chunks = (b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND")
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(encode_chunk, chunks))


def encode_16_bit_pnm(pixels, max_value=65535):
    header = f"P{6 if pixels.ndim == 3 else 5} {pixels.shape[1]} {pixels.shape[0]} {max_value}\n"
    return header.encode() + pixels.astype(">u2").tobytes()


def create_exif(orientation):
    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    return exif


def set_jpeg_size(data, width, height):
    offset = data.index(b"\xff\xc0") + 5
    return data[:offset] + struct.pack(">HH", height, width) + data[offset + 4 :]


@pytest.mark.parametrize(
    ("mode", "suffix", "tolerance"),
    [
        *(("RGB", suffix, 0) for suffix in (".png", ".bmp", ".tiff", ".pnm")),
        *(("RGB", suffix, 8) for suffix in (".webp", ".gif", ".avif", ".jpe", ".mpo")),
        ("RGBA", ".png", 0),
        ("P", ".png", 20),
        ("CMYK", ".jpg", 8),
        ("CMYK", ".tiff", 0),
    ],
)
def test_formats_and_modes(reference_image, tmp_path, mode, suffix, tolerance):
    reference_image.convert(mode).save(path := tmp_path / f"image{suffix}")
    assert suffix in IMAGE_SUFFIXES
    assert compute_mean_difference(load_image(path), reference_image) <= tolerance


@pytest.mark.parametrize("suffix", [".HEIC", ".hif"])
def test_heif(reference_image, tmp_path, suffix):
    pillow_heif.from_pillow(reference_image).save(path := tmp_path / f"image{suffix}", quality=95)
    assert suffix.lower() in IMAGE_SUFFIXES
    assert compute_mean_difference(load_image(path), reference_image) < 6


def test_bytes_and_file_objects(reference_image, tmp_path):
    data = encode_image(reference_image, "PNG")
    (path := tmp_path / "image.png").write_bytes(data)
    reference_image.save(unrewound_file := io.BytesIO(), "PNG")
    read_descriptor, write_descriptor = os.pipe()
    os.write(write_descriptor, data)
    os.close(write_descriptor)
    with path.open("rb") as file, os.fdopen(read_descriptor, "rb") as pipe:
        for source in (data, bytearray(data), memoryview(data), unrewound_file, file, pipe):
            assert compute_mean_difference(load_image(source), reference_image) == 0
        assert not file.closed


@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize("bit_depth", [8, 10, 12, 14, 16])
@pytest.mark.parametrize(
    "encode",
    [
        pytest.param(lambda pixels: pixels, id="array"),
        encode_16_bit_png,
        encode_16_bit_pnm,
        encode_tiff,
        pytest.param(lambda pixels: encode_tiff(pixels, byteorder=">"), id="big_endian_tiff"),
        pytest.param(lambda pixels: encode_tiff(pixels, compression="zlib"), id="deflate_tiff"),
    ],
)
def test_16_bit_samples_are_scaled_by_their_bit_depth(reference_image, encode, bit_depth, mode):
    expected = reference_image.convert(mode)
    pixels = np.rint(np.asarray(expected) / 255 * (2**bit_depth - 1)).astype(np.uint16)
    assert compute_mean_difference(load_image(encode(pixels)), expected) == 0


@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize("encode", [encode_16_bit_png, encode_16_bit_pnm, encode_tiff])
def test_dark_image_converted_to_16_bits_is_not_brightened(reference_image, encode, mode):
    expected = reference_image.convert(mode).point(lambda value: value // 8)
    data = encode(np.asarray(expected).astype(np.uint16) * 257)
    assert compute_mean_difference(load_image(data), expected) == 0


def test_12_bit_tiff_with_alpha_or_separate_planes(reference_image):
    pixels = np.rint(np.asarray(reference_image) / 255 * 4095).astype(np.uint16)
    rgba = np.dstack([pixels, np.full(pixels.shape[:2], 65535, np.uint16)])
    planes = np.moveaxis(pixels, 2, 0)
    for data in (
        encode_tiff(rgba, photometric="rgb", extrasamples=["unassalpha"]),
        encode_tiff(planes, photometric="rgb", planarconfig="separate", compression="zlib"),
        encode_tiff(planes, photometric="rgb", planarconfig="separate"),
    ):
        assert compute_mean_difference(load_image(data), reference_image) == 0


def test_pnm_is_scaled_by_its_declared_maximum(reference_image):
    data = encode_16_bit_pnm(np.asarray(reference_image).astype(np.uint16) * 3, max_value=765)
    assert compute_mean_difference(load_image(data), reference_image) == 0


@pytest.mark.parametrize(
    ("dtype", "full_scale"), [("u1", 255), ("u2", 65535), ("f4", 1), ("f8", 1)]
)
@pytest.mark.parametrize("byte_order", ["<", ">"])
def test_white_is_zero_tiff(reference_image, dtype, full_scale, byte_order):
    expected = reference_image.convert("L")
    pixels = ((255.0 - np.asarray(expected)) * full_scale / 255).astype(dtype)
    data = encode_tiff(pixels, photometric="miniswhite", byteorder=byte_order)
    assert compute_mean_difference(load_image(data), expected) == 0


def test_white_is_zero_tiff_opened_by_the_caller(reference_image):
    expected = reference_image.convert("L")
    data = encode_tiff((255 - np.asarray(expected)) * np.uint16(257), photometric="miniswhite")
    assert compute_mean_difference(load_image(Image.open(io.BytesIO(data))), expected) == 0


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_float_rgb_tiff(reference_image, dtype):
    pixels = (np.asarray(reference_image) / 255).astype(dtype)
    for data in (
        encode_tiff(pixels, photometric="rgb"),
        encode_tiff(np.moveaxis(pixels, 2, 0), photometric="rgb", planarconfig="separate"),
        encode_tiff(np.rot90(pixels), photometric="rgb", extratags=[(ORIENTATION, "H", 1, 6)]),
    ):
        assert compute_mean_difference(load_image(data), reference_image) == 0


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("image_format", ["PNG", "TIFF", "JPEG", "WEBP"])
def test_exif_orientation_is_applied_once(reference_image, tmp_path, image_format, orientation):
    data = encode_image(reference_image, image_format, exif=create_exif(orientation))
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    assert expected.size == ((64, 48) if orientation < 5 else (48, 64))
    (path := tmp_path / "image").write_bytes(data)
    assert read_image_size(path) == expected.size
    for source in (data, Image.open(io.BytesIO(data)), load_image(data)):
        assert compute_mean_difference(load_image(source), expected) == 0


@pytest.mark.parametrize("image_format", ["PNG", "WEBP", "JPEG"])
@pytest.mark.parametrize("exif", [b"Exif\0\0not a TIFF header", b"Exif\0\0II*\0"])
def test_unreadable_exif_is_ignored(reference_image, image_format, exif):
    expected = load_image(encode_image(reference_image, image_format))
    data = encode_image(reference_image, image_format, exif=exif)
    assert compute_mean_difference(load_image(data), expected) == 0


def test_orientation_survives_a_mistyped_exif_tag(reference_image):
    orientation_entry = struct.pack("<HHII", ORIENTATION, 3, 1, 6)
    resolution_as_text = struct.pack("<HHI4s", ExifTags.Base.YResolution, 2, 3, b"72")
    exif = b"Exif\0\0II*\0\x08\0\0\0\x02\0" + orientation_entry + resolution_as_text + bytes(4)
    data = encode_image(reference_image.rotate(90, expand=True), "JPEG", exif=exif)
    assert compute_mean_difference(load_image(data), reference_image) < 9


def test_fully_transparent_pixels_are_white(reference_image):
    transparent = reference_image.copy()
    transparent.putalpha(0)
    for source in (transparent, np.asarray(transparent), encode_image(transparent, "PNG")):
        assert np.asarray(load_image(source)).min() == 255


def test_array_types_and_channel_orders(reference_image):
    rgb = np.asarray(reference_image)
    bgr = rgb[..., ::-1].copy()
    bgra = np.dstack([bgr, np.full(rgb.shape[:2], 255, np.uint8)])
    for pixels in (rgb, rgb / 255, rgb / np.float32(255), np.asfortranarray(rgb), bgr[..., ::-1]):
        assert compute_mean_difference(load_image(pixels), reference_image) == 0
    for pixels in (bgr, bgra, bgr / 255, rgb[..., ::-1]):
        assert compute_mean_difference(load_image(pixels, "bgr"), reference_image) == 0


def test_image_does_not_share_memory_with_its_source(reference_image):
    pixels = np.array(reference_image)
    source_image = reference_image.copy()
    images = [load_image(pixels), load_image(source_image)]
    pixels[:] = 0
    source_image.paste("black", (0, 0, 64, 48))
    assert [compute_mean_difference(image, reference_image) for image in images] == [0, 0]


@pytest.mark.parametrize(
    ("source", "expected_reason"),
    [
        (np.full((4, 4, 3), 200.0), r"\[0, 1\], got \[200, 200\]"),
        (np.full((4, 4), np.nan), r"\[0, 1\]"),
        (np.ones((4, 4, 3), int), "int64 pixels is ambiguous"),
        (np.ones((3, 40, 40), np.uint8), r"got \(3, 40, 40\)"),
        (np.ones((0, 4, 3), np.uint8), "limits"),
        (np.broadcast_to(np.uint8(0), (20_000, 20_000)), "limits"),
        (None, "got NoneType"),
        (io.StringIO("text"), "binary mode"),
        (b"", "empty"),
        (b"%!PS-Adobe-3.0 EPSF-3.0", "not an image in a known format"),
        (b"P6 4 4 65535\n\0\0", "truncated"),
        ("missing.jpg", "No such file"),
    ],
)
def test_invalid_source_is_rejected_with_the_reason(source, expected_reason):
    with pytest.raises(posetk.PhotoError, match=expected_reason):
        load_image(source)


def test_truncated_jpeg_is_rejected(reference_image, panorama):
    for image in (reference_image, panorama):
        with pytest.raises(posetk.PhotoError, match="truncated"):
            load_image(encode_image(image, "JPEG")[:-200])


def test_out_of_memory_is_a_named_error(reference_image, panorama, monkeypatch):
    def raise_memory_error(self):
        raise MemoryError

    files = [encode_image(image, "JPEG") for image in (reference_image, panorama)]
    monkeypatch.setattr(ImageFile.ImageFile, "load_prepare", raise_memory_error)
    for data in files:
        with pytest.raises(posetk.PhotoError, match="out of memory"):
            load_image(data)


def test_size_limit_admits_200_megapixels_and_leaves_pillow_unchanged(reference_image):
    data = encode_image(reference_image, "JPEG")
    pillow_limit = Image.MAX_IMAGE_PIXELS
    with warnings.catch_warnings(action="error"):
        assert open_image(set_jpeg_size(data, 16320, 12240)).size == (16320, 12240)
        for side in (15_000, 60_000):
            with pytest.raises(posetk.PhotoError, match="210,000,000 pixels"):
                open_image(set_jpeg_size(data, side, side))
    assert pillow_limit == Image.MAX_IMAGE_PIXELS


@pytest.mark.parametrize("orientation", [1, 6])
def test_reduced_jpeg_matches_the_reduced_full_image(panorama, orientation):
    data = encode_image(panorama, "JPEG", quality=95, exif=create_exif(orientation))
    full_image = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    image = open_image(data)
    assert image.size == full_image.size
    assert image.preview_factor == 4
    for factor in (1, 2, 4):
        # After a flip, the incomplete block of 66 = 16 * 4 + 2 pixels is at the opposite edge.
        expected = Image.open(io.BytesIO(data)).reduce(factor)
        expected = expected.rotate(-90, expand=True) if orientation == 6 else expected
        assert compute_mean_difference(image.get_reduced(factor), expected) < 2
    assert image.get_reduced(32).size == full_image.reduce(32).size


def test_reduced_jpeg_does_not_depend_on_call_order(panorama):
    data = encode_image(panorama, "JPEG")
    expected = {factor: open_image(data).get_reduced(factor) for factor in (1, 2, 8)}
    for factors in itertools.permutations(expected):
        image = pickle.loads(pickle.dumps(open_image(data)))
        assert {factor: image.get_reduced(factor) for factor in factors} == expected
