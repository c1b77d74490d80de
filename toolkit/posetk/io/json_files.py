"""Opens users' data files, which may be gzipped, and reads JSON from them."""

import gzip
import json
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BufferedIOBase, TextIOWrapper
from itertools import pairwise
from pathlib import Path
from typing import Any, TextIO

from posetk.errors import DataError

_GZIP_MAGIC = b"\x1f\x8b"


@contextmanager
def open_binary(path: Path) -> Iterator[BufferedIOBase]:
    """Open a file for reading, decompressing it if its content is gzip.

    Raises:
        DataError: Opening, decompressing or decoding fails within the `with` block.
    """
    try:
        with path.open("rb") as file:
            yield gzip.GzipFile(fileobj=file) if file.peek().startswith(_GZIP_MAGIC) else file
    except UnicodeDecodeError as error:
        raise DataError(f"{path}: expected UTF-8 text, got invalid bytes: {error.reason}") from None
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Like `open_binary`, for UTF-8 text with an optional byte-order mark."""
    with open_binary(path) as file:
        yield TextIOWrapper(file, encoding="utf-8-sig")  # type: ignore[type-var]


def read_json(path: Path, convert_object: Callable[[dict[str, Any]], Any] | None = None) -> Any:
    """Return the content of a JSON file.

    Args:
        path: The file, which may be gzipped.
        convert_object: Replaces each JSON object as soon as it is parsed, innermost first, so
            that a large file never exists in memory as Python lists and dicts.

    Raises:
        DataError: The file is unreadable, is not JSON, or has an object with a duplicate key.
    """

    def build_object(pairs: list[tuple[str, Any]]) -> Any:
        members = dict(pairs)
        if len(members) < len(pairs):
            keys = sorted(key for key, _ in pairs)
            duplicate = next(key for key, next_key in pairwise(keys) if key == next_key)
            raise ValueError(f"duplicate key {duplicate!r}")
        return convert_object(members) if convert_object else members

    try:
        with open_binary(path) as file:
            return json.load(file, object_pairs_hook=build_object)
    except (ValueError, RecursionError) as error:
        raise DataError(f"{path}: cannot be read as JSON: {error}") from None
