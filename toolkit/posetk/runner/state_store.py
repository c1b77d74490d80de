"""The tables of a run's state: queried in a temporary database, and persisted as a text log.

The log is `RESULTS.run.state`. Its first line is `{"format": 1}`, and every other line is a JSON
array of a table's name and one row, which replaces any earlier row with the same primary key.
Unlike a database file, it is safe on a network file system and readable after a kill.
"""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from io import FileIO
from itertools import groupby
from pathlib import Path
from typing import Any, TextIO

from posetk.errors import DataError
from posetk.io.atomic import write_atomically

STATE_FORMAT = 1

# Paths are BLOBs because a file name need not be valid UTF-8. A `key` is from `PathKeys`.
_SCHEMA = """
CREATE TABLE inputs (
    name BLOB PRIMARY KEY,  -- The `image` of its records.
    key BLOB UNIQUE,
    position INTEGER,       -- Its order in the journal.
    signature TEXT,         -- Of the file, taken before it was read.
    digest TEXT,            -- Of the content that was read.
    record_count INTEGER    -- Of a video that was read to its end.
);
CREATE TABLE overlays (
    key BLOB PRIMARY KEY,
    name BLOB,
    digest TEXT,            -- Of the content that posetk wrote; NULL while it is being redrawn.
    is_current INTEGER      -- Whether it shows the records that are in the journal.
);
CREATE INDEX overlays_by_name ON overlays (name);
CREATE TABLE exports (
    key BLOB,
    digest TEXT,            -- Of content that posetk wrote, or was about to write.
    image_key BLOB,         -- With `frame`, the input of a per-image label file.
    frame INTEGER,
    PRIMARY KEY (key, digest)
);
CREATE INDEX exports_by_image ON exports (image_key, frame);
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT);
"""
_READ_SIZE = 1 << 18
"""The characters of the log that are parsed at a time."""
_TABLES = ("inputs", "overlays", "exports", "settings")
_encode_line = json.JSONEncoder(default=os.fsdecode, separators=(",", ":")).encode


class StateStore:
    """Loads the log at `path`, if there is one. Memory does not grow with the tables.

    A change made with `execute` is persisted by the next `save`; one made with `put_row`, at once.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._log: FileIO | None = None
        self._database = sqlite3.connect("")
        self._database.executescript(_SCHEMA)
        self.execute = self._database.execute
        self.execute_many = self._database.executemany
        if path.exists():
            self._load()

    def get_value(self, query: str, parameters: Sequence[object] = ()) -> Any:
        """Return the first column of a query's first row, or None if it has no row."""
        row = self.execute(query, parameters).fetchone()
        return None if row is None else row[0]

    def put_row(self, table: str, row: Sequence[object]) -> None:
        """Insert or replace a row, and append it to the log. `save` must have been called."""
        assert self._log is not None
        self.execute(_get_insert_statement(table, len(row)), row)
        data = f"{_encode_line([table, *row])}\n".encode()
        while data:
            data = data[self._log.write(data) :]

    def save(self) -> None:
        """Atomically replace the log with the current rows."""
        with write_atomically(self._path) as temporary_path, temporary_path.open("w") as file:
            print(_encode_line({"format": STATE_FORMAT}), file=file)
            for table in _TABLES:
                rows = self.execute(f"SELECT '{table}', * FROM {table}")
                file.writelines(f"{_encode_line(row)}\n" for row in rows)
        if self._log is not None:
            self._log.close()
        self._log = self._path.open("ab", buffering=0)

    def close(self) -> None:
        """Close the log, and delete the temporary database."""
        if self._log is not None:
            self._log.close()
        self._database.close()

    def _load(self) -> None:
        try:
            with self._path.open(encoding="ascii") as file:
                entries = _iter_entries(file)
                version = next(entries, {"format": STATE_FORMAT})["format"]
                if version > STATE_FORMAT:
                    raise DataError(f"{self._path}: format {version} needs a newer posetk")
                for table, rows in groupby(entries, key=lambda entry: entry[0]):
                    if table not in _TABLES:
                        raise ValueError(f"unknown table {table!r}")
                    types = [row[2] for row in self.execute(f"PRAGMA table_info({table})")]
                    self.execute_many(
                        _get_insert_statement(table, len(types)),
                        _decode_rows(rows, types),
                    )
        except (ValueError, TypeError, LookupError, sqlite3.ProgrammingError) as error:
            raise DataError(
                f"{self._path} is damaged ({error}); delete it to continue from the records alone"
            ) from None


def _get_insert_statement(table: str, column_count: int) -> str:
    return f"INSERT OR REPLACE INTO {table} VALUES ({','.join('?' * column_count)})"


def _iter_entries(file: TextIO) -> Iterator[Any]:
    """Parse the log's lines, except the partial last one that a kill may leave."""
    while lines := file.readlines(_READ_SIZE):
        yield from json.loads("[" + ",".join(line for line in lines if line.endswith("\n")) + "]")


def _decode_rows(entries: Iterable[list[Any]], types: Sequence[str]) -> Iterator[list[Any]]:
    blob_indices = [index for index, column_type in enumerate(types) if column_type == "BLOB"]
    for _, *row in entries:
        for index in blob_indices:
            if row[index] is not None:
                row[index] = os.fsencode(row[index])
        yield row
