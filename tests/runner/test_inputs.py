import io
import os
import sys
from pathlib import Path

import pytest

from tests.runner.stub_project import write_images, write_video


@pytest.fixture
def set_stdin(monkeypatch):
    return lambda data: monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))


def get_names(result):
    return [record["image"] for record in result.records]


def test_files_directories_globs_and_stdin_keep_argument_order(run_stub, set_stdin):
    non_utf8_name = os.fsdecode(b"in/latin\xe9.jpg")
    names = write_images(
        "in/A b.JPG", non_utf8_name, "in/deep/[é].jpeg", "x1.jpg", "x2.jpg", "é.png"
    )
    write_images("in/._A b.JPG", "in/notes.txt")
    set_stdin("é.png\n".encode())
    result = run_stub("in", "x*.jpg", "-", "--overlay", "overlays")
    assert result.exit_code == 0
    assert get_names(result) == names
    assert list(result.records[0]) == ["schema", "image", "width", "height", "sides", "people"]
    assert "6 images, 0 failed, 1 other file skipped" in result.stderr


def test_unreadable_inputs_get_error_records(run_stub, astronaut_path):
    Path("truncated.jpg").write_bytes(astronaut_path.read_bytes()[:3000])
    Path("empty.png").touch()
    Path("text.jpg").write_text("not an image")
    Path("text.mp4").write_text("not a video")
    Path("directory").mkdir()
    os.mkfifo("fifo.jpg")
    bad_names = ["truncated.jpg", "empty.png", "text.jpg", "text.mp4", "missing.jpg", "directory"]
    result = run_stub(*bad_names, "fifo.jpg", astronaut_path)
    assert result.exit_code == 1
    assert "7 failed" in result.stderr
    assert [list(record) for record in result.records[:-1]] == [["schema", "image", "error"]] * 7
    assert "people" in result.records[-1]


def test_file_under_several_spellings_gets_one_record(run_stub):
    write_images("s/a.jpg", "s/b.jpg")
    Path("link").symlink_to("s")
    result = run_stub("s", "s/a.jpg", "./s", Path("s").absolute(), "link", "s/../s/b.jpg", "s/*")
    assert get_names(result) == ["s/a.jpg", "s/b.jpg"]


def test_links_to_one_file_are_separate_inputs_named_as_given(run_stub):
    write_images("cache/0a1b")
    Path("in").mkdir()
    Path("in/a.jpg").symlink_to("../cache/0a1b")
    Path("in/b.jpg").symlink_to("../cache/0a1b")
    assert run_stub("in", "--format", "yolo", "--out", "labels").exit_code == 0
    assert sorted(path.name for path in Path("labels").glob("*.txt")) == ["a.txt", "b.txt"]


@pytest.mark.parametrize("pattern", ["in", "in/**/*.jpg", "**/*.jpg", "i?/**", "in/**/**/?.jpg"])
def test_symlink_loops_yield_each_file_once(run_stub, pattern):
    names = write_images("in/a.jpg", "in/sub[1]/b.jpg")
    Path("in/loop").symlink_to(".")
    Path("in/sub[1]/loop").symlink_to("..")
    assert get_names(run_stub(pattern)) == names


def test_directory_scan_recognizes_less_common_suffixes(run_stub):
    image_names = write_images("in/a.hif", "in/a.jpe", "in/a.mpo", "in/a.pnm")
    containers = {"in/b.3gp": "3gp", "in/b.flv": "flv", "in/b.m2ts": "mpegts", "in/b.ts": "mpegts"}
    for name, container_format in containers.items():
        write_video(name, 1, container_format)
    Path("in/typescript.ts").write_text("export const a = 1;")
    result = run_stub("in", "--no-track")
    assert get_names(result) == [*image_names, *containers]
    assert "4 images and 4 frames of 4 videos, 0 failed, 1 other file skipped" in result.stderr


@pytest.mark.parametrize(
    "text", ["a.jpg\rb c.jpg\r", "\ufeffa.jpg\r\n\r\nb c.jpg", "a.jpg \t\n  b c.jpg \n \n"]
)
def test_stdin_list_tolerates_line_ends_and_spaces(run_stub, set_stdin, text):
    names = write_images("a.jpg", "b c.jpg")
    set_stdin(text.encode())
    assert get_names(run_stub("-")) == names


@pytest.mark.parametrize(
    ("data", "expected_message"),
    [(b"", "is empty"), (b" \r\n", "is empty"), ("a.jpg\r\n".encode("utf-16"), "expected UTF-8")],
)
def test_unusable_stdin_list_is_rejected(run_stub, set_stdin, data, expected_message):
    set_stdin(data)
    result = run_stub("-", "--out", "r.jsonl")
    assert result.exit_code == 2
    assert expected_message in result.stderr
    assert not Path("r.jsonl").exists()
