"""The results for a dataset's images as flat arrays, which take 350 bytes for each person."""

from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import nan
from typing import NamedTuple

import numpy as np

from posetk.datasets import Dataset, Example
from posetk.datasets.buffy import STICK_NAMES
from posetk.datasets.joints import COCO_JOINTS, find_joint_indices
from posetk.errors import DataError, PhotoError
from posetk.formats.paths import ImagePathIndex
from posetk.io.images import open_image
from posetk.ops.boxes import xywh_to_corners
from posetk.result import Result
from posetk.structures.person import Person
from posetk.structures.pose import Skeleton
from posetk.typing import FloatArray, IntArray

_SIZE_TOLERANCE_PIXELS = 2
_SIZE_PROBE_COUNT = 20


class Stickman(NamedTuple):
    """A person in the Buffy kit's format: (6, 2, 2) segments, and the (4,) corners of a window."""

    segments: FloatArray
    window: FloatArray


@dataclass(frozen=True)
class Predictions:
    """The N people reported in a dataset's I images. Rows are in the order of the results."""

    joint_names: tuple[str, ...]
    """The skeleton's J joints, then COCO's others."""
    joints: FloatArray
    """(N, len(joint_names), 4) float32: x, y, confidence and visibility."""
    scores: FloatArray
    """(N,), NaN where not given."""
    torsos: FloatArray
    """(N, 2, 2) reported torso parts. One that extends past the image border has no hip joints."""
    stickmen: dict[int, Stickman]
    """By row, for results in the Buffy kit's format."""
    first_rows: IntArray
    """(I,) the row of each image's first person."""
    person_counts: IntArray
    """(I,), 0 for a missing image."""
    sides: str
    missing: dict[str, str]
    """The reason for each image that cannot be evaluated."""

    def get_rows(self, image_index: int) -> slice:
        """Return the rows of the people in one image."""
        first_row = self.first_rows[image_index]
        return slice(first_row, first_row + self.person_counts[image_index])

    def list_people(self) -> tuple[IntArray, IntArray]:
        """Return the row and the image index of every person, ordered by image."""
        image_indices = np.repeat(np.arange(len(self.person_counts)), self.person_counts)
        row_offsets = self.first_rows - (self.person_counts.cumsum() - self.person_counts)
        return np.arange(len(image_indices)) + row_offsets[image_indices], image_indices


class _Record(NamedTuple):
    """What is kept of a result besides its people."""

    first_row: int
    person_count: int
    is_image_sided: bool
    width: int | None
    height: int | None
    error: str | None


def collect_predictions(
    dataset: Dataset, skeleton: Skeleton, results: Iterable[Result]
) -> Predictions:
    """Read `results` once, and assign them to the images of `dataset`.

    Raises:
        DataError: No result belongs to the dataset, or the results cannot be interpreted.
    """
    buffers = _PersonBuffers(tuple(dict.fromkeys(skeleton.joints + COCO_JOINTS)))
    records = _assign_records(dataset.examples, results, buffers)
    if not any(records):
        raise DataError(
            f"no result is for an image of {dataset.name}, such as {dataset.examples[0].path}"
        )
    _validate_joint_names(tuple(sorted(buffers.reported_names)), buffers.joint_names)

    missing = {}
    first_rows = np.zeros(len(records), int)
    person_counts = np.zeros(len(records), int)
    side_conventions = set()
    reasons = _iter_missing_reasons(dataset.examples, records)
    for image_index, (record, reason) in enumerate(zip(records, reasons, strict=True)):
        if reason:
            missing[str(dataset.examples[image_index].path)] = reason
        elif record and record.person_count:
            first_rows[image_index] = record.first_row
            person_counts[image_index] = record.person_count
            side_conventions.add("image" if record.is_image_sided else "person")
    if len(side_conventions) > 1:
        raise DataError("the results mix two values of `sides`: 'person' and 'image'")
    if not side_conventions and any(record and record.is_image_sided for record in records):
        side_conventions.add("image")

    return Predictions(
        joint_names=buffers.joint_names,
        joints=np.frombuffer(buffers.joints, np.float32).reshape(-1, len(buffers.joint_names), 4),
        scores=np.frombuffer(buffers.scores),
        torsos=np.frombuffer(buffers.torsos).reshape(-1, 2, 2),
        stickmen=buffers.stickmen,
        first_rows=first_rows,
        person_counts=person_counts,
        sides=side_conventions.pop() if side_conventions else "person",
        missing=missing,
    )


