"""A plugin's error stops the command with one message that says where it is."""

import pytest

from tests.helpers import write_plugin_file

VALID_SCORE_SOURCE = "def score(self, scene, batch):\n    return batch.present * 1.0\n"


def get_line_number(path, text):
    return next(n for n, line in enumerate(path.read_text().splitlines(), start=1) if text in line)


@pytest.mark.parametrize(
    ("expression", "expected_substring"),
    [
        ("batch.scale", "returned shape"),
        ("batch.angle * np.nan", "returned NaN"),
        ("None", "NoneType"),
    ],
)
def test_invalid_score_names_the_term(
    run_cli, tmp_path, astronaut_path, expression, expected_substring
):
    plugin = write_plugin_file(tmp_path, f"def score(self, scene, batch):\n    return {expression}")
    result = run_cli(
        "run", "default", astronaut_path, "--plugin", plugin, "--set", "likelihoods.custom={}"
    )
    assert result.exit_code == 2
    assert "the likelihood 'custom'" in result.stderr
    assert expected_substring in result.stderr


@pytest.mark.parametrize(
    ("base", "section", "body", "job_count"),
    [
        ("Likelihood", "likelihoods", "def score(self, scene, batch):\n    1 / 0", 1),
        ("Likelihood", "likelihoods", "def score(self, scene, batch):\n    1 / 0", 2),
        ("Likelihood", "likelihoods", VALID_SCORE_SOURCE + "1 / 0", 1),
        ("Likelihood", "likelihoods", VALID_SCORE_SOURCE + "def __init__(*_):\n    1 / 0", 1),
        ("Searcher", "searcher", "def search(self, scene, objective):\n    1 / 0", 1),
        ("Postprocessor", "postprocessors", "def revise(self, *arguments):\n    1 / 0", 1),
    ],
    ids=["score", "worker", "import", "constructor", "search", "revise"],
)
def test_exception_is_reported_once_with_file_and_line(
    run_cli, tmp_path, astronaut_path, base, section, body, job_count
):
    plugin = write_plugin_file(tmp_path, body, base)
    inputs = [astronaut_path, "copy.jpg"]
    (tmp_path / "copy.jpg").write_bytes(astronaut_path.read_bytes())
    arguments = ["--plugin", plugin, "--set", f"{section}.custom={{}}", "--jobs", job_count]
    result = run_cli("run", "default", *inputs, *arguments)
    assert result.exit_code == 2
    (message,) = result.stderr.splitlines()
    assert (
        f"ZeroDivisionError: division by zero ({plugin}, line {get_line_number(plugin, '1 / 0')},"
        in message
    )


def test_exception_in_fit_is_reported_with_file_and_line(run_cli, tmp_path, synthetic_dataset):
    plugin = write_plugin_file(
        tmp_path, "def score(self, batch): ...\ndef fit(self, training):\n    1 / 0", "Prior"
    )
    arguments = [
        "--plugin",
        plugin,
        "--set",
        "priors.custom={}",
        "--only",
        "custom",
        "--out",
        "out",
    ]
    result = run_cli("train", "pictorial", synthetic_dataset, *arguments)
    assert result.exit_code == 2
    assert f"({plugin}, line {get_line_number(plugin, '1 / 0')}, in fit)" in result.stderr
