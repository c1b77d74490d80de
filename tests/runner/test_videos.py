from pathlib import Path

import av
import pytest

from tests.helpers import read_jsonl
from tests.runner.stub_project import write_images, write_video

RESUME = ("--out", "r.jsonl", "--resume")


def count_overlay_frames():
    with av.open(str(next(Path("overlays").glob("*.mp4")))) as video:
        return sum(1 for _ in video.decode(video=0))


@pytest.mark.parametrize("arguments", [(), ("--no-track",)], ids=["tracked", "untracked"])
def test_interrupted_video_resumes_to_the_same_records(run_stub, project, arguments):
    write_video("b.mp4", 12)
    arguments = (*RESUME, *arguments, "--frames", "1:10", "--stride", 2)
    assert "5 frames of 1 video, 0 failed" in run_stub("b.mp4", *arguments).stderr
    assert [record["frame"] for record in read_jsonl("r.jsonl")] == [1, 3, 5, 7, 9]
    expected_lines = Path("r.jsonl").read_text().splitlines(keepends=True)

    Path("r.jsonl").write_text("".join(expected_lines[:2]))
    write_images("a.jpg")
    result = run_stub("a.jpg", "b.mp4", *arguments, "--overlay", "overlays")
    assert "1 image and 5 frames of 1 video, 0 failed, 2 already done" in result.stderr
    assert Path("r.jsonl").read_text().splitlines(keepends=True)[1:] == expected_lines
    assert count_overlay_frames() == 5

    project.pop_calls()
    run_stub("a.jpg", "b.mp4", *arguments)
    assert project.pop_calls() == []


def test_only_tracked_video_has_track_ids(run_stub):
    write_video("a.mp4", 5)
    for arguments, expected_id in [((), 1), (("--no-track",), None)]:
        records = run_stub("a.mp4", *arguments).records
        assert [record["people"][0].get("track_id") for record in records] == [expected_id] * 5


def test_video_that_was_still_being_copied_is_rerun(run_stub):
    write_video("a.mp4", 5)
    content = Path("a.mp4").read_bytes()
    Path("a.mp4").write_bytes(content[:100])
    assert run_stub("a.mp4", *RESUME).exit_code == 1
    Path("a.mp4").write_bytes(content)
    assert run_stub("a.mp4", *RESUME).exit_code == 0
    assert read_jsonl("r.jsonl") == run_stub("a.mp4").records


def test_replaced_video_loses_its_old_frames(run_stub):
    write_video("a.mp4", 5)
    run_stub("a.mp4", *RESUME)
    write_video("a.mp4", 3)
    run_stub("a.mp4", *RESUME)
    assert read_jsonl("r.jsonl") == run_stub("a.mp4").records
