"""Discovers plugins and the components that they register."""

import importlib.util
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib.metadata import Distribution, entry_points
from pathlib import Path
from types import ModuleType

import pluggy

from posetk import hookspecs
from posetk.components.base import Component
from posetk.components.kinds import KINDS
from posetk.errors import ConfigError, PluginError, format_plugin_exception, format_suggestion


@dataclass(frozen=True)
class RegistryEntry:
    """A component class and the plugin that registered it."""

    component: type[Component]
    plugin: str
    """The entry point's name, or the plugin file's path."""
    origin: str
    """The distribution's name, or the plugin file's path."""
    version: str


class Registry:
    """The components of the installed plugins and of `plugin_files`.

    An installed plugin that fails to load affects only the configs that use it.
    """

    def __init__(self, plugin_files: Sequence[Path] = ()) -> None:
        self.plugin_files = tuple(plugin_files)
        self.entries: list[RegistryEntry] = []
        self.load_errors: dict[str, str] = {}
        for entry_point in sorted(entry_points(group="posetk"), key=lambda item: item.name):
            origin, version = _get_name_and_version(entry_point.dist)
            self._add_plugin(
                entry_point.name, origin, version, entry_point.module, entry_point.load
            )
        for path in plugin_files:
            # Files in different directories may share a name, such as `__init__.py`.
            module_name = f"posetk_file_{zlib.crc32(bytes(path)):08x}"
            load_module = partial(_import_file, path, module_name)
            self._add_plugin(str(path), str(path), "", module_name, load_module)
            if str(path) in self.load_errors:
                raise PluginError(f"{path}: {self.load_errors[str(path)]}")

    def get_names(self, kind: str | None = None) -> set[str]:
        """Return the names of the components of `kind`, or of every kind."""
        return {
            entry.component.name for entry in self.entries if kind in (None, entry.component.kind)
        }

    def find(self, name: str, kind: str | None = None) -> RegistryEntry:
        """Return the entry of the component `name`. Raise ConfigError unless there is exactly one."""
        matches = self._get_matches(name, kind)
        if len(matches) > 1:
            raise ConfigError(_format_name_conflict(matches))
        if not matches:
            suggestion = format_suggestion(name, self.get_names(kind))
            load_errors = "".join(
                f" Plugin '{plugin}' did not load: {reason}"
                for plugin, reason in self.load_errors.items()
            )
            raise ConfigError(
                f"there is no {kind or 'component'} '{name}'. {suggestion}{load_errors}"
            )
        return matches[0]

    def iter_errors(self) -> Iterator[str]:
        """Yield a message for each plugin that did not load, and for each name conflict."""
        for plugin, reason in self.load_errors.items():
            yield f"plugin '{plugin}' did not load: {reason}"
        for name in sorted(self.get_names()):
            if len(matches := self._get_matches(name)) > 1:
                yield _format_name_conflict(matches)

    def _get_matches(self, name: str, kind: str | None = None) -> list[RegistryEntry]:
        return [
            entry
            for entry in self.entries
            if entry.component.name == name and kind in (None, entry.component.kind)
        ]

    def _add_plugin(
        self,
        plugin: str,
        origin: str,
        version: str,
        module_name: str,
        load_module: Callable[[], object],
    ) -> None:
        try:
            components = _collect_components(load_module())
        except (Exception, SystemExit) as error:
            self.load_errors[plugin] = format_plugin_exception(error, module_name.partition(".")[0])
        else:
            self.entries += [
                RegistryEntry(component, plugin, origin, version) for component in components
            ]


def get_registry(plugin_files: Sequence[str | Path] | None = None) -> Registry:
    """Return the cached registry of the installed plugins and of `plugin_files`."""
    paths = dict.fromkeys(Path(file).resolve() for file in plugin_files or ())
    return _get_cached_registry(tuple(paths))


_get_cached_registry = cache(Registry)


@cache
def _get_name_and_version(distribution: Distribution | None) -> tuple[str, str]:
    """Cached, because each access parses the metadata and the bundled plugins have the same."""
    if distribution is None:
        return "", ""
    metadata = distribution.metadata
    return metadata["Name"], metadata["Version"]


def _format_name_conflict(entries: list[RegistryEntry]) -> str:
    plugins = " and ".join(f"'{entry.plugin}' ({entry.origin})" for entry in entries)
    return f"plugins {plugins} each define '{entries[0].component.name}'; rename or remove one"


def _collect_components(plugin: object) -> list[type[Component]]:
    required_version = getattr(plugin, "POSETK_API", hookspecs.API_VERSION)
    if required_version != hookspecs.API_VERSION:
        raise PluginError(
            f"it needs plugin API {required_version}; this posetk has {hookspecs.API_VERSION}"
        )
    # One manager for each plugin, so that an exception in a hook is attributed to that plugin.
    manager = pluggy.PluginManager("posetk")
    manager.add_hookspecs(hookspecs)
    manager.register(plugin)
    manager.check_pending()
    components = []
    for kind, base in KINDS.items():
        for hook_result in getattr(manager.hook, f"register_{kind}s")():
            for component in hook_result:
                _validate_component(component, base)
                components.append(component)
    if not components:
        raise PluginError("it registers nothing; mark a `register_...` function @posetk.hookimpl")
    return components


def _validate_component(component: object, base: type[Component]) -> None:
    if not (isinstance(component, type) and issubclass(component, base)):
        raise PluginError(f"{component!r} is not a subclass of posetk.{base.__name__}")
    if not isinstance(getattr(component, "name", None), str):
        raise PluginError(f"{component.__name__} needs a `name`")
    if missing_methods := getattr(component, "__abstractmethods__", None):
        raise PluginError(f"{component.__name__} needs a `{min(missing_methods)}` method")
    options_type = component.get_options_type()
    options_base = base.get_options_type()
    if not (isinstance(options_type, type) and issubclass(options_type, options_base)):
        raise PluginError(
            f"{component.__name__}.options must be annotated with a subclass of "
            f"posetk.{options_base.__name__}, got {options_type!r}"
        )


def _import_file(path: Path, module_name: str) -> ModuleType:
    spec = importlib.util.spec_from_file_location(module_name, path)
    if spec is None or spec.loader is None:
        raise PluginError("a plugin file's name must end in .py")
    module = importlib.util.module_from_spec(spec)
    sys.modules[module_name] = module
    spec.loader.exec_module(module)
    return module
