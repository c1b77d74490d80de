import csv
import re
from pathlib import Path

import numpy as np
import pytest

import posetk
from posetk.io.frames import read_frames
from posetk.structures.person import compute_joint_angles
from tests.helpers import read_jsonl

FRAME_COUNT = 8


@pytest.fixture(scope="module")
def pan(astronaut):
    pixels = np.asarray(astronaut.resize((320, 320)))
    return [pixels[:, 4 * index : 4 * index + 288] for index in range(FRAME_COUNT)]


@pytest.fixture(scope="module")
def clip_path(tmp_path_factory, write_video, pan):
    return write_video(tmp_path_factory.mktemp("video") / "clip.mp4", pan)


def test_run_tracks_draws_and_resumes_like_the_python_api(run_cli, default_pipeline, clip_path):
    arguments = [
        "run",
        "default",
        clip_path,
        "--out",
        "r.jsonl",
        "--overlay",
        "overlays",
        "--angles",
    ]
    assert run_cli(*arguments).exit_code == 0
    records = read_jsonl("r.jsonl")
    assert [[person["track_id"] for person in record["people"]] for record in records] == [
        [1]
    ] * FRAME_COUNT
    people = [result.people[0] for result in posetk.read_results("r.jsonl")]
    assert any(person.angles for person in people)
    assert [person.angles for person in people] == [
        compute_joint_angles(person.joints) for person in people
    ]
    lines = [result.to_json() for result in default_pipeline.process_video(clip_path, angles=True)]
    assert Path("r.jsonl").read_text().splitlines() == lines

    Path("r.jsonl").write_text("\n".join(lines[:3]) + "\n" + lines[3][:20])
    assert run_cli(*arguments, "--resume").exit_code == 0
    assert Path("r.jsonl").read_text().splitlines() == lines
    (overlay_path,) = Path("overlays").iterdir()
    assert [frame.time for frame in read_frames(overlay_path)] == [
        record["time"] for record in records
    ]


@pytest.mark.parametrize(("flags", "expected_id"), [([], "1"), (["--no-track"], "")])
def test_csv_has_track_ids_unless_tracking_is_off(run_cli, clip_path, flags, expected_id):
    result = run_cli("run", "default", clip_path, "--format", "csv", "--frames", ":3", *flags)
    assert [row.get("track_id", "") for row in csv.DictReader(result.stdout.splitlines())] == [
        expected_id
    ] * 3


def test_documented_tracker_replaces_the_default(tmp_path, pan):
    page = (Path(__file__).parents[2] / "docs/video.md").read_text()
    (tmp_path / "single.py").write_text(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[-1])
    pipeline = posetk.load("default", ["postprocessors.single_person={}"], [tmp_path / "single.py"])
    # The default tracker would drop a person who is in only one of the frames.
    results = pipeline.process_video([pan[0], np.zeros_like(pan[0])])
    assert [[person.track_id for person in result.people] for result in results] == [[1], []]
