"""The interface of exporters, which name output files and produce their text, but write nothing."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from posetk.errors import ConfigError
from posetk.result import Result
from posetk.structures.pose import Skeleton


@dataclass(frozen=True)
class ExportOptions:
    """What an exporter knows before the run starts.

    Attributes:
        skeleton: The pipeline's skeleton.
        output_path: The output file or directory, or None for stdout.
        input_paths: Every image and video that has or will have a record, as in `Result.image`.
        input_directories: The inputs that were given as directories.
        annotations_path: A COCO file that supplies image ids, the category id and the joint order.
        angles: Whether people have `angles`.
    """

    skeleton: Skeleton
    output_path: Path | None
    input_paths: Collection[str]
    input_directories: Sequence[str] = ()
    annotations_path: Path | None = None
    angles: bool = False


@dataclass(frozen=True)
class ExportFile:
    """One output file.

    Attributes:
        path: Where to write it, or None for stdout.
        chunks: Its text, to be written without newline translation.
        encoding: The text encoding.
        image: The input that it describes, if it describes one image or frame.
        frame: The frame's index, if that input is a video.
    """

    path: Path | None
    chunks: Iterable[str]
    encoding: str = "utf-8"
    image: str | None = None
    frame: int | None = None


class Exporter(ABC):
    """Converts the records of one run to an output format.

    Attributes:
        options: The run's description.
        notes: Messages for the user; complete once every file has been consumed.
    """

    name: ClassVar[str]
    """The value of `--format`."""

    def __init__(self, options: ExportOptions) -> None:
        self.options = options
        self.notes: list[str] = []

    @property
    def companion_paths(self) -> list[Path]:
        """The files that are written outside `output_path`."""
        return []

    @abstractmethod
    def iter_files(self, records: Iterable[Result]) -> Iterator[ExportFile]:
        """Yield the output files in one pass over `records`. Consume each before the next."""

    def _iter_successes(self, records: Iterable[Result]) -> Iterator[Result]:
        """Drop error records, and note what a format without errors and `sides` cannot express."""
        failure_count = 0
        has_image_sides = False
        for result in records:
            if result.error is None:
                has_image_sides |= result.sides == "image"
                yield result
            else:
                failure_count += 1
        if has_image_sides:
            self.notes.append(
                "This config reports the image's sides, as if each person faced the camera. Tools "
                f"that read the {self.name} format will take left and right as the person's own."
            )
        if failure_count:
            self.notes.append(f"Failed inputs left out of the {self.name} export: {failure_count}")


class DirectoryExporter(Exporter):
    """An exporter that writes a file for each image into `output_directory`."""

    def __init__(self, options: ExportOptions) -> None:
        super().__init__(options)
        if options.output_path is None:
            raise ConfigError(f"--format {self.name} writes a directory, so it needs --out")
        self.output_directory = options.output_path
