"""OpenPose's JSON: one `NAME_keypoints.json` for each image."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from posetk.datasets.base import Sides
from posetk.datasets.validation import KeypointArray, validate_content
from posetk.errors import DataError
from posetk.formats.base import DirectoryExporter, ExportFile
from posetk.formats.keypoints import BODY_25_JOINTS, JOINT_ORDERS, encode_confidences
from posetk.formats.paths import LabelFileNamer, find_input_root
from posetk.io.json_files import read_json
from posetk.result import Result
from posetk.structures.person import Joint, Person

_FILE_SUFFIX = "_keypoints.json"
_MIDPOINTS = {1: (2, 5), 8: (9, 12)}
"""The BODY_25 indices of the neck and the mid-hip, and of the two joints that each lies between."""
_NO_PERSON_ID = -1


@dataclass
class _Person:
    pose_keypoints_2d: KeypointArray | None = None
    pose_keypoints: KeypointArray | None = None
    """The name up to format version 1.1."""


@dataclass
class _File:
    people: list[_Person]
    sides: Sides = "person"
    """Only in posetk's exports."""


class OpenPoseExporter(DirectoryExporter):
    """Writes `NAME_keypoints.json` files in the BODY_25 order."""

    name = "openpose"

    def iter_files(self, records: Iterable[Result]) -> Iterator[ExportFile]:
        """Yield a file for each record without an error."""
        root = find_input_root(self.options.input_paths, self.options.input_directories)
        namer = LabelFileNamer(self.options.input_paths, root)
        for result in self._iter_successes(records):
            content = {"version": 1.3, "people": list(map(_encode_person, result.people))}
            if result.sides == "image":
                content["sides"] = result.sides
            stem = namer.get_stem(str(result.image), result.frame)
            path = self.output_directory / f"{stem}{_FILE_SUFFIX}"
            yield ExportFile(path, [json.dumps(content)], image=result.image, frame=result.frame)


def read_openpose_directory(directory: Path) -> Iterator[Result]:
    """Yield a result for each file under `directory`, named by its relative path."""
    paths = sorted(p for p in directory.rglob(f"*{_FILE_SUFFIX}") if not p.name.startswith("."))
    if not paths:
        raise DataError(f"{directory}: has no OpenPose *{_FILE_SUFFIX} files")
    for path in paths:
        yield convert_openpose_file(read_json(path), path, str(path.relative_to(directory)))


def convert_openpose_file(content: object, path: Path, file_name: str) -> Result:
    """Convert the parsed JSON of the file at `path`. The image is named after `file_name`."""
    file = validate_content(_File, content, f"{path}: not OpenPose JSON")
    people = []
    for index, entry in enumerate(file.people):
        keypoints = (
            entry.pose_keypoints if entry.pose_keypoints_2d is None else entry.pose_keypoints_2d
        )
        if keypoints is None:
            raise DataError(
                f"{path}: not OpenPose JSON: `people[{index}].pose_keypoints_2d` is missing"
            )
        if not keypoints[:, 2].any():  # OpenPose found only this person's face or hands
            continue
        if len(keypoints) not in JOINT_ORDERS:
            raise DataError(
                f"{path}: `people[{index}]` has {len(keypoints)} keypoints; expected one of "
                f"{sorted(JOINT_ORDERS)}"
            )
        joints = {
            name: Joint(x=x, y=y, confidence=min(confidence, 1))
            for name, (x, y, confidence) in zip(
                JOINT_ORDERS[len(keypoints)], keypoints.tolist(), strict=True
            )
            if name and confidence > 0
        }
        people.append(Person(joints=joints))
    image = file_name.removesuffix(".gz").removesuffix(".json").removesuffix("_keypoints")
    return Result(image=image, sides=file.sides, people=people)


def _encode_person(person: Person) -> dict[str, object]:
    keypoints: list[tuple[float, ...]] = list(encode_confidences(person, BODY_25_JOINTS))
    for index, (first, second) in _MIDPOINTS.items():
        if keypoints[first][2] and keypoints[second][2]:
            pairs = zip(keypoints[first], keypoints[second], strict=True)
            keypoints[index] = tuple(round(sum(pair) / 2, 4) for pair in pairs)
    person_id = _NO_PERSON_ID if person.track_id is None else person.track_id
    return {"person_id": [person_id], "pose_keypoints_2d": list(chain.from_iterable(keypoints))}
