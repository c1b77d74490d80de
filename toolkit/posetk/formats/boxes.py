"""Reads people's boxes for `--boxes`, from COCO detections or annotations."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from posetk.datasets.coco_schema import (
    CocoAnnotation,
    read_coco_header,
    read_coco_json,
    validate_coco_file,
)
from posetk.datasets.validation import NORMALIZED_COORDINATE_LIMIT, validate_content
from posetk.errors import DataError
from posetk.formats.coco_detections import group_by_image, select_people
from posetk.formats.paths import ImagePathIndex

Box = tuple[float, float, float, float]


class _ScoredBox(NamedTuple):
    box: Box
    score: float | None


class BoxIndex:
    """The boxes of a file, by image."""

    def __init__(self, path: Path, groups: dict[str, list[CocoAnnotation]]) -> None:
        self._path = path
        self._first_name = next(iter(groups), None)
        self._index = ImagePathIndex((name, _collect_boxes(g)) for name, g in groups.items())

    def get_boxes(self, image_path: str | Path, min_score: float = 0.0) -> list[Box]:
        """Return left, top, width and height in pixels, best score first; `[]` means no people.

        With a positive `min_score`, boxes that have a lower score are left out.
        """
        return [
            box
            for box, score in self._index.get(image_path) or ()
            if score is None or min_score <= 0 or score >= min_score
        ]

    def check_coverage(self, image_paths: Iterable[str | Path]) -> None:
        """Raise DataError if the file mentions none of the images."""
        if all(self._index.get(path) is None for path in image_paths):
            example = f" Its first image is {self._first_name!r}." if self._first_name else ""
            raise DataError(
                f"{self._path}: names none of the input images.{example} If it gives only "
                "`image_id`s, pass the COCO file that defines them as --annotations."
            )


def read_boxes(path: Path, annotations_path: Path | None = None) -> BoxIndex:
    """Read the boxes of people, without crowds.

    Args:
        path: A list of COCO detections, or a COCO annotation file.
        annotations_path: The COCO file that defines the image ids and categories of detections.

    Raises:
        DataError: A file is invalid, or its people have no boxes in pixels.
    """
    content = read_coco_json(path)
    if isinstance(content, list):
        coco = read_coco_header(annotations_path) if annotations_path else None
        entries = validate_content(list[CocoAnnotation], content, f"{path}: not COCO detections")
    else:
        coco = validate_coco_file(content, path)
        entries = coco.annotations
    people = [entry for entry in select_people(entries, coco, path) if not entry.iscrowd]
    for entry in people:
        if entry.bbox is None:
            raise DataError(f"{path}: a person of `image_id` {entry.image_id!r} has no `bbox`")
    if people and all(
        max(e.bbox) <= NORMALIZED_COORDINATE_LIMIT for e in people if e.bbox is not None
    ):
        raise DataError(f"{path}: the boxes appear to be normalized. `bbox` must be in pixels.")
    groups = group_by_image(people, coco, path)
    if coco and not isinstance(content, list):
        groups = {image.file_name: [] for image in coco.images} | groups
    return BoxIndex(path, groups)


def _collect_boxes(entries: list[CocoAnnotation]) -> list[_ScoredBox]:
    """Skip boxes of zero area, which COCO's own annotations contain."""
    return [
        _ScoredBox(tuple(entry.bbox.tolist()), entry.score)
        for entry in entries
        if entry.bbox is not None and entry.bbox[2:].all()
    ]
