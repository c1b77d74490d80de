"""Converts a run's journal to the format of `--format`."""

import json
from collections.abc import Collection, Iterator
from itertools import chain

from posetk.errors import ConfigError
from posetk.formats.base import Exporter, ExportFile, ExportOptions
from posetk.formats.exporting import create_exporter
from posetk.formats.jsonl import read_jsonl
from posetk.result import Result
from posetk.runner.destination import Destination
from posetk.runner.export import ExportWriter, write_content
from posetk.runner.file_identity import get_inode, get_signature
from posetk.runner.inputs import InputList
from posetk.runner.messages import print_message
from posetk.runner.provenance import compute_digest
from posetk.runner.released_exports import iter_released_files
from posetk.runner.request import RunRequest
from posetk.runner.state import RunState
from posetk.runner.summary import RunSummary, format_count
from posetk.structures.pose import Skeleton


class Conversion:
    """The export of a run. Creating it validates the format's options, and writes nothing.

    Attributes:
        companion_paths: The files that the export writes beside `--out`.
    """

    def __init__(
        self, request: RunRequest, destination: Destination, inputs: InputList, skeleton: Skeleton
    ) -> None:
        self._request = request
        self._destination = destination
        self._inputs = inputs
        self._skeleton = skeleton
        # A pipe or a device gets no companion files, like stdout.
        self._output_path = destination.journal_path and destination.output_path
        self._exporter = self._create_exporter(inputs.get_names())
        self.companion_paths = self._exporter.companion_paths

    def adopt_existing_files(self, state: RunState) -> None:
        """Recognize the unedited files of an export that `state` has no record of."""
        if self._output_path is None:
            return
        released_files = iter_released_files(
            self._destination.format_name,
            lambda: read_jsonl(state.journal.working_path),
            self._skeleton,
            self._output_path,
        )
        self._create_writer(state).adopt_files(
            lambda: chain(released_files, self._iter_files(state))
        )

    def check_replaceable(self, state: RunState) -> None:
        """Raise ConfigError if `--out` is one file, and it changed since posetk wrote it."""
        if self._output_path and self._create_writer(state).is_protected(self._output_path):
            raise ConfigError(
                f"{self._output_path} changed since posetk wrote it; move it "
                "away, or add --overwrite to --resume to keep the records and replace this file"
            )

    def write_export(self, state: RunState, summary: RunSummary) -> None:
        """Export the records of `state`, and add the files that fail to `summary`."""
        if self._output_path is None:
            for file in self._iter_files(state):
                write_content(file, self._destination.output_path, "ab")
        else:
            self._update_files(state, summary)
        for note in self._exporter.notes:
            print_message(note)

    def _update_files(self, state: RunState, summary: RunSummary) -> None:
        writer = self._create_writer(state)
        fingerprint = self._compute_fingerprint(state)
        if not self._request.overwrite and writer.is_current(fingerprint):
            return
        writer.write_files(lambda: self._iter_files(state), fingerprint)
        for image, reason in writer.failures:
            print_message(f"{image!r}: {reason}")
        summary.failed_count += len(writer.failures)
        if writer.kept_count:
            print_message(
                f"Kept {format_count(writer.kept_count, 'file')} that posetk did not write or that "
                f"changed since, such as {writer.first_kept_path}"
            )
        if writer.first_kept_path == self._output_path and state.has_changes():
            # The file was edited during the run, so the new records are only in the journal.
            summary.failed_count += 1

    def _iter_files(self, state: RunState) -> Iterator[ExportFile]:
        self._exporter = self._create_exporter(state.get_input_paths())
        return self._exporter.iter_files(_iter_results(state))

    def _create_exporter(self, input_paths: Collection[str]) -> Exporter:
        options = ExportOptions(
            skeleton=self._skeleton,
            output_path=self._output_path,
            input_paths=input_paths,
            input_directories=self._inputs.directories,
            annotations_path=self._request.annotations_path,
            angles=self._request.angles,
        )
        return create_exporter(self._destination.format_name, options)

    def _create_writer(self, state: RunState) -> ExportWriter:
        assert self._output_path is not None
        protected_inodes = list(map(get_inode, self._request.list_auxiliary_paths()))
        protected_inodes.append(self._inputs.get_stdin_inode())
        return ExportWriter(state, self._output_path, self._request.overwrite, protected_inodes)

    def _compute_fingerprint(self, state: RunState) -> str:
        """Return a value that changes whenever the export's content may."""
        annotations_path = self._request.annotations_path
        return json.dumps(
            [
                self._destination.format_name,
                get_signature(state.journal.working_path.stat()),
                annotations_path and compute_digest([annotations_path]),
                [state.keys.get_key(f"{path}/").hex() for path in self._inputs.directories],
            ]
        )


def _iter_results(state: RunState) -> Iterator[Result]:
    """Yield the journal's records, each with an `image` that is valid from the working directory."""
    for result in read_jsonl(state.journal.working_path):
        result.image = state.get_input_path(str(result.image))
        yield result
