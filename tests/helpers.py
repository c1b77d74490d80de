"""Helpers that tests in several directories share."""

import json
import shutil
import textwrap
from pathlib import Path

import posetk
from posetk.components.model_files import get_model_path
from posetk.config import read_config
from posetk.pipeline import build_components


def read_jsonl(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def copy_image(source, *names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, name)
    return list(names)


def get_bundled_model_path(config, name):
    components = build_components(read_config(config))
    return get_model_path(next(component for component in components if component.name == name))


def write_plugin_file(directory, body, base="Likelihood", name="custom", header=""):
    """Write a plugin whose one component subclasses `posetk.<base>` and has the class `body`."""
    kind = getattr(posetk, base).kind
    path = Path(directory, "custom_plugin.py")
    path.write_text(
        f"{header}\nfrom dataclasses import replace\nimport numpy as np\nimport posetk\n"
        f"class Custom(posetk.{base}):\n    name = {name!r}\n{textwrap.indent(body, '    ')}\n"
        f"@posetk.hookimpl\ndef register_{kind}s():\n    return [Custom]\n"
    )
    return path
