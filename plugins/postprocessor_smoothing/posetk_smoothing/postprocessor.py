"""The `smoothing` postprocessor."""

from collections import deque
from collections.abc import Iterator

from posetk.components import FrameEstimates, VideoPostprocessor
from posetk_smoothing.history import TrackHistory
from posetk_smoothing.options import SmoothingOptions
from posetk_smoothing.sides import SideResolver

_MAX_GAP_SECONDS = 0.5


class SmoothingPostprocessor(VideoPostprocessor):
    """Settles left and right, steadies the joints and fills short gaps in each track."""

    name = "smoothing"
    options: SmoothingOptions

    def revise_video(self, frames: Iterator[FrameEstimates]) -> Iterator[FrameEstimates]:
        """Smooth the people who have a `track_id`, `lookahead` frames behind the newest."""
        sides = SideResolver(self.skeleton)
        histories: dict[int, TrackHistory] = {}
        pending: deque[FrameEstimates] = deque()
        previous_ids: list[int] = []

        def smooth_oldest() -> FrameEstimates:
            frame = pending.popleft()
            for track_id, history in list(histories.items()):
                history.discard_expired(frame.time)
                if not history:
                    del histories[track_id]
            # A person who was in the previous frame and is in a pending one was only missed.
            upcoming_ids = {
                estimate.track_id
                for later in pending
                if later.time - frame.time <= _MAX_GAP_SECONDS
                for estimate in later.estimates
            }
            present_ids = {estimate.track_id for estimate in frame.estimates}
            estimates = [
                estimate
                if estimate.track_id is None
                else histories[estimate.track_id].compute_estimate(frame.time)
                for estimate in frame.estimates
            ]
            estimates += [
                histories[track_id].compute_estimate(frame.time)
                for track_id in previous_ids
                if track_id in upcoming_ids - present_ids
            ]
            previous_ids[:] = [
                estimate.track_id for estimate in estimates if estimate.track_id is not None
            ]
            frame.estimates = estimates
            return frame

        for frame in frames:
            for estimate in frame.estimates:
                if estimate.track_id is not None:
                    if estimate.track_id not in histories:
                        histories[estimate.track_id] = TrackHistory(self.options, sides)
                    histories[estimate.track_id].append(frame.time, estimate)
            pending.append(frame)
            if len(pending) > self.options.lookahead:
                yield smooth_oldest()
        while pending:
            yield smooth_oldest()
