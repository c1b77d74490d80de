import json
from pathlib import Path

import pytest

from tests.runner.stub_plugin import TRUNCATED_LEVEL
from tests.runner.stub_project import write_images


def get_centers(record):
    """The stub searcher centers one part on each box."""
    parts = [part for person in record["people"] for part in person["parts"].values()]
    return [(part["start"][0] + part["end"][0]) / 2 for part in parts]


def test_each_box_gives_one_person(run_stub):
    write_images("a.jpg")
    (record,) = run_stub("a.jpg", "--box", "16,4,12,24", "--box", "2,4,12,24").records
    assert get_centers(record) == pytest.approx([22, 8])


def test_boxes_file_gives_each_image_its_own_boxes(run_stub, project):
    write_images("in/a.jpg", "in/b.jpg")
    images = [{"id": 7, "file_name": "a.jpg"}, {"id": 8, "file_name": "b.jpg"}]
    categories = [{"id": 1, "name": "person"}]
    labels = {"images": images, "annotations": [], "categories": categories}
    Path("labels.json").write_text(json.dumps(labels))
    detection = {"image_id": 8, "category_id": 1, "bbox": [2, 4, 12, 24], "score": 0.9}
    Path("boxes.json").write_text(json.dumps([detection]))
    assert run_stub("in", "--boxes", "boxes.json").exit_code == 2

    arguments = ("in", "--boxes", "boxes.json", "--annotations", "labels.json")
    assert list(map(get_centers, run_stub(*arguments).records)) == [[], [pytest.approx(8)]]
    assert project.pop_calls() == ["in/b.jpg"]
    run_stub(*arguments, "--min-score", 0.95)
    assert project.pop_calls() == []

    run_stub(*arguments, "--out", "r.jsonl")
    Path("boxes.json").write_text(json.dumps([detection | {"image_id": 7}]))
    assert run_stub(*arguments, "--out", "r.jsonl", "--resume").exit_code == 2


def test_min_score_omits_people(run_stub):
    write_images("a.jpg", level=100)
    write_images("b.jpg", level=200)
    records = run_stub("a.jpg", "b.jpg", "--min-score", 0.5).records
    assert [len(record["people"]) for record in records] == [0, 1]


def test_angles_reach_the_records(run_cli, astronaut_path):
    (record,) = run_cli("run", "default", astronaut_path, "--angles").records
    assert 0 <= record["people"][0]["angles"]["right_elbow"] <= 180


def test_summary_counts_truncated_records(run_stub):
    write_images("in/a.jpg", level=TRUNCATED_LEVEL)
    write_images("in/b.jpg")
    for _ in range(2):
        assert "1 truncated" in run_stub("in", "--out", "r.jsonl", "--resume").stderr
