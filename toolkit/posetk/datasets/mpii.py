"""Reads MPII Human Pose: the authors' MATLAB file, or the JSON lists that HRNet and MMPose use."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field, FiniteFloat

from posetk.datasets.base import Annotation, Example, Subset
from posetk.datasets.directories import find_image_directory
from posetk.datasets.joints import MPII_JOINTS
from posetk.datasets.matlab import MATLAB_ORIGIN, read_variables, wrap_in_list
from posetk.datasets.validation import check_pixel_coordinates, validate_content
from posetk.errors import DataError

_ONE_PER_JOINT = Field(min_length=len(MPII_JOINTS), max_length=len(MPII_JOINTS))
_STRUCT_ARRAY = BeforeValidator(wrap_in_list)
_EMPTY_AS_NONE = BeforeValidator(
    lambda value: None if isinstance(value, np.ndarray | list) and not len(value) else value
)


@dataclass(slots=True)
class _JsonPerson:
    image: str
    joints: Annotated[list[tuple[FiniteFloat, FiniteFloat]], _ONE_PER_JOINT]
    joints_vis: Annotated[list[bool], _ONE_PER_JOINT]
    """Whether each joint is labeled. Despite the name, it is true for occluded joints."""


@dataclass
class _Point:
    id: Annotated[int, Field(ge=0, lt=len(MPII_JOINTS))]
    x: FiniteFloat
    y: FiniteFloat
    is_visible: Annotated[bool | None, _EMPTY_AS_NONE] = None


@dataclass
class _Points:
    point: Annotated[list[_Point], _STRUCT_ARRAY]


@dataclass
class _Rectangle:
    annopoints: Annotated[_Points | None, _EMPTY_AS_NONE] = None


@dataclass
class _ImageName:
    name: str


@dataclass
class _MatlabImage:
    image: _ImageName
    annorect: Annotated[list[_Rectangle], _STRUCT_ARRAY]


@dataclass
class _Release:
    annolist: Annotated[list[_MatlabImage], _STRUCT_ARRAY]


def is_mpii_json(content: object) -> bool:
    """Return whether parsed JSON is a list of people who each name an `image`."""
    first = content[0] if isinstance(content, list) and content else None
    return isinstance(first, dict) and "image" in first


def convert_mpii_json(content: Any, path: Path) -> Subset:
    """Convert the parsed list of people at `path`."""
    people = defaultdict(list)
    for entry in validate_content(list[_JsonPerson], content, f"{path}: not MPII labels"):
        is_labeled = np.array(entry.joints_vis)[:, None]
        xy = np.where(is_labeled, np.array(entry.joints) - MATLAB_ORIGIN, np.nan)
        if is_labeled.any():
            people[entry.image].append(Annotation(MPII_JOINTS, xy, np.full(len(xy), np.nan)))
    return _build_subset(people, path)


def read_mpii_matlab(path: Path) -> Subset:
    """Read the images of `mpii_human_pose_v1_u12_1.mat` that have joints; test images have none."""
    variables = read_variables(path, simplify_cells=True)
    if "RELEASE" not in variables:
        raise DataError(
            f"{path}: not MPII's annotations: it has no variable 'RELEASE'. "
            "For LSP, Image Parse or Buffy, name the dataset's directory."
        )
    release = validate_content(_Release, variables["RELEASE"], f"{path}: RELEASE")
    people = defaultdict(list)
    for entry in release.annolist:
        for rectangle in entry.annorect:
            if rectangle.annopoints and rectangle.annopoints.point:
                people[entry.image.name].append(_convert_points(rectangle.annopoints.point))
    return _build_subset(people, path)


def _convert_points(points: list[_Point]) -> Annotation:
    xy = np.full((len(MPII_JOINTS), 2), np.nan)
    visible = np.full(len(MPII_JOINTS), np.nan)
    for point in points:
        xy[point.id] = point.x, point.y
        if point.is_visible is not None:
            visible[point.id] = point.is_visible
    return Annotation(MPII_JOINTS, xy - MATLAB_ORIGIN, visible)


def _build_subset(people: dict[str, list[Annotation]], path: Path) -> Subset:
    check_pixel_coordinates((person.xy for group in people.values() for person in group), path)
    image_directory = find_image_directory(path, list(people))
    examples = [Example(image_directory / name, tuple(group)) for name, group in people.items()]
    return Subset(examples, match_closest=True)
