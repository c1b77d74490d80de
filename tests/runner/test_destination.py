import gzip
import os
import sys
from pathlib import Path

import pytest

from tests.runner.stub_project import read_names, read_tree, write_images


def test_existing_output_is_replaced_only_with_overwrite(run_stub):
    write_images("a.jpg")
    Path("r.jsonl").write_text("precious")
    assert run_stub("a.jpg", "--out", "r.jsonl").exit_code == 2
    assert run_stub("a.jpg", "--out", "r.jsonl", "--resume").exit_code == 2
    assert Path("r.jsonl").read_text() == "precious"
    assert run_stub("a.jpg", "--out", "r.jsonl", "--overwrite").exit_code == 0
    assert read_names("r.jsonl") == ["a.jpg"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["typo", "--out", "r.jsonl"],
        ["a.jpg", "--out", "link.jpg"],
        ["-", "--out", "list.txt"],
        ["a.jpg", "--out", "directory", "--format", "csv"],
        ["a.jpg", "--out", "directory"],
        ["a.jpg", "--out", "list.txt", "--format", "yolo"],
        ["a.jpg", "--out", "list.txt/r.jsonl"],
        ["a.jpg", "--out", "r.jsonl.xz"],
        ["a.jpg", "--out", "r.jsonl", "--overlay", "list.txt/overlays"],
        ["a.jpg", "--out", "r.jsonl", "--annotations", "list.txt"],
        ["a.jpg", "--out", "r.jsonl", "--min-score", "nan"],
        ["a.jpg", "--out", "r.jsonl", "--frames", "5:5"],
        ["a.jpg", "--out", "r.jsonl", "--frames", "-5:"],
    ],
    ids=" ".join,
)
def test_rejected_run_changes_no_file(run_stub, project, monkeypatch, arguments):
    write_images("a.jpg")
    Path("link.jpg").hardlink_to("a.jpg")
    Path("list.txt").write_text("a.jpg\n")
    Path("r.jsonl").write_text("precious")
    Path("directory").mkdir()
    expected_files = read_tree()
    with Path("list.txt").open() as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        assert run_stub(*arguments, "--overwrite").exit_code == 2
    assert read_tree() == expected_files
    assert project.pop_calls() == []


@pytest.mark.parametrize("suffix", [".jsonl", ".csv", ".jsonl.gz"])
def test_symlinked_output_is_written_through(run_stub, suffix):
    write_images("a.jpg", "b.jpg")
    Path("storage").mkdir()
    Path(f"link{suffix}").symlink_to(f"storage/target{suffix}")
    run_stub("b.jpg", "--out", f"link{suffix}")
    assert run_stub("a.jpg", "b.jpg", "--out", f"link{suffix}", "--resume").exit_code == 0
    run_stub("a.jpg", "b.jpg", "--out", f"plain{suffix}")
    assert Path(f"link{suffix}").is_symlink()
    assert Path(f"storage/target{suffix}").read_bytes() == Path(f"plain{suffix}").read_bytes()


@pytest.mark.parametrize("format_name", ["jsonl", "csv"])
def test_fifo_output_is_written_through(run_stub, format_name):
    write_images("a.jpg")
    os.mkfifo("fifo")
    with os.fdopen(os.open("fifo", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        assert run_stub("a.jpg", "--out", "fifo", "--format", format_name).exit_code == 0
        assert reader.read().decode() == run_stub("a.jpg", "--format", format_name).stdout
    assert Path("fifo").is_fifo()


@pytest.mark.parametrize(
    ("name", "format_name"),
    [("r.csv", "csv"), ("R.CSV.gz", "csv"), ("r.jsonl.gz", "jsonl"), ("r.json", "jsonl")],
)
def test_suffix_selects_format_and_compression(run_stub, name, format_name):
    write_images("a.jpg")
    assert run_stub("a.jpg", "--out", name).exit_code == 0
    content = Path(name).read_bytes()
    if name.endswith(".gz"):
        content = gzip.decompress(content)
    assert content.decode("utf-8-sig") == run_stub("a.jpg", "--format", format_name).stdout
    assert not list(Path().glob("*.part*"))
