"""Decides which inputs are done, and which records are stale. It changes no file.

An input is done if its file is unchanged and its records are complete. Resuming, retrying and
rerunning a replaced image are all the same step: drop the stale records of every listed input that
is not done, and process it.
"""

# `os.path` is several times faster than `pathlib`.
# ruff: noqa: PTH113, PTH116

import os
from collections.abc import Iterable

from posetk.runner.file_identity import get_signature
from posetk.runner.inputs import InputFile, is_video
from posetk.runner.jobs import FrameRange
from posetk.runner.state import InputRow, RunState, digest_input


def plan_inputs(state: RunState, inputs: Iterable[InputFile], frame_range: FrameRange) -> None:
    """Decide which of `inputs` are done, and which records are stale."""
    execute = state.store.execute
    execute("CREATE TABLE listed (sequence INTEGER PRIMARY KEY, name, key, signature, error)")
    state.store.execute_many(
        "INSERT INTO listed VALUES (?, ?, ?, ?, ?)",
        (
            (sequence, os.fsencode(name), state.keys.get_key(name), signature, error)
            for sequence, (name, signature, error) in enumerate(inputs)
        ),
    )
    # One query settles the usual case of a large run: an untouched image with one good record.
    execute(
        "INSERT INTO plan SELECT sequence, inputs.name, listed.name, NULL, TRUE"
        " FROM listed CROSS JOIN inputs USING (key, signature) WHERE (SELECT count(*) = 1 AND"
        " frame IS NULL AND NOT has_error FROM records WHERE records.name = inputs.name)"
    )
    first_position = state.store.get_value("SELECT ifnull(max(position) + 1, 0) FROM inputs")
    for sequence, path, key, signature, error in execute(
        "SELECT * FROM listed WHERE sequence NOT IN (SELECT sequence FROM plan)"
    ):
        input_file = InputFile(os.fsdecode(path), signature, error)
        row = _find_input(state, input_file.name, key)
        if row is None:
            name = _insert_input(state, input_file, key, first_position + sequence)
            is_done = False
        else:
            name = row.name
            is_done = _update_input(state, row, input_file, frame_range)
        execute("INSERT INTO plan VALUES (?, ?, ?, ?, ?)", (sequence, name, path, error, is_done))
    execute("DROP TABLE listed")
    _plan_unlisted_inputs(state)


def adopt_records(state: RunState) -> None:
    """Create the rows for records that have none, such as those written by release 0.1.0.

    A file is taken as unchanged if it is no newer than the journal. Videos were processed one
    after another, so only the last can be incomplete.
    """
    journal_mtime_ns = state.journal.initial_mtime_ns
    last_offset = state.store.get_value("SELECT max(offset) FROM records")
    first_position = state.store.get_value("SELECT ifnull(max(position) + 1, 0) FROM inputs")
    unknown_inputs = state.store.execute(
        "SELECT name, count(*), max(offset) FROM records"
        " WHERE name NOT IN (SELECT name FROM inputs) GROUP BY name ORDER BY min(offset)"
    )
    for position, (name, count, max_offset) in enumerate(unknown_inputs, first_position):
        try:
            status = os.stat(name)
        except (OSError, ValueError):
            status = None
        is_unchanged = status is not None and status.st_mtime_ns <= journal_mtime_ns
        row = InputRow(
            name,
            state.keys.get_key(os.fsdecode(name)),
            position,
            signature=get_signature(status) if status and is_unchanged else None,
            digest=None,
            record_count=None if max_offset == last_offset else count,
        )
        inserted = state.store.execute("INSERT OR IGNORE INTO inputs VALUES (?,?,?,?,?,?)", row)
        if not inserted.rowcount:
            # The same file already has records under another spelling.
            state.drop_records(name)


