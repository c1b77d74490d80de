"""The policy for an output that may already exist: start, resume, overwrite or reject."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from posetk.errors import ConfigError, DataError
from posetk.runner.destination import Destination, get_state_path, lock_journal
from posetk.runner.file_identity import PathKeys
from posetk.runner.inputs import InputList
from posetk.runner.journal import Journal
from posetk.runner.manifest import (
    find_manifest_path,
    is_upgrade,
    merge_manifests,
    read_resumable_manifest,
    write_manifest,
)
from posetk.runner.messages import print_message
from posetk.runner.planning import adopt_records, plan_inputs
from posetk.runner.request import RunRequest
from posetk.runner.state import RunState
from posetk.runner.state_store import StateStore

if TYPE_CHECKING:
    from posetk.runner.conversion import Conversion


@contextmanager
def open_run_state(
    request: RunRequest,
    destination: Destination,
    inputs: InputList,
    manifest: dict[str, Any],
    conversion: Conversion | None,
) -> Iterator[RunState]:
    """Lock the destination's journal, and yield its state with `inputs` planned.

    A destination without a journal gets a temporary one.

    Raises:
        ConfigError: The run would lose existing work. No output has been changed.
    """
    with ExitStack() as exit_stack:
        journal_path = destination.journal_path
        if journal_path is None:
            journal_path = Path(exit_stack.enter_context(TemporaryDirectory()), "results.jsonl")
        else:
            # Checking before the lock too keeps a rejected run from creating the lock file.
            _check_existing_output(request, destination, inputs)
            journal_path.resolve().parent.mkdir(parents=True, exist_ok=True)
            exit_stack.enter_context(lock_journal(journal_path))
            _check_existing_output(request, destination, inputs)

        is_resuming = request.resume and destination.has_records()
        if is_resuming:
            stored_manifest = read_resumable_manifest(journal_path, manifest, request.plugins)
        state = exit_stack.enter_context(_load_state(journal_path, is_resuming, conversion))
        plan_inputs(state, inputs, request.frame_range)
        if conversion is not None and state.has_changes():
            conversion.check_replaceable(state)
        state.apply_plan()

        if is_resuming:
            manifest = _continue_manifest(stored_manifest, manifest, state)
        write_manifest(journal_path, manifest)
        yield state


def _check_existing_output(
    request: RunRequest, destination: Destination, inputs: InputList
) -> None:
    existing_path = destination.find_existing_output()
    if existing_path is None:
        return
    if inputs.error_count == len(inputs):
        name, _, reason = next(iter(inputs))
        raise ConfigError(f"no input was found ({name}: {reason}); {existing_path} is unchanged")
    if request.overwrite:
        return
    if not request.resume:
        raise ConfigError(
            f"{existing_path} exists; add --resume to continue it, or --overwrite to replace it"
        )
    assert destination.journal_path is not None
    if not destination.has_records() and find_manifest_path(destination.journal_path) is None:
        raise ConfigError(
            f"cannot resume {existing_path}: its records, {destination.journal_path}, are missing; "
            "add --overwrite to replace it"
        )


@contextmanager
def _load_state(
    journal_path: Path, is_resuming: bool, conversion: Conversion | None
) -> Iterator[RunState]:
    """Yield the stored state, without its records unless `is_resuming`."""
    state_path = get_state_path(journal_path)
    try:
        store = StateStore(state_path)
    except DataError:
        if is_resuming:
            raise
        state_path.unlink()
        store = StateStore(state_path)
    # Without a state file, only the old records tell which exported files are posetk's.
    needs_records = is_resuming or (conversion is not None and not state_path.exists())
    with closing(store), closing(Journal(journal_path, needs_records)) as journal:
        state = RunState(journal, store, PathKeys(state_path.parent))
        with suppress(*(() if is_resuming else (DataError,))):
            if needs_records:
                state.load_records()
                adopt_records(state)
            if conversion is not None and state.get_record_count():
                conversion.adopt_existing_files(state)
        if not is_resuming:
            state.clear_records()
        yield state


def _continue_manifest(
    stored: dict[str, Any], current: dict[str, Any], state: RunState
) -> dict[str, Any]:
    if not is_upgrade(stored, current) or not state.get_pending_count():
        return stored
    record_count = state.get_record_count()
    print_message(
        f"{state.journal.path} was begun by another version of posetk, whose models may differ. "
        f"Its {record_count} records are kept; use --overwrite instead of --resume to redo them."
    )
    return merge_manifests(stored, current, record_count)
