"""Runs the code in the tutorial and the Python page, and installs the example plugin."""

import json
import re
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PCP_ROW_PATTERN = re.compile(r"^\s*pcp\s+([\d.]+)\s+([\d.]+)\s+\S+ \[([-+][\d.]+),", re.M)
"""Captures the baseline's PCP, the plugin's PCP and the lower bound of their difference."""
PCP_TOLERANCE = 5
"""Percentage points. Another processor's rounding may change the pose in one of the 12 images."""


def read_code_blocks(page_name):
    return re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs" / page_name).read_text(), re.S)


def normalize_lines(text):
    """Return the lines without their numbers and table rules, which vary between runs."""
    return {" ".join(re.sub(r"[-+]?\d[\d.,]*|─", " ", line).split()) for line in text.splitlines()}


def test_tutorial_prints_what_it_shows_and_improves_pcp(run_shell, tmp_path):
    expected_output = ""
    output = ""
    for language, code in read_code_blocks("tutorial.md"):
        if language == "console":
            commands = re.findall(r"^\$ (.*)", code, re.M)
            output += run_shell("\n".join(["exec 2>&1", *commands]))
            expected_output += re.sub(r"^\$ .*\n", "", code, flags=re.M)
        else:
            (tmp_path / code.split()[1]).write_text(code)  # the first line is `# FILE_NAME`
    assert normalize_lines(expected_output) - normalize_lines(output) == set()

    *expected_pcp, _ = map(float, PCP_ROW_PATTERN.search(expected_output).groups())
    *pcp, min_gain = map(float, PCP_ROW_PATTERN.search(output).groups())
    assert pcp == pytest.approx(expected_pcp, abs=PCP_TOLERANCE)
    assert min_gain > 50
    record = json.loads((tmp_path / "results.jsonl").read_text())
    assert "color" in record["people"][0]["parts"]["torso"]["terms"]


def test_python_page_runs(astronaut_path, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copy(astronaut_path, "photo.jpg")
    namespace = {}
    for _, code in read_code_blocks("python.md"):
        if "import cv2" not in code:  # OpenCV is not a dependency
            exec(code, namespace)
    assert namespace["wrists"].shape == (1, 2, 2)
    assert namespace["table"]["image"].tolist() == ["photo.jpg"]
    assert "photo.jpg 1" in capsys.readouterr().out.splitlines()


def test_skin_example_works_with_both_searchers(run_shell, astronaut_path):
    example = ROOT / "examples/skin"
    run_shell(f"pip install '{example}'; posetk plugins check skin")
    for config_name in ("classic", "partial"):
        output = run_shell(
            f"posetk run '{example}/{config_name}.yaml' '{astronaut_path}' "
            "--person-height 425 --min-score 0"
        )
        person = json.loads(output)["people"][0]
        assert any(part["terms"]["skin"] for part in person["parts"].values())
