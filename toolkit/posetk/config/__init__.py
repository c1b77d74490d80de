"""Configs: loading, validation and the JSON Schema."""

from posetk.config.loader import (
    ConfigLike,
    Overrides,
    get_bundled_configs,
    parse_overrides,
    read_config,
)
from posetk.config.model import ONE_ONLY, SECTIONS, ComponentConfig, Config

__all__ = [
    "ONE_ONLY",
    "SECTIONS",
    "ComponentConfig",
    "Config",
    "ConfigLike",
    "Overrides",
    "get_bundled_configs",
    "parse_overrides",
    "read_config",
]
