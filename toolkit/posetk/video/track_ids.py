"""Maps a tracker's own ids to the ids that a video's records carry."""

import numpy as np

from posetk.ops.boxes import compute_pairwise_iou, xywh_to_corners
from posetk.result import Result

_MIN_IOU = 0.5


class TrackIdMap:
    """The reported id of each track in one segment of a video."""

    def __init__(self) -> None:
        self._reported_ids: dict[int, int] = {}

    def link(self, tracked: Result, reported: Result) -> None:
        """Give tracks the ids of the people that they overlap in the same frame's `reported` record.

        A later frame overrides an earlier one.
        """
        own = [person for person in tracked.people if person.track_id is not None]
        others = [person for person in reported.people if person.track_id is not None]
        if not own or not others:
            return
        iou = compute_pairwise_iou(
            xywh_to_corners(np.array([person.box for person in own])),
            xywh_to_corners(np.array([person.box for person in others])),
        )
        is_mutual_best = (iou == iou.max(0)) & (iou == iou.max(1, keepdims=True))
        for row, column in np.argwhere(is_mutual_best & (iou >= _MIN_IOU)).tolist():
            own_id = own[row].track_id
            reported_id = others[column].track_id
            assert own_id is not None
            assert reported_id is not None
            self._reported_ids = {
                key: value for key, value in self._reported_ids.items() if value != reported_id
            }
            self._reported_ids[own_id] = reported_id

    def relabel(self, result: Result, last_id: int) -> None:
        """Replace the ids in `result`; tracks that are new get the ids after `last_id`."""
        for person in result.people:
            if person.track_id is not None:
                if person.track_id not in self._reported_ids:
                    last_id += 1
                    self._reported_ids[person.track_id] = last_id
                person.track_id = self._reported_ids[person.track_id]
