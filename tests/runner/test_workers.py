"""Runs in real subprocesses, which fork their workers."""

import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import read_jsonl
from tests.runner.stub_plugin import CRASH_LEVEL
from tests.runner.stub_project import (
    TIMEOUT_SECONDS,
    count_lines,
    get_level,
    read_names,
    read_tree,
    wait_until,
    write_images,
    write_video,
)

BLOCKED_LEVEL = 77


def test_workers_give_the_same_records_as_one_process(run_cli, astronaut_path, cameraman):
    cameraman.save("camera.png")
    write_video("clip.mp4", 3)
    arguments = ["run", "default", astronaut_path, "missing.jpg", "clip.mp4", "camera.png"]
    arguments.append("--no-track")
    command = [sys.executable, "-m", "posetk", *arguments, "--jobs", "2"]
    output = subprocess.run(command, capture_output=True, text=True).stdout
    assert output.count("\n") == 6
    assert output == run_cli(*arguments, "--jobs", 1).stdout


def test_videos_tracked_by_workers_give_the_same_outputs(run_stub, project):
    for name, frame_count in [("a.mp4", 4), ("b.mp4", 6), ("c.mp4", 3)]:
        write_video(name, frame_count)
    # The lower limit makes b.mp4 too long for a worker.
    script = (
        "import os; os.environ['OPENBLAS_NUM_THREADS'] = '1'\n"
        "from posetk.runner import videos; videos.MAX_CLIP_FRAME_COUNT = 5\n"
        "from posetk.cli import main; main()"
    )
    arguments = ["*.mp4", "--out", "r.jsonl", "--overlay", "workers", "--jobs", "2"]
    subprocess.run([sys.executable, "-c", script, *project.arguments, *arguments], check=True)
    assert read_jsonl("r.jsonl") == run_stub("*.mp4", "--overlay", "serial").records
    assert read_tree("workers") == read_tree("serial")
    project.pop_calls()
    run_stub("*.mp4", "--out", "r.jsonl", "--resume")
    assert project.pop_calls() == []


def test_image_that_kills_its_worker_gets_an_error_record(project):
    write_images(*(f"in/{index}.jpg" for index in range(6)))
    write_images("in/2.jpg", level=CRASH_LEVEL)
    process = subprocess.run(
        [*project.command, "in", "--out", "r.jsonl", "--jobs", "2"], capture_output=True, text=True
    )
    assert process.returncode == 1
    assert "Traceback" not in process.stderr
    assert list(map(get_level, read_jsonl("r.jsonl"))) == [200, 200, None, 200, 200, 200]


@pytest.mark.parametrize(
    ("send_signal", "signal_number", "expected_exit_code"),
    [(os.killpg, signal.SIGINT, 130), (os.kill, signal.SIGKILL, -signal.SIGKILL)],
)
def test_stopped_run_resumes(project, run_stub, send_signal, signal_number, expected_exit_code):
    names = write_images(*(f"in/{index}.jpg" for index in range(6)))
    write_images(names[3], level=BLOCKED_LEVEL)
    project.set_blocked(BLOCKED_LEVEL, True)
    process = subprocess.Popen(
        [*project.command, "in", "--out", "r.jsonl", "--jobs", "2"],
        stderr=subprocess.PIPE,
        start_new_session=True,
    )
    wait_until(lambda: count_lines("r.jsonl") == 3)
    send_signal(process.pid, signal_number)
    # The pipe closes only when the workers, one of which is blocked, have exited too.
    assert b"Traceback" not in process.communicate(timeout=TIMEOUT_SECONDS)[1]
    assert process.returncode == expected_exit_code
    project.set_blocked(BLOCKED_LEVEL, False)
    project.pop_calls()
    assert run_stub("in", "--out", "r.jsonl", "--resume").exit_code == 0
    assert project.pop_calls() == names[3:]
    assert read_names("r.jsonl") == names


def test_full_disk_leaves_whole_records(project, run_stub):
    names = write_images(*(f"{index:02}.jpg" for index in range(24)))
    process = subprocess.run(
        [*project.command, *names, "--out", "r.jsonl"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (7000, 7000)),
    )
    assert process.returncode == 1
    assert process.stderr.endswith("continue with --resume\n")
    assert process.stderr.count("\n") == 1
    assert 0 < len(read_jsonl("r.jsonl")) < len(names)
    assert run_stub(*names, "--out", "r.jsonl", "--resume").exit_code == 0
    assert read_names(Path("r.jsonl")) == names
