"""The build files list everything that is in the source tree."""

import re
import tomllib
from pathlib import Path

import posetk

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
MESON_BUILD = (ROOT / "meson.build").read_text("utf-8")
PLUGIN_DIRECTORIES = [path.parent for path in ROOT.glob("plugins/*/posetk_*/__init__.py")]


def test_every_plugin_has_an_entry_point():
    assert set(PROJECT["entry-points"]["posetk"].values()) == {
        path.name for path in PLUGIN_DIRECTORIES
    }


def test_every_plugin_is_installed():
    listed_paths = re.findall(r"'(plugins/\w+/\w+)',", MESON_BUILD)
    assert {ROOT / path for path in listed_paths} == set(PLUGIN_DIRECTORIES)


def test_every_kernel_is_built_into_its_package():
    expected_packages = {
        path: path.parent.relative_to(directory.parent).as_posix()
        for directory in [ROOT / "toolkit/posetk", *PLUGIN_DIRECTORIES]
        for path in directory.rglob("*.py")
        if "# pythran export" in path.read_text("utf-8")
    }
    listed_packages = re.findall(r"'([\w/]+\.py)': '([\w/]+)'", MESON_BUILD)
    assert {ROOT / path: package for path, package in listed_packages} == expected_packages


def test_version(run_cli):
    assert posetk.__version__ == PROJECT["version"]
    assert run_cli("--version").stdout == f"posetk {PROJECT['version']}\n"
