"""How a run recognizes a file under another spelling, and detects that it changed."""

# `os.path` is several times faster than `pathlib`, and `abspath` keeps symbolic links.
# ruff: noqa: PTH116, PTH118

import os
from functools import lru_cache
from pathlib import Path

_CACHED_DIRECTORY_COUNT = 1024


class PathKeys:
    """Maps paths to keys that are equal exactly when the paths name the same directory entry.

    Symbolic links are resolved in the directory part only. Two links to one file are therefore two
    inputs, as they are in a DVC or git-annex checkout, where identical images share storage.

    Args:
        base_directory: Keys are relative to it, so they survive a move of a whole project.
    """

    def __init__(self, base_directory: Path) -> None:
        self._base_directory = os.path.realpath(base_directory)
        self._get_directory_key = lru_cache(_CACHED_DIRECTORY_COUNT)(self._resolve_directory)

    def get_key(self, path: str | Path) -> bytes:
        """Return the key of `path`, which need not exist."""
        directory, separator, name = os.fspath(path).rpartition(os.sep)
        return os.fsencode(self._get_directory_key(directory + separator) + name)

    def get_path(self, key: bytes) -> str:
        """Return the absolute path that has `key`."""
        return os.path.normpath(os.path.join(self._base_directory, os.fsdecode(key)))

    def _resolve_directory(self, directory: str) -> str:
        return os.path.relpath(os.path.realpath(directory), self._base_directory) + os.sep


def get_signature(status: os.stat_result) -> str:
    """Return a value that changes whenever a file is modified or replaced.

    It also changes when the file is copied or remounted, so only a digest proves a modification.
    """
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def get_signature_inode(signature: str) -> int:
    """Return the inode number in a value of `get_signature`."""
    return int(signature.partition(":")[0])


def get_inode(path: str | Path | int) -> tuple[int, int] | None:
    """Return the device and inode numbers of a path or a descriptor, or None if it has no file."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino
