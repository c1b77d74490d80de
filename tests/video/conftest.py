import av
import numpy as np
import pytest
from PIL import Image, ImageDraw

import posetk

STANDING_JOINTS = {
    "head_top": (0, -75),
    "neck": (0, -54),
    "left_shoulder": (12, -48),
    "left_elbow": (20, -25),
    "left_wrist": (30, -3),
    "left_hip": (8, -3),
    "left_knee": (13, 32),
    "left_ankle": (17, 70),
}


@pytest.fixture(scope="session")
def standing_joints(skeleton):
    """(J, 2) joints of a person 150 pixels tall, centered on the origin."""
    return np.array(
        [
            np.multiply(
                STANDING_JOINTS[name.replace("right", "left")], (-1 if "right" in name else 1, 1)
            )
            for name in skeleton.joints
        ],
        float,
    )


@pytest.fixture(scope="session")
def make_estimate(skeleton):
    """Builds a confident estimate from (J, 2) joints."""

    def make(joints, **fields):
        defaults = {
            "pose": skeleton.batch_of(joints[None]),
            "joints": joints,
            "confidence": np.full(len(joints), 0.9),
            "visibility": np.full(len(joints), 0.9),
            "source": np.full(len(skeleton.parts), "detected", "<U9"),
            "evidence": np.ones(len(skeleton.parts)),
            "terms": {"term": np.ones(len(skeleton.parts))},
            "score": 0.9,
        }
        return posetk.Estimate(**defaults | fields)

    return make


@pytest.fixture(scope="session")
def draw_scene(skeleton):
    """Draws (joints, color) pairs as stick figures."""

    def draw(people):
        image = Image.new("RGB", (640, 240), "gray")
        for joints, color in people:
            for ends in skeleton.compute_endpoints(joints):
                ImageDraw.Draw(image).line(ends.ravel().tolist(), color, 14)
        return posetk.Scene(image, skeleton)

    return draw


@pytest.fixture(scope="session")
def write_video():
    """Encodes RGB arrays at 25 frames a second; `configure` receives the stream first."""

    def write(path, frames, codec="libx264", configure=None, first_pts=0, **container_options):
        with av.open(str(path), "w", options=container_options) as container:
            stream = container.add_stream(codec, rate=25, options={"g": "12"})
            stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
            stream.codec_context.pix_fmt = "yuv420p"
            if configure:
                configure(stream)
            for pts, pixels in enumerate(frames, first_pts):
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")
                frame.pts = pts
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
        return path

    return write
