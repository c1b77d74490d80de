"""The JSON lines file to which a run appends its records."""

import codecs
import gzip
import json
import re
import shutil
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from posetk.errors import DataError
from posetk.io.atomic import write_atomically

GZIP_LEVEL = 4
_GZIP_MAGIC = b"\x1f\x8b"
_BUFFER_BYTES = 1 << 20
_RECORD_START = re.compile(
    rb'\{"schema": ?1, ?"image": ?"((?:[^"\\]++|\\.)*+)", ?'
    rb'(?:"frame": ?(\d+), ?"time": ?[-+.e\d]+, ?)?"width"'
)
"""The start of a record without an error, as posetk writes it."""


class RecordLocation(NamedTuple):
    """Where a record is in the journal, and the fields that decide whether it is kept."""

    offset: int
    length: int
    """In bytes, with the newline."""
    name: str
    frame: int | None
    has_error: bool
    is_truncated: bool


class Journal:
    """An append-only file of whole records, which is open until `close`.

    A gzip file can be neither truncated nor read at an offset. For a `.gz` name, the records are
    therefore kept uncompressed in `PATH.part`, which `close` compresses into `path`.

    Args:
        path: The results file.
        keep_records: Whether to keep the file's records, or to empty it.
    """

    def __init__(self, path: Path, keep_records: bool) -> None:
        self.path = path
        self.working_path = get_working_path(path)
        self._needs_compression = not keep_records or self.working_path.exists()
        if self.working_path != path:
            if not keep_records:
                path.resolve().unlink(missing_ok=True)
            elif not self.working_path.exists():
                self._decompress()
        self._file = self.working_path.open("a+b", buffering=0)
        self.initial_mtime_ns = self.working_path.stat().st_mtime_ns
        if not keep_records:
            self.clear()

    def clear(self) -> None:
        """Remove every record."""
        self._file.truncate(0)

    def scan_records(self) -> Iterator[RecordLocation]:
        """Yield every record's location, and remove the partial line that a kill may have left.

        Raises:
            DataError: A complete line is not a record.
        """
        with self.working_path.open("rb", buffering=_BUFFER_BYTES) as file:
            bom_length = len(codecs.BOM_UTF8)
            offset = bom_length if file.read(bom_length) == codecs.BOM_UTF8 else 0
            file.seek(offset)
            for line_number, line in enumerate(file, start=1):
                is_terminated = line.endswith(b"\n")
                location = _parse_location(line if is_terminated else line + b" ", offset)
                if location is not None:
                    if not is_terminated:
                        self._write_bytes(b"\n")
                    yield location
                elif not is_terminated:
                    self._file.truncate(offset)
                elif line.strip():
                    raise DataError(f"{self.working_path}, line {line_number}: not a posetk record")
                if not is_terminated:
                    return
                offset += len(line)

    def read_line(self, offset: int, length: int) -> str:
        """Return the record at a location, without its newline."""
        self._file.seek(offset)
        return self._file.read(length).decode().rstrip()

    def append_line(self, line: str) -> tuple[int, int]:
        """Append a whole record or, if writing fails, none of it. Return its offset and length."""
        data = f"{line}\n".encode()
        return self._write_bytes(data), len(data)

    def rewrite(self, spans: Iterable[tuple[int, int]]) -> None:
        """Atomically replace the content with the given (offset, length) spans of it."""
        with (
            write_atomically(self.working_path) as temporary_path,
            temporary_path.open("wb", buffering=_BUFFER_BYTES) as destination,
        ):
            for offset, length in spans:
                self._file.seek(offset)
                destination.write(self._file.read(length))
        self._file.close()
        self._file = self.working_path.open("a+b", buffering=0)
        self._needs_compression = True

    def close(self) -> None:
        """Close the file, and compress it if its name ends in `.gz`."""
        self._file.close()
        if self.working_path == self.path:
            return
        if self._needs_compression:
            with (
                write_atomically(self.path) as temporary_path,
                self.working_path.open("rb") as source,
                temporary_path.open("wb") as file,
                gzip.GzipFile("", "wb", GZIP_LEVEL, file, mtime=0) as destination,
            ):
                shutil.copyfileobj(source, destination, _BUFFER_BYTES)
        self.working_path.unlink()

    def _write_bytes(self, data: bytes) -> int:
        offset = self._file.seek(0, 2)
        self._needs_compression = True
        try:
            while data:
                data = data[self._file.write(data) :]
        except OSError:
            self._file.truncate(offset)
            raise
        return offset

    def _decompress(self) -> None:
        with self.path.open("rb") as file, write_atomically(self.working_path) as temporary_path:
            # Release 0.1.0 wrote uncompressed records under any name.
            self._needs_compression = not file.peek().startswith(_GZIP_MAGIC)
            source = file if self._needs_compression else gzip.GzipFile(fileobj=file)
            with temporary_path.open("wb") as destination:
                try:
                    shutil.copyfileobj(source, destination, _BUFFER_BYTES)
                except (EOFError, gzip.BadGzipFile, zlib.error) as error:
                    raise DataError(f"{self.path}: damaged gzip file: {error}") from None
            shutil.copystat(self.path, temporary_path)


def get_working_path(path: Path) -> Path:
    """Return the uncompressed file that holds the records of `path` while a run is unfinished."""
    if path.suffix.lower() != ".gz":
        return path
    target = path.resolve()
    return target.with_name(f"{target.name}.part")


def _parse_location(line: bytes, offset: int) -> RecordLocation | None:
    """Return the location of the record in `line`, or None if there is none.

    A line with posetk's own layout is not parsed, which would take ten times as long.
    """
    match = _RECORD_START.match(line)
    if match and line.endswith(b"}\n") and line.find(b'{"schema"', 1) < 0:
        literal, frame = match.groups()
        name = literal.decode() if literal.isascii() and b"\\" not in literal else None
        if name is not None:
            is_truncated = line.endswith((b'"truncated": true}\n', b'"truncated":true}\n'))
            frame_index = None if frame is None else int(frame)
            return RecordLocation(offset, len(line), name, frame_index, False, is_truncated)
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return None
    if not isinstance(record, dict) or not isinstance(record.get("image"), str):
        return None
    frame = record.get("frame")
    if not isinstance(frame, int | None):
        return None
    # Release 0.1.0 wrote `"error": ""` for an image that did not fit in memory.
    has_error = record.get("error") is not None
    is_truncated = bool(record.get("truncated"))
    return RecordLocation(offset, len(line), record["image"], frame, has_error, is_truncated)
