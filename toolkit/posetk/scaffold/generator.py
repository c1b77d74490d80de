"""Renders the templates beside this file into a new plugin package."""

import re
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from posetk.errors import ConfigError
from posetk.hookspecs import API_VERSION
from posetk.registry import get_registry

_NAME_PATTERN = re.compile(r"[A-Za-z][A-Za-z0-9]*([_-][A-Za-z0-9]+)*")


def write_plugin(name: str, kind: str, with_kernel: bool, output_directory: Path) -> None:
    """Write a package with one working component, its options, a config and a test.

    Args:
        name: The component's name.
        kind: The component's kind.
        with_kernel: Whether to add a Pythran kernel and its meson build.
        output_directory: The project's root, which must not exist.
    """
    package = f"posetk_{name.replace('-', '_').lower()}"
    _validate_name(name, package)
    if output_directory.exists():
        raise ConfigError(f"{output_directory} already exists")
    if with_kernel and kind == "representation":
        raise ConfigError("--pythran does not apply to a representation, which computes no scores")

    template_by_file = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        "config.yaml": "config.yaml",
        f"tests/test_{package}.py": "test.py",
        f"{package}/__init__.py": f"{kind}.py",
    }
    if with_kernel:
        template_by_file |= {"meson.build": "meson.build", f"{package}/kernel.py": "kernel.py"}
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    variables = {
        "name": name,
        "kind": kind,
        "package": package,
        "class_name": "".join(word.capitalize() for word in [*re.split("[_-]", name), kind]),
        "with_kernel": with_kernel,
        "api_version": API_VERSION,
    }
    for file_name, template in template_by_file.items():
        path = output_directory / file_name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(environment.get_template(f"{template}.jinja").render(variables), "utf-8")


def _validate_name(name: str, package: str) -> None:
    if not _NAME_PATTERN.fullmatch(name):
        raise ConfigError(f"a name must be letters, digits, _ and -, as in my_term, got '{name}'")
    registry = get_registry()
    packages = {entry.component.__module__.partition(".")[0] for entry in registry.entries}
    if name in registry.get_names() or package in packages:
        raise ConfigError(f"a plugin named '{name}' is already installed")
