"""Writes tracking.webp: `default` on a synthetic pan over two of scikit-image's photos.

astronaut: NASA, public domain. camera: Lav Varshney, CC0.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image
from skimage import data

import posetk

_FPS = 15
_FRAME_COUNT = 30
_FRAME_SIZE = (600, 290)
_PHOTO_SIDE = 270
_BACKGROUND_COLOR = (32, 34, 40)
_WEBP_QUALITY = 40


def generate_frames() -> Iterator[Image.Image]:
    """Yield one cycle of a pan across the two photos, placed side by side."""
    photos = [
        Image.fromarray(pixels).resize((_PHOTO_SIDE, _PHOTO_SIDE))
        for pixels in (data.astronaut(), data.camera())
    ]
    radii = np.subtract(_FRAME_SIZE, (2 * _PHOTO_SIDE, _PHOTO_SIDE)) / 2
    for phase in np.linspace(0, 2 * np.pi, _FRAME_COUNT, endpoint=False):
        left, top = (
            np.rint(radii * (1 + np.array([np.sin(phase), np.cos(phase)]))).astype(int).tolist()
        )
        frame = Image.new("RGB", _FRAME_SIZE, _BACKGROUND_COLOR)
        for index, photo in enumerate(photos):
            frame.paste(photo, (left + index * _PHOTO_SIDE, top))
        yield frame


def main() -> None:
    """Track the pan, and save its overlays as a looping animation."""
    frames = [np.asarray(frame) for frame in generate_frames()]
    results = posetk.load("default").process_video(frames, fps=_FPS)
    first, *others = (
        Image.fromarray(result.overlay(frame))
        for result, frame in zip(results, frames, strict=True)
    )
    first.save(
        Path(__file__).with_name("tracking.webp"),
        save_all=True,
        append_images=others,
        duration=round(1000 / _FPS),
        quality=_WEBP_QUALITY,
        method=6,
    )


if __name__ == "__main__":
    main()
