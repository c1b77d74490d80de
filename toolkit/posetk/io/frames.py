"""Video frames as a player shows them, from a file or from any iterable of images."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image

from posetk.errors import ConfigError, PhotoError, require_extra
from posetk.io.images import DecodedImage, ImageSource, LazyImage, open_image
from posetk.io.pixels import ChannelOrder
from posetk.runtime.prefetch import prefetch
from posetk.typing import Array

_PREFETCH_FRAME_COUNT = 2
_RECENT_FACTOR_COUNT = 2


@dataclass(frozen=True, eq=False)
class Frame:
    """One frame of a video, or the reason that it is missing."""

    index: int | None
    """Position in the video, from 0; None if the video has no readable frame."""
    time: float | None = None
    """Seconds from the start of the video; None for an error that ends it."""
    lazy_image: LazyImage | None = None
    """The image with its cached reductions; None if and only if `error` is set."""
    error: str | None = None

    @property
    def image(self) -> Image.Image | None:
        """The RGB image at full scale; None if `error` is set."""
        return None if self.lazy_image is None else self.lazy_image.get_full()

    def to_array(self) -> Array:
        """Return the (height, width, 3) uint8 RGB pixels. Raises PhotoError for a missing frame."""
        if self.image is None:
            raise PhotoError(str(self.error))
        return np.asarray(self.image)


class _FrameImage(DecodedImage):
    """Computes at once, in the decoding thread, the reductions that earlier frames were asked for."""

    def __init__(self, image: Image.Image, recent_factors: deque[int]) -> None:
        super().__init__(image)
        self._recent_factors = recent_factors
        for factor in recent_factors.copy():
            super().get_reduced(factor)

    def __reduce__(self) -> tuple[object, ...]:
        return DecodedImage, (self.get_full(),)

    def get_reduced(self, factor: int) -> Image.Image:
        if factor > 1:
            self._recent_factors.append(factor)
        return super().get_reduced(factor)


def read_frames(
    path: str | Path, *, start: int = 0, stop: int | None = None, stride: int = 1
) -> Iterator[Frame]:
    """Decode the frames `range(start, stop, stride)` of a video file, ahead of their use.

    A damaged file raises nothing. A frame that cannot be decoded keeps its index and has `error`
    set. A file that is otherwise damaged, or is shorter than `start`, ends with a frame that has
    `error` set and no `time`.
    """
    validate_frame_range(start, stop, stride)
    with require_extra("video"):
        from posetk.io.video_decoder import DecodingError, ImageConverter, decode_video

    def generate_frames() -> Iterator[Frame]:
        converter = ImageConverter()
        recent_factors: deque[int] = deque(maxlen=_RECENT_FACTOR_COUNT)
        frame_count = 0
        try:
            for index, decoded in enumerate(islice(decode_video(Path(path)), stop)):
                frame_count = index + 1
                if index < start or (index - start) % stride:
                    continue
                time = round(decoded.time, 4)
                if decoded.picture is None:
                    yield Frame(
                        index, time, error=f"frame {index} is damaged and cannot be decoded"
                    )
                else:
                    yield Frame(
                        index, time, _FrameImage(converter.convert(decoded), recent_factors)
                    )
        except DecodingError as error:
            yield Frame(frame_count or None, error=f"the video {error}")
            return
        if frame_count <= start:
            yield Frame(
                None,
                error=f"the range starts at frame {start}, but the video has {frame_count} frames",
            )

    return prefetch(generate_frames(), _PREFETCH_FRAME_COUNT)


def wrap_frames(
    images: Iterable[ImageSource],
    *,
    fps: float = 30.0,
    channel_order: ChannelOrder = "rgb",
    start: int = 0,
    stop: int | None = None,
    stride: int = 1,
) -> Iterator[Frame]:
    """Number the items `range(start, stop, stride)` of `images` as frames, `fps` to a second.

    Each image is copied, so a camera may reuse its buffer. One that cannot be read gives a
    frame with `error` set.
    """
    validate_frame_range(start, stop, stride)
    if not 0 < fps < math.inf:
        raise ConfigError(f"fps must be finite and > 0, got {fps}")

    def create_frame(index: int, source: ImageSource) -> Frame:
        time = round(index / fps, 4)
        try:
            return Frame(index, time, open_image(source, channel_order))
        except PhotoError as error:
            return Frame(index, time, error=str(error))

    return (create_frame(*item) for item in islice(enumerate(images), start, stop, stride))


def validate_frame_range(start: int, stop: int | None, stride: int) -> None:
    """Raise ConfigError unless `range(start, stop, stride)` is a non-empty range of frames."""
    if start < 0:
        raise ConfigError(f"the frame range's start must be >= 0, got {start}")
    if stop is not None and stop <= start:
        raise ConfigError(f"the frame range's stop must be > its start ({start}), got {stop}")
    if stride < 1:
        raise ConfigError(f"stride must be >= 1, got {stride}")
