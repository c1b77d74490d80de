import json
from pathlib import Path

import pytest

from tests.runner.stub_project import read_tree, write_images

YOLO = ("--format", "yolo", "--out", "labels")


def list_labels():
    return sorted(name for name in read_tree("labels") if name.endswith(".txt"))


def test_corrected_label_file_survives_resume(run_stub):
    write_images("in/a.jpg", "in/b.jpg")
    run_stub("in", *YOLO)
    Path("labels/a.txt").write_text("corrected")
    Path("labels/b.txt").write_text("")
    write_images("in/c.jpg")
    result = run_stub("in", *YOLO, "--resume")
    assert result.exit_code == 0
    assert "Kept 2 files" in result.stderr
    labels = read_tree("labels")
    assert (labels["a.txt"], labels["b.txt"]) == (b"corrected", b"")
    run_stub("in", *YOLO, "--resume", "--overwrite")
    assert Path("labels/a.txt").read_bytes() == labels["c.txt"]


@pytest.mark.parametrize("format_name", ["coco-annotations", "csv"])
def test_corrected_single_file_stops_resume_before_any_work(run_stub, project, format_name):
    arguments = ("in", "--format", format_name, "--out", "export", "--resume")
    write_images("in/a.jpg")
    run_stub(*arguments)
    Path("export").write_text("corrected")
    assert run_stub(*arguments).exit_code == 0
    write_images("in/b.jpg")
    expected_files = read_tree()
    assert run_stub(*arguments).exit_code == 2
    assert read_tree() == expected_files
    assert expected_files["export"] == b"corrected"
    assert run_stub(*arguments, "--overwrite").exit_code == 0
    assert "b.jpg" in Path("export").read_text()
    assert project.pop_calls() == ["in/a.jpg", "in/b.jpg"]


@pytest.mark.parametrize("has_state_file", [True, False])
def test_overwrite_deletes_only_unedited_stale_labels(run_stub, has_state_file):
    write_images("in/a.jpg", "in/b.jpg", "in/sub/c.jpg")
    run_stub("in", *YOLO)
    Path("labels/b.txt").write_text("corrected")
    Path("labels/classes.txt").write_text("person")
    if not has_state_file:
        Path("labels.jsonl.run.state").unlink()
    assert run_stub("in/a.jpg", *YOLO, "--overwrite").exit_code == 0
    assert list_labels() == ["a.txt", "b.txt", "classes.txt"]
    assert not Path("labels/sub").exists()


def test_labels_follow_their_images_when_the_root_moves(run_stub):
    write_images("in/sub/a.jpg", "in/sub/b.jpg", "in/a.jpg")
    run_stub("in/sub", *YOLO)
    generated_label = Path("labels/a.txt").read_text()
    Path("labels/a.txt").write_text("corrected")
    assert run_stub("in", *YOLO, "--resume").exit_code == 0
    assert list_labels() == ["a.txt", "sub/a.txt", "sub/b.txt"]
    assert Path("labels/sub/a.txt").read_text() == "corrected"
    assert Path("labels/a.txt").read_text() == generated_label


def test_resume_from_another_directory_keeps_label_names(run_stub, monkeypatch):
    write_images("in/a.jpg")
    run_stub("in", *YOLO)
    write_images("in/b.jpg")
    monkeypatch.chdir("in")
    assert run_stub(".", "--format", "yolo", "--out", "../labels", "--resume").exit_code == 0
    monkeypatch.chdir("..")
    assert list_labels() == ["a.txt", "b.txt"]


def test_resume_through_a_linked_directory_keeps_label_names(run_stub):
    write_images("in/a.jpg")
    run_stub("in", *YOLO)
    write_images("in/b.jpg")
    Path("link").symlink_to("in")
    assert run_stub("link", *YOLO, "--resume").exit_code == 0
    assert list_labels() == ["a.txt", "b.txt"]


def test_deleted_label_file_is_restored(run_stub):
    write_images("in/a.jpg")
    run_stub("in", *YOLO)
    Path("labels/a.txt").unlink()
    run_stub("in", *YOLO, "--resume")
    assert list_labels() == ["a.txt"]


def test_overlong_label_name_fails_one_image(run_stub):
    write_images(f"in/{'a' * 246}.jpg", "in/b.jpg")
    for _ in range(2):
        result = run_stub("in", "--format", "openpose", "--out", "labels", "--resume")
        assert result.exit_code == 1
        assert "1 failed" in result.stderr
        assert list(read_tree("labels")) == ["b_keypoints.json"]


def test_out_of_memory_is_a_named_error_without_a_label(run_stub, project):
    write_images("in/a.jpg", level=50)
    write_images("in/b.jpg")
    project.set_out_of_memory(50, True)
    result = run_stub("in", *YOLO)
    assert result.exit_code == 1
    assert "memory" in json.loads(Path("labels.jsonl").read_text().splitlines()[0])["error"]
    assert list_labels() == ["b.txt"]
