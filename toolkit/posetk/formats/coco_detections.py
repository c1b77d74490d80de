"""Selects the people in a list of COCO detections, and works out the image of each."""

from collections import defaultdict
from pathlib import Path

from posetk.datasets.coco_schema import CocoAnnotation, CocoFile
from posetk.errors import DataError
from posetk.formats.paths import format_image_id, get_file_stem, parse_image_id

_USUAL_PERSON_IDS = (1, 0)
"""The `category_id` of people in COCO, and in tools that count classes from 0."""


def select_people(
    detections: list[CocoAnnotation], coco: CocoFile | None, path: Path
) -> list[CocoAnnotation]:
    """Return the detections whose `category_id` is absent or a person's.

    Args:
        detections: The entries of the file at `path`.
        coco: The annotations that define the categories. Without them, people are 1, or else 0.
        path: For error messages.
    """
    present_ids = {detection.category_id for detection in detections} - {None}
    person_ids: list[int | str]
    if coco is None:
        person_ids = [next((key for key in _USUAL_PERSON_IDS if key in present_ids), 1)]
        listed_ids = set()
    else:
        person_ids = [category.id for category in coco.select_person_categories()]
        listed_ids = {category.id for category in coco.categories}
    if len(present_ids) == 1 and present_ids <= set(_USUAL_PERSON_IDS) - listed_ids:
        return detections
    people = [d for d in detections if d.category_id is None or d.category_id in person_ids]
    if detections and not people:
        raise DataError(
            f"{path}: no entry is a person: `category_id` is {sorted(present_ids, key=str)}, "
            f"but people have {person_ids}"
        )
    return people


def group_by_image(
    detections: list[CocoAnnotation], coco: CocoFile | None, path: Path
) -> dict[str, list[CocoAnnotation]]:
    """Group detections, best score first, under names that `ImagePathIndex` can match.

    A detection names its image by `file_name`, by an id of `coco`, by the number in the image's
    name, or by the name itself as its id, as AlphaPose does.

    Raises:
        DataError: No detection belongs to an image of `coco`.
    """
    file_names = _map_ids_to_file_names(detections, coco) if coco else {}
    groups = defaultdict(list)
    for detection in sorted(detections, key=lambda detection: -(detection.score or 0)):
        name = detection.file_name or file_names.get(detection.image_id)
        if name is None and file_names and isinstance(detection.image_id, int):
            name = f"image_id {detection.image_id}"  # not the image that is named by this number
        groups[name or format_image_id(detection.image_id)].append(detection)
    if coco and groups:
        listed_stems = {get_file_stem(image.file_name) for image in coco.images}
        if listed_stems.isdisjoint(map(get_file_stem, groups)):
            example = detections[0].file_name or detections[0].image_id
            raise DataError(
                f"{path}: no entry is of an image in the annotations; the first is of {example!r}"
            )
    return groups


def _map_ids_to_file_names(
    detections: list[CocoAnnotation], coco: CocoFile
) -> dict[int | str | None, str]:
    """Use the annotations' ids, unless the numbers in their file names match more detections."""
    by_id: dict[int | str | None, str] = {image.id: image.file_name for image in coco.images}
    by_number: dict[int | str | None, str] = {
        parse_image_id(image.file_name): image.file_name for image in coco.images
    }
    image_ids = {detection.image_id for detection in detections}
    return max(by_id, by_number, key=lambda file_names: len(image_ids & file_names.keys()))
