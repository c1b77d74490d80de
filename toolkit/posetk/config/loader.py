"""Reads a config: merges its `extends` chain and overrides, then validates each component."""

from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from os.path import expanduser
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, TypeVar

from pydantic import BaseModel, ValidationError

from posetk.components.base import ALLOWS_MODEL_NAME
from posetk.config.model import ONE_ONLY, SECTIONS, ComponentConfig, Config
from posetk.errors import ConfigError, format_suggestion
from posetk.io.validation import format_validation_error
from posetk.io.yaml_files import parse_yaml, read_yaml
from posetk.registry import Registry, get_registry

ConfigLike: TypeAlias = str | Path | Mapping[str, Any]
"""A path, the name of a bundled config, or a config's content."""
Overrides: TypeAlias = Sequence[str] | Mapping[str, Any]
"""`KEY=VALUE` strings, or values by dotted key."""
_KeyPath: TypeAlias = tuple[str, ...]
_Model = TypeVar("_Model", bound=BaseModel)

_TOP_LEVEL_KEYS = (*SECTIONS, "seed", "extends")


def get_bundled_configs() -> dict[str, Path]:
    """Return the paths of the configs that are installed with posetk, by name."""
    paths = [Path(str(file)) for file in files("posetk").joinpath("configs").iterdir()]
    return {path.stem: path for path in sorted(paths) if path.suffix == ".yaml"}


def read_config(
    source: ConfigLike, overrides: Overrides = (), plugins: Sequence[str | Path] = ()
) -> Config:
    """Read and validate a config.

    Args:
        source: A path, the name of a bundled config, or a config's content.
        overrides: Applied in order, after `source`.
        plugins: Python files whose components the config may use.

    Raises:
        ConfigError: The config is invalid. The message names the file and the key.
    """
    layers = _LayerStack()
    if isinstance(source, Mapping):
        layers.add_layer(dict(source), _Origin("the config", Path.cwd()))
    else:
        layers.add_file(str(source), Path(), error_prefix="")
    for dotted_key, value in parse_overrides(overrides):
        for name in reversed(dotted_key.split(".")):
            value = {name: value}
        if "extends" in value:
            raise ConfigError("--set: `extends` cannot be overridden; name the other config")
        layers.add_layer(value, _Origin("--set", Path.cwd()))
    return layers.build_config(get_registry(plugins))


def parse_overrides(overrides: Overrides) -> Iterator[tuple[str, Any]]:
    """Yield each override as a dotted key and a value. The value of a string is parsed as YAML."""
    if isinstance(overrides, Mapping):
        yield from overrides.items()
        return
    for override in [overrides] if isinstance(overrides, str) else overrides:
        key, separator, text = override.partition("=")
        if not separator:
            raise ConfigError(f"--set {override}: expected KEY=VALUE")
        yield key.strip(), parse_yaml(text.encode(errors="replace"), f"--set {key}")


class _Origin(NamedTuple):
    """The layer that set a key: its name in errors, and the base of its relative paths."""

    name: str
    directory: Path


