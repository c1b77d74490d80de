"""The model of a run's state: which input file gave which records.

The journal says which records exist, and the `inputs` table says which version of which file each
name stands for. An `inputs` row is persisted before its file is read, and a stale record leaves the
journal before its row changes, so the two agree wherever a run is killed.
"""

import os
from collections.abc import Collection, Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from posetk.runner.file_identity import PathKeys
from posetk.runner.inputs import LazyPaths, is_video
from posetk.runner.jobs import JobResult
from posetk.runner.journal import Journal
from posetk.runner.provenance import compute_digest
from posetk.runner.state_store import StateStore
from posetk.runner.summary import RunSummary

_SPELLINGS_QUERY = "SELECT name, key, plan.path FROM inputs LEFT JOIN plan USING (name)"


class PlannedInput(NamedTuple):
    """A listed input, and whether it still needs processing."""

    name: str
    """The `image` of its records, which is its spelling in the run that first listed it."""
    path: str
    """A spelling that is valid from the working directory; `name` if that is."""
    error: str | None
    is_done: bool


class InputRow(NamedTuple):
    """A row of the `inputs` table, whose schema in `state_store` describes the columns."""

    name: bytes
    key: bytes
    position: int
    signature: str | None
    digest: str | None
    record_count: int | None


class RunState:
    """The inputs and records of the run whose results are in `journal`.

    Call `load_records` or `clear_records`, `planning.plan_inputs`, `apply_plan`, `add_record` for
    each new record, and last `sort_records`.
    """

    def __init__(self, journal: Journal, store: StateStore, keys: PathKeys) -> None:
        self.journal = journal
        self.store = store
        self.keys = keys
        self._dropped_count = 0
        store.execute(
            "CREATE TABLE records (offset INTEGER PRIMARY KEY, length INTEGER, name BLOB,"
            " frame INTEGER, has_error INTEGER, is_truncated INTEGER)"
        )
        store.execute("CREATE INDEX records_by_name ON records (name)")
        store.execute(
            "CREATE TABLE plan (sequence INTEGER PRIMARY KEY, name BLOB UNIQUE, path BLOB,"
            " error TEXT, is_done INTEGER)"
        )

    def load_records(self) -> None:
        """Index the journal, and forget the inputs that have no record in it."""
        self.store.execute_many(
            "INSERT INTO records VALUES (?, ?, ?, ?, ?, ?)",
            (
                (offset, length, os.fsencode(name), frame, has_error, is_truncated)
                for offset, length, name, frame, has_error, is_truncated in (
                    self.journal.scan_records()
                )
            ),
        )
        self.store.execute("DELETE FROM inputs WHERE name NOT IN (SELECT name FROM records)")

    def clear_records(self) -> None:
        """Empty the journal, for a run from scratch. The outputs that posetk wrote stay known."""
        self.journal.clear()
        self.store.execute("DELETE FROM records")
        self.store.execute("DELETE FROM inputs")
        self.store.execute("UPDATE overlays SET is_current = 0")
        self._dropped_count = 0

    def apply_plan(self) -> None:
        """Remove the stale records from the journal, and persist the inputs."""
        if self._dropped_count:
            self._rewrite_journal()
        self.store.save()

    def get_pending_count(self) -> int:
        """Return the number of listed inputs that are not done."""
        return self.store.get_value("SELECT count(*) FROM plan WHERE NOT is_done")

    def get_record_count(self) -> int:
        """Return the number of records."""
        return self.store.get_value("SELECT count(*) FROM records")

    def has_changes(self) -> bool:
        """Return whether the plan adds or drops any record."""
        return bool(self._dropped_count or self.get_pending_count())

    def iter_plan(self, include_done: bool) -> Iterator[PlannedInput]:
        """Yield the listed inputs in order."""
        rows = self.store.execute(
            "SELECT name, path, error, is_done FROM plan WHERE ? OR NOT is_done ORDER BY sequence",
            [include_done],
        )
        for encoded_name, encoded_path, error, is_done in rows:
            name = os.fsdecode(encoded_name)
            path = os.fsdecode(encoded_path)
            if path != name and self.keys.get_key(name) == self.keys.get_key(path):
                path = name
            yield PlannedInput(name, path, error, bool(is_done))

    def has_records(self, name: str) -> bool:
        """Return whether the input `name` has any record."""
        query = "SELECT 1 FROM records WHERE name = ?"
        return bool(self.store.get_value(query, [os.fsencode(name)]))

    def iter_stored_lines(self, name: str) -> Iterator[str]:
        """Yield the records that an input has when iteration starts."""
        end_offset = self.journal.working_path.stat().st_size
        rows = self.store.execute(
            "SELECT offset, length FROM records WHERE name = ? AND offset < ? ORDER BY offset",
            (os.fsencode(name), end_offset),
        )
        return (self.journal.read_line(offset, length) for offset, length in rows)

    def get_input_path(self, name: str) -> str:
        """Return the path under which the input `name` is exported."""
        query = f"{_SPELLINGS_QUERY} WHERE name = ?"
        row = self.store.execute(query, [os.fsencode(name)]).fetchone()
        return name if row is None else self._choose_spelling(*row)

    def get_input_paths(self) -> Collection[str]:
        """Return a lazy collection of `get_input_path` for every input, in journal order."""

        def iter_paths() -> Iterator[str]:
            rows = self.store.execute(f"{_SPELLINGS_QUERY} ORDER BY position")
            return (self._choose_spelling(*row) for row in rows)

        return LazyPaths(iter_paths, self.store.get_value("SELECT count(*) FROM inputs"))

    def add_record(self, result: JobResult) -> None:
        """Append a record to the journal."""
        name = os.fsencode(result.name)
        if result.input_digest is not None:
            self.store.put_row("inputs", self.get_input(name)._replace(digest=result.input_digest))
        offset, length = self.journal.append_line(result.line)
        self.store.execute(
            "INSERT INTO records VALUES (?, ?, ?, ?, ?, ?)",
            (offset, length, name, result.frame, result.error is not None, result.is_truncated),
        )

    def start_video(self, planned: PlannedInput) -> None:
        """Record the digest of a video, before its first frame is read."""
        row = self.get_input(os.fsencode(planned.name))
        if row.digest is None:
            self.store.put_row("inputs", row._replace(digest=digest_input(planned.path)))

    def finish_video(self, name: str) -> None:
        """Record that a video has been read to its end."""
        row = self.get_input(os.fsencode(name))
        count = self.store.get_value("SELECT count(*) FROM records WHERE name = ?", [row.name])
        self.store.put_row("inputs", row._replace(record_count=count))

    def sort_records(self) -> None:
        """Restore input order, which retried, replaced and added inputs may have broken."""
        positions = self.store.execute(
            "SELECT position FROM records CROSS JOIN inputs USING (name) ORDER BY offset"
        )
        is_sorted = all(previous <= current for previous, current in pairwise(positions))
        positions.close()
        if not is_sorted:
            self._rewrite_journal()

    def count_stored_records(self, summary: RunSummary) -> None:
        """Add the journal's records to `summary`, as results of an earlier run."""
        rows = self.store.execute(
            "SELECT name, count(*), count(frame), sum(has_error), sum(is_truncated)"
            " FROM records GROUP BY name"
        )
        for name, record_count, frame_count, error_count, truncated_count in rows:
            if is_video(os.fsdecode(name)):
                summary.video_names.add(os.fsdecode(name))
                summary.frame_count += frame_count
            else:
                summary.image_count += record_count
            summary.stored_count += record_count
            summary.failed_count += error_count
            summary.truncated_count += truncated_count

    def get_input(self, name: bytes) -> InputRow:
        """Return the row of the input `name`."""
        rows = self.store.execute("SELECT * FROM inputs WHERE name = ?", [name])
        return InputRow(*rows.fetchone())

    def drop_records(self, name: bytes, condition: str = "1", *parameters: object) -> None:
        """Mark an input's records that meet the SQL `condition` for removal by `apply_plan`."""
        query = f"DELETE FROM records WHERE name = ? AND {condition}"
        if dropped_count := self.store.execute(query, (name, *parameters)).rowcount:
            self._dropped_count += dropped_count
            self.invalidate_overlays(name)

    def invalidate_overlays(self, name: bytes) -> None:
        """Mark the overlays of an input as outdated."""
        self.store.execute("UPDATE overlays SET is_current = 0 WHERE name = ?", [name])

    def _rewrite_journal(self) -> None:
        """Replace the journal with the indexed records, in input order."""
        execute = self.store.execute
        execute(
            "CREATE TABLE sorted_records AS SELECT records.* FROM inputs JOIN records USING (name)"
            " ORDER BY position, offset"
        )
        self.journal.rewrite(execute("SELECT offset, length FROM sorted_records ORDER BY rowid"))
        execute("DELETE FROM records")
        execute(
            "INSERT INTO records SELECT sum(length) OVER (ORDER BY rowid) - length, length, name,"
            " frame, has_error, is_truncated FROM sorted_records"
        )
        execute("DROP TABLE sorted_records")

    def _choose_spelling(self, stored_name: bytes, key: bytes, listed_path: bytes | None) -> str:
        """Return the stored name, unless it is invalid from here or passes through other links.

        Label files are named relative to the listed directories, without resolving links.
        """
        name = os.fsdecode(stored_name)
        if listed_path is not None:
            path = os.fsdecode(listed_path)
            return name if name == path or Path(name).absolute() == Path(path).absolute() else path
        if self.keys.get_key(name) == key:
            return name
        path = self.keys.get_path(key)
        return path if os.path.lexists(path) else name


def digest_input(path: str) -> str | None:
    """Return the digest of a file, or None if it cannot be read, which processing it reports."""
    try:
        return compute_digest([Path(path)])
    except OSError:
        return None
