import struct
import subprocess
import sys
import threading
from fractions import Fraction

import av
import numpy as np
import pytest

import posetk
from posetk.io.frames import read_frames, wrap_frames
from posetk.io.video_writer import VideoWriter

FRAME_COUNT = 30


@pytest.fixture(scope="module")
def pan(astronaut):
    pixels = np.asarray(astronaut.resize((160, 160)))
    return [pixels[:64, 2 * index : 2 * index + 96] for index in range(FRAME_COUNT)]


def compute_difference(frame, expected):
    return np.abs(frame.to_array() - expected.astype(float)).mean()


def list_packets(path):
    with av.open(str(path)) as container:
        return [packet for packet in container.demux() if packet.size]


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("v.mp4", "libx264"),
        ("v.mkv", "libx264"),
        ("v.ts", "libx264"),
        ("v.flv", "libx264"),
        ("v.avi", "libx264"),
        ("v.h264", "libx264"),
        ("v.avi", "mpeg4"),
        ("v.mpg", "mpeg2video"),
        ("v.webm", "libvpx"),
        ("v.wmv", "wmv2"),
    ],
)
def test_complete_file_yields_every_frame_at_its_time(tmp_path, write_video, pan, name, codec):
    frames = list(read_frames(write_video(tmp_path / name, pan, codec)))
    assert [frame.error for frame in frames] == [None] * FRAME_COUNT
    assert [frame.index for frame in frames] == list(range(FRAME_COUNT))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(FRAME_COUNT) / 25)
    nearest = [np.argmin([compute_difference(frame, pixels) for pixels in pan]) for frame in frames]
    assert nearest == list(range(FRAME_COUNT))


def test_non_square_pixels_are_stretched(tmp_path, write_video, pan):
    def configure(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    squeezed = [pixels[:, ::2] for pixels in pan[:2]]
    frame = next(read_frames(write_video(tmp_path / "v.mp4", squeezed, configure=configure)))
    assert frame.image.size == (96, 64)
    assert compute_difference(frame, pan[0]) < 15


@pytest.mark.parametrize(
    ("matrix", "display"),
    [
        ((-1, 0, 0, 1), np.fliplr),
        ((1, 0, 0, -1), np.flipud),
        ((-1, 0, 0, -1), lambda pixels: np.rot90(pixels, 2)),
        ((0, 1, -1, 0), lambda pixels: np.rot90(pixels, -1)),
        ((0, -1, 1, 0), np.rot90),
        ((0, 1, 1, 0), lambda pixels: pixels.swapaxes(0, 1)),
        ((0, -1, -1, 0), lambda pixels: np.rot90(pixels.swapaxes(0, 1), 2)),
    ],
)
def test_display_matrix_is_applied(tmp_path, write_video, pan, matrix, display):
    path = write_video(tmp_path / "v.mp4", pan[:2])
    content = bytearray(path.read_bytes())
    a, b, c, d = (value << 16 for value in matrix)
    struct.pack_into(">5i", content, content.index(b"tkhd") + 44, a, b, 0, c, d)
    path.write_bytes(content)
    assert compute_difference(next(read_frames(path)), display(pan[0])) < 10


def test_edit_list_trims_both_ends_without_an_error(tmp_path, write_video, pan):
    path = write_video(tmp_path / "v.mp4", pan, first_pts=-5)
    content = bytearray(path.read_bytes())
    struct.pack_into(">i", content, content.index(b"elst") + 12, 400)  # Milliseconds to show.
    path.write_bytes(content)
    frames = list(read_frames(path))
    assert [frame.error for frame in frames] == [None] * 10
    assert frames[0].time == 0
    assert compute_difference(frames[0], pan[5]) < 10


@pytest.mark.parametrize("name", ["v.mp4", "v.mkv", "v.avi", "v.flv"])
def test_truncated_file_yields_its_frames_then_an_error(tmp_path, write_video, pan, name):
    options = {"movflags": "faststart"} if name == "v.mp4" else {}
    path = write_video(tmp_path / name, pan, **options)
    path.write_bytes(path.read_bytes()[: list_packets(path)[20].pos + 3])
    *frames, last = read_frames(path)
    assert sum(frame.error is None for frame in frames) >= 17
    assert "truncated" in last.error
    assert last.index == len(frames)


@pytest.mark.parametrize("packet_index", [0, 5, 12, FRAME_COUNT - 1])
def test_bad_packet_is_reported_and_other_frames_keep_their_indices(
    tmp_path, write_video, pan, packet_index
):
    path = write_video(tmp_path / "v.mp4", pan)
    packet = list_packets(path)[packet_index]
    content = bytearray(path.read_bytes())
    content[packet.pos : packet.pos + packet.size] = b"\xff" * packet.size
    path.write_bytes(content)
    frames = list(read_frames(path))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(FRAME_COUNT) / 25)
    assert "damaged" in frames[round(packet.pts * packet.time_base * 25)].error
    assert compute_difference(frames[24], pan[24]) < 10


