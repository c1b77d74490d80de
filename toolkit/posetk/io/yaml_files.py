"""Reads YAML as plain data, with limits on its size and depth, and writes it."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import ConstructorError, SafeConstructor
from ruamel.yaml.error import YAMLError
from ruamel.yaml.scanner import Scanner, ScannerError

from posetk.errors import ConfigError
from posetk.io.atomic import write_atomically

MAX_BYTES = 256_000
MAX_DEPTH = 20
MAX_VALUES = 100_000


def read_yaml(path: Path) -> Any:
    """Return the content of a YAML 1.2 file. Raise ConfigError if unreadable, invalid or empty."""
    try:
        with path.open("rb") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    content = parse_yaml(text, str(path))
    if content is None:
        raise ConfigError(f"{path}: the file is empty")
    return content


def parse_yaml(text: bytes, source_name: str) -> Any:
    """Parse YAML 1.2, in which `1e-3` is a number and a duplicate key is an error.

    `source_name` starts the message of any ConfigError.
    """
    if len(text) > MAX_BYTES:
        raise ConfigError(f"{source_name}: over the limit of {MAX_BYTES:,} bytes")
    parser = YAML(typ="safe", pure=True)
    parser.Scanner = _LocatingScanner
    parser.Constructor = _LocatingConstructor
    parser.max_depth = MAX_DEPTH + 1
    try:
        content = parser.load(text)
    except (YAMLError, AssertionError, TypeError) as error:
        # ruamel.yaml checks the %YAML directive's version with an assertion.
        raise ConfigError(_format_parse_error(error, source_name)) from None
    _validate_expanded_size(content, source_name)
    return content


def write_yaml(content: Any, path: Path) -> None:
    """Atomically write plain data, keeping the order of its keys."""
    with write_atomically(path) as temporary_path:
        YAML().dump(content, temporary_path)


class _LocatingScanner(Scanner):
    """Reports an escape beyond Unicode's range with its position, not as a built-in exception."""

    def fetch_flow_scalar(self, style: str) -> None:
        try:
            super().fetch_flow_scalar(style)
        except (ValueError, OverflowError):
            problem = f"invalid escape \\U{self.reader.prefix(8)}"
            raise ScannerError(problem=problem, problem_mark=self.reader.get_mark()) from None


class _LocatingConstructor(SafeConstructor):
    """Reports a value that is invalid for its tag with its position, not as a built-in exception."""

    def construct_object(self, node: Any, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, ArithmeticError):
            problem = f"{node.value!r:.80} is not a valid {node.tag.rpartition(':')[2]}"
            raise ConstructorError(problem=problem, problem_mark=node.start_mark) from None


def _format_parse_error(error: Any, source_name: str) -> str:
    mark = getattr(error, "problem_mark", None)
    if mark is None:
        return f"{source_name}: invalid YAML: {' '.join(str(error).split())}"
    message = f"{source_name}, line {mark.line + 1}: {error.problem}"
    # Text pasted from a web page has these, and an editor does not show them.
    before, no_break_space, _ = (mark.buffer or "").partition("\N{NO-BREAK SPACE}")
    if no_break_space:
        line_number = before.count("\n") + 1
        message += f". Line {line_number} has a no-break space (U+00A0); replace it with a space"
    return message


def _validate_expanded_size(content: Any, source_name: str) -> None:
    """Aliases can expand a short text to a huge or cyclic tree."""
    queue = [(content, 0)]
    for value, depth in queue:
        if depth > MAX_DEPTH or len(queue) > MAX_VALUES:
            raise ConfigError(
                f"{source_name}: over the limit of {MAX_DEPTH} levels or {MAX_VALUES:,} values"
            )
        if isinstance(value, dict | list):
            children = value.values() if isinstance(value, dict) else value
            queue += [(child, depth + 1) for child in children]
