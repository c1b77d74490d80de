"""Decodes a video file with PyAV, accounting for every frame that the file declares."""

import bisect
import math
import struct
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import av
from av.video.reformatter import VideoReformatter
from PIL import Image

from posetk.runtime.threads import get_thread_count

_HELD_FRAME_COUNT = 4
"""Damage in a frame can spread to the B-frames that are shown before it."""
_MAX_HEADER_BYTES = 128
"""What may lie between two intact Matroska blocks."""
_FALLBACK_FPS = 25
_BROADCAST_FORMATS = ("mpegts", "mpeg", "h264", "hevc")
"""These may begin between keyframes, without being damaged; a player skips to the first one."""
_MIN_FRAME_SPACING = 0.6
"""In frame intervals. A packet that follows a frame sooner is that frame's second field."""
_DURATION_TOLERANCE = 2.5
"""In frame intervals: how far short of its declared duration a complete file may end."""


class DecodingError(Exception):
    """The video ended badly. The message continues the words "the video"."""


class DecodedFrame(NamedTuple):
    """A frame as it is stored."""

    time: float
    """Seconds from the start of the video."""
    picture: av.VideoFrame | None
    """None if the frame was lost."""
    pixel_aspect_ratio: float


def decode_video(path: Path) -> Iterator[DecodedFrame]:
    """Yield the frames in display order; raise DecodingError after the last one of a bad file."""
    yielded_count = 0
    if get_thread_count() > 1 and path.is_file():
        # Threads decode intact data exactly, but recover from damage differently in each run. At
        # the first sign of damage, decoding therefore starts again on one thread.
        held_frames: deque[DecodedFrame] = deque()
        with suppress(DecodingError):
            for frame in _decode_file(path, get_thread_count()):
                if frame.picture is None or frame.picture.is_corrupt:
                    break
                held_frames.append(frame)
                if len(held_frames) > _HELD_FRAME_COUNT:
                    yielded_count += 1
                    yield held_frames.popleft()
            else:
                yield from held_frames
                return
    yield from islice(_decode_file(path, thread_count=1), yielded_count, None)


def _decode_file(path: Path, thread_count: int) -> Iterator[DecodedFrame]:
    try:
        # The whitelist stops a playlist with a video's suffix from opening other files or hosts.
        with (
            path.open("rb") as file,
            av.open(file, "r", container_options={"protocol_whitelist": "none"}) as container,
        ):
            stream = container.streams.best("video")
            if stream is None:
                raise DecodingError("cannot be read: it has no video stream")
            if stream.codec_context is None:
                raise DecodingError("cannot be read: its header is damaged, or its codec unknown")
            stream.codec_context.thread_type = "FRAME"
            stream.codec_context.thread_count = thread_count
            try:
                yield from _StreamDecoder(container, stream).decode_frames()
            finally:
                # PyAV frees a decoder while it holds the GIL, which a busy decoding thread needs in
                # order to log. This waits for those threads without the GIL.
                stream.codec_context.flush_buffers()
    except (av.FFmpegError, OSError) as error:
        raise DecodingError(f"cannot be read: {error.strerror or error}") from error


class ImageConverter:
    """Converts one video's frames to RGB, with square pixels and the display matrix applied."""

    def __init__(self) -> None:
        self._reformatter = VideoReformatter()
        self._transposes: list[Image.Transpose] | None = None

    def convert(self, frame: DecodedFrame) -> Image.Image:
        """Return a frame that was not lost as a player shows it."""
        picture = frame.picture
        assert picture is not None
        if self._transposes is None:
            self._transposes = _read_transposes(picture)
        size = (max(int(picture.width * frame.pixel_aspect_ratio + 1e-6), 1), picture.height)
        try:
            plane = self._reformatter.reformat(picture, *size, format="rgb24").planes[0]
        except av.FFmpegError as error:
            raise DecodingError(
                f"has {picture.format.name} pixels that cannot be converted"
            ) from error
        image = Image.new("RGB", size, None)  # `Image.frombytes` would first fill it with black
        image.frombytes(memoryview(plane), "raw", "RGB", plane.line_size)
        for transpose in self._transposes:
            image = image.transpose(transpose)
        return image


def _read_transposes(picture: av.VideoFrame) -> list[Image.Transpose]:
    """Return the picture's display matrix, rounded to a quarter turn, as PIL operations."""
    matrix = picture.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return []
    # A stored point (p, q) is displayed at (a p + c q, b p + d q).
    a, b, _, c, d, *_ = struct.unpack("9i", bytes(matrix))
    swaps_axes = abs(b) > abs(a)
    operations = {
        Image.Transpose.TRANSPOSE: swaps_axes,
        Image.Transpose.FLIP_LEFT_RIGHT: (c if swaps_axes else a) < 0,
        Image.Transpose.FLIP_TOP_BOTTOM: (b if swaps_axes else d) < 0,
    }
    return [operation for operation, applies in operations.items() if applies]


