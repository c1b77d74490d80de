"""Runs that release 0.1.0 began, which have no state file."""

import gzip
import json
import os
import shutil
from pathlib import Path

import pytest

from posetk.errors import ConfigError
from posetk.runner.jobs import create_run_spec
from posetk.runner.manifest import read_resumable_manifest
from tests.helpers import copy_image, read_jsonl
from tests.runner.stub_project import get_level, write_images

RESULTS_DIRECTORY = Path(__file__).parents[1] / "release/data/0.1.0/results"
EXPORTS_DIRECTORY = Path(__file__).with_name("data") / "0.1.0"
"""That release's exports of RESULTS_DIRECTORY/default.jsonl, each named after its format."""
FACE_OVERRIDE = "representation.full_body.face=true"
CONFIG_NAMES = ("default", "classic", "pictorial", "rectified", "partial")


@pytest.mark.parametrize("name", ["r.jsonl", "r.csv", "r.jsonl.gz"])
def test_released_run_resumes_with_its_records_intact(run_cli, astronaut_path, name):
    copy_image(astronaut_path, "astronaut.jpg", "missing.jpg")
    shutil.copy(RESULTS_DIRECTORY / "default.jsonl", name)
    shutil.copy(RESULTS_DIRECTORY / "default.jsonl.run.json", f"{name}.run.json")
    released_line, _ = Path(name).read_bytes().splitlines()
    released_manifest = json.loads(Path(f"{name}.run.json").read_text())

    arguments = ("run", "default", "./astronaut.jpg", "missing.jpg", "--jobs", 1)
    result = run_cli(*arguments, "--out", name, "--resume")
    assert result.exit_code == 0
    assert "another version" in result.stderr
    content = Path(name).read_bytes()
    first_line, second_line = (gzip.decompress(content) if "gz" in name else content).splitlines()
    assert first_line == released_line
    assert json.loads(second_line)["people"]
    manifest = json.loads(Path(f"{name}.run.json").read_text())
    assert manifest["earlier"] == [released_manifest | {"record_count": 1}]


@pytest.mark.parametrize("format_name", ["csv", "coco", "coco-annotations", "yolo", "openpose"])
@pytest.mark.parametrize("is_edited", [False, True])
def test_released_export_is_replaced_unless_edited(run_stub, format_name, is_edited):
    write_images("astronaut.jpg")
    arguments = ("--format", format_name, "--out", "export", "--resume", "--set", FACE_OVERRIDE)
    run_stub("astronaut.jpg", *arguments)
    for path in [*Path().glob("export/*"), *Path().glob("export"), Path("export.jsonl.run.state")]:
        path.rmdir() if path.is_dir() else path.unlink()
    shutil.copy(RESULTS_DIRECTORY / "default.jsonl", "export.jsonl")
    source = EXPORTS_DIRECTORY / format_name
    (shutil.copytree if source.is_dir() else shutil.copy)(source, "export")
    (path,) = Path("export").iterdir() if source.is_dir() else [Path("export")]
    if is_edited:
        path.write_bytes(path.read_bytes().replace(b"3", b"4", 1))
    content = path.read_bytes()

    write_images("astronaut.jpg", level=99)
    os.utime("astronaut.jpg", (0, Path("export.jsonl").stat().st_mtime + 1))
    run_stub("astronaut.jpg", *arguments)
    assert (path.read_bytes() == content) == is_edited


@pytest.mark.parametrize("config_name", CONFIG_NAMES)
def test_only_the_same_bundled_config_continues_a_released_run(config_name):
    current = create_run_spec(config_name).get_provenance()
    for stored_name in CONFIG_NAMES:
        path = RESULTS_DIRECTORY / f"{stored_name}.jsonl"
        if stored_name == config_name:
            assert read_resumable_manifest(path, current, ())["config"]
        else:
            with pytest.raises(ConfigError, match="config"):
                read_resumable_manifest(path, current, ())


@pytest.mark.parametrize(
    ("arguments", "expected_key"),
    [
        ({"overrides": ["priors.anchor_box.weight=0.123"]}, "anchor_box.weight"),
        ({"person_height": 300}, "person_height"),
        ({"angles": True}, "angles"),
    ],
)
def test_released_run_rejects_other_options(arguments, expected_key):
    current = create_run_spec("partial", **arguments).get_provenance()
    with pytest.raises(ConfigError, match=expected_key):
        read_resumable_manifest(RESULTS_DIRECTORY / "partial.jsonl", current, ())


def test_records_without_state_are_deduplicated_and_checked_by_mtime(run_stub, project):
    write_images("in/a.jpg", "in/b.jpg", "in/c.jpg")
    run_stub("in", "--out", "r.jsonl")
    project.pop_calls()
    Path("r.jsonl.run.state").unlink()
    first, second, _ = Path("r.jsonl").read_text().splitlines(keepends=True)
    empty_error = '{"schema": 1, "image": "in/c.jpg", "people": [], "error": ""}\n'
    respelled = first.replace("in/a.jpg", "./in/a.jpg")
    Path("r.jsonl").write_text(first + second + empty_error + first + respelled)
    write_images("in/b.jpg", level=99)
    os.utime("in/b.jpg", (0, Path("r.jsonl").stat().st_mtime + 1))
    assert run_stub("in", "--out", "r.jsonl", "--resume").exit_code == 0
    assert project.pop_calls() == ["in/b.jpg", "in/c.jpg"]
    assert list(map(get_level, read_jsonl("r.jsonl"))) == [200, 99, 200]
