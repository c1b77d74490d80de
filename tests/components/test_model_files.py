import json

import numpy as np
import pytest

import posetk
from posetk.components import read_model
from posetk.components.model_files import save_model
from posetk.config import get_bundled_configs, read_config
from posetk.registry import get_registry
from tests.helpers import get_bundled_model_path, write_plugin_file


def load_boundary_model(path):
    return posetk.load("partial", {"likelihoods.boundary.model": str(path)})


@pytest.mark.parametrize(
    "corrupt_bytes",
    [
        lambda data: data[: len(data) // 2],
        lambda data: b"",
        lambda data: data[:900] + b"junk" + data[904:],
    ],
    ids=["truncated", "empty", "overwritten"],
)
def test_damaged_file_is_rejected(tmp_path, corrupt_bytes):
    path = tmp_path / "model.npz"
    path.write_bytes(corrupt_bytes(get_bundled_model_path("partial", "boundary").read_bytes()))
    with pytest.raises(posetk.ModelError, match="damaged"):
        load_boundary_model(path)


def test_newer_format_is_rejected(tmp_path):
    path = tmp_path / "model.npz"
    np.savez(path, posetk_record=json.dumps({"format": 2, "component": "boundary"}))
    with pytest.raises(posetk.ModelError, match="upgrade posetk"):
        load_boundary_model(path)


def test_model_of_another_component_is_rejected():
    with pytest.raises(posetk.ModelError, match="for 'interpart'"):
        load_boundary_model(get_bundled_model_path("partial", "interpart"))


@pytest.mark.parametrize(
    ("config", "key", "array_name", "corrupt_array"),
    [
        ("partial", "likelihoods.boundary", "support", lambda array: array[:, 1:]),
        ("partial", "likelihoods.boundary", "masks", lambda array: array * np.nan),
        ("partial", "priors.anchor_box", "bounds", lambda array: array[:, :5]),
        ("pictorial", "priors.kinematic", "image_angles", lambda array: array[:, :5]),
        ("pictorial", "likelihoods.hog", "weights", lambda array: array[:, :-1]),
        ("pictorial", "likelihoods.hog", "weights", lambda array: array + np.inf),
        ("classic", "likelihoods.boosted", "0/tests", lambda array: array + 40),
        ("classic", "likelihoods.boosted", "0/leaves", lambda array: array[:, :100]),
        ("rectified", "postprocessors.occlusion_gpr", "upper/vectors", lambda array: array[:, 1:]),
        ("default", "likelihoods.heatmap", "poser", lambda array: array[:-500]),
    ],
)
def test_invalid_array_is_rejected_at_load(tmp_path, config, key, array_name, corrupt_array):
    name = key.partition(".")[2]
    arrays, _ = read_model(get_bundled_model_path(config, name), name)
    path = tmp_path / "model.npz"
    save_model(path, name, arrays | {array_name: corrupt_array(arrays[array_name])})
    with pytest.raises(posetk.ModelError, match=r"model\.npz"):
        posetk.load(config, {f"{key}.model": str(path)})


def test_bundled_components_reject_infinite_models():
    components = [entry.component for entry in get_registry().entries if entry.origin == "posetk"]
    trainable = [component for component in components if component.implements("fit")]
    assert [component.name for component in trainable if not component.requires_finite_model] == []


def test_third_party_model_may_contain_infinity(tmp_path):
    body = "def fit(self, training): ...\ndef score(self, batch): ..."
    plugin = write_plugin_file(tmp_path, body, "Prior")
    save_model(tmp_path / "model.npz", "custom", {"log_table": np.array([0, -np.inf])})
    pipeline = posetk.load("partial", {"priors.custom.model": tmp_path / "model.npz"}, [plugin])
    assert pipeline.objective.priors[-1].model["log_table"].tolist() == [0, -np.inf]


@pytest.mark.parametrize("config", get_bundled_configs())
def test_bundled_models_record_their_training_data(config):
    for entry in read_config(config).entries:
        if entry.registry_entry.component.implements("fit"):
            _, record = read_model(get_bundled_model_path(config, entry.name), entry.name)
            assert record["data"], entry.name
            assert {dataset["split"] for dataset in record["data"]} <= {"train", "val", "trainval"}
