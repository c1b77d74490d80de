"""Writes `data/VERSION/`: files as a user of the installed release would have stored them.

Run it once for each release, with that release's Python. Never change the files afterwards.
"""

import os
import shutil
import subprocess
import sys
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from ruamel.yaml import YAML

import posetk
import posetk.testing

ROOT = Path(__file__).resolve().parents[2]
OUTPUT_DIRECTORY = ROOT / "tests/release/data" / version("posetk")
CONFIGS = ["default", "classic", "pictorial", "rectified", "partial"]
KINDS = ["likelihood", "prior", "searcher", "postprocessor", "representation"]
SKELETON = """\
height: 150
joints: [snout, nape, rump]
parts:
  body: {start: nape, end: rump, length: 45}
  head: {parent: body, start: nape, end: snout, length: 25}
"""
# Together these train every classical component, with options that keep the files small.
TRAINED_CONFIGS = {
    "partial": """\
extends: partial
representation: upper_body
likelihoods: {edge: {weight: 0.5}}
priors: {anchor_box: {quantile: 0}}
searcher: {combinatorial: {angles: 32, candidates: 40}}
""",
    "pictorial": """\
extends: pictorial
representation: {skeleton: {file: skeleton.yaml}}
likelihoods: {hog: {views: 400}}
searcher: {tree: {threshold: 0}}
""",
    "classic": """\
extends: classic
representation: upper_body
likelihoods:
  boosted: {views: 120, trees: 8, stages: 1}
  boundary: {enabled: false}
  interpart: {enabled: false}
searcher: {tree: {threshold: -50, max_people: 1}}
""",
}


def run_posetk(*arguments):
    return subprocess.run([sys.executable, "-m", "posetk", *map(str, arguments)]).returncode


def copy_model(source, destination, transform=lambda name, values: values):
    with np.load(source) as model:
        np.savez_compressed(destination, **{name: transform(name, model[name]) for name in model})


def write_results_and_configs():
    shutil.copy(ROOT / "docs/astronaut.jpg", ".")
    for name in CONFIGS:
        results = OUTPUT_DIRECTORY / "results" / f"{name}.jsonl"
        assert run_posetk("run", name, "astronaut.jpg", "missing.jpg", "--out", results) == 1
        config = YAML(typ="safe").load(results.with_suffix(".jsonl.run.json"))["config"]
        (OUTPUT_DIRECTORY / "configs").mkdir(exist_ok=True)
        # `typ="safe"` would sort the keys, and the order of postprocessors matters.
        YAML().dump(config, OUTPUT_DIRECTORY / "configs" / f"{name}.yaml")


def write_plugins():
    for kind in KINDS:
        name = f"my_{kind}"
        assert run_posetk("plugins", "new", name, "--kind", kind) == 0
        directory = OUTPUT_DIRECTORY / "plugins" / name
        directory.mkdir(parents=True)
        shutil.copy(f"{name}/posetk_{name}/__init__.py", directory)
        shutil.copy(f"{name}/config.yaml", directory)


def write_trained_config(name):
    Path(f"{name}.yaml").write_text(TRAINED_CONFIGS[name])
    Path("skeleton.yaml").write_text(SKELETON)
    representation = YAML(typ="safe").load(TRAINED_CONFIGS[name])["representation"]
    untrained = {"representation": representation, "searcher": "my_searcher"}
    skeleton = posetk.load(
        untrained, plugins=["my_searcher/posetk_my_searcher/__init__.py"]
    ).skeleton
    labels = posetk.testing.write_dataset(skeleton, Path("synthetic", name), 90)
    datasets = [labels, labels.parent / "photos"] if name == "partial" else [labels]
    assert run_posetk("train", f"{name}.yaml", *datasets, "--out", name) == 0

    directory = OUTPUT_DIRECTORY / "trained" / name
    directory.mkdir(parents=True)
    for model in Path(name).glob("*.npz"):
        copy_model(model, directory / model.name)
    config = Path(name, "config.yaml").read_text().replace(f"{Path.cwd()}/", "")
    (directory / "config.yaml").write_text(config)
    if "skeleton.yaml" in config:
        shutil.copy("skeleton.yaml", directory)
    shutil.copy(labels.parent / "photos/figure0090.jpg", directory / "image.jpg")
    command = ["run", "config.yaml", "image.jpg", "--person-height", "150"]
    with (directory / "expected.jsonl").open("w") as file:
        subprocess.run(
            [sys.executable, "-m", "posetk", *command], cwd=directory, stdout=file, check=True
        )


def write_network():
    """A trained network is 8 MB. With constant weights it keeps its layout and compresses."""

    def flatten_weights(name, values):
        if not name.startswith("weights/"):
            return values
        # Negative biases keep every cell of the detector below its threshold.
        return np.full_like(values, {"running_var": 1, "bias": -8}.get(name.rpartition(".")[2], 0))

    source = files("posetk_heatmap") / "models/heatmap.npz"
    copy_model(source, OUTPUT_DIRECTORY / "trained/heatmap.npz", flatten_weights)


if __name__ == "__main__":
    OUTPUT_DIRECTORY.mkdir(parents=True)
    with TemporaryDirectory() as working_directory:
        os.chdir(working_directory)
        write_results_and_configs()
        write_plugins()
        for config_name in TRAINED_CONFIGS:
            write_trained_config(config_name)
        write_network()