class _LayerStack:
    """The merged layers of a config, and the origin of each key."""

    def __init__(self) -> None:
        self._data: dict[str, Any] = {section: {} for section in SECTIONS}
        self._origins: dict[_KeyPath, _Origin] = {}
        self._visited_paths: set[Path] = set()

    def add_file(self, name: str, directory: Path, error_prefix: str) -> None:
        path = directory / name
        bundled_configs = get_bundled_configs()
        # A file may have the name of the bundled config that it extends.
        if name in bundled_configs and (
            not path.is_file() or path.resolve() in self._visited_paths
        ):
            path = bundled_configs[name]
        elif not path.is_file():
            suggestion = format_suggestion(Path(name).stem, bundled_configs)
            raise ConfigError(
                f"{error_prefix}no config file or bundled config '{name}'. {suggestion}"
            )
        if path.resolve() in self._visited_paths:
            raise ConfigError(f"{error_prefix}{path} extends itself")
        self._visited_paths.add(path.resolve())
        self.add_layer(read_yaml(path), _Origin(str(path), path.resolve().parent))

    def add_layer(self, layer: Any, origin: _Origin) -> None:
        if not isinstance(layer, dict):
            raise ConfigError(
                f"{origin.name}: expected a mapping with keys such as 'likelihoods', "
                f"got {type(layer).__name__}"
            )
        self._origins.setdefault((), origin)
        if "extends" in layer:
            self.add_file(str(layer["extends"]), origin.directory, f"{origin.name}: extends: ")
        for key, value in layer.items():
            if key not in _TOP_LEVEL_KEYS:
                suggestion = format_suggestion(str(key), _TOP_LEVEL_KEYS)
                raise ConfigError(f"{origin.name}: {key}: unknown key. {suggestion}")
            if key in SECTIONS:
                value = _normalize_section(value, f"{origin.name}: {key}")
            if key in ONE_ONLY and value:
                self._data[key] = {
                    name: options for name, options in self._data[key].items() if name in value
                }
            self._merge_value(self._data, (key,), value, origin)

    def build_config(self, registry: Registry) -> Config:
        entries = [entry for name in SECTIONS for entry in self._build_section(registry, name)]
        seed = self._data.get("seed", 0)
        if type(seed) is not int or seed < 0:
            raise self._create_error(("seed",), f"expected an integer >= 0, got {seed!r}")
        disabled = frozenset(self._data["postprocessors"]) - {entry.name for entry in entries}
        return Config(tuple(entries), seed, disabled, registry.plugin_files)

    def _build_section(self, registry: Registry, section: str) -> list[ComponentConfig]:
        entries = []
        for name, options in self._data[section].items():
            # A disabled name is looked up too: a misspelled one would leave the real one enabled.
            if isinstance(options, dict) and options.get("enabled") is False:
                if name not in registry.get_names(SECTIONS[section]):
                    self._build_entry(registry, section, name, {})
            elif (entry := self._build_entry(registry, section, name, options)).options.enabled:
                entries.append(entry)
        if section in ONE_ONLY and len(entries) != 1:
            names = ", ".join(sorted(registry.get_names(section)))
            raise self._create_error((section,), f"a config needs exactly one of: {names}")
        return entries

    def _build_entry(
        self, registry: Registry, section: str, name: str, raw_options: Any
    ) -> ComponentConfig:
        key = (section, name)
        try:
            registry_entry = registry.find(name, SECTIONS[section])
        except ConfigError as error:
            raise self._create_error(key, str(error)) from None
        component = registry_entry.component
        options_type = component.get_options_type()
        try:
            options = options_type.model_validate(raw_options)
        except ValidationError as error:
            option_key, message = format_validation_error(error, options_type)
            raise self._create_error((*key, *option_key), message) from None
        if options.model is not None and not component.uses_model_option():
            raise self._create_error(
                (*key, "model"), f"'{name}' has no trained model, got '{options.model}'"
            )
        return ComponentConfig(section, registry_entry, self._resolve_paths(options, key))

    def _resolve_paths(self, options: _Model, key: _KeyPath) -> _Model:
        """Return `options` with each given path, at any depth, joined to its layer's directory."""
        update: dict[str, Any] = {}
        for name, field in type(options).model_fields.items():
            value = getattr(options, name)
            if name not in options.model_fields_set:
                continue
            allows_model_name = name == "model" or ALLOWS_MODEL_NAME in field.metadata
            if isinstance(value, BaseModel):
                update[name] = self._resolve_paths(value, (*key, name))
            elif isinstance(value, Path) and (value.suffix or not allows_model_name):
                # Unlike `Path.expanduser`, the function does not raise for an unknown user.
                update[name] = self._get_origin((*key, name)).directory / expanduser(value)  # noqa: PTH111
        return options.model_copy(update=update)

    def _merge_value(
        self, destination: dict[str, Any], key: _KeyPath, value: Any, origin: _Origin
    ) -> None:
        self._origins[key] = origin
        name = key[-1]
        if not isinstance(value, dict):
            destination[name] = value
            return
        if not isinstance(destination.get(name), dict):
            destination[name] = {}
        for child_name, child in value.items():
            self._merge_value(destination[name], (*key, str(child_name)), child, origin)

    def _get_origin(self, key: _KeyPath) -> _Origin:
        return self._origins[key] if key in self._origins else self._get_origin(key[:-1])

    def _create_error(self, key: _KeyPath, message: str) -> ConfigError:
        return ConfigError(f"{self._get_origin(key).name}: {'.'.join(key)}: {message}")


def _normalize_section(section: Any, error_prefix: str) -> dict[str, Any]:
    """Expand the short forms `name`, `name: null` and `null` to options by component name."""
    if section is None:
        return {}
    if isinstance(section, str):
        return {section: {}}
    if not isinstance(section, dict):
        raise ConfigError(f"{error_prefix}: expected `name: {{options}}`, got {section!r}")
    return {str(name): {} if options is None else options for name, options in section.items()}
