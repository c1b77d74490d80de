"""The index's storage unit: the poses of many people as quantized, column-major arrays."""

import json
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import nan
from typing import NamedTuple

import numpy as np

from posetk.datasets.joints import canonicalize_joint_names
from posetk.result import Result
from posetk.search.bounds import encode_pairs
from posetk.structures.person import Joint
from posetk.typing import Array, FloatArray

BLOCK_SIZE = 65_536
"""People per block. It bounds the memory that building an index takes."""
QUANTIZATION_LEVELS = 32_000
"""The stored integer for a probability of 1, and for half of a pose's longer side."""
_MIN_CONFIDENCE = 1e-3
_UNKNOWN = -1

_PERSON_DTYPE = np.dtype(
    [("center", np.float64, 2), ("pixels_per_level", np.float64), ("location_end", np.int64)]
)


class PersonLocation(NamedTuple):
    """Identifies a person within the results."""

    image: str | None
    frame: int | None
    time: float | None
    person: int
    track_id: int | None


@dataclass(frozen=True)
class PoseBlock:
    """N people with the same side convention, over J joints."""

    joint_names: tuple[str, ...]
    sides: str
    joints: Array
    """(4, J, N) int16: x, y, confidence and visibility. An absent joint has confidence 0."""
    pair_codes: Array
    """(6, N) uint16: the result of `encode_pairs`."""
    people: Array
    """(N,) records: the transform from `joints` to pixels, and an offset into `locations`."""
    locations: Array
    """uint8: each person's PersonLocation as JSON, concatenated."""

    def __len__(self) -> int:
        return len(self.people)

    def get_location(self, row: int) -> PersonLocation:
        """Return the image, frame and index of the person at `row`."""
        start = self.people["location_end"][row - 1] if row else 0
        stop = self.people["location_end"][row]
        return PersonLocation(*json.loads(self.locations[start:stop].tobytes()))

    def decode_joints(self, row: int) -> dict[str, Joint]:
        """Return the joints of the person at `row`, in pixels."""
        record = self.people[row]
        levels = self.joints[:, :, row].T
        positions = np.round(levels[:, :2] * record["pixels_per_level"] + record["center"], 2)
        probabilities = np.round(levels[:, 2:] / QUANTIZATION_LEVELS, 4)
        return {
            name: Joint(
                x=x, y=y, confidence=confidence, visibility=visibility if visibility >= 0 else None
            )
            for name, (x, y), (confidence, visibility) in zip(
                self.joint_names, positions.tolist(), probabilities.tolist(), strict=True
            )
            if confidence > 0
        }


def quantize_confidence(confidence: FloatArray) -> FloatArray:
    """Convert the confidences of known joints to positive levels. NaN (not given) counts as 1."""
    clipped = np.maximum(np.nan_to_num(confidence, nan=1), _MIN_CONFIDENCE)
    return np.rint(clipped * QUANTIZATION_LEVELS)


def build_blocks(results: Iterable[Result]) -> Iterator[PoseBlock]:
    """Pack everyone in `results` into blocks. People without joints are skipped."""
    builders: dict[str, _BlockBuilder] = {}
    for result in results:
        if result.sides not in builders:
            builders[result.sides] = _BlockBuilder(result.sides)
        builders[result.sides].add_result(result)
        if len(builders[result.sides]) >= BLOCK_SIZE:
            yield builders.pop(result.sides).build_block()
    yield from (builder.build_block() for builder in builders.values() if len(builder))


class _BlockBuilder:
    """Accumulates people in flat buffers."""

    def __init__(self, sides: str) -> None:
        self._sides = sides
        self._joint_indices: dict[str, int] = {}
        self._columns_by_names: dict[tuple[str, ...], list[int]] = {}
        self._joint_columns = array("i")
        self._joint_values = array("d")
        self._joint_counts = array("i")
        self._locations = bytearray()
        self._location_ends = array("q")

    def __len__(self) -> int:
        return len(self._location_ends)

    def add_result(self, result: Result) -> None:
        for index, person in enumerate(result.people):
            if not person.joints:
                continue
            location = PersonLocation(
                result.image, result.frame, result.time, index, person.track_id
            )
            self._locations += json.dumps(location).encode()
            self._location_ends.append(len(self._locations))
            self._joint_counts.append(len(person.joints))
            self._joint_columns.fromlist(self._get_columns(tuple(person.joints)))
            for joint in person.joints.values():
                confidence = nan if joint.confidence is None else joint.confidence
                visibility = _UNKNOWN if joint.visibility is None else joint.visibility
                self._joint_values.fromlist([joint.x, joint.y, confidence, visibility])

    def _get_columns(self, joint_names: tuple[str, ...]) -> list[int]:
        """Return each joint's index in the block, adding those that are new."""
        if joint_names not in self._columns_by_names:
            self._columns_by_names[joint_names] = [
                self._joint_indices.setdefault(name, len(self._joint_indices))
                for name in canonicalize_joint_names(joint_names)
            ]
        return self._columns_by_names[joint_names]

    def build_block(self) -> PoseBlock:
        values = np.frombuffer(self._joint_values).reshape(-1, 4)
        counts = np.array(self._joint_counts)
        starts = np.cumsum(counts) - counts
        rows = np.repeat(np.arange(len(self)), counts)
        # Halving first keeps the sum and the difference of huge coordinates finite.
        half_min = np.minimum.reduceat(values[:, :2], starts) / 2
        half_max = np.maximum.reduceat(values[:, :2], starts) / 2
        half_extent = (half_max - half_min).max(1)

        people = np.zeros(len(self), _PERSON_DTYPE)
        people["center"] = half_min + half_max
        people["pixels_per_level"] = np.where(half_extent > 0, half_extent, 1) / QUANTIZATION_LEVELS
        people["location_end"] = self._location_ends

        offsets = values[:, :2] - people["center"][rows]
        columns = np.array(self._joint_columns)
        joints = np.zeros((4, len(self._joint_indices), len(self)), np.int16)
        joints[:2, columns, rows] = np.rint(offsets.T / people["pixels_per_level"][rows])
        joints[2, columns, rows] = quantize_confidence(values[:, 2])
        joints[3, columns, rows] = np.rint(values[:, 3] * QUANTIZATION_LEVELS)
        locations = np.frombuffer(self._locations, np.uint8)
        joint_names = tuple(self._joint_indices)
        pair_codes = encode_pairs(joint_names, joints[:2], joints[2] / QUANTIZATION_LEVELS)
        return PoseBlock(joint_names, self._sides, joints, pair_codes, people, locations)
