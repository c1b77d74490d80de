import json
from pathlib import Path

import pytest

import posetk
from posetk.config import get_bundled_configs, read_config
from posetk.io import read_yaml
from tests.helpers import write_plugin_file

ALIAS_EXPANSION_YAML = "a0: &a0 [1, 1]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)


def get_options(config, name):
    return next(entry.options for entry in config.entries if entry.name == name)


def test_layers_apply_in_order_and_paths_are_relative_to_their_file(tmp_path):
    (tmp_path / "base").mkdir()
    (tmp_path / "base/a.yaml").write_text(
        "extends: partial\nlikelihoods:\n  boundary: {bins: 4, model: m.npz}"
    )
    (tmp_path / "b.yaml").write_text(
        "extends: base/a.yaml\nlikelihoods:\n  interpart: {enabled: false}"
    )
    config = read_config(
        tmp_path / "b.yaml", ["likelihoods.boundary.weight=2", "searcher=tree", "seed=3"]
    )
    boundary = get_options(config, "boundary")
    assert (boundary.bins, boundary.weight, boundary.model) == (4, 2, tmp_path / "base/m.npz")
    names = {entry.name for entry in config.entries}
    assert names & {"interpart", "combinatorial", "tree"} == {"tree"}
    assert config.seed == 3


def test_nested_paths_are_resolved_and_model_names_are_kept(tmp_path):
    header = """\
import pathlib, pydantic, posetk
class Nested(pydantic.BaseModel):
    directory: pathlib.Path
    by_name: posetk.components.ModelOption
    by_path: posetk.components.ModelOption
class CustomOptions(posetk.TermOptions):
    nested: Nested"""
    plugin = write_plugin_file(
        tmp_path, "options: CustomOptions\ndef score(self): ...", "Prior", header=header
    )
    path = tmp_path / "config.yaml"
    path.write_text(
        "extends: partial\npriors: {custom: {nested: {directory: a, by_name: b, by_path: c.npz}}}"
    )
    nested = get_options(read_config(path, plugins=[plugin]), "custom").nested
    assert dict(nested) == {
        "directory": tmp_path / "a",
        "by_name": Path("b"),
        "by_path": tmp_path / "c.npz",
    }


@pytest.mark.parametrize("name", get_bundled_configs())
def test_resolved_config_round_trips(name):
    config = read_config(name)
    assert read_config(json.loads(json.dumps(config.to_dict()))) == config


def test_disabled_postprocessor_round_trips():
    config = read_config("partial", ["postprocessors.calibration.enabled=false"])
    assert config.disabled == {"calibration"}
    assert read_config(config.to_dict()) == config


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_encodings_and_crlf(tmp_path, encoding):
    text = "# é\r\nextends: partial\r\nlikelihoods:\r\n  boundary:\r\n    weight: 1e-3\r\n  interpart:\r\n"
    path = tmp_path / "config.yaml"
    path.write_bytes(text.encode(encoding))
    assert get_options(read_config(path), "boundary").weight == 0.001


@pytest.mark.parametrize(
    ("text", "expected_substrings"),
    [
        ("likelihood: {}", ["likelihood:", "'likelihoods'"]),
        ("likelihoods: {boundry: {}}", ["likelihoods.boundry", "'boundary'"]),
        ("likelihoods: {interprat: {enabled: false}}", ["likelihoods.interprat", "'interpart'"]),
        ("likelihoods: {boundary: {bin: 4}}", ["likelihoods.boundary.bin", "'bins'"]),
        ("likelihoods: {heatmap: {train: {step: 4}}}", ["heatmap.train.step", "'steps'"]),
        ("likelihoods: {boundary: {bins: many}}", ["likelihoods.boundary.bins", "'many'"]),
        ("likelihoods: {boundary: {weight: .nan}}", ["likelihoods.boundary.weight"]),
        ("likelihoods: {boundary: {weight: 1e38}}", ["likelihoods.boundary.weight", "1e+38"]),
        ("searcher: {tree: {model: nope.npz}}", ["searcher.tree.model", "nope.npz"]),
        ("likelihoods: [boundary]", ["likelihoods", "expected"]),
        ("searcher: {tree: {}, combinatorial: {}}", ["exactly one"]),
        ("seed: 1\nseed: 2", ["line 3", "duplicate"]),
        ("seed:\u00a01\npriors: {}", ["Line 2 has a no-break space"]),
        ("seed: !!bool x", ["line 2", "'x' is not a valid bool"]),
        ("seed: !!int ''", ["line 2", "'' is not a valid int"]),
        ("seed: 2020-13-45", ["line 2", "2020-13-45"]),
        ('seed: "\\U99999999"', ["line 2", "\\U99999999"]),
        ("...\n%YAML 1.3\n---", ["(1, 3)"]),
        ("seed: !!python/object/apply:os.getpid []", ["constructor"]),
        ("seed: " + "[" * 5000, ["depth"]),
        ("#" * 300_000, ["limit"]),
        (ALIAS_EXPANSION_YAML, ["limit"]),
        ("seed: &loop [*loop]", ["limit"]),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_invalid_config_error_names_file_and_value(run_cli, text, expected_substrings):
    Path("invalid.yaml").write_text(f"extends: partial\n{text}")
    result = run_cli("run", "invalid.yaml", "image.jpg")
    assert result.exit_code == 2
    for substring in ["invalid.yaml", *expected_substrings]:
        assert substring in result.stderr


def test_name_is_suggested_only_when_similar():
    with pytest.raises(posetk.ConfigError, match="Did you mean 'default'"):
        read_config({"extends": "DEFAULT"})
    with pytest.raises(posetk.ConfigError, match=r"'zzzz'\. Valid: .*interpart"):
        read_config("partial", ["likelihoods.zzzz={}"])


def test_extends_cycle_is_rejected(tmp_path):
    path = tmp_path / "loop.yaml"
    path.write_text("extends: loop.yaml")
    with pytest.raises(posetk.ConfigError, match="extends itself"):
        read_config(path)


def test_schema_accepts_bundled_configs_and_rejects_unknown_option(run_cli):
    from jsonschema import Draft202012Validator

    validator = Draft202012Validator(json.loads(run_cli("plugins", "schema").stdout))
    for path in get_bundled_configs().values():
        validator.validate(read_yaml(path))
    assert not validator.is_valid({"likelihoods": {"boundary": {"bin": 4}}})
