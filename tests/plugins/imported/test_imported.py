import json
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal

import posetk
from tests.datasets.labels import POSE, write_images
from tests.formats.results import build_result, get_points

CONFIG = """
representation: {{full_body: {{face: true}}}}
searcher: {{imported: {{results: {}}}}}
"""


@pytest.fixture
def source_config(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    write_images(".", "a.jpg", "failed.jpg", "unlisted.jpg")
    record = build_result("a.jpg").model_dump(by_alias=True)
    joints = record["people"][0]["joints"]
    joints["Left Hip"] = joints.pop("left_hip")
    failure = {"image": "failed.jpg", "error": "out of memory"}
    Path("source.jsonl").write_text(f"{json.dumps(record)}\n{json.dumps(failure)}\n")
    Path("source.yaml").write_text(CONFIG.format("source.jsonl"))
    return "source.yaml"


@pytest.mark.parametrize(
    ("format_name", "output_name"),
    [("coco", "r.json"), ("coco-annotations", "r.json"), ("openpose", "out"), ("csv", "r.csv")],
)
def test_exported_poses_can_be_imported(run_cli, source_config, format_name, output_name):
    result = run_cli("run", source_config, "a.jpg", "--format", format_name, "--out", output_name)
    assert result.exit_code == 0, result.stderr
    Path("exported.yaml").write_text(CONFIG.format(output_name))
    (person,) = posetk.load("exported.yaml")("a.jpg").people
    assert_array_equal(get_points(person), POSE)


@pytest.mark.parametrize(
    ("name", "expected_message"), [("failed.jpg", "out of memory"), ("unlisted.jpg", "no record")]
)
def test_image_without_a_result_is_an_error(source_config, name, expected_message):
    with pytest.raises(posetk.PhotoError, match=expected_message):
        posetk.load(source_config)(name)
