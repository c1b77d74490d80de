"""The arguments of one `posetk run`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from posetk.runner.jobs import ALL_FRAMES, FrameRange
from posetk.structures.scene import Box


@dataclass(frozen=True, kw_only=True)
class RunRequest:
    """The parsed command line. docs/running.md describes each option."""

    config: str
    inputs: Sequence[str]
    overrides: Sequence[str] = ()
    plugins: Sequence[Path] = ()

    person_height: float | None = None
    boxes: Sequence[Box] | None = None
    boxes_path: Path | None = None
    min_score: float | None = None
    angles: bool = False
    track: bool = True
    frame_range: FrameRange = ALL_FRAMES

    output_path: Path | None = None
    format_name: str | None = None
    annotations_path: Path | None = None
    overlay_directory: Path | None = None
    resume: bool = False
    overwrite: bool = False

    worker_count: int | None = None
    scheduler: str | None = None

    def list_auxiliary_paths(self) -> list[Path]:
        """Return the files other than images and videos that the command line names as inputs."""
        paths = [Path(self.config), *self.plugins, self.boxes_path, self.annotations_path]
        return [path for path in paths if path is not None]
