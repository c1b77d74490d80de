from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import posetk
from posetk.structures.person import ANGLE_JOINTS
from posetk.video.angle_plot import collect_angle_series


def make_result(index, track_ids, video_name="v.mp4"):
    """People whose left elbow is at 90 degrees, with the wrist hidden in frame 1."""
    joints = {
        "left_shoulder": posetk.Joint(x=50, y=10),
        "left_elbow": posetk.Joint(x=50, y=40),
        "left_wrist": posetk.Joint(x=80, y=40, visibility=0.1 if index == 1 else 0.9),
    }
    people = [posetk.Person(joints=joints, track_id=track_id) for track_id in track_ids]
    return posetk.Result(image=video_name, frame=index, time=index / 10, people=people)


def write_results(results):
    Path("r.jsonl").write_text("".join(result.to_json() + "\n" for result in results))


def test_series_mark_gaps_and_hidden_joints():
    tracks = collect_angle_series(
        make_result(*item) for item in enumerate([[1], [1, 2], [2], [2], [1]])
    )
    elbow = list(ANGLE_JOINTS).index("left_elbow")
    np.testing.assert_array_equal(tracks[1].times, [0, 0.1, np.nan, 0.4])
    np.testing.assert_array_equal(tracks[1].degrees[:, elbow], [90, 90, np.nan, 90])
    assert tracks[1].is_visible[:, elbow].tolist() == [True, False, False, True]


def test_command_writes_a_figure_and_protects_it(run_cli):
    write_results(make_result(index, [1]) for index in range(3))
    assert run_cli("plot-angles", "r.jsonl", "--out", "a.png").exit_code == 0
    with Image.open("a.png") as figure:
        assert figure.format == "PNG"
    assert "--overwrite" in run_cli("plot-angles", "r.jsonl", "--out", "a.png").stderr


@pytest.mark.parametrize(
    ("results", "arguments", "expected_message"),
    [
        ([make_result(0, [None])], [], "--no-track"),
        ([make_result(0, [1])], ["--track", "7"], "--track 7"),
        ([make_result(0, [1]), make_result(0, [1], "w.mp4")], [], "v.mp4, w.mp4"),
        ([posetk.Result(image="a.jpg")], [], "no video frames"),
    ],
)
def test_command_names_what_is_missing(run_cli, results, arguments, expected_message):
    write_results(results)
    result = run_cli("plot-angles", "r.jsonl", "--out", "a.png", *arguments)
    assert result.exit_code == 2
    assert expected_message in result.stderr
