"""Formats pydantic's validation errors for users."""

from typing import get_args

from pydantic import BaseModel, ValidationError

from posetk.errors import format_suggestion


def format_validation_error(
    error: ValidationError, model: type[BaseModel]
) -> tuple[tuple[str, ...], str]:
    """Return the key path and the message of the most informative error in validating `model`."""
    # A misspelled key is reported both as unknown and as missing; the former has the suggestion.
    details = min(error.errors(), key=lambda details: details["type"] != "extra_forbidden")
    key = tuple(str(name) for name in details["loc"])
    if details["type"] == "extra_forbidden":
        valid_names = _get_nested_model(model, key[:-1]).model_fields
        return key, f"unknown option. {format_suggestion(key[-1], valid_names)}"
    if details["type"] in ("missing", "value_error"):
        return key, details["msg"].removeprefix("Value error, ")
    return key, f"{details['msg']}, got {details['input']!r}"


def _get_nested_model(model: type[BaseModel], key: tuple[str, ...]) -> type[BaseModel]:
    for name in key:
        if name in model.model_fields:
            annotation = model.model_fields[name].annotation
            for candidate in (annotation, *get_args(annotation)):
                if isinstance(candidate, type) and issubclass(candidate, BaseModel):
                    model = candidate
                    break
    return model
