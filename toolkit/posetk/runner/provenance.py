"""What determines a pipeline's results: enough to reproduce them, and to detect stale ones."""

import hashlib
import inspect
import sys
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from posetk.components.model_files import get_model_path
from posetk.pipeline import Pipeline

_LIBRARIES = ("numpy", "pillow", "onnxruntime")
_SOURCE_SUFFIXES = (".py", ".yaml")
_DIGEST_LENGTH = 20
"""Hexadecimal digits."""
_get_version = cache(version)


def build_provenance(pipeline: Pipeline) -> dict[str, Any]:
    """Return the resolved config, with the version and digest of each plugin and model."""
    components = {}
    for entry, component in zip(pipeline.config.entries, pipeline.components, strict=True):
        record = {"origin": entry.registry_entry.origin, "version": entry.registry_entry.version}
        record["code"] = _compute_code_digest(type(component))
        if component.implements("fit"):
            record["model"] = compute_digest([get_model_path(component)])
        for option, value in component.options:
            if isinstance(value, Path) and option != "model":
                record[option] = compute_digest(
                    sorted(value.rglob("*")) if value.is_dir() else [value]
                )
        components[component.name] = record
    return {
        "config": pipeline.config.to_dict(),
        "posetk": {"version": _get_version("posetk"), "code": _compute_core_digest()},
        "components": components,
        "libraries": {name: _get_version(name) for name in _LIBRARIES},
    }


def compute_digest(files: Iterable[Path]) -> str:
    """Return a short hash of the contents of `files`, ignoring paths that are not regular files."""
    total = hashlib.sha256()
    for file in filter(Path.is_file, files):
        with file.open("rb") as stream:
            total.update(hashlib.file_digest(stream, "sha256").digest())
    return total.hexdigest()[:_DIGEST_LENGTH]


@cache
def _compute_core_digest() -> str:
    return _compute_code_digest(Pipeline)


def _compute_code_digest(owner: type) -> str:
    """Return the digest of the package that defines `owner`, which changes without its version."""
    package = sys.modules[owner.__module__.partition(".")[0]]
    file = Path(package.__file__ or inspect.getfile(owner))
    if file.name != "__init__.py":
        return compute_digest([file])
    return compute_digest(
        sorted(path for path in file.parent.rglob("*") if path.suffix in _SOURCE_SUFFIXES)
    )