def _find_input(state: RunState, name: str, key: bytes) -> InputRow | None:
    """Return the row with `key`, or else the row with `name` if its own file is gone."""
    values = state.store.execute("SELECT * FROM inputs WHERE key = ?", [key]).fetchone()
    if values is not None:
        return InputRow(*values)
    old_key = state.store.get_value(
        "SELECT key FROM inputs WHERE name = ? AND name NOT IN (SELECT name FROM plan)",
        [os.fsencode(name)],
    )
    if old_key is None or os.path.lexists(state.keys.get_path(old_key)):
        return None
    state.store.execute("UPDATE inputs SET key = ? WHERE key = ?", (key, old_key))
    return state.get_input(os.fsencode(name))


def _insert_input(state: RunState, input_file: InputFile, key: bytes, position: int) -> bytes:
    """Add a row and return its name, which is absolute if another file has the given one."""
    name = os.fsencode(input_file.name)
    if state.store.get_value("SELECT 1 FROM inputs WHERE name = ?", [name]):
        name = os.fsencode(state.keys.get_path(key))
    row = InputRow(name, key, position, input_file.signature, None, None)
    state.store.execute("INSERT INTO inputs VALUES (?, ?, ?, ?, ?, ?)", row)
    state.invalidate_overlays(name)
    return name


def _update_input(
    state: RunState, row: InputRow, input_file: InputFile, frame_range: FrameRange
) -> bool:
    """Drop the stale records of a listed input, and return whether it is done."""
    count, success_count, first_success_offset = state.store.execute(
        "SELECT count(*), count(*) FILTER (WHERE NOT has_error),"
        " min(offset) FILTER (WHERE NOT has_error) FROM records WHERE name = ?",
        [row.name],
    ).fetchone()
    if success_count and input_file.error is not None:
        # A file that is unavailable now, as on an unmounted drive, keeps its results.
        return True
    is_unchanged = bool(success_count) and (
        row.signature == input_file.signature
        or (row.digest is not None and row.digest == digest_input(input_file.name))
    )
    if not is_unchanged:
        state.drop_records(row.name)
        state.store.execute(
            "UPDATE inputs SET signature = ?, digest = NULL, record_count = NULL WHERE name = ?",
            (input_file.signature, row.name),
        )
        return False
    if row.signature != input_file.signature:
        state.store.execute(
            "UPDATE inputs SET signature = ? WHERE name = ?", (input_file.signature, row.name)
        )
    if is_video(input_file.name):
        return _trim_video_records(state, row, frame_range) == row.record_count
    if count > 1:
        state.drop_records(row.name, "offset != ?", first_success_offset)
    return True


def _trim_video_records(state: RunState, row: InputRow, frame_range: FrameRange) -> int:
    """Keep a video's consecutive records up to its last good frame, and return their number."""
    kept_count = 0
    last_kept_offset = -1
    records = state.store.execute(
        "SELECT offset, frame, has_error FROM records WHERE name = ? ORDER BY offset",
        [row.name],
    )
    for index, (offset, frame, has_error) in enumerate(records):
        if frame != frame_range.start + index * frame_range.stride:
            break
        if not has_error:
            kept_count = index + 1
            last_kept_offset = offset
    records.close()
    state.drop_records(row.name, "offset > ?", last_kept_offset)
    return kept_count


def _plan_unlisted_inputs(state: RunState) -> None:
    """Keep the records of inputs that are not listed now, except errors about missing files.

    If no such record remains, the journal takes the order of the listed inputs.
    """
    failed_inputs = state.store.execute(
        "SELECT name, key FROM inputs WHERE name NOT IN (SELECT name FROM plan)"
        " AND (SELECT min(has_error) FROM records WHERE records.name = inputs.name)"
    )
    for name, key in failed_inputs.fetchall():
        if not os.path.isfile(state.keys.get_path(key)):
            state.drop_records(name)
            state.store.execute("DELETE FROM inputs WHERE name = ?", [name])
    if state.store.get_value("SELECT (SELECT count(*) FROM inputs) = count(*) FROM plan"):
        state.store.execute(
            "UPDATE inputs SET position = sequence FROM plan"
            " WHERE plan.name = inputs.name AND position != sequence"
        )
