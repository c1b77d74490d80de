"""Times image loading, overlays and batches through the Python API. Needs no dataset."""

from collections.abc import Callable
from functools import partial
from io import BytesIO

import numpy as np
from common import BenchmarkSettings, format_markdown_table
from PIL import Image
from skimage import data
from timing import measure_ms

import posetk

_JPEG_SIZES = ((4032, 3024), (8660, 5774), (16320, 12240))
_SENSOR_NOISE_AMPLITUDE = 5
"""Gray levels. Noise gives an enlarged image the file size and entropy of a camera's JPEG."""
_FRAME_SIZE = (1280, 720)
_BATCH_SIZE = 1000


def measure_large_jpegs(settings: BenchmarkSettings) -> str:
    """`default` on one large JPEG of one person, against decoding it at full scale with Pillow."""
    pipeline = posetk.load("default")
    Image.MAX_IMAGE_PIXELS = None
    rows: list[list[object]] = [["JPEG", "full decode", "`default`", "time ratio"]]
    for width, height in _JPEG_SIZES[: settings.max_count]:
        jpeg = _encode_jpeg(_add_noise(_create_image((width, height))))
        decode_ms = measure_ms(partial(_decode_jpeg, jpeg), 3)
        pipeline_ms = measure_ms(partial(pipeline, jpeg), 3)
        description = f"{width * height / 1e6:.0f} megapixels, {len(jpeg) / 1e6:.0f} MB"
        ratio = pipeline_ms / decode_ms
        rows.append([description, f"{decode_ms:.0f} ms", f"{pipeline_ms:.0f} ms", f"{ratio:.2f}"])
    return format_markdown_table(rows)


def measure_overlays(settings: BenchmarkSettings) -> str:
    """`result.overlay` on a 720p frame, with one large person and with ten small ones."""
    pipeline = posetk.load("default")
    tile = _create_image((_FRAME_SIZE[0] // 5, _FRAME_SIZE[1] // 2))
    rows: list[list[object]] = [["people", "array", "PIL image"]]
    for frame in (np.asarray(_create_image(_FRAME_SIZE)), np.tile(np.asarray(tile), (2, 5, 1))):
        result = pipeline(frame)
        sources = (frame, Image.fromarray(frame))
        times_ms = [measure_ms(partial(result.overlay, source), 50) for source in sources]
        rows.append([len(result.people), *(f"{value:.1f} ms" for value in times_ms)])
    return format_markdown_table(rows)


def measure_python_api(settings: BenchmarkSettings) -> str:
    """Each step of `default` on a 640x480 JPEG of one person, and a batch of them."""
    pipeline = posetk.load("default")
    jpeg = _encode_jpeg(_create_image((640, 480)))
    scene = pipeline.create_scene(jpeg)
    estimates = pipeline.estimate_people(scene)
    steps: dict[str, Callable[[], object]] = {
        "a whole call": partial(pipeline, jpeg),
        "of which decoding and the scene": partial(pipeline.create_scene, jpeg),
        "of which building the result": partial(pipeline.build_result, scene, estimates),
        "`to_json`": pipeline(jpeg).to_json,
    }
    times_ms = {name: measure_ms(step, 50) for name, step in steps.items()}
    batch_size = settings.limit_count(_BATCH_SIZE)
    batch_ms = measure_ms(lambda: list(pipeline.process_images([jpeg] * batch_size)), 1)
    times_ms[f"`process_images`, for each of {batch_size:,}"] = batch_ms / batch_size
    return format_markdown_table(
        [["step", "time"], *([name, f"{ms:.2f} ms"] for name, ms in times_ms.items())]
    )


def _create_image(size: tuple[int, int]) -> Image.Image:
    """Return the astronaut, undistorted, in the center of a gray image of `size`."""
    side = min(size)
    image = Image.new("RGB", size, "gray")
    corner = ((size[0] - side) // 2, (size[1] - side) // 2)
    image.paste(Image.fromarray(data.astronaut()).resize((side, side)), corner)
    return image


def _add_noise(image: Image.Image) -> Image.Image:
    rng = np.random.default_rng(0)
    shape = (image.height, image.width, 1)
    noise = rng.integers(-_SENSOR_NOISE_AMPLITUDE, _SENSOR_NOISE_AMPLITUDE + 1, shape, np.int16)
    return Image.fromarray((np.asarray(image) + noise).clip(0, 255).astype(np.uint8))


def _encode_jpeg(image: Image.Image) -> bytes:
    image.save(file := BytesIO(), "JPEG", quality=92)
    return file.getvalue()


def _decode_jpeg(jpeg: bytes) -> None:
    Image.open(BytesIO(jpeg)).load()
