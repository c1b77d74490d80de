"""Describes the components' options: as table rows, and as a JSON Schema for configs."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema
from pydantic_core import to_json

from posetk.components.base import Component
from posetk.config.model import ONE_ONLY, SECTIONS
from posetk.registry import Registry


class OptionDescription(NamedTuple):
    """One option, as `posetk plugins list` and the option reference show it."""

    key: str
    """Dotted for a nested option."""
    default: str
    """As JSON, or `(required)`."""
    description: str


def get_summary(component: type[Component]) -> str:
    """Return the first line of a component's docstring."""
    return (component.__doc__ or "").strip().partition("\n")[0]


def describe_options(component: type[Component]) -> list[OptionDescription]:
    """Return a component's options, except `enabled`, and `model` where it has no effect."""
    hidden_keys = {"enabled"} if component.uses_model_option() else {"enabled", "model"}
    descriptions = _iter_option_descriptions(component.get_options_type(), key_prefix="")
    return [description for description in descriptions if description.key not in hidden_keys]


def build_config_schema(registry: Registry) -> dict[str, Any]:
    """Return the JSON Schema of a config that uses the components in `registry`."""
    components = [entry.component for entry in registry.entries]
    references, definitions = models_json_schema(
        [(component.get_options_type(), "validation") for component in components]
    )
    for options_schema in definitions["$defs"].values():
        # A config may inherit a required option from the one that it extends.
        options_schema.pop("required", None)
    properties: dict[str, Any] = {}
    for section, kind in SECTIONS.items():
        schema_by_name = {
            component.name: {
                "description": get_summary(component),
                "anyOf": [references[component.get_options_type(), "validation"], {"type": "null"}],
            }
            for component in components
            if component.kind == kind
        }
        mapping_schema: dict[str, Any] = {
            "type": ["object", "null"],
            "properties": schema_by_name,
            "additionalProperties": False,
        }
        if section in ONE_ONLY:
            mapping_schema["maxProperties"] = 1
        properties[section] = {"anyOf": [mapping_schema, {"enum": sorted(schema_by_name)}]}
    properties["extends"] = {
        "type": "string",
        "description": "A config to start from: a path or a bundled name.",
    }
    properties["seed"] = {"type": "integer", "minimum": 0}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "posetk config",
        "type": "object",
        "properties": properties,
        "additionalProperties": False,
        **definitions,
    }


def _iter_option_descriptions(
    model: type[BaseModel], key_prefix: str
) -> Iterator[OptionDescription]:
    for name, field in model.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            yield from _iter_option_descriptions(field.annotation, f"{key_prefix}{name}.")
            continue
        default = "(required)"
        if not field.is_required():
            default = to_json(field.get_default(call_default_factory=True), fallback=str).decode()
        yield OptionDescription(key_prefix + name, default, field.description or "")
