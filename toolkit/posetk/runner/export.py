"""Writes an export's files, never replacing one that posetk did not write or that has changed.

The `exports` table holds the digest of everything that posetk wrote at each path. A row is
persisted before its file is renamed into place, so a kill cannot make a file look edited.
"""

# `os.path` is several times faster than `pathlib`, and `abspath` keeps symbolic links.
# ruff: noqa: PTH110

import errno
import os
import sys
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from posetk.formats.base import ExportFile
from posetk.io.atomic import write_atomically
from posetk.runner.destination import open_text_output
from posetk.runner.file_identity import get_inode
from posetk.runner.provenance import compute_digest
from posetk.runner.state import RunState

_BAD_NAME_ERRNOS = (errno.ENAMETOOLONG, errno.EILSEQ, errno.EISDIR, errno.ENOTDIR, errno.EEXIST)
"""The errors that one label file's name can cause, and that leave the other files writable."""


class _KeepExistingFileError(Exception):
    """Cancels an atomic write."""


class ExportWriter:
    """Brings the exported files of a run up to date.

    Args:
        state: The run's state.
        output_path: The file or directory of `--out`.
        overwrite: Whether to replace the files that posetk did not write, or that have changed.
        protected_inodes: Files that are never replaced, because the run reads them.

    Attributes:
        kept_count: The number of edited or foreign files that the last `write_files` left as is.
        first_kept_path: The first of those files.
        failures: For each label file that could not be written, its input and the reason.
    """

    def __init__(
        self,
        state: RunState,
        output_path: Path,
        overwrite: bool,
        protected_inodes: Collection[tuple[int, int] | None] = (),
    ) -> None:
        self.kept_count = 0
        self.first_kept_path: Path | None = None
        self.failures: list[tuple[str, str]] = []
        self._store = state.store
        self._keys = state.keys
        self._output_path = output_path
        self._overwrite = overwrite
        self._protected_inodes = set(protected_inodes) - {None}
        self._moved_count = 0

    def is_protected(self, path: Path) -> bool:
        """Return whether `path` is a file that this writer may not replace."""
        if not path.is_file():
            return False
        if get_inode(path) in self._protected_inodes:
            return True
        if self._overwrite or self._is_unedited(path):
            return False
        # A label file may have been emptied on purpose, but an empty file holds no work otherwise.
        return path.stat().st_size > 0 or path != self._output_path

    def is_current(self, fingerprint: str) -> bool:
        """Return whether the last complete export had this `fingerprint`, and its files exist."""
        if self._store.get_value("SELECT value FROM settings WHERE name = 'export'") != fingerprint:
            return False
        keys = self._store.execute("SELECT DISTINCT key FROM exports")
        return all(os.path.exists(self._keys.get_path(key)) for (key,) in keys)

    def adopt_files(self, create_files: Callable[[], Iterable[ExportFile]]) -> None:
        """If no export is recorded, record the existing files that equal those of `create_files`.

        Files are matched by name and content, so they may be in another subdirectory.
        """
        if self._store.get_value("SELECT 1 FROM exports") or not self._output_path.exists():
            return
        self._store.execute("CREATE TABLE expected (name, digest, image_key, frame)")
        self._store.execute("CREATE INDEX expected_by_name ON expected (name, digest)")
        with TemporaryDirectory() as directory:
            for file in create_files():
                assert file.path is not None
                scratch_path = Path(directory, f"content{file.path.suffix}")
                write_content(file, scratch_path)
                row = (os.fsencode(file.path.name), compute_digest([scratch_path]))
                self._store.execute(
                    "INSERT INTO expected VALUES (?, ?, ?, ?)", (*row, *self._get_source(file))
                )
        is_directory = self._output_path.is_dir()
        for path in self._output_path.rglob("*") if is_directory else [self._output_path]:
            name = os.fsencode(path.name)
            if self._store.get_value("SELECT 1 FROM expected WHERE name = ?", [name]):
                self._store.execute(
                    "INSERT OR IGNORE INTO exports SELECT ?, digest, image_key, frame"
                    " FROM expected WHERE name = ? AND digest = ?",
                    (self._keys.get_key(path), name, compute_digest([path])),
                )
        self._store.execute("DROP TABLE expected")

    def write_files(
        self, create_files: Callable[[], Iterable[ExportFile]], fingerprint: str
    ) -> None:
        """Write the files of `create_files()`, and delete posetk's unedited earlier ones."""
        self._store.put_row("settings", ("export", None))
        self._store.execute("CREATE TABLE exported (key BLOB PRIMARY KEY)")
        self._write_once(create_files())
        if self._moved_count and self.kept_count:
            # A path that another image's edited file held in the first pass may now be free.
            self._write_once(create_files())
        self._delete_stale_files()
        self._store.execute("DROP TABLE exported")
        if not self.failures:
            self._store.put_row("settings", ("export", fingerprint))
        self._store.save()

    def _write_once(self, files: Iterable[ExportFile]) -> None:
        self.kept_count = 0
        self.first_kept_path = None
        self.failures = []
        for file in files:
            assert file.path is not None
            try:
                file.path.parent.mkdir(parents=True, exist_ok=True)
                self._move_edited_file(file, file.path)
                self._write_file(file, file.path)
            except OSError as error:
                if file.image is None or error.errno not in _BAD_NAME_ERRNOS:
                    raise
                self.failures.append((file.image, f"cannot write {file.path}: {error.strerror}"))
            else:
                key = self._keys.get_key(file.path)
                self._store.execute("INSERT OR IGNORE INTO exported VALUES (?)", [key])

    def _write_file(self, file: ExportFile, path: Path) -> None:
        key = self._keys.get_key(path)
        with suppress(_KeepExistingFileError), write_atomically(path) as temporary_path:
            write_content(file, temporary_path)
            row = (key, compute_digest([temporary_path]), *self._get_source(file))
            is_identical = path.is_file() and compute_digest([path]) == row[1]
            if not is_identical and self.is_protected(path):
                self._count_kept_file(path)
                raise _KeepExistingFileError
            self._store.put_row("exports", row)
            # The earlier digests stay in the log, which is compacted only after every rename.
            self._store.execute("DELETE FROM exports WHERE key = ? AND digest != ?", row[:2])
            if is_identical:
                raise _KeepExistingFileError

    def _move_edited_file(self, file: ExportFile, path: Path) -> None:
        """Move an image's corrected label file to `path`, if its name has changed."""
        if file.image is None or self._overwrite:
            return
        source = self._get_source(file)
        key = self._keys.get_key(path)
        old_rows = self._store.execute(
            "SELECT key, digest FROM exports WHERE image_key = ? AND frame IS ? AND key != ?",
            (*source, key),
        )
        for old_key, digest in old_rows.fetchall():
            old_path = Path(self._keys.get_path(old_key))
            if old_path.suffix == path.suffix and self.is_protected(old_path):
                if self.is_protected(path):
                    return
                self._store.put_row("exports", (key, digest, *source))
                old_path.replace(path)
                self._moved_count += 1

    def _delete_stale_files(self) -> None:
        output_directory = self._output_path.resolve()
        stale_keys = self._store.execute(
            "SELECT DISTINCT key FROM exports WHERE key NOT IN (SELECT key FROM exported)"
        )
        for (key,) in stale_keys:
            path = Path(self._keys.get_path(key))
            if path.is_file() and not self._is_unedited(path):
                self._count_kept_file(path)
                self._store.execute("INSERT INTO exported VALUES (?)", [key])
            elif output_directory in path.parents and not path.is_dir():
                path.unlink(missing_ok=True)
                _delete_empty_parents(path, output_directory)
        self._store.execute("DELETE FROM exports WHERE key NOT IN (SELECT key FROM exported)")

    def _is_unedited(self, path: Path) -> bool:
        row = (self._keys.get_key(path), compute_digest([path]))
        return bool(
            self._store.get_value("SELECT 1 FROM exports WHERE key = ? AND digest = ?", row)
        )

    def _get_source(self, file: ExportFile) -> tuple[bytes | None, int | None]:
        return (None, None) if file.image is None else (self._keys.get_key(file.image), file.frame)

    def _count_kept_file(self, path: Path) -> None:
        self.kept_count += 1
        self.first_kept_path = self.first_kept_path or path


def write_content(file: ExportFile, path: Path | None, mode: str = "wb") -> None:
    """Write the text of `file` to `path`, with gzip if its suffix is `.gz`; None is stdout."""
    if path is None:
        sys.stdout.writelines(
            chunk.encode(errors="backslashreplace").decode() for chunk in file.chunks
        )
        return
    with open_text_output(path, mode, file.encoding) as stream:
        stream.writelines(file.chunks)


def _delete_empty_parents(path: Path, root: Path) -> None:
    with suppress(OSError):
        for parent in path.parents[: path.parents.index(root)]:
            parent.rmdir()
