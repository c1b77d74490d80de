"""Reads datasets in COCO's format, with keypoints or with boxes only."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from posetk.datasets.base import Annotation, PersonRegion, Subset
from posetk.datasets.coco_schema import CocoAnnotation, CocoCategory, CocoFile
from posetk.datasets.directories import find_image_directory
from posetk.datasets.keypoints import (
    build_example,
    clear_binary_visibility,
    decode_person,
)
from posetk.datasets.validation import check_pixel_coordinates
from posetk.errors import DataError

_NO_KEYPOINTS = np.empty((0, 3))


def convert_coco_file(coco: CocoFile, path: Path) -> Subset:
    """Convert every image of the annotation file at `path`. Consumes `coco.annotations`."""
    categories = {category.id: category for category in coco.select_person_categories()}
    if not categories:
        names = ", ".join(category.name for category in coco.categories) or "none"
        raise DataError(f"{path}: no category has keypoints or is named 'person'; it has: {names}")
    instances = _group_instances(coco, categories, path)
    image_root = coco.get_info("image_root")
    image_directory = find_image_directory(
        path,
        [image.file_name for image in coco.images],
        hint=image_root if isinstance(image_root, str) else None,
    )
    match_closest = coco.get_info("match") == "closest"
    examples = [
        build_example(
            image_directory / image.file_name,
            instances.pop(image.id, ()),
            image.size,
            sides="image" if coco.get_info("sides") == "image" else "person",
            key=image.id,
            is_exhaustive=not match_closest,
        )
        for image in coco.images
    ]
    check_pixel_coordinates((p.xy for example in examples for p in example.people), path)
    notes = clear_binary_visibility(examples, path)
    if skipped := [c.name for c in coco.categories if c.keypoints and c.id not in categories]:
        notes += (f"{path}: skipped the categories that are not people: {', '.join(skipped)}",)
    return Subset(examples, match_closest, path, notes)


def _group_instances(
    coco: CocoFile, categories: dict[int | str, CocoCategory], path: Path
) -> dict[int | str, list[Annotation | PersonRegion | None]]:
    """Decode the annotations of `categories`, and group them by image id."""
    image_ids = {image.id for image in coco.images}
    category_ids = {category.id for category in coco.categories}
    instances = defaultdict(list)
    coco.annotations.reverse()
    while coco.annotations:  # popping frees each entry once it is decoded
        annotation = coco.annotations.pop()
        location = f"{path}: annotation {annotation.id}"
        if annotation.image_id not in image_ids:
            raise DataError(f"{location}: `image_id` {annotation.image_id!r} is not in `images`")
        if annotation.category_id in categories:
            names = categories[annotation.category_id].keypoints
            instances[annotation.image_id].append(_decode_annotation(annotation, names, location))
        elif annotation.category_id not in category_ids and annotation.keypoints is not None:
            raise DataError(
                f"{location}: `category_id` {annotation.category_id!r} is not in `categories`"
            )
    return instances


def _decode_annotation(
    annotation: CocoAnnotation, names: tuple[str, ...] | None, location: str
) -> Annotation | PersonRegion | None:
    area = annotation.area or None
    if annotation.iscrowd:
        return None if annotation.bbox is None else PersonRegion(annotation.bbox, area, True)
    keypoints = _NO_KEYPOINTS if annotation.keypoints is None else annotation.keypoints
    if not names and keypoints[:, 2].any():
        raise DataError(f"{location}: has `keypoints`, but its category does not list their names")
    return decode_person(names or (), keypoints, annotation.bbox, area, location)
