"""Runs MediaPipe Pose (full) on the image files given as arguments. Needs mediapipe==0.10.21.

Prints JSON lines that posetk reads, each with the `seconds` from file to result.
"""

import json
import sys
import time

import numpy as np
from mediapipe.python.solutions import pose
from PIL import Image

_LIMB_LANDMARKS = [
    landmark
    for landmark in pose.PoseLandmark
    if landmark.name.split("_")[-1] in ("SHOULDER", "ELBOW", "WRIST", "HIP", "KNEE", "ANKLE")
]
# MediaPipe misses tightly cropped people without padding and a low threshold.
_PADDING_FRACTION = 0.15
_MIN_DETECTION_CONFIDENCE = 0.3


def main(image_paths: list[str]) -> None:
    """Print one record for each of `image_paths`."""
    model = pose.Pose(static_image_mode=True, min_detection_confidence=_MIN_DETECTION_CONFIDENCE)
    for path in image_paths:
        start_time = time.perf_counter()
        pixels = np.asarray(Image.open(path).convert("RGB"))
        padding = int(_PADDING_FRACTION * max(pixels.shape))
        padded = np.pad(pixels, [(padding, padding), (padding, padding), (0, 0)])
        landmarks = model.process(padded).pose_landmarks
        seconds = time.perf_counter() - start_time
        people = []
        if landmarks:
            padded_size = np.array(padded.shape[1::-1])
            joints = {}
            for joint in _LIMB_LANDMARKS:
                landmark = landmarks.landmark[joint]
                x, y = padded_size * (landmark.x, landmark.y) - padding - 0.5
                joints[joint.name.lower()] = {"x": x, "y": y, "visibility": landmark.visibility}
            people.append({"joints": joints})
        print(json.dumps({"image": path, "seconds": seconds, "people": people}))


if __name__ == "__main__":
    main(sys.argv[1:])
