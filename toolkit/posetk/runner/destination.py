"""Where a run's output goes, and the checks that precede any write."""

# `os.path` is several times faster than `pathlib`, and `abspath` keeps symbolic links.
# ruff: noqa: PTH100

import gzip
import io
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, Self, TextIO

from posetk.errors import ConfigError
from posetk.runner.file_identity import get_inode
from posetk.runner.inputs import InputList
from posetk.runner.journal import GZIP_LEVEL, get_working_path
from posetk.runner.manifest import find_manifest_path, get_manifest_path, get_sidecar_path

NATIVE_FORMAT = "jsonl"
_UNSUPPORTED_COMPRESSION_SUFFIXES = (".bz2", ".xz", ".zst", ".zip", ".7z")
_DESCRIPTOR_PATHS = ("/dev/stdout", "/dev/stderr", "/dev/fd", "/proc")
_LOCK_TIMEOUT_SECONDS = 1.0
"""Long enough for the workers of a killed run, which may share its lock, to exit."""


@dataclass(frozen=True)
class Destination:
    """The output of a run."""

    format_name: str
    output_path: Path | None
    """None is stdout."""
    journal_path: Path | None
    """The JSON lines that a later run can resume; None for stdout, a pipe or a device."""
    is_directory: bool = False

    @classmethod
    def from_arguments(
        cls, output_path: Path | None, format_name: str | None, resume: bool
    ) -> Self:
        """Interpret `--out`, `--format` and `--resume`. Raises ConfigError if they conflict."""
        if format_name is None:
            format_name = _infer_format(output_path, resume)
        is_directory = False
        if format_name != NATIVE_FORMAT:
            from posetk.formats.exporting import DIRECTORY_FORMATS

            is_directory = format_name in DIRECTORY_FORMATS
        if output_path is None:
            if resume or is_directory:
                option = "--resume" if resume else f"--format {format_name}"
                raise ConfigError(f"{option} needs --out")
            return cls(format_name, None, None)
        _validate_output_path(output_path, format_name, is_directory)
        if is_stream(output_path):
            return cls(format_name, output_path, None)
        if format_name == NATIVE_FORMAT:
            return cls(format_name, output_path, output_path)
        named_path = Path(os.path.abspath(output_path)) if is_directory else output_path
        return cls(format_name, output_path, Path(f"{named_path}.jsonl"), is_directory)

    def list_paths(self) -> list[Path]:
        """Return the output, the journal and the journal's companion files."""
        paths = [] if self.output_path is None else [self.output_path]
        if self.journal_path is not None:
            paths += [
                self.journal_path,
                get_working_path(self.journal_path),
                get_manifest_path(self.journal_path),
                get_state_path(self.journal_path),
            ]
        return paths

    def has_records(self) -> bool:
        """Return whether an earlier run left a non-empty journal."""
        if self.journal_path is None:
            return False
        return _has_content(self.journal_path) or _has_content(get_working_path(self.journal_path))

    def find_existing_output(self) -> Path | None:
        """Return a non-empty file or directory that a run from scratch would replace, if any."""
        if self.output_path is None or self.journal_path is None:
            return None
        paths = (self.output_path, self.journal_path, get_working_path(self.journal_path))
        return next(filter(_has_content, paths), None)


def get_state_path(journal_path: Path) -> Path:
    """Return the path of the `StateStore` log of a journal."""
    return get_sidecar_path(journal_path, ".run.state")


def is_stream(path: Path) -> bool:
    """Return whether `path` is a pipe, a device or an open descriptor, which is never replaced."""
    if any(path.absolute().is_relative_to(parent) for parent in _DESCRIPTOR_PATHS):
        return True
    return path.exists() and not path.is_file() and not path.is_dir()


def check_writable(path: Path, option: str) -> None:
    """Raise an error that names `option` unless `path` can be created or written."""
    existing = next(ancestor for ancestor in (path, *path.absolute().parents) if ancestor.exists())
    if existing != path and not existing.is_dir():
        raise ConfigError(f"{option} {path}: {existing} is not a directory")
    if not os.access(existing, os.W_OK):
        raise PermissionError(f"{option} {path}: {existing} is not writable")


def protect_inputs(
    output_paths: Iterable[Path], inputs: InputList, auxiliary_paths: Iterable[Path]
) -> None:
    """Raise ConfigError if an output is, under any name, an input or one of `auxiliary_paths`."""
    output_inodes = set(filter(None, map(get_inode, filter(os.path.isfile, output_paths))))
    if not output_inodes:
        return
    if inputs.get_stdin_inode() in output_inodes:
        raise ConfigError("the list on stdin is also an output, and would be overwritten")
    candidates = inputs.iter_names_by_inode({number for _, number in output_inodes})
    for path in chain(map(Path, candidates), auxiliary_paths):
        if get_inode(path) in output_inodes:
            raise ConfigError(f"{path} is an input, and would be overwritten")


@contextmanager
def open_text_output(path: Path, mode: str, encoding: str = "utf-8") -> Iterator[TextIO]:
    """Open `path` for text in the binary `mode`, with reproducible gzip if its suffix is `.gz`."""
    with ExitStack() as exit_stack:
        file: Any = exit_stack.enter_context(path.open(mode))
        if path.suffix.lower() == ".gz":
            file = gzip.GzipFile("", "wb", GZIP_LEVEL, file, mtime=0)
        yield exit_stack.enter_context(io.TextIOWrapper(file, encoding, "backslashreplace", ""))


@contextmanager
def lock_journal(journal_path: Path) -> Iterator[None]:
    """Exclude other runs from a journal. The system releases the lock if the process dies."""
    import filelock

    target = journal_path.resolve()
    lock = filelock.FileLock(target.with_name(f".{target.name}.run.lock"))
    try:
        lock.acquire(timeout=_LOCK_TIMEOUT_SECONDS)
    except filelock.Timeout:
        raise ConfigError(f"another posetk run is writing {journal_path}") from None
    try:
        yield
    finally:
        lock.release()


def _infer_format(output_path: Path | None, resume: bool) -> str:
    if output_path is None or not output_path.name.lower().removesuffix(".gz").endswith(".csv"):
        return NATIVE_FORMAT
    # A manifest beside the file itself marks JSON lines, which release 0.1.0 wrote under any name.
    is_journal = resume and find_manifest_path(output_path) and _starts_as_json(output_path)
    return NATIVE_FORMAT if is_journal else "csv"


def _starts_as_json(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(1) == b"{"


def _validate_output_path(path: Path, format_name: str, is_directory: bool) -> None:
    if is_directory and path.exists() and not path.is_dir():
        raise ConfigError(f"--out {path} is not a directory, but --format {format_name} writes one")
    if not is_directory and path.is_dir():
        raise ConfigError(f"--out {path} is a directory, but --format {format_name} writes a file")
    if not is_directory and path.suffix.lower() in _UNSUPPORTED_COMPRESSION_SUFFIXES:
        raise ConfigError(f"--out {path}: the only supported compression is .gz")
    check_writable(path, "--out")


def _has_content(path: Path) -> bool:
    return any(path.iterdir()) if path.is_dir() else path.is_file() and path.stat().st_size > 0
