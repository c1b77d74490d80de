"""`RESULTS.run.json`: the provenance of a results file, and whether a run may continue it."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from posetk.config import read_config
from posetk.errors import ConfigError
from posetk.io.atomic import write_atomically

_Key = tuple[str, ...]

_HISTORY_KEY = "earlier"
"""The manifests of the other posetk versions that wrote records, each with its `record_count`."""
_RELEASED_CONFIGS_PATH = Path(__file__).with_name("bundled_configs_0.1.0.json")
"""The resolved bundled configs of release 0.1.0, whose manifests do not name their config."""
_ARGUMENT_DEFAULTS = {"angles": False, "frames": [0, None], "stride": 1}
"""The values of the arguments that release 0.1.0 did not have."""


def get_sidecar_path(results_path: Path, suffix: str) -> Path:
    """Return the path of a companion file, beside the target if `results_path` is a link."""
    target = results_path.resolve() if results_path.is_symlink() else results_path
    return target.with_name(f"{target.name}{suffix}")


def get_manifest_path(results_path: Path) -> Path:
    """Return the path at which the manifest of `results_path` is written."""
    return get_sidecar_path(results_path, ".run.json")


def find_manifest_path(results_path: Path) -> Path | None:
    """Return the existing manifest of a results file, or None if it has none."""
    # Release 0.1.0 wrote it beside a link.
    candidates = (get_manifest_path(results_path), Path(f"{results_path}.run.json"))
    return next((path for path in candidates if path.is_file()), None)


def write_manifest(results_path: Path, manifest: dict[str, Any]) -> None:
    """Atomically write the manifest of `results_path`."""
    with write_atomically(get_manifest_path(results_path)) as temporary_path:
        temporary_path.write_text(json.dumps(manifest, indent=1))


def read_resumable_manifest(
    results_path: Path, current: dict[str, Any], plugins: Sequence[Path]
) -> dict[str, Any]:
    """Return the stored manifest of `results_path`, if the run `current` may continue it.

    The two must be equal, except for what an upgrade of posetk itself has changed: its code,
    libraries, bundled models and bundled configs.

    Raises:
        ConfigError: The manifest is missing or damaged, or differs. The message names the key.
    """
    path = find_manifest_path(results_path) or get_manifest_path(results_path)
    try:
        stored = json.loads(path.read_bytes())
    except (OSError, ValueError):
        stored = None
    if not isinstance(stored, dict) or not isinstance(stored.get("config"), dict):
        raise ConfigError(f"cannot resume {results_path}: {path} is missing or damaged")
    stored_values = _flatten(stored | {_HISTORY_KEY: None})
    current_values = _flatten(json.loads(json.dumps(current)) | {_HISTORY_KEY: None})
    if is_upgrade(stored, current):
        config = _resolve_config(stored["config"], plugins)
        stored_values = _flatten(_ARGUMENT_DEFAULTS | stored | {"config": config})
        differences = _find_user_differences(stored_values, current_values)
    else:
        differences = _find_differences(stored_values, current_values)
    if differences:
        key = differences[0]
        raise ConfigError(
            f"cannot resume {results_path}: {'.'.join(key)} was "
            f"{json.dumps(stored_values.get(key))} and is now {json.dumps(current_values.get(key))}"
        )
    return stored


def is_upgrade(stored: dict[str, Any], current: dict[str, Any]) -> bool:
    """Return whether two manifests were written by different versions of posetk."""
    return bool(stored.get("posetk") != current["posetk"])


def merge_manifests(
    stored: dict[str, Any], current: dict[str, Any], record_count: int
) -> dict[str, Any]:
    """Return the manifest for a run that continues `record_count` records of another version."""
    previous = {key: value for key, value in stored.items() if key != _HISTORY_KEY}
    history = [*stored.get(_HISTORY_KEY, []), previous | {"record_count": record_count}]
    return current | {_HISTORY_KEY: history}


def _find_differences(stored: dict[_Key, Any], current: dict[_Key, Any]) -> list[_Key]:
    return [key for key in stored | current if stored.get(key) != current.get(key)]


def _find_user_differences(stored: dict[_Key, Any], current: dict[_Key, Any]) -> list[_Key]:
    """Return the differing keys that an upgrade of posetk does not explain."""
    differences = [
        key
        for key in _find_differences(stored, current)
        if not _is_changed_by_upgrade(key, stored, current)
    ]
    unexplained = differences
    for released, bundled in _iter_bundled_config_pairs() if differences else ():
        remaining = [
            key
            for key in differences
            if stored.get(key) != released.get(key) or current.get(key) != bundled.get(key)
        ]
        unexplained = min(unexplained, remaining, key=len)
    return unexplained


def _is_changed_by_upgrade(key: _Key, stored: dict[_Key, Any], current: dict[_Key, Any]) -> bool:
    match key:
        case ("components", name, field):
            origins = {values.get(("components", name, "origin")) for values in (stored, current)}
            if None in origins:
                # Whether a component is present is compared under `config`.
                return True
            is_bundled_file = field != "model" or not _has_model_file(name, current)
            return (
                origins == {"posetk"} and field in ("version", "code", "model") and is_bundled_file
            )
        case ("track",):
            return key not in stored
    return key[0] in ("posetk", "libraries", _HISTORY_KEY)


def _has_model_file(name: str, values: dict[_Key, Any]) -> bool:
    """Return whether the `model` option of the component `name` is a user's file."""
    return any(
        key[0] == "config" and key[2:] == (name, "model") and Path(value or "").is_absolute()
        for key, value in values.items()
    )


def _iter_bundled_config_pairs() -> Iterator[tuple[dict[_Key, Any], dict[_Key, Any]]]:
    """Yield each bundled config as release 0.1.0 had it, and as it is now."""
    for name, released in json.loads(_RELEASED_CONFIGS_PATH.read_bytes()).items():
        yield (
            _flatten({"config": _resolve_config(released, ())}),
            _flatten({"config": read_config(name).to_dict()}),
        )


def _resolve_config(config: dict[str, Any], plugins: Sequence[Path]) -> dict[str, Any]:
    """Return a stored config with the options that have been added since."""
    try:
        return read_config(config, plugins=plugins).to_dict()
    except ConfigError:
        return config


def _flatten(data: dict[str, Any], prefix: _Key = ()) -> dict[_Key, Any]:
    values: dict[_Key, Any] = {}
    for name, value in data.items():
        key = (*prefix, name)
        values |= _flatten(value, key) if isinstance(value, dict) else {key: value}
    return values
