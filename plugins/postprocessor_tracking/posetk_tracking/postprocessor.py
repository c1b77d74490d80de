"""The `tracking` postprocessor."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from posetk.components import FrameEstimates, VideoPostprocessor
from posetk.ops import corners_to_xywh
from posetk_tracking.options import TrackingOptions
from posetk_tracking.track import Observation, Track
from posetk_tracking.tracker import Tracker


class TrackingPostprocessor(VideoPostprocessor):
    """Follows people through a video by their motion, pose and colors."""

    name = "tracking"
    options: TrackingOptions
    assigns_track_ids = True

    def revise_video(self, frames: Iterator[FrameEstimates]) -> Iterator[FrameEstimates]:
        """Set `track_id` on the people whose tracks are confirmed, and drop the others."""
        tracker = Tracker(self.options)
        pending: deque[tuple[FrameEstimates, list[tuple[Track, Observation]]]] = deque()
        frame_count = 0
        for frame in frames:
            frame_count += 1
            pending.append((frame, tracker.update(frame)))
            frame.next_boxes = tracker.predict_boxes(frame.scene)
            if len(pending) == self.options.min_frames:
                yield _label_people(*pending.popleft())
        # No further frame can confirm a track: two frames are enough, or one if there is no other.
        tracker.confirm_tracks(min(frame_count, 2))
        while pending:
            yield _label_people(*pending.popleft())


def _label_people(frame: FrameEstimates, people: list[tuple[Track, Observation]]) -> FrameEstimates:
    frame.estimates = [
        replace(
            observation.estimate,
            track_id=track.track_id,
            box=observation.estimate.box and tuple(corners_to_xywh(observation.corners).tolist()),
        )
        for track, observation in people
        if track.track_id is not None
    ]
    return frame
