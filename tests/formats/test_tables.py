import csv
from pathlib import Path

import numpy as np
import pytest

import posetk
from posetk.formats import dataframe, read_results, to_dataframe
from tests.formats.results import build_person, build_result

RESULTS = [
    build_result("=1+1.jpg", [build_person(), build_person(score=0.25)]),
    build_result("007", []),
    posetk.Result(image="failed.jpg", error="-1 bytes"),
    build_result(
        "v.mp4", [build_person(track_id=3, angles={"left_elbow": 170.5})], frame=0, time=0.0
    ),
]


def test_csv_cells(export):
    export("csv", "r.csv", RESULTS, angles=True)
    rows = list(csv.DictReader(Path("r.csv").read_text("utf-8-sig").splitlines()))
    assert list(rows[0])[:8] == "image frame time error sides person score head_top_x".split()
    assert [row["image"] for row in rows] == [*["'=1+1.jpg"] * 2, "'007", "failed.jpg", "v.mp4"]
    assert [row["nose_x"] for row in rows] == ["60.0", "60.0", "", "", "60.0"]
    assert rows[3]["error"] == "'-1 bytes"
    assert (rows[4]["track_id"], rows[4]["left_elbow_angle"]) == ("3", "170.5")
    assert rows[4]["right_knee_angle"] == ""


@pytest.mark.parametrize("delimiter", ",;\t")
def test_csv_round_trip(export, delimiter):
    export("csv", "r.csv", RESULTS, angles=True)
    Path("r.csv").write_bytes(Path("r.csv").read_bytes().replace(b",", delimiter.encode()))
    assert list(read_results("r.csv")) == RESULTS


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ("Poses\nimage,nose_x,nose_y", "expected a header.*got 'Poses'"),
        ("image,nose_x,nose_y\na.jpg,1,2,3", "line 2: expected 3 cells, got 4"),
        ('image,nose_x,nose_y\na.jpg,"1,5",2', "line 2: `joints.nose.x`.*'1,5'"),
        ("image,nose_x,nose_y\na.jpg,1,", "`joints.nose.y` is missing"),
        ("image,nose_x,nose_x\na.jpg,1,2", "duplicate column"),
    ],
)
def test_invalid_csv_is_explained(text, expected_message):
    Path("r.csv").write_text(text)
    with pytest.raises(posetk.DataError, match=expected_message):
        list(read_results("r.csv"))


def test_dataframe_has_a_row_for_each_person(monkeypatch):
    monkeypatch.setattr(dataframe, "_CHUNK_ROW_COUNT", 2)
    table = to_dataframe(iter(RESULTS))
    assert table["image"].tolist() == ["=1+1.jpg", "=1+1.jpg", "v.mp4"]
    assert table["person"].tolist() == [0, 1, 0]
    assert table["nose_x"].tolist() == [60] * 3
    assert table["neck_x"].isna().all()
    assert table["track_id"].dropna().tolist() == [3]
    np.testing.assert_array_equal(table["left_elbow_angle"], [np.nan, np.nan, 170.5])


def test_empty_dataframe_has_the_same_columns():
    table = to_dataframe([])
    assert len(table) == 0
    assert table.dtypes.to_dict() == to_dataframe(RESULTS[0]).dtypes.to_dict()
