"""Expands files, directories, globs and a list on stdin into images and videos."""

# `os.path` is several times faster than `pathlib`, and `abspath` keeps symbolic links.
# ruff: noqa: PTH112, PTH113, PTH116, PTH118, PTH123, PTH206, PTH207

import glob
import io
import os
import re
import sqlite3
import stat
import sys
from collections.abc import Callable, Collection, Container, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from posetk.errors import ConfigError
from posetk.io.images import IMAGE_SUFFIXES
from posetk.runner.file_identity import PathKeys, get_inode, get_signature, get_signature_inode

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".3gp", ".3g2", ".avi", ".mkv", ".webm", ".flv", ".ogv", ".wmv"}
    | {".asf", ".mpg", ".mpeg", ".vob", ".mts", ".m2ts", ".ts", ".mxf", ".dv", ".y4m"}
)
_TRANSPORT_STREAM_SYNC_BYTE = b"\x47"
_OVERLAY_NAME = re.compile(r"-[0-9a-f]{12}\.overlay\.\w+$")


class InputFile(NamedTuple):
    """An image or a video, or an argument that yields neither."""

    name: str
    """The path as the user spelled it."""
    signature: str | None
    """See `get_signature`; None if there is an `error`."""
    error: str | None


class LazyPaths(Collection[str]):
    """A collection of `count` paths, which `iter_paths` produces anew for each iteration."""

    def __init__(self, iter_paths: Callable[[], Iterator[str]], count: int) -> None:
        self._iter_paths = iter_paths
        self._count = count

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[str]:
        return self._iter_paths()

    def __contains__(self, path: object) -> bool:
        return any(path == other for other in self)


def is_video(name: str) -> bool:
    """Return whether the suffix of `name` is a video format's."""
    return _get_suffix(name) in VIDEO_SUFFIXES


class InputList:
    """The distinct inputs of a run, in argument order, with each directory sorted.

    An argument that yields no file is listed with an error. The list is kept in a temporary
    database, so memory does not grow with it.

    Attributes:
        image_count: The number of image files.
        video_count: The number of video files.
        error_count: The number of inputs that cannot be opened.
        skipped_count: The number of other files in the directories and glob matches.
        directories: The arguments that are directories.
    """

    def __init__(self, arguments: Sequence[str]) -> None:
        self.image_count = 0
        self.video_count = 0
        self.error_count = 0
        self.skipped_count = 0
        self.directories: list[str] = []
        self._reads_stdin = "-" in arguments
        self._keys = PathKeys(Path())
        self._database = sqlite3.connect("")
        self._database.executescript(
            "CREATE TABLE inputs (key BLOB UNIQUE, name BLOB, signature TEXT, error TEXT);"
            "CREATE TABLE skipped (key BLOB PRIMARY KEY);"
        )
        for argument in arguments:
            for pattern in _read_stdin_list() if argument == "-" else [argument]:
                self._expand_argument(pattern)
        if not len(self):
            raise ConfigError("the list of inputs on stdin is empty")

    def __len__(self) -> int:
        return self.image_count + self.video_count + self.error_count

    def __iter__(self) -> Iterator[InputFile]:
        rows = self._database.execute("SELECT name, signature, error FROM inputs ORDER BY rowid")
        return (InputFile(os.fsdecode(name), signature, error) for name, signature, error in rows)

    def get_names(self) -> Collection[str]:
        """Return a lazy collection of the inputs' names."""
        return LazyPaths(lambda: (input_file.name for input_file in self), len(self))

    def iter_names_by_inode(self, inode_numbers: Container[int]) -> Iterator[str]:
        """Yield the inputs that had one of `inode_numbers`, on any device, when they were listed."""
        for name, signature in self._database.execute("SELECT name, signature FROM inputs"):
            if signature is not None and get_signature_inode(signature) in inode_numbers:
                yield os.fsdecode(name)

    def get_stdin_inode(self) -> tuple[int, int] | None:
        """Return the device and inode numbers of stdin, if a list was read from it."""
        try:
            return get_inode(sys.stdin.fileno()) if self._reads_stdin else None
        except io.UnsupportedOperation:
            return None

    def close(self) -> None:
        """Delete the temporary database."""
        self._database.close()

    def _expand_argument(self, argument: str) -> None:
        if os.path.isdir(argument):
            self.directories.append(argument)
            if not self._add_directory(argument):
                self._add_input(argument, None, "the directory contains no image or video")
        elif os.path.lexists(argument):
            self._add_file(argument)
        else:
            match_count = sum(
                self._add_directory(match) if os.path.isdir(match) else self._add_match(match)
                for match in sorted(_expand_glob(argument))
            )
            if not match_count:
                self._add_file(argument)

    def _add_directory(self, root: str) -> int:
        """Add the media files under `root`, and return their number, duplicates included."""
        errors: list[OSError] = []
        match_count = 0
        for directory, names in _walk_directory(root, errors):
            prefix = os.path.join(directory, "")
            match_count += sum(self._add_match(prefix + name) for name in names)
        for error in errors:
            self._add_input(error.filename, None, error.strerror)
        return match_count + len(errors)

    def _add_match(self, name: str) -> bool:
        """Add a file that the user did not name individually, if it is an image or a video."""
        if _is_media_file(name):
            self._add_file(name)
            return True
        self.skipped_count += self._database.execute(
            "INSERT OR IGNORE INTO skipped VALUES (?)", [self._keys.get_key(name)]
        ).rowcount
        return False

    def _add_file(self, name: str) -> None:
        try:
            status = os.stat(name)
        except OSError as error:
            self._add_input(name, None, error.strerror)
            return
        if stat.S_ISREG(status.st_mode):
            self._add_input(name, get_signature(status), None)
        else:
            self._add_input(name, None, "not a regular file")

    def _add_input(self, name: str, signature: str | None, error: str | None) -> None:
        is_new = self._database.execute(
            "INSERT OR IGNORE INTO inputs VALUES (?, ?, ?, ?)",
            (self._keys.get_key(name), os.fsencode(name), signature, error),
        ).rowcount
        if error is not None:
            self.error_count += is_new
        elif is_video(name):
            self.video_count += is_new
        else:
            self.image_count += is_new