def _assign_records(
    examples: list[Example], results: Iterable[Result], buffers: "_PersonBuffers"
) -> list[_Record | None]:
    """Add `results` to `buffers`, and return the record of each example."""
    # Built after parsing, the index shares no memory pages with what the parser keeps, so that the
    # process can return them.
    entries = [(str(result.image), buffers.add_result(result)) for result in results]
    index = ImagePathIndex(entries)
    return [index.get(example.path) for example in examples]


def _validate_joint_names(reported_names: tuple[str, ...], known_names: tuple[str, ...]) -> None:
    """Raise DataError unless half of the shorter list of names is in the other."""
    match_count = sum(index >= 0 for index in find_joint_indices(known_names, reported_names))
    if 2 * match_count < min(len(reported_names), len(known_names)):
        raise DataError(
            f"{match_count} of the results' {len(reported_names)} joint names match the skeleton's. "
            f"The results have: {', '.join(reported_names)}. Expected: {', '.join(known_names)}."
        )


class _PersonBuffers:
    """Growing buffers with a row for each person."""

    def __init__(self, joint_names: tuple[str, ...]) -> None:
        self.joint_names = joint_names
        self.reported_names: set[str] = set()
        self.joints = array("f")
        self.scores = array("d")
        self.torsos = array("d")
        self.stickmen: dict[int, Stickman] = {}

    def add_result(self, result: Result) -> _Record:
        first_row = len(self.scores)
        for person in result.people:
            self._add_person(person)
        is_image_sided = result.sides == "image"
        return _Record(
            first_row, len(result.people), is_image_sided, result.width, result.height, result.error
        )

    def _add_person(self, person: Person) -> None:
        if person.window and person.parts.keys() >= set(STICK_NAMES):
            segments = np.array([(person.parts[n].start, person.parts[n].end) for n in STICK_NAMES])
            self.stickmen[len(self.scores)] = Stickman(segments, xywh_to_corners(person.window))
        self.reported_names.update(person.joints)
        joints = list(person.joints.values())
        for index in find_joint_indices(tuple(person.joints), self.joint_names):
            if index < 0:
                self.joints.fromlist([nan, nan, nan, nan])
            else:
                joint = joints[index]
                confidence = nan if joint.confidence is None else joint.confidence
                visibility = nan if joint.visibility is None else joint.visibility
                self.joints.fromlist([joint.x, joint.y, confidence, visibility])
        self.scores.append(nan if person.score is None else person.score)
        torso = person.parts.get("torso")
        self.torsos.extend((*torso.start, *torso.end) if torso else (nan, nan, nan, nan))


def _iter_missing_reasons(
    examples: list[Example], records: list[_Record | None]
) -> Iterator[str | None]:
    """Yield, for each image, why it cannot be evaluated, or None."""
    # Where the labels state no size, reading every header is worthwhile only if a sample differs.
    probe_step = max(1, len(examples) // _SIZE_PROBE_COUNT)
    should_read_sizes = any(
        _describe_size_mismatch(record, _read_size(example))
        for example, record in zip(examples[::probe_step], records[::probe_step], strict=True)
        if record and record.width and example.size is None
    )
    for example, record in zip(examples, records, strict=True):
        if not example.path.is_file():
            yield "the image is missing from the dataset"
        elif record is None:
            yield "the results lack it"
        else:
            size = example.size or (_read_size(example) if should_read_sizes else None)
            yield record.error or _describe_size_mismatch(record, size)


def _read_size(example: Example) -> tuple[int, int] | None:
    try:
        return open_image(example.path).size
    except PhotoError:
        return None


def _describe_size_mismatch(record: _Record, size: tuple[int, int] | None) -> str | None:
    if not (size and record.width and record.height):
        return None
    width, height = size
    if max(abs(record.width - width), abs(record.height - height)) <= _SIZE_TOLERANCE_PIXELS:
        return None
    return (
        f"the result is for an image of {record.width}x{record.height} pixels, "
        f"but the labels are for {width}x{height}"
    )
