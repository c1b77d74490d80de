import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from PIL import Image
from skimage import data

import posetk
from posetk.cli import main
from posetk.config import read_config
from posetk.pipeline import build_components
from posetk.testing import draw_synthetic_person, write_dataset

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@dataclass
class CliResult:
    exit_code: int
    stdout: str
    stderr: str

    @property
    def records(self):
        return [json.loads(line) for line in self.stdout.splitlines()]


@pytest.fixture
def run_cli(monkeypatch, capsys, tmp_path):
    """Return a function that runs `posetk` in this process, in an empty directory."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / ".cache"))

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["posetk", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return CliResult(exit_info.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def skeleton():
    return build_components(read_config("partial"))[0].skeleton


@pytest.fixture(scope="session")
def astronaut():
    return Image.fromarray(data.astronaut())


@pytest.fixture(scope="session")
def cameraman():
    return Image.fromarray(data.camera())


@pytest.fixture(scope="session")
def astronaut_path(tmp_path_factory, astronaut):
    path = tmp_path_factory.mktemp("images") / "astronaut.jpg"
    astronaut.resize((256, 256)).save(path, quality=95)
    return path


@pytest.fixture(scope="session")
def default_pipeline():
    return posetk.load("default")


@pytest.fixture(scope="session")
def synthetic_person(skeleton):
    """Return the image and the (J, 2) joints of a synthetic person."""
    person = draw_synthetic_person(skeleton, np.random.default_rng(5))
    return person.image, person.joints


@pytest.fixture(scope="session")
def synthetic_dataset(tmp_path_factory, skeleton):
    """Return the path of a COCO file of 90 synthetic people."""
    return write_dataset(skeleton, tmp_path_factory.mktemp("synthetic"), 90)


@pytest.fixture
def run_shell(tmp_path):
    """Return a function that runs a script in an empty directory, into which pip installs too."""
    site = str(tmp_path / "site")
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": site,
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
    }

    def run(script):
        script = script.replace("pip install", f"pip install --no-deps --target {site}")
        result = subprocess.run(
            ["bash", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return run