def _read_stdin_list() -> Iterator[str]:
    """Yield the paths on stdin, without surrounding spaces unless the file's name has them."""
    stream = io.TextIOWrapper(sys.stdin.buffer, "utf-8-sig", "surrogateescape")
    try:
        for line in stream:
            if "\0" in line:
                raise ConfigError(
                    "the list on stdin contains NUL bytes, as UTF-16 does; "
                    "expected UTF-8 text with one path on each line"
                )
            name = line.removesuffix("\n")
            if name.strip() not in ("", "-"):
                yield name if os.path.lexists(name) else name.strip()
    finally:
        stream.detach()


def _get_suffix(name: str) -> str:
    return name[name.rfind(".") :].lower()


def _is_media_file(name: str) -> bool:
    """Return whether `name` is an image or a video, other than an overlay of an earlier run."""
    suffix = _get_suffix(name)
    if (suffix not in IMAGE_SUFFIXES and suffix not in VIDEO_SUFFIXES) or _OVERLAY_NAME.search(
        name
    ):
        return False
    if suffix != ".ts" or not os.path.isfile(name) or not os.access(name, os.R_OK):
        return True
    # TypeScript has the same suffix as MPEG transport streams.
    with open(name, "rb") as file:
        return file.read(1) == _TRANSPORT_STREAM_SYNC_BYTE


def _walk_directory(root: str, errors: list[OSError]) -> Iterator[tuple[str, list[str]]]:
    """Yield each directory under `root` once, with its sorted file names.

    Hidden entries, such as macOS's `._image.jpg`, are left out. Unreadable directories are
    appended to `errors`.
    """
    visited = set()
    for directory, subdirectories, names in os.walk(root, onerror=errors.append, followlinks=True):
        real_path = os.path.realpath(directory)
        if real_path in visited:
            subdirectories.clear()
            continue
        visited.add(real_path)
        subdirectories[:] = sorted(name for name in subdirectories if not name.startswith("."))
        yield directory, sorted(name for name in names if not name.startswith("."))


def _expand_glob(pattern: str) -> Iterator[str]:
    """As `glob.iglob(pattern, recursive=True)`, which does not terminate on symbolic link loops."""
    components = pattern.split(os.sep)
    if "**" not in components:
        yield from glob.iglob(pattern)
        return
    index = components.index("**")
    prefix = os.sep.join([*components[:index], ""])
    suffix = os.sep.join(components[index + 1 :])
    for root in glob.iglob(prefix) if prefix else [os.curdir + os.sep]:
        if not suffix:
            # A directory that matches is scanned recursively anyway.
            yield from [root] if prefix else glob.iglob("*")
            continue
        for directory, _ in _walk_directory(root, []):
            spelling = directory if prefix else directory.removeprefix(root)
            yield from _expand_glob(os.path.join(glob.escape(spelling), suffix))
