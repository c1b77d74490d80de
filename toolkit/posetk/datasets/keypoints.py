"""Decodes keypoints with COCO's visibility flags, which COCO, YOLO and CVAT labels share."""

from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

import numpy as np

from posetk.datasets.base import Annotation, Example, PersonRegion, Sides
from posetk.datasets.joints import normalize_name
from posetk.errors import DataError
from posetk.typing import FloatArray

_Id = TypeVar("_Id")

UNLABELED = 0
OCCLUDED = 1
VISIBLE = 2
FLAGS = frozenset([UNLABELED, OCCLUDED, VISIBLE])
_PERSON_CLASS_NAMES = frozenset(["person", "persons", "people", "human", "pedestrian"])


def select_person_classes(class_names: dict[_Id, str]) -> list[_Id]:
    """Return the ids of the classes that are named as people, such as "Person" or "pedestrian"."""
    return [key for key, name in class_names.items() if normalize_name(name) in _PERSON_CLASS_NAMES]


def decode_person(
    names: tuple[str, ...],
    keypoints: FloatArray,
    box: FloatArray | None,
    area: float | None,
    location: str,
) -> Annotation | PersonRegion | None:
    """Return an annotation; without a labeled joint, a region; without a box either, None.

    Args:
        names: The J joint names.
        keypoints: (J, 3) x and y in pixels and a flag, or (0, 3). The annotation takes over this
            array's memory.
        box: (4,) left, top, width and height in pixels.
        area: Square pixels.
        location: The start of an error message.
    """
    flags = keypoints[:, 2]
    flag_values = set(flags.tolist())
    if not flag_values <= FLAGS:
        raise DataError(
            f"{location}: visibility flags must be 0, 1 or 2, got {max(flag_values - FLAGS):g}"
        )
    if flag_values <= {UNLABELED}:
        return None if box is None else PersonRegion(box, area)
    if len(keypoints) != len(names):
        raise DataError(f"{location}: expected {len(names)} keypoints, got {len(keypoints)}")
    if UNLABELED in flag_values:
        keypoints[flags == UNLABELED, :2] = np.nan
    flags[:] = flags == VISIBLE
    return Annotation(names, keypoints[:, :2], flags, box, area=area)


def build_example(
    path: Path,
    instances: Iterable[Annotation | PersonRegion | None],
    size: tuple[int, int] | None,
    *,
    sides: Sides = "person",
    key: int | str | None = None,
    is_exhaustive: bool = True,
) -> Example:
    """Build an example from the results of `decode_person`.

    `is_exhaustive` says whether the dataset annotates every person in an image.
    """
    instances = list(instances)
    people = tuple(instance for instance in instances if isinstance(instance, Annotation))
    regions = tuple(instance for instance in instances if isinstance(instance, PersonRegion))
    return Example(
        path,
        people,
        sides,
        is_fully_labeled=len(people) == len(instances),
        key=key,
        unlabeled_regions=regions,
        everyone_boxed=is_exhaustive and len(people) + len(regions) == len(instances),
        size=size,
    )


def clear_binary_visibility(examples: list[Example], path: Path) -> tuple[str, ...]:
    """If no joint has flag 2, flag 1 only means "labeled": set `visible` to NaN, and return a note."""
    people = [person for example in examples for person in example.people]
    if not people or any(person.visible.any() for person in people):
        return ()
    for person in people:
        person.visible[:] = np.nan
    return (f"{path}: no keypoint has flag 2 (visible), so the visibility of joints is unknown",)