class _StreamDecoder:
    """Matches decoded pictures to demuxed packets by timestamp, to find those that were lost."""

    def __init__(self, container: Any, stream: Any) -> None:
        self._container = container
        self._stream = stream
        self._interval = 1 / float(stream.guessed_rate or stream.average_rate or _FALLBACK_FPS)
        self._pixel_aspect_ratio = float(stream.sample_aspect_ratio or 1)
        # AVI stores no presentation times; for these codecs FFmpeg guesses them in decoding order.
        codec_name = stream.codec_context.name
        self._has_display_order = container.format.name != "avi" or codec_name not in (
            "h264",
            "hevc",
        )
        self._pending_timestamps: list[int] = []
        """Sorted, with an entry for each packet whose picture has not come out yet."""
        self._previous_timestamp: int | None = None
        self._time_offset: float | None = None
        self._previous_time = -self._interval
        self._longest_interval = self._interval
        self._has_keyframe = container.format.name not in _BROADCAST_FORMATS
        self._frame_count = 0
        self._lost_frame_count = 0
        self._first_damage_time: float | None = None

    def decode_frames(self) -> Iterator[DecodedFrame]:
        """Yield the decoded and the lost frames, then check that the file was complete."""
        end_time = 0.0
        last_packet_is_partial = False
        end_position = math.inf
        is_matroska = "matroska" in self._container.format.name
        for packet in self._container.demux():
            if is_matroska and packet.pts is not None and packet.pos is not None:
                # After a damaged block, the demuxer silently skips to the next cluster.
                skips_time = packet.pts * packet.time_base > end_time + self._interval / 2
                if skips_time and packet.pos - end_position > _MAX_HEADER_BYTES:
                    self._note_damage()
                side_data_size = sum(item.data_size for item in packet.iter_sidedata())
                end_position = packet.pos + packet.size + side_data_size
            if packet.pts is not None:
                packet_end = (packet.pts + (packet.duration or 0)) * packet.time_base
                end_time = max(end_time, float(packet_end))
            if packet.size:
                last_packet_is_partial = packet.is_corrupt
                if packet.stream_index == self._stream.index:
                    yield from self._decode_packet(packet)
        yield from self._decode_packet(None)

        declared_duration = self._get_declared_duration()
        tolerance = _DURATION_TOLERANCE * self._longest_interval
        if last_packet_is_partial or end_time < declared_duration - tolerance:
            raise DecodingError(f"is truncated after {self._frame_count} frames")
        if self._frame_count == 0:
            raise DecodingError("has no frame that can be decoded")
        yield from self._discard_pending(before=None, are_lost=True)
        if self._first_damage_time is not None and not self._lost_frame_count:
            raise DecodingError(
                f"is damaged from about {self._first_damage_time:.2f} s; "
                "frames there may be distorted or missing"
            )

    def _decode_packet(self, packet: Any) -> Iterator[DecodedFrame]:
        """Yield the frames that a packet completes; None flushes the decoder."""
        if packet is not None:
            self._has_keyframe |= packet.is_keyframe
            if packet.pts is not None and self._has_keyframe and not packet.is_discard:
                bisect.insort(self._pending_timestamps, packet.pts)
        try:
            pictures = self._stream.codec_context.decode(packet)
        except av.FFmpegError:
            self._note_damage()
            return
        for picture in pictures:
            if picture.is_corrupt:
                self._note_damage()
            timestamp = picture.pts
            if not self._has_display_order and self._pending_timestamps:
                timestamp = self._pending_timestamps[0]
            if timestamp in self._pending_timestamps:
                self._pending_timestamps.remove(timestamp)
                yield from self._discard_pending(
                    timestamp, are_lost=self._first_damage_time is not None
                )
            elif timestamp is not None and self._lost_frame_count:
                continue  # It came out too late, and has been reported as lost.
            yield self._create_frame(timestamp, picture)

    def _note_damage(self) -> None:
        if self._has_keyframe and self._first_damage_time is None:
            self._first_damage_time = self._previous_time + self._interval

    def _discard_pending(self, before: int | None, are_lost: bool) -> Iterator[DecodedFrame]:
        """Drop the pending timestamps between the previous frame's and `before`."""
        min_spacing = _MIN_FRAME_SPACING * self._interval / float(self._stream.time_base)
        for timestamp in self._pending_timestamps.copy():
            previous = self._previous_timestamp
            if before is not None and timestamp >= before:
                break
            if previous is not None and timestamp < previous:
                continue  # Timestamps restart where two recordings were concatenated.
            self._pending_timestamps.remove(timestamp)
            if are_lost and (previous is None or timestamp - previous >= min_spacing):
                self._lost_frame_count += 1
                yield self._create_frame(timestamp, None)

    def _create_frame(self, timestamp: int | None, picture: Any) -> DecodedFrame:
        """Return the next frame, at a time that starts from 0 and always increases."""
        time = self._previous_time + self._interval
        if timestamp is not None:
            stored_time = timestamp * float(self._stream.time_base)
            if self._time_offset is None or stored_time + self._time_offset <= self._previous_time:
                self._time_offset = time - stored_time
            time = stored_time + self._time_offset
        self._longest_interval = max(self._longest_interval, time - self._previous_time)
        self._previous_time = time
        self._previous_timestamp = timestamp
        self._frame_count += 1
        return DecodedFrame(time, picture, self._pixel_aspect_ratio)

    def _get_declared_duration(self) -> float:
        """Return the seconds that the header declares, or 0 if FFmpeg only estimates them."""
        stream = self._stream
        format_names = self._container.format.name.split(",")
        if "avi" in format_names:
            return stream.frames * float(stream.time_base)
        if "mp4" in format_names:
            return (stream.duration or 0) * float(stream.time_base)
        if "matroska" in format_names or "flv" in format_names:
            return (self._container.duration or 0) / av.time_base
        return 0.0