def test_damaged_file_does_not_deadlock_with_ffmpeg_logging(tmp_path, write_video, pan):
    path = write_video(tmp_path / "v.mp4", pan)
    content = bytearray(path.read_bytes())
    for packet in list_packets(path)[5:20]:
        content[packet.pos + 8 : packet.pos + packet.size] = b"\xff" * (packet.size - 8)
    path.write_bytes(content)
    script = (
        "import os, pathlib, sys, av.logging, posetk.io.frames\n"
        "os.environ['POSETK_THREADS'] = '8'\n"
        "av.logging.set_level(av.logging.DEBUG)\n"
        "for _ in range(30): frames = list(posetk.io.frames.read_frames(pathlib.Path(sys.argv[1])))\n"
        "print(any(frame.error for frame in frames))"
    )
    output = subprocess.check_output([sys.executable, "-c", script, path], timeout=60)
    assert output.strip() == b"True"


@pytest.mark.parametrize("offset", [0, 60], ids=["block_header", "picture_data"])
def test_concealed_damage_is_reported_and_decoded_alike_on_any_thread_count(
    tmp_path, monkeypatch, write_video, pan, offset
):
    path = write_video(tmp_path / "v.mkv", pan, cluster_size_limit="2000")
    position = list_packets(path)[12].pos + offset
    content = bytearray(path.read_bytes())
    content[position : position + 300] = bytes(300)
    path.write_bytes(content)
    pixels = []
    for thread_count in ("1", "4"):
        monkeypatch.setenv("POSETK_THREADS", thread_count)
        frames = list(read_frames(path))
        assert any("damaged" in (frame.error or "") for frame in frames)
        assert max(frame.time for frame in frames if frame.error is None) == 1.16
        pixels.append([frame.to_array() for frame in frames if frame.error is None])
    np.testing.assert_array_equal(*pixels)


def test_concatenated_recordings_have_increasing_times(tmp_path, write_video, pan):
    path = write_video(tmp_path / "v.ts", pan[:16])
    path.write_bytes(path.read_bytes() * 2)
    frames = [frame for frame in read_frames(path) if frame.error is None]
    assert [frame.time for frame in frames] == pytest.approx(np.arange(32) / 25)


@pytest.mark.parametrize("content", [b"", b"not a video", None])
def test_unreadable_file_yields_one_error(tmp_path, content):
    if content is not None:
        (tmp_path / "v.mp4").write_bytes(content)
    (frame,) = read_frames(tmp_path / "v.mp4")
    assert frame.index is None
    assert frame.error.startswith("the video cannot be read")


def test_playlist_with_a_video_suffix_cannot_open_other_files(
    tmp_path, monkeypatch, write_video, pan
):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "private.mp4", pan[:2])
    (tmp_path / "v.mp4").write_text("ffconcat version 1.0\nfile private.mp4\n")
    (frame,) = read_frames("v.mp4")
    assert frame.error.startswith("the video cannot be read")


def test_range_and_stride_keep_the_video_indices(tmp_path, write_video, pan):
    path = write_video(tmp_path / "v.mp4", pan)
    for frames in (
        read_frames(path, start=3, stop=12, stride=4),
        wrap_frames(pan, fps=25, start=3, stop=12, stride=4),
    ):
        assert [(frame.index, frame.time) for frame in frames] == [(3, 0.12), (7, 0.28), (11, 0.44)]
    (frame,) = read_frames(path, start=FRAME_COUNT)
    assert "has 30 frames" in frame.error


@pytest.mark.parametrize(
    "arguments", [{"start": -1}, {"start": 4, "stop": 4}, {"stride": 0}, {"fps": 0}]
)
def test_invalid_range_is_refused_at_once(arguments):
    with pytest.raises(posetk.ConfigError, match=list(arguments)[-1]):
        wrap_frames([], **arguments)


def test_reused_camera_buffer_is_copied():
    def capture():
        buffer = np.zeros((8, 8, 3), np.uint8)
        for value in range(3):
            buffer[..., 0] = value
            yield buffer

    frames = list(wrap_frames(capture(), channel_order="bgr"))
    assert [frame.to_array()[0, 0, 2] for frame in frames] == [0, 1, 2]


def test_closing_the_reader_stops_its_thread(tmp_path, write_video, pan):
    threads = set(threading.enumerate())
    frames = read_frames(write_video(tmp_path / "v.mp4", pan))
    next(frames)
    frames.close()
    assert set(threading.enumerate()) <= threads


def test_writer_declares_the_frame_rate_and_accepts_odd_sizes(tmp_path, pan):
    with VideoWriter(tmp_path / "v.mp4") as writer:
        for index, pixels in enumerate(pan):
            writer.write(pixels[:63, :95], round(5 + index / 30, 4))
    with av.open(str(tmp_path / "v.mp4")) as container:
        stream = container.streams.video[0]
        rates = [
            float(rate) for rate in (stream.average_rate, stream.guessed_rate, stream.base_rate)
        ]
    assert rates == pytest.approx([30] * 3, abs=0.05)
    times = [frame.time for frame in read_frames(tmp_path / "v.mp4")]
    assert times == pytest.approx(np.arange(FRAME_COUNT) / 30, abs=1e-3)
