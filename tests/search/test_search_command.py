import base64
import io
import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from posetk.io.video_writer import VideoWriter
from tests.helpers import copy_image


@pytest.fixture(scope="module")
def query_person(default_pipeline, astronaut_path):
    return default_pipeline(astronaut_path).to_dict()["people"][0]


def move_joint(person, name, dx):
    joint = person["joints"][name]
    return person | {"joints": person["joints"] | {name: joint | {"x": joint["x"] + dx}}}


def write_records(path, *records):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def decode_crops(page):
    encoded_crops = re.findall(r'href="data:image/jpeg;base64,([^"]+)"', page)
    return [np.asarray(Image.open(io.BytesIO(base64.b64decode(crop)))) for crop in encoded_crops]


def test_matches_of_several_files_are_written_nearest_first(run_cli, astronaut_path, query_person):
    near, far = (move_joint(query_person, "left_shoulder", dx) for dx in (10, 60))
    write_records("a.jsonl", {"image": "a.jpg", "people": [far, query_person]})
    write_records("b.jsonl", {"image": "b.mp4", "frame": 7, "people": [near]})
    result = run_cli("search", "a.jsonl", "b.jsonl", "--query", astronaut_path, "--top", 2)
    assert result.exit_code == 0
    first, second = result.records
    assert first == {"image": "a.jpg", "person": 1, "distance": 0, "results": "a.jsonl"}
    assert (second["image"], second["frame"], second["person"]) == ("b.mp4", 7, 0)

    joints = "Neck, head top,right-shoulder"
    result = run_cli("search", "a.jsonl", "--query", astronaut_path, "--joints", joints)
    assert [record["distance"] for record in result.records] == [0, 0]


def test_terminal_gets_a_table(run_cli, astronaut_path, query_person, monkeypatch):
    write_records("r.jsonl", {"image": "a.jpg", "people": [query_person]})
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert re.search(
        r"0\.0000\s+a\.jpg\s+0", run_cli("search", "r.jsonl", "--query", astronaut_path).stdout
    )


def test_gallery_embeds_images_and_frames_and_escapes_names(run_cli, astronaut_path, query_person):
    (name,) = copy_image(astronaut_path, "run/<img src=x onerror=alert(1)>.jpg")
    with VideoWriter("clip.mp4") as writer:
        for frame in range(4):
            writer.write(np.full((256, 256, 3), 60 * frame, np.uint8), frame / 10)
    write_records(
        "run/r.jsonl",
        {"image": Path(name).name, "people": [query_person]},
        *({"image": "clip.mp4", "frame": frame, "people": [query_person]} for frame in (3, 1, 9)),
        {"image": "deleted.jpg", "people": [query_person]},
    )
    result = run_cli("search", "run/r.jsonl", "--query", astronaut_path, "--report", "out/g.html")
    assert result.exit_code == 0
    page = Path("out/g.html").read_text()
    query_crop, image_crop, *frame_crops = decode_crops(page)
    assert np.abs(query_crop.astype(int) - image_crop).mean() < 1
    assert [crop[128, 128, 0] for crop in frame_crops] == pytest.approx([180, 60], abs=5)
    assert page.count("<figure") == 6
    assert "the frame cannot be read" in page
    assert "file not found" in page
    assert "<img" not in page
    assert "&lt;img" in page


@pytest.mark.parametrize(
    ("arguments", "exit_code", "message"),
    [
        (["--query", "blank.png"], 1, "nobody was found"),
        (["--query", "absent.png"], 1, "absent.png"),
        (["--person", 30], 2, "--person must be <"),
        (["--joints", "left_wrst,neck"], 2, "left_wrist"),
        (["--report", "r.jsonl"], 2, "must end in .html"),
        (["blank.png"], 2, "blank.png"),
    ],
)
def test_errors_name_the_cause(
    run_cli, astronaut_path, query_person, arguments, exit_code, message
):
    Image.new("RGB", (64, 64)).save("blank.png")
    write_records("r.jsonl", {"image": "a.jpg", "people": [query_person]})
    result = run_cli("search", "r.jsonl", "--query", astronaut_path, *arguments)
    assert (result.exit_code, result.stdout) == (exit_code, "")
    assert message in result.stderr


def test_results_without_people_give_no_match(run_cli, astronaut_path):
    write_records("r.jsonl", {"image": "a.jpg", "people": []})
    result = run_cli("search", "r.jsonl", "--query", astronaut_path, "--report", "g.html")
    assert (result.exit_code, result.stdout) == (0, "")
    assert "No match" in result.stderr
