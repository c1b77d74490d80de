"""The errors that the command line reports as a message, without a traceback."""

import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

__all__ = [
    "ConfigError",
    "DataError",
    "ModelError",
    "PhotoError",
    "PluginError",
    "PosetkError",
    "format_suggestion",
    "require_extra",
]


class PosetkError(Exception):
    """The base class of the errors that a user can fix. The message says how."""


class ConfigError(PosetkError):
    """A config, an option or an argument is invalid."""


class ModelError(PosetkError):
    """A trained model is missing, damaged, too new or incompatible with its component."""


class DataError(PosetkError):
    """A dataset or a results file is invalid."""


class PhotoError(PosetkError):
    """One image cannot be processed. A run writes an error record and continues."""


class PluginError(PosetkError):
    """A plugin failed to load, raised an exception or violated its contract."""


def format_suggestion(name: str, valid_names: Iterable[str]) -> str:
    """Return a sentence that lists `valid_names`, and suggests one if it resembles `name`."""
    names = sorted(valid_names)
    if not names:
        return "There are none to choose from."
    name_by_folded = {valid_name.casefold(): valid_name for valid_name in names}
    matches = get_close_matches(name.casefold(), name_by_folded, n=1)
    if not matches:
        return f"Valid: {', '.join(names)}."
    return f"Did you mean '{name_by_folded[matches[0]]}'? (Valid: {', '.join(names)}.)"


def format_plugin_exception(error: BaseException, package: str) -> str:
    """Return the type and message of `error`, and the innermost line of `package` that led to it."""
    locations = [
        f" ({frame.f_code.co_filename}, line {line_number}, in {frame.f_code.co_name})"
        for frame, line_number in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0] == package
    ]
    return f"{type(error).__name__}: {error}{locations[-1] if locations else ''}"


@contextmanager
def require_extra(extra: str) -> Iterator[None]:
    """Convert a failed import in the block to a ConfigError that names the `extra` to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ConfigError(
            f"this needs '{error.name}'. Install posetk's `{extra}` extra: pip install '.[{extra}]'"
        ) from error
