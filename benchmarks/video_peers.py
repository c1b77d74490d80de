"""The peers of the video benchmarks, each run by a Python that has it installed.

video_peers.py mediapipe VIDEO             prints frames per second (mediapipe==0.10.21)
video_peers.py bytetrack FPS < RECORDS     prints the records with ByteTrack's ids (trackers==2.6.1)
"""

import json
import sys
import time

import numpy as np

BYTETRACK_OPTIONS = {
    "lost_track_buffer": 30,
    "track_activation_threshold": 0.7,
    "high_conf_det_threshold": 0.4,
}
"""The best of a grid search on the training clips."""


def time_mediapipe(path: str) -> None:
    """Print the frame rate of MediaPipe Pose (full) in its video mode, decoding included."""
    import cv2
    from mediapipe.python.solutions import pose

    model = pose.Pose(static_image_mode=False, model_complexity=1)
    for _ in ("warm-up", "measurement"):
        start_time = time.perf_counter()
        capture = cv2.VideoCapture(path)
        frame_count = 0
        found_count = 0
        while (frame := capture.read()[1]) is not None:
            landmarks = model.process(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)).pose_landmarks
            frame_count += 1
            found_count += landmarks is not None
    fps = frame_count / (time.perf_counter() - start_time)
    print(json.dumps({"fps": fps, "found": found_count / frame_count}))


def run_bytetrack(fps: str) -> None:
    """Replace each record's people with those that ByteTrack reports."""
    from supervision import Detections
    from trackers import ByteTrackTracker

    tracker = ByteTrackTracker(frame_rate=float(fps), **BYTETRACK_OPTIONS)
    for record in map(json.loads, sys.stdin):
        people = record["people"]
        corners = np.reshape([person["box"] for person in people], (-1, 4))
        corners[:, 2:] += corners[:, :2]
        scores = np.array([person["score"] for person in people])
        tracked = tracker.update(
            Detections(corners, confidence=scores, data={"index": np.arange(len(people))})
        )
        record["people"] = [
            people[index] | {"track_id": int(track_id)}
            for index, track_id in zip(
                tracked.data.get("index", ()), tracked.tracker_id, strict=True
            )
            if track_id >= 0
        ]
        print(json.dumps(record))


if __name__ == "__main__":
    {"mediapipe": time_mediapipe, "bytetrack": run_bytetrack}[sys.argv[1]](sys.argv[2])
