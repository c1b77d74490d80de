"""A resolved config: its components and their validated options."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from posetk.components.base import Options
from posetk.registry import RegistryEntry

SECTIONS = {
    "representation": "representation",
    "priors": "prior",
    "likelihoods": "likelihood",
    "searcher": "searcher",
    "postprocessors": "postprocessor",
}
"""The kind of component in each section of a config, in training order."""
ONE_ONLY = ("representation", "searcher")
"""The sections that hold exactly one component."""


@dataclass(frozen=True)
class ComponentConfig:
    """One component of a config, with its validated options."""

    section: str
    registry_entry: RegistryEntry
    options: Options

    @property
    def name(self) -> str:
        """The component's name."""
        return self.registry_entry.component.name


@dataclass(frozen=True)
class Config:
    """A config with `extends` and every override applied."""

    entries: tuple[ComponentConfig, ...]
    """The enabled components, in the order of SECTIONS."""
    seed: int = 0
    disabled: frozenset[str] = frozenset()
    """The postprocessors with `enabled: false`. Video does not add these by default."""
    plugin_files: tuple[Path, ...] = ()
    """The absolute paths of the plugin files that the config was read with."""

    def to_dict(self) -> dict[str, Any]:
        """Return JSON-compatible data with every option, which reads back as the same config."""
        data: dict[str, Any] = {section: {} for section in SECTIONS}
        for entry in self.entries:
            data[entry.section][entry.name] = entry.options.model_dump(mode="json")
        for name in sorted(self.disabled):
            data["postprocessors"][name] = {"enabled": False}
        return data | {"seed": self.seed}

    def with_model(self, name: str, model: Path) -> Self:
        """Return a copy in which the `model` option of the component `name` is `model`."""
        entries = tuple(
            replace(entry, options=entry.options.model_copy(update={"model": model}))
            if entry.name == name
            else entry
            for entry in self.entries
        )
        return replace(self, entries=entries)
