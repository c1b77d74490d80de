"""Writes frames to an H.264 file with PyAV."""

from fractions import Fraction
from pathlib import Path
from typing import Any, Self

import numpy as np
from PIL import Image

from posetk.errors import require_extra
from posetk.typing import Array

_TIME_BASE = Fraction(1, 90_000)
_FALLBACK_FPS = 25


class VideoWriter:
    """An H.264 file to which frames are appended at their own times; a context manager.

    The first frame sets the size. The file is not created unless a frame is written.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self._container: Any = None
        self._stream: Any = None
        self._held_frame: Any = None
        """The latest frame, encoded when the next one gives its duration."""
        self._start_time = 0.0
        self._duration = round(1 / (_FALLBACK_FPS * _TIME_BASE))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def write(self, image: Image.Image | Array, time: float) -> None:
        """Append an RGB image, or a (height, width, 3) uint8 array, shown at `time` seconds."""
        with require_extra("video"):
            import av

        frame = av.VideoFrame.from_ndarray(np.asarray(image), format="rgb24")
        frame.time_base = _TIME_BASE
        if self._held_frame is None:
            self._start_time = time
            frame.pts = 0
        else:
            frame.pts = max(round((time - self._start_time) / _TIME_BASE), self._held_frame.pts + 1)
            self._duration = frame.pts - self._held_frame.pts
            self._encode(self._held_frame)
        self._held_frame = frame

    def close(self) -> None:
        """Encode the remaining frames and finish the file."""
        if self._held_frame is not None:
            frame = self._held_frame
            self._held_frame = None
            self._encode(frame)
            self._encode(None)
            self._container.close()

    def _encode(self, frame: Any) -> None:
        if self._stream is None:
            self._open(frame.width, frame.height)
        for packet in self._stream.encode(frame):
            packet.duration = self._duration
            self._container.mux(packet)

    def _open(self, width: int, height: int) -> None:
        import av

        self._container = av.open(str(self.path.absolute()), "w")
        fps = (1 / (self._duration * _TIME_BASE)).limit_denominator(1001)
        options = {"preset": "veryfast", "bf": "0"}
        self._stream = self._container.add_stream("libx264", rate=fps, options=options)
        self._stream.time_base = _TIME_BASE
        codec = self._stream.codec_context
        codec.time_base = _TIME_BASE
        codec.pix_fmt = "yuv420p"
        # Chroma subsampling needs even dimensions.
        codec.width = width + width % 2
        codec.height = height + height % 2
