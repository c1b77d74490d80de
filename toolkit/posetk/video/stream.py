"""Passes consecutive frames through the search and the video postprocessors."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeAlias

from posetk.components.stages import FrameEstimates, VideoPostprocessor
from posetk.errors import PhotoError, PluginError
from posetk.io.frames import Frame
from posetk.result import Result
from posetk.structures.estimate import Estimate
from posetk.structures.scene import Box, Scene

EstimateFrame: TypeAlias = Callable[[Frame, Sequence[Box] | None], tuple[Scene, list[Estimate]]]
"""Searches one frame, given the predicted boxes, and applies the per-image postprocessors."""
CreateResult: TypeAlias = Callable[[Scene, list[Estimate]], Result]


def stream_results(
    frames: Iterable[Frame],
    postprocessors: Sequence[VideoPostprocessor],
    estimate_frame: EstimateFrame,
    create_result: CreateResult,
) -> Iterator[Result]:
    """Yield one result for each frame. The postprocessors never see a frame that has an error."""
    pending: deque[Scene | Result] = deque()
    """For each frame that has been read and not yet yielded: its scene, or its error record."""

    def search_frames() -> Iterator[FrameEstimates]:
        boxes = None
        for frame in frames:
            try:
                if frame.lazy_image is None or frame.time is None:
                    raise PhotoError(str(frame.error))
                scene, estimates = estimate_frame(frame, boxes)
                if boxes is not None and len(estimates) < len(boxes):
                    # A prediction failed, as after a cut or a jolt: search the whole frame.
                    scene, estimates = estimate_frame(frame, None)
            except PhotoError as error:
                pending.append(Result(error=str(error)))
                boxes = None
                continue
            pending.append(scene)
            searched = FrameEstimates(scene, frame.time, estimates)
            yield searched
            boxes = searched.next_boxes or None

    def pop_errors() -> Iterator[Result]:
        while pending and isinstance(record := pending[0], Result):
            pending.popleft()
            yield record

    stream = search_frames()
    for postprocessor in postprocessors:
        stream = _run_postprocessor(postprocessor, stream)
    for revised in stream:
        yield from pop_errors()
        pending.popleft()
        yield create_result(revised.scene, revised.estimates)
    yield from pop_errors()


def _run_postprocessor(
    postprocessor: VideoPostprocessor, frames: Iterator[FrameEstimates]
) -> Iterator[FrameEstimates]:
    """Run a postprocessor; raise PluginError if it fails, or does not yield each frame in order."""
    expected_times: deque[float] = deque()
    upstream_errors: list[Exception] = []

    def record_times() -> Iterator[FrameEstimates]:
        try:
            for frame in frames:
                expected_times.append(frame.time)
                yield frame
        except Exception as error:
            upstream_errors.append(error)
            raise

    def create_error(fault: str) -> PluginError:
        return PluginError(
            f"the postprocessor '{postprocessor.name}' {fault}; "
            "revise_video must yield each frame once, in order"
        )

    inputs = record_times()
    try:
        with postprocessor.attribute_errors():
            for frame in postprocessor.revise_video(inputs):
                if not expected_times or frame.time != expected_times.popleft():
                    raise create_error(f"yielded the frame at {frame.time} s out of order")
                yield frame
    except PluginError:
        # An exception from the frames' source passes through the postprocessor, but is not its own.
        if not upstream_errors:
            raise
    if upstream_errors:
        raise upstream_errors[0]
    if expected_times or next(inputs, None) is not None:
        raise create_error(f"did not yield the frame at {expected_times[0]} s")
