import sys
from pathlib import Path

import pytest

import posetk
from posetk.registry import Registry
from tests.helpers import write_plugin_file

VALID_SCORE_SOURCE = "def score(self, scene, batch):\n    return batch.present * 1.0\n"


def test_config_alone_runs_no_code(run_cli, tmp_path, astronaut_path):
    plugin = write_plugin_file(tmp_path, "open('imported', 'w').close()\n" + VALID_SCORE_SOURCE)
    for name in ("custom", plugin.stem, plugin.name):
        Path("config.yaml").write_text(f"extends: default\nlikelihoods: {{{name}: }}")
        assert run_cli("run", "config.yaml", astronaut_path).exit_code == 2
        assert not Path("imported").exists()


def test_plugin_with_postponed_annotations_loads(tmp_path):
    body = "options: posetk.TermOptions\ncache: NotImported\n" + VALID_SCORE_SOURCE
    plugin = write_plugin_file(tmp_path, body, header="from __future__ import annotations")
    pipeline = posetk.load("partial", ["likelihoods.custom.weight=2"], [plugin])
    assert pipeline.objective.likelihoods[-1].options.weight == 2


@pytest.mark.parametrize(
    ("name", "header", "body", "expected_substring"),
    [
        ("custom", "import not_installed", VALID_SCORE_SOURCE, "not_installed"),
        ("custom", "POSETK_API = 99", VALID_SCORE_SOURCE, "API 99"),
        (
            "custom",
            "import posetk\n@posetk.hookimpl\ndef register_prior(): ...",
            VALID_SCORE_SOURCE,
            "register_prior",
        ),
        ("custom", "", "", "needs a `score` method"),
        ("custom", "", "options: dict\n" + VALID_SCORE_SOURCE, "subclass of posetk.TermOptions"),
        ("edge", "", VALID_SCORE_SOURCE, "each define 'edge'"),
    ],
    ids=["import", "version", "hook", "method", "options", "conflict"],
)
def test_faulty_installed_plugin_is_named_and_affects_only_its_users(
    tmp_path, monkeypatch, name, header, body, expected_substring
):
    plugin = write_plugin_file(tmp_path, body, name=name, header=header)
    metadata_directory = tmp_path / "faulty-1.0.dist-info"
    metadata_directory.mkdir()
    (metadata_directory / "METADATA").write_text("Name: faulty\nVersion: 1.0\n")
    (metadata_directory / "entry_points.txt").write_text(f"[posetk]\nfaulty = {plugin.stem}\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("posetk.registry._get_cached_registry", Registry)
    try:
        with pytest.raises(posetk.ConfigError) as error_info:
            posetk.load("partial", [f"likelihoods.{name}={{}}"])
        assert posetk.load("partial").searcher.name == "combinatorial"
    finally:
        sys.modules.pop(plugin.stem, None)
    assert "'faulty'" in str(error_info.value)
    assert expected_substring in str(error_info.value)
