"""Processes a video in overlapping segments, so that an interrupted run can resume exactly.

The postprocessors' state is never saved. Instead they restart at every multiple of SEGMENT_SECONDS,
having warmed up on the WARM_UP_SECONDS before it, where their tracks inherit the reported ids. A
segment's results therefore depend only on its frames and on the records before it.
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from posetk.components.stages import VideoPostprocessor
from posetk.io.frames import Frame
from posetk.result import Result
from posetk.video.stream import CreateResult, EstimateFrame, stream_results
from posetk.video.track_ids import TrackIdMap

SEGMENT_SECONDS = 60.0
WARM_UP_SECONDS = 3.0


class ProcessedFrame(NamedTuple):
    """A frame and its record."""

    frame: Frame
    result: Result
    is_new: bool
    """False if the record is one of `finished`."""


class _Segment(NamedTuple):
    results: Iterator[Result]
    queue: deque[Frame]
    track_ids: TrackIdMap


def process_sequence(
    frames: Iterable[Frame],
    postprocessors: Sequence[VideoPostprocessor],
    estimate_frame: EstimateFrame,
    create_result: CreateResult,
    *,
    name: str | None = None,
    finished: Iterable[Result] = (),
    resumable: bool = True,
) -> Iterator[ProcessedFrame]:
    """Yield each frame with its record, in order and in constant memory.

    Track ids are 1, 2, 3... in order of first appearance.

    Args:
        frames: One video's frames, in order.
        postprocessors: The video postprocessors; with none, frames are independent.
        estimate_frame: Returns a frame's scene and people, given the predicted boxes or None.
        create_result: Converts a scene and its final estimates to a record.
        name: The records' `image`.
        finished: The records of the first frames, from an interrupted run. They are yielded as
            they are, and at most the last segment of them is estimated again.
        resumable: False for a live source: one segment, so that no frame is estimated twice.
    """
    source = _FrameBroadcast(frames)
    stored = _StoredRecords(finished)
    queue = source.add_queue()
    segment_seconds = SEGMENT_SECONDS if resumable and postprocessors else math.inf
    segments: dict[int, _Segment] = {}
    last_id = 0
    time = 0.0

    def needs_segment(number: int) -> bool:
        if not postprocessors:
            return not stored.has_next()
        return not stored.reaches((number + 1) * segment_seconds)

    for frame in source.read(queue):
        time = time if frame.time is None else frame.time
        current = int(time // segment_seconds)
        upcoming = int((time + WARM_UP_SECONDS) // segment_seconds)
        for number in [number for number in segments if number < current]:
            source.remove_queue(segments.pop(number).queue)
        for number in {current, upcoming} - segments.keys():
            if needs_segment(number):
                own_queue = source.add_queue([frame, *queue])
                results = stream_results(
                    source.read(own_queue), postprocessors, estimate_frame, create_result
                )
                segments[number] = _Segment(results, own_queue, TrackIdMap())

        result = stored.pop()
        is_new = result is None
        if current in segments:
            estimated = next(segments[current].results)
            segments[current].track_ids.relabel(estimated, last_id)
            estimated.image = name
            estimated.frame = frame.index
            estimated.time = frame.time
            last_id = _get_max_id(estimated, last_id)
            result = result or estimated
        assert result is not None
        if upcoming != current and upcoming in segments:
            segments[upcoming].track_ids.link(next(segments[upcoming].results), result)
        last_id = _get_max_id(result, last_id)
        yield ProcessedFrame(frame, result, is_new)


def _get_max_id(result: Result, initial: int) -> int:
    return max([initial, *(person.track_id or 0 for person in result.people)])


class _FrameBroadcast:
    """Reads frames once for several readers. Unlike `itertools.tee`, it frees each frame at once."""

    def __init__(self, frames: Iterable[Frame]) -> None:
        self._frames = iter(frames)
        self._queues: list[deque[Frame]] = []

    def add_queue(self, frames: Iterable[Frame] = ()) -> deque[Frame]:
        """Return a queue of `frames`, to which every frame that is read from now on is added."""
        self._queues.append(deque(frames))
        return self._queues[-1]

    def remove_queue(self, queue: deque[Frame]) -> None:
        """Stop adding frames to `queue`."""
        self._queues = [other for other in self._queues if other is not queue]

    def read(self, queue: deque[Frame]) -> Iterator[Frame]:
        """Yield the frames of `queue` until the video ends."""
        while True:
            if not queue:
                if (frame := next(self._frames, None)) is None:
                    return
                for other in self._queues:
                    other.append(frame)
            yield queue.popleft()


class _StoredRecords:
    """The records of an interrupted run, read ahead by at most one segment."""

    def __init__(self, records: Iterable[Result]) -> None:
        self._records = iter(records)
        self._buffer: deque[Result] = deque()

    def reaches(self, time: float) -> bool:
        """Return whether a record that has not been popped is at `time` seconds or later."""
        while not self._buffer or (self._buffer[-1].time or 0) < time:
            if (record := next(self._records, None)) is None:
                return False
            self._buffer.append(record)
        return True

    def has_next(self) -> bool:
        """Return whether a record remains."""
        return self.reaches(0)

    def pop(self) -> Result | None:
        """Remove and return the next record, if one remains."""
        return self._buffer.popleft() if self.has_next() else None
