import json
import os
import shutil
from pathlib import Path

import pytest

from posetk.runner.destination import lock_journal
from tests.helpers import read_jsonl
from tests.runner.stub_project import get_level, read_names, read_tree, write_images

RESUME = ("--out", "r.jsonl", "--resume")


@pytest.fixture
def finished_journal(run_stub, project):
    """The bytes of r.jsonl after a complete run on three images."""
    write_images("in/a.jpg", "in/b.jpg", "in/c.jpg")
    run_stub("in", *RESUME)
    project.pop_calls()
    return Path("r.jsonl").read_bytes()


def test_resume_truncates_partial_record(run_stub, project, finished_journal):
    Path("r.jsonl").write_bytes(finished_journal[: len(finished_journal) // 2])
    result = run_stub("in", *RESUME)
    assert "3 images, 0 failed, 1 already done" in result.stderr
    assert Path("r.jsonl").read_bytes() == finished_journal
    assert project.pop_calls() == ["in/b.jpg", "in/c.jpg"]


def test_resume_accepts_journal_saved_by_a_text_editor(run_stub, project, finished_journal):
    Path("r.jsonl").write_bytes(
        b"\xef\xbb\xbf" + finished_journal.strip().replace(b"\n", b"\r\n\r\n")
    )
    write_images("in/0.jpg")
    assert run_stub("in", *RESUME).exit_code == 0
    assert project.pop_calls() == ["in/0.jpg"]
    assert read_jsonl("r.jsonl")[1:] == [json.loads(line) for line in finished_journal.splitlines()]


def test_resume_rejects_damaged_line(run_stub, finished_journal):
    first, second, third = finished_journal.splitlines(keepends=True)
    damaged_journal = first + second[:200] + third
    Path("r.jsonl").write_bytes(damaged_journal)
    result = run_stub("in", *RESUME)
    assert result.exit_code == 2
    assert "r.jsonl, line 2" in result.stderr
    assert Path("r.jsonl").read_bytes() == damaged_journal


@pytest.mark.parametrize(
    ("arguments", "expected_key"),
    [
        (["--set", "seed=1"], "config.seed was 0 and is now 1"),
        (["--min-score", "0.5"], "min_score"),
        (["--box", "1,1,9,9"], "box"),
        (["--angles"], "angles"),
        (["--stride", "2"], "stride"),
        (["--no-track"], "track"),
    ],
)
def test_resume_rejects_other_arguments(run_stub, finished_journal, arguments, expected_key):
    result = run_stub("in", *RESUME, *arguments)
    assert result.exit_code == 2
    assert expected_key in result.stderr
    assert Path("r.jsonl").read_bytes() == finished_journal


def test_concurrent_run_is_rejected(run_stub, finished_journal):
    Path("link.jsonl").symlink_to("r.jsonl")
    with lock_journal(Path("r.jsonl")):
        result = run_stub("in", "--out", "link.jsonl", "--overwrite")
    assert result.exit_code == 2
    assert "another posetk run" in result.stderr
    assert Path("r.jsonl").read_bytes() == finished_journal


def test_replaced_image_with_same_size_and_mtime_is_rerun(run_stub, project, finished_journal):
    status = Path("in/b.jpg").stat()
    write_images("new.jpg", level=99)
    os.utime("new.jpg", ns=(status.st_atime_ns, status.st_mtime_ns))
    Path("new.jpg").replace("in/b.jpg")
    run_stub("in", *RESUME)
    assert project.pop_calls() == ["in/b.jpg"]
    assert list(map(get_level, read_jsonl("r.jsonl"))) == [200, 99, 200]


def test_copied_project_is_not_rerun(run_stub, project, finished_journal, monkeypatch, tmp_path):
    copy_path = tmp_path.with_name(f"{tmp_path.name}-copy")
    shutil.copytree(tmp_path, copy_path, copy_function=shutil.copy)
    monkeypatch.chdir(copy_path)
    assert run_stub("in", *RESUME).exit_code == 0
    assert project.pop_calls() == []
    assert Path("r.jsonl").read_bytes() == finished_journal


def test_moved_results_are_not_rerun(run_stub, project, finished_journal):
    Path("moved").mkdir()
    for path in list(Path().glob("r.jsonl*")):
        path.rename("moved" / path)
    assert run_stub("in", "--out", "moved/r.jsonl", "--resume").exit_code == 0
    assert project.pop_calls() == []
    assert Path("moved/r.jsonl").read_bytes() == finished_journal


def test_same_spelling_of_another_file_adds_a_record(run_stub, finished_journal, monkeypatch):
    write_images("other/in/a.jpg", level=99)
    monkeypatch.chdir("other")
    run_stub("in", "--out", "../r.jsonl", "--resume")
    assert Path("../r.jsonl").read_bytes().startswith(finished_journal)
    assert read_names("../r.jsonl")[3:] == [str(Path("in/a.jpg").resolve())]


def test_unavailable_file_keeps_its_record(run_stub, finished_journal):
    Path("in/b.jpg").unlink()
    assert run_stub("in/a.jpg", "in/b.jpg", "in/c.jpg", *RESUME).exit_code == 0
    assert Path("r.jsonl").read_bytes() == finished_journal


def test_error_record_of_a_mistyped_name_is_dropped(run_stub, finished_journal):
    assert run_stub("in", "typo", *RESUME).exit_code == 1
    assert run_stub("in", *RESUME).exit_code == 0
    assert Path("r.jsonl").read_bytes() == finished_journal


def test_overlays_are_drawn_from_stored_records(run_stub, project, finished_journal):
    run_stub("in", *RESUME, "--overlay", "stored")
    assert project.pop_calls() == []
    assert Path("r.jsonl").read_bytes() == finished_journal
    run_stub("in", "--overlay", "fresh")
    assert len(read_tree("stored")) == 3
    assert read_tree("stored") == read_tree("fresh")


def test_only_outdated_unedited_overlays_are_redrawn(run_stub, finished_journal):
    run_stub("in", *RESUME, "--overlay", "overlays")
    edited_path, outdated_path, current_path = sorted(Path("overlays").iterdir())
    edited_path.write_text("edited")
    outdated_content = outdated_path.read_bytes()
    current_inode = current_path.stat().st_ino
    write_images("in/a.jpg", "in/b.jpg", level=99)
    run_stub("in", *RESUME)
    run_stub("in", *RESUME, "--overlay", "overlays")
    assert edited_path.read_text() == "edited"
    assert outdated_path.read_bytes() != outdated_content
    assert current_path.stat().st_ino == current_inode


def test_duplicate_basenames_get_distinct_overlays(run_stub):
    names = write_images("a/p.jpg", "b/p.jpg", "b/p.png")
    expected_content = Path("b/p.jpg").read_bytes()
    run_stub(*names[:2], "--overlay", "b")
    run_stub(names[2], "--overlay", "b")
    assert len(read_tree("b")) == 5
    assert Path("b/p.jpg").read_bytes() == expected_content
