"""Bundled plugins use only what a third party may, and the core uses no plugin."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

from docs import write_references

ROOT = Path(__file__).parents[1]
PLUGIN_DIRECTORIES = sorted(
    path.parent
    for top in ("plugins", "examples")
    for path in ROOT.glob(f"{top}/*/posetk_*/__init__.py")
)


def iter_imports(directory):
    """Yield the file, the module and the imported name, or None, of each use of another module."""
    for path in directory.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((path.name, alias.name, None) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((path.name, node.module or "", alias.name) for alias in node.names)
            elif isinstance(node, ast.Attribute):
                owner = ast.unparse(node.value)
                if re.fullmatch(r"posetk(\.[a-z_]+)*", owner):
                    yield path.name, owner, node.attr


@pytest.mark.parametrize("directory", PLUGIN_DIRECTORIES, ids=lambda path: path.name)
def test_plugin_imports_only_the_public_api(directory):
    public_names = {
        module.__name__: {None, *module.__all__} for module in write_references.get_public_modules()
    }
    violations = [
        (file, module, name)
        for file, module, name in iter_imports(directory)
        if module.startswith("posetk")
        and module.partition(".")[0] != directory.name
        and name not in public_names.get(module, ())
    ]
    assert violations == []


def test_core_imports_no_plugin():
    imports = iter_imports(ROOT / "toolkit/posetk")
    assert [(file, module) for file, module, _ in imports if module.startswith("posetk_")] == []


def test_public_names_have_docstrings():
    undocumented_names = [
        f"{module.__name__}.{name}"
        for module, declarations in write_references.iter_declarations()
        for name, declaration in declarations.items()
        if not declaration.docstring
    ]
    assert undocumented_names == []


@pytest.mark.parametrize(
    ("file", "format_reference"),
    [
        ("api.md", write_references.format_api_reference),
        ("options.md", write_references.format_option_reference),
    ],
)
def test_generated_reference_is_current(file, format_reference):
    is_current = (ROOT / "docs" / file).read_text("utf-8") == format_reference()
    assert is_current, "run `python docs/write_references.py`"


def test_every_option_has_a_description():
    rows = write_references.format_option_reference().splitlines()
    assert [row for row in rows if row.endswith("|  |")] == []


def test_inference_imports_no_training_code(astronaut_path):
    code = f"import posetk, sys; posetk.load()({str(astronaut_path)!r}); print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert (
        modules & {"torch", "sklearn", "scipy", "posetk.training.context", "posetk.datasets"}
        == set()
    )
