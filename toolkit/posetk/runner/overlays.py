"""The names of overlays, and which of them a run must draw."""

# `os.path` is several times faster than `pathlib`, and `abspath` keeps symbolic links.
# ruff: noqa: PTH100

import hashlib
import os
from pathlib import Path

from posetk.runner.inputs import is_video
from posetk.runner.provenance import compute_digest
from posetk.runner.state import PlannedInput, RunState

_MAX_STEM_LENGTH = 50
_HASH_LENGTH = 12


def get_overlay_path(directory: Path, input_path: str) -> Path:
    """Return `STEM-HASH.overlay.jpg` or `.mp4`; the hash of the whole path makes it unique."""
    path_hash = hashlib.sha256(os.fsencode(os.path.abspath(input_path))).hexdigest()
    stem = Path(input_path).stem[:_MAX_STEM_LENGTH]
    suffix = ".mp4" if is_video(input_path) else ".jpg"
    return directory.absolute() / f"{stem}-{path_hash[:_HASH_LENGTH]}.overlay{suffix}"


class OverlayDirectory:
    """The overlays of a run in `directory`.

    Args:
        directory: Created if it is missing.
        state: Remembers what was drawn; with None, every overlay is drawn.
        overwrite: Whether to replace an overlay that changed since posetk wrote it.

    Attributes:
        kept_count: The number of outdated overlays that were kept because they had been edited.
    """

    def __init__(self, directory: Path, state: RunState | None, overwrite: bool) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self.kept_count = 0
        self._directory = directory
        self._state = state
        self._overwrite = overwrite

    def claim_path(self, planned: PlannedInput) -> Path | None:
        """Return the path at which to draw an input's overlay, or None if it must not be drawn."""
        path = get_overlay_path(self._directory, planned.path)
        if self._state is None:
            return path
        store = self._state.store
        key = self._state.keys.get_key(path)
        row = store.execute("SELECT digest, is_current FROM overlays WHERE key = ?", [key])
        digest, is_current = row.fetchone() or (None, False)
        if digest is not None and path.exists():
            if is_current and planned.is_done:
                return None
            if not self._overwrite and digest != compute_digest([path]):
                self.kept_count += 1
                return None
        if digest is not None:
            store.put_row("overlays", (key, os.fsencode(planned.name), None, False))
        return path

    def add_overlay(self, name: str, path: Path, digest: str) -> None:
        """Record that the overlay of the input `name` was written."""
        if self._state is not None:
            key = self._state.keys.get_key(path)
            self._state.store.put_row("overlays", (key, os.fsencode(name), digest, True))
