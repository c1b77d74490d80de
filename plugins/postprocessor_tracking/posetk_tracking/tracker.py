"""Assigns each frame's people to tracks, and decides when the detector must run."""

import itertools

import numpy as np

import posetk
from posetk.components import FrameEstimates
from posetk.ops import compute_pairwise_iom, corners_to_xywh
from posetk.structures import Box
from posetk.typing import FloatArray
from posetk_tracking.options import TrackingOptions
from posetk_tracking.track import Observation, Track

_MAX_FRAME_INTERVAL = 0.3
"""Seconds. Frames further apart cannot confirm each other, so every person is reported at once."""
_RECOVERY_SECONDS = 0.3
"""For this long after a person was lost, the detector runs on every frame."""
_RELATIVE_START_SCORE = 0.75
"""This fraction of a frame's best score also starts a track, for footage where all scores are low."""
_DUPLICATE_OVERLAP = 0.5
"""A new box that overlaps a tracked one by more is often a second detection of that person."""
_DUPLICATE_FRAME_WEIGHT = 0.25
"""How much such a frame counts toward `min_frames`."""
_MAX_OVERLAP = 0.3
"""If two boxes overlap by more (intersection over minimum), the detector runs."""


class Tracker:
    """The tracks of one video."""

    def __init__(self, options: TrackingOptions) -> None:
        self._options = options
        self._tracks: list[Track] = []
        self._track_ids = itertools.count(1)
        self._time: float | None = None
        self._interval = 0.0
        """Seconds between the latest two frames."""
        self._detection_time = 0.0
        self._predictions: dict[Box | None, Track] = {}
        """The track that each of the latest predicted boxes belongs to."""

    def update(self, frame: FrameEstimates) -> list[tuple[Track, Observation]]:
        """Return the next frame's people who have a track, in their order, each with that track."""
        previous_time = frame.time if self._time is None else self._time
        self._interval = frame.time - previous_time
        self._time = frame.time
        self._tracks = [track for track in self._tracks if self._is_alive(track, previous_time)]
        for track in self._tracks:
            track.motion.predict(self._interval)

        estimates = [estimate for estimate in frame.estimates if np.isfinite(estimate.joints).any()]
        tracks = self._match_predictions(frame.scene, estimates)
        if tracks is None:
            observations = [
                Observation.from_detection(frame.scene, estimate) for estimate in estimates
            ]
            tracks = self._match_detections(observations, frame.time)
            self._detection_time = frame.time
        else:
            observations = [
                Observation(estimate, estimate.compute_corners(), None) for estimate in estimates
            ]

        best_score = max((estimate.score for estimate in estimates), default=0)
        min_start_score = min(self._options.min_start_score, _RELATIVE_START_SCORE * best_score)
        for index, observation in enumerate(observations):
            if index in tracks:
                tracks[index].update(observation, frame.time)
            elif observation.estimate.score >= min_start_score:
                tracks[index] = Track(observation, frame.time)
                self._tracks.append(tracks[index])
        self._discount_duplicates(list(tracks.values()))
        self.confirm_tracks(1 if self._interval > _MAX_FRAME_INTERVAL else self._options.min_frames)
        return [(tracks[index], observations[index]) for index in sorted(tracks)]

    def confirm_tracks(self, min_frame_count: int) -> None:
        """Give an id to each track that has been seen in at least `min_frame_count` frames."""
        for track in self._tracks:
            if track.track_id is None and track.frame_count >= min_frame_count:
                track.track_id = next(self._track_ids)

    def predict_boxes(self, scene: posetk.Scene) -> list[Box] | None:
        """Return the people's boxes in the frame after `scene`, or None if the detector must run."""
        assert self._time is not None
        if self._time + self._interval - self._detection_time > self._options.detection_interval:
            return None
        tracks = []
        for track in self._tracks:
            lost_seconds = self._time - track.last_seen_time
            if lost_seconds == 0:
                tracks.append(track)
            elif track.track_id is not None and lost_seconds <= _RECOVERY_SECONDS:
                return None
        if len(tracks) > self._options.max_predicted_people:
            return None
        # Only a top-down likelihood gives boxes, and only it can use predicted ones.
        if not tracks or any(
            track.track_id is None or track.latest.estimate.box is None for track in tracks
        ):
            return None
        corners = np.array([track.predict_corners(self._interval) for track in tracks])
        centers = (corners[:, :2] + corners[:, 2:]) / 2
        if not scene.contains(centers).all() or (corners[:, 2:] - corners[:, :2]).min() < 1:
            return None
        if np.triu(compute_pairwise_iom(corners, corners), 1).max() > _MAX_OVERLAP:
            return None
        boxes = [tuple(box) for box in corners_to_xywh(corners).tolist()]
        self._predictions = dict(zip(boxes, tracks, strict=True))
        return boxes

    def _discount_duplicates(self, tracks: list[Track]) -> None:
        """Delay confirming those of a frame's tracks that lie over a confirmed one."""
        confirmed = [track.latest.corners for track in tracks if track.track_id is not None]
        for track in tracks:
            if track.track_id is None and confirmed and self._interval <= _MAX_FRAME_INTERVAL:
                overlaps = compute_pairwise_iom(track.latest.corners[None], np.array(confirmed))
                if overlaps.max() > _DUPLICATE_OVERLAP:
                    track.frame_count -= 1 - _DUPLICATE_FRAME_WEIGHT

    def _is_alive(self, track: Track, previous_time: float) -> bool:
        lost_seconds = previous_time - track.last_seen_time
        if track.track_id is None:
            return lost_seconds <= 1.5 * self._interval  # It may miss one frame at a time.
        return lost_seconds <= self._options.max_lost_seconds

    def _match_predictions(
        self, scene: posetk.Scene, estimates: list[posetk.Estimate]
    ) -> dict[int, Track] | None:
        """Return the track whose box each estimate was found in; None if the frame was searched."""
        boxes = {estimate.box for estimate in estimates}
        if scene.predicted_boxes is None or boxes != self._predictions.keys():
            return None
        return {index: self._predictions[estimate.box] for index, estimate in enumerate(estimates)}

    def _match_detections(self, observations: list[Observation], time: float) -> dict[int, Track]:
        """Return tracks by observation index. Confirmed tracks choose first."""
        matches: dict[int, Track] = {}
        for is_confirmed in (True, False):
            tracks = [
                track for track in self._tracks if (track.track_id is not None) == is_confirmed
            ]
            indices = [index for index in range(len(observations)) if index not in matches]
            if tracks and indices:
                unmatched = [observations[index] for index in indices]
                log_ratios = np.array(
                    [track.compute_log_ratios(unmatched, time) for track in tracks]
                )
                matches |= {
                    indices[column]: tracks[row] for row, column in _solve_assignment(log_ratios)
                }
        return matches


def _solve_assignment(log_ratios: FloatArray) -> list[tuple[int, int]]:
    """Return the (row, column) pairs, none sharing either, with the greatest sum of log ratios."""
    gains = np.maximum(log_ratios, 0)
    rows = np.flatnonzero(gains.any(1))
    columns = gains[rows].argmax(1)
    if len(set(columns.tolist())) < len(columns):
        # SciPy takes longer to import than a short video takes to process.
        from scipy.optimize import linear_sum_assignment

        rows, columns = linear_sum_assignment(gains, maximize=True)
    return [pair for pair in zip(rows.tolist(), columns.tolist(), strict=True) if gains[pair] > 0]
