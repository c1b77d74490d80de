"""Reads skeletons from the XML of "CVAT for images 1.1". CVAT's other exports are COCO or YOLO."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated
from xml.etree import ElementTree

import numpy as np
from pydantic import BeforeValidator, FiniteFloat, PositiveInt

from posetk.datasets.base import Annotation, PersonRegion, Subset
from posetk.datasets.directories import find_image_directory
from posetk.datasets.keypoints import (
    OCCLUDED,
    VISIBLE,
    build_example,
    decode_person,
    select_person_classes,
)
from posetk.datasets.validation import FileName, JointNames, validate_content
from posetk.errors import DataError
from posetk.io.json_files import open_binary


@dataclass(slots=True)
class _Point:
    label: str
    points: Annotated[tuple[FiniteFloat, FiniteFloat], BeforeValidator(lambda xy: xy.split(","))]
    outside: bool = False
    occluded: bool = False


@dataclass(slots=True)
class _Skeleton:
    label: str
    elements: list[_Point]


@dataclass(slots=True)
class _Image:
    name: FileName
    width: PositiveInt
    height: PositiveInt
    skeletons: list[_Skeleton]
    subset: str = ""
    """Only in a project's export, where it is also the image's directory."""


def read_cvat_xml(path: Path) -> Subset:
    """Read every image of an `annotations.xml`."""
    images = list(_iter_images(path))
    point_labels: dict[str, dict[str, None]] = {}
    for skeleton in (skeleton for image in images for skeleton in image.skeletons):
        labels = point_labels.setdefault(skeleton.label, {})
        labels |= dict.fromkeys(point.label for point in skeleton.elements)
    if not point_labels:
        raise DataError(
            f"{path}: no <image> has a <skeleton>. Export the task from CVAT as "
            "'CVAT for images 1.1' or 'COCO Keypoints 1.0'."
        )
    person_labels = select_person_classes({label: label for label in point_labels}) or point_labels
    joint_names = {
        label: validate_content(JointNames, tuple(point_labels[label]), f"{path}: {label}")
        for label in person_labels
    }
    file_names = [str(Path(image.subset, image.name)) for image in images]
    image_directory = find_image_directory(path, file_names)
    examples = []
    for image, file_name in zip(images, file_names, strict=True):
        people = [
            _decode_skeleton(skeleton, list(point_labels[skeleton.label]), names, path)
            for skeleton in image.skeletons
            if (names := joint_names.get(skeleton.label))
        ]
        size = (image.width, image.height)
        examples.append(build_example(image_directory / file_name, people, size))
    return Subset(examples)


def _iter_images(path: Path) -> Iterator[_Image]:
    try:
        with open_binary(path) as file:
            for _, element in ElementTree.iterparse(file):
                if element.tag == "image":
                    skeletons = [
                        skeleton.attrib | {"elements": [p.attrib for p in skeleton.iter("points")]}
                        for skeleton in element.iter("skeleton")
                    ]
                    content = element.attrib | {"skeletons": skeletons}
                    yield validate_content(_Image, content, f"{path}: image {element.get('id')}")
                    element.clear()
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise DataError(f"{path}: cannot be read as XML: {error}") from None


def _decode_skeleton(
    skeleton: _Skeleton, point_labels: list[str], names: tuple[str, ...], path: Path
) -> Annotation | PersonRegion | None:
    keypoints = np.zeros((len(names), 3))
    for point in skeleton.elements:
        if not point.outside:
            flag = OCCLUDED if point.occluded else VISIBLE
            keypoints[point_labels.index(point.label)] = (*point.points, flag)
    return decode_person(names, keypoints, None, None, str(path))
