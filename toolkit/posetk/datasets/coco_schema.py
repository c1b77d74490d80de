"""Typed models of a COCO annotation file, for datasets, `--annotations` and `--boxes`."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import numpy as np
from pydantic import BeforeValidator, FiniteFloat, NonNegativeFloat

from posetk.datasets.keypoints import select_person_classes
from posetk.datasets.validation import (
    FileName,
    JointNames,
    KeypointArray,
    Name,
    convert_from,
    validate_content,
)
from posetk.io.json_files import read_json
from posetk.typing import FloatArray

_INTEGER_PATTERN = re.compile(r"0|[1-9][0-9]{0,17}")
_ANNOTATION_KEYS = frozenset(["keypoints", "bbox", "category_id"])


def _validate_id(value: object) -> int | str:
    """Make 7, 7.0 and "7" the same id."""
    if isinstance(value, str):
        return int(value) if _INTEGER_PATTERN.fullmatch(value) else value
    if isinstance(value, int) or (isinstance(value, float) and value.is_integer()):
        return int(value)
    raise ValueError(f"should be an integer or a string, got {value!r}")


def _convert_box(values: list[float] | None) -> FloatArray | None:
    if values and (len(values) != 4 or min(values[2:]) < 0):
        raise ValueError(f"should be left, top, width >= 0 and height >= 0, got {values}")
    return np.array(values) if values else None


CocoId: TypeAlias = Annotated[int | str, BeforeValidator(_validate_id)]
CocoBox: TypeAlias = Annotated[
    FloatArray | None, convert_from(list[FiniteFloat] | None, _convert_box)
]


@dataclass(slots=True)
class CocoImage:
    """An entry of `images`."""

    id: CocoId
    file_name: FileName
    width: NonNegativeFloat | None = None
    height: NonNegativeFloat | None = None

    @property
    def size(self) -> tuple[int, int] | None:
        """Width and height in pixels, if both are stated."""
        if self.width and self.height and np.isfinite(self.width + self.height):
            return round(self.width), round(self.height)
        return None


@dataclass(slots=True)
class CocoCategory:
    """An entry of `categories`."""

    id: CocoId
    name: Name = ""
    keypoints: JointNames | None = None


@dataclass(slots=True)
class CocoAnnotation:
    """An entry of `annotations`, or a detection in a results file."""

    image_id: CocoId
    category_id: CocoId | None = None
    id: Any = None
    keypoints: KeypointArray | None = None
    bbox: CocoBox = None
    area: FiniteFloat | None = None
    iscrowd: bool | None = None
    score: FiniteFloat | None = None
    file_name: FileName | None = None
    track_id: Any = None
    sides: Any = None
    """Only in posetk's results, where it is "image" or absent."""


@dataclass
class CocoFile:
    """A COCO annotation file."""

    images: list[CocoImage]
    categories: list[CocoCategory]
    annotations: list[CocoAnnotation]
    info: Any = None

    def __post_init__(self) -> None:
        for member, entries in (("images", self.images), ("categories", self.categories)):
            for entry_id, entry_count in Counter(entry.id for entry in entries).items():
                if entry_count > 1:
                    raise ValueError(f"{entry_count} {member} have the id {entry_id!r}")

    def get_info(self, key: str) -> Any:
        """Return a member of `info`, which tools fill freely, or None."""
        return self.info.get(key) if isinstance(self.info, dict) else None

    def select_person_categories(self) -> list[CocoCategory]:
        """Return the categories that describe people.

        Among those with keypoints, these are the ones named as people, or else all. If none has
        keypoints, they are the ones named as people, or else the only one.
        """
        candidates = [category for category in self.categories if category.keypoints]
        is_default_all = bool(candidates) or len(self.categories) == 1
        candidates = candidates or self.categories
        ids = select_person_classes({category.id: category.name for category in candidates})
        if not ids and is_default_all:
            return candidates
        return [category for category in candidates if category.id in ids]


def read_coco_json(path: Path) -> Any:
    """Read any JSON file, converting COCO's annotations or detections while they are parsed."""
    entry_numbers = count(1)

    def convert_object(members: dict[str, Any]) -> Any:
        if not _is_annotation(members):
            return members
        number = next(entry_numbers)
        name = f"annotation {members['id']}" if "id" in members else f"entry {number}"
        return validate_content(CocoAnnotation, members, f"{path}: {name}")

    return read_json(path, convert_object)


def validate_coco_file(content: object, path: Path) -> CocoFile:
    """Validate the result of `read_coco_json` as an annotation file."""
    return validate_content(CocoFile, content, f"{path}: not a COCO annotation file")


def read_coco_header(path: Path) -> CocoFile:
    """Read the images and categories of an annotation file, and discard its annotations."""
    content = read_json(path, lambda members: None if _is_annotation(members) else members)
    if isinstance(content, dict):
        content["annotations"] = []
    return validate_coco_file(content, path)


def _is_annotation(members: dict[str, Any]) -> bool:
    return "image_id" in members and not _ANNOTATION_KEYS.isdisjoint(members)
