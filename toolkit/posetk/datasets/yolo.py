"""Reads Ultralytics YOLO-pose datasets, which a `data.yaml` describes."""

import os
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import BeforeValidator, PositiveInt

from posetk.datasets.base import Annotation, Example, PersonRegion, Subset, SubsetReaders
from posetk.datasets.directories import is_image_file
from posetk.datasets.joints import COCO_FLIP_INDICES, COCO_JOINTS
from posetk.datasets.keypoints import (
    OCCLUDED,
    build_example,
    clear_binary_visibility,
    decode_person,
    select_person_classes,
)
from posetk.datasets.validation import (
    NORMALIZED_COORDINATE_LIMIT,
    JointNames,
    Name,
    validate_content,
)
from posetk.errors import ConfigError, DataError, PhotoError
from posetk.io.images import read_image_size
from posetk.io.json_files import open_text
from posetk.io.yaml_files import read_yaml

PIXEL_CENTER_OFFSET = 0.5
"""YOLO measures from the image's corner, half a pixel before the center of the first pixel."""
_BOX_COLUMN_COUNT = 5  # class, center x, center y, width, height

_Sources = Annotated[
    list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value or [])
]
_BY_INDEX = BeforeValidator(lambda v: dict(enumerate(v)) if isinstance(v, list) else v or {})


@dataclass
class _DataFile:
    """The members of `data.yaml`. `posetk_image_root` is for labels beside this file."""

    kpt_shape: tuple[PositiveInt, Literal[2, 3]]
    path: str | None = None
    train: _Sources = field(default_factory=list)
    val: _Sources = field(default_factory=list)
    test: _Sources = field(default_factory=list)
    names: Annotated[dict[int, Name], _BY_INDEX] = field(default_factory=dict)
    kpt_names: Annotated[dict[int, JointNames], _BY_INDEX] = field(default_factory=dict)
    flip_idx: tuple[int, ...] | None = None
    posetk_image_root: str | None = None
    posetk_sides: Literal["person", "image"] = "person"


def get_label_path(image_path: Path) -> Path:
    """Return where Ultralytics reads an image's labels: the last `images` becomes `labels`."""
    before, separator, after = str(image_path).rpartition(f"{os.sep}images{os.sep}")
    label_path = Path(before + os.sep, "labels", after) if separator else image_path
    return label_path.with_suffix(".txt")


def list_images_recursively(directory: Path) -> list[Path]:
    """Return the images under `directory` that Ultralytics would find, sorted."""
    paths: list[Path] = []
    visited = set()
    for parent, subdirectories, names in os.walk(directory, followlinks=True):
        real_path = Path(parent).resolve()
        if real_path in visited:
            subdirectories.clear()
            continue
        visited.add(real_path)
        subdirectories[:] = sorted(name for name in subdirectories if not name.startswith("."))
        paths += filter(is_image_file, (Path(parent, name) for name in sorted(names)))
    return paths


def open_yolo(yaml_path: Path) -> SubsetReaders:
    """Open a dataset. A test set without labels, such as COCO's test-dev, is left out."""
    reader = _YoloReader(yaml_path)
    config = reader.config
    sources = {"train": config.train, "val": config.val}
    if reader.has_labels(config.test):
        sources["test"] = config.test
    sources = {split: entries for split, entries in sources.items() if entries}
    if not sources:
        raise DataError(f"{yaml_path}: has no `train` or `val` images")
    first, *others = sources.values()
    if all(entries == first for entries in others):
        sources = {"all": first}
    return {split: partial(reader.read_subset, entries) for split, entries in sources.items()}


class _YoloReader:
    """Finds and parses the images and label files of one `data.yaml`."""

    def __init__(self, yaml_path: Path) -> None:
        try:
            content = read_yaml(yaml_path)
        except ConfigError as error:
            raise DataError(str(error)) from None
        self.config = validate_content(_DataFile, content, f"{yaml_path}: not a YOLO-pose dataset")
        self._yaml_path = yaml_path
        self._directory = make_absolute(yaml_path.parent)
        self._person_classes = select_person_classes(self.config.names)

    def has_labels(self, sources: list[str]) -> bool:
        """Return whether `sources` exist, and any of their images has a label file."""
        if not all(map(self._find_source, sources)):
            return False
        return any(self._get_label_path(path).is_file() for path in self._list_images(sources))

    def read_subset(self, sources: list[str]) -> Subset:
        """Read the images of `sources`. As in Ultralytics, one without a label file is a background."""
        image_paths = self._list_images(sources)
        missing_count = sum(not self._get_label_path(path).is_file() for path in image_paths)
        if image_paths and missing_count == len(image_paths):
            raise DataError(
                f"{self._yaml_path}: no image of {', '.join(sources)} has a label file, such as "
                f"{self._get_label_path(image_paths[0])}"
            )
        examples = [self._read_example(path) for path in image_paths]
        notes = clear_binary_visibility(examples, self._yaml_path)
        if missing_count:
            notes += (
                f"{self._yaml_path}: {missing_count} of {len(examples)} images have no label file, "
                "and count as images without people",
            )
        return Subset(examples, notes=notes)

    def _find_source(self, source: str) -> Path | None:
        """Resolve an entry against `path`, else against the file's directory, as it may have moved."""
        source = source.replace("\\", "/")
        root = self.config.path or ""
        candidates = (
            self._directory / root / source,
            self._directory / source,
            self._directory / source.removeprefix("../"),  # Roboflow's exports
            Path(root, source) if root else self._directory / source,
        )
        return next((path for path in map(make_absolute, candidates) if path.exists()), None)

    def _list_images(self, sources: list[str]) -> list[Path]:
        image_paths = []
        for source in sources:
            path = self._find_source(source)
            if path is None:
                root = self._directory / (self.config.path or "")
                raise DataError(f"{self._yaml_path}: {source} does not exist in {root}")
            image_paths += (
                list_images_recursively(path) if path.is_dir() else _read_image_list(path)
            )
        return list(dict.fromkeys(image_paths))

    def _get_label_path(self, image_path: Path) -> Path:
        if self.config.posetk_image_root is None:
            return get_label_path(image_path)
        relative_path = os.path.relpath(image_path, self._directory / self.config.posetk_image_root)
        return (self._directory / relative_path).with_suffix(".txt")

    def _read_example(self, image_path: Path) -> Example:
        try:
            size = read_image_size(image_path)
        except PhotoError as error:
            raise DataError(f"{image_path}: {error}; YOLO labels need the image's size") from None
        label_path = self._get_label_path(image_path)
        instances = []
        if label_path.is_file():
            with open_text(label_path) as file:
                rows = [(number, line.split()) for number, line in enumerate(file, start=1)]
            for number, tokens in rows:
                if tokens:
                    instances += self._decode_row(tokens, size, f"{label_path}, line {number}")
        return build_example(image_path, instances, size, sides=self.config.posetk_sides)

    def _decode_row(
        self, tokens: list[str], size: tuple[int, int], location: str
    ) -> list[Annotation | PersonRegion | None]:
        """Return the row's person, or nothing for another class."""
        joint_count, dimension_count = self.config.kpt_shape
        column_count = _BOX_COLUMN_COUNT + joint_count * dimension_count
        try:
            values = np.asarray_chkfinite(tokens, float)
        except ValueError as error:
            raise DataError(f"{location}: expected numbers separated by spaces: {error}") from None
        if len(values) not in (_BOX_COLUMN_COUNT, column_count):
            raise DataError(
                f"{location}: expected {column_count} numbers for `kpt_shape` "
                f"{list(self.config.kpt_shape)}, got {len(values)}"
            )
        if self.config.names and values[0] not in self.config.names:
            raise DataError(f"{location}: class {tokens[0]} is not in `names`")
        if self._person_classes and values[0] not in self._person_classes:
            return []
        center, extent = values[1:_BOX_COLUMN_COUNT].reshape(2, 2)
        keypoints = values[_BOX_COLUMN_COUNT:].reshape(-1, dimension_count)
        if dimension_count == 2:  # an unlabeled joint is negative, or at the origin
            is_labeled = (keypoints >= 0).all(1) & keypoints.any(1)
            keypoints = np.column_stack([keypoints, is_labeled * OCCLUDED])
        largest = np.abs([center, extent, *keypoints[keypoints[:, 2] > 0, :2]]).max()
        if largest > NORMALIZED_COORDINATE_LIMIT:
            raise DataError(f"{location}: coordinates must be in [0, 1], got {largest:g}")
        keypoints[:, :2] = keypoints[:, :2] * size - PIXEL_CENTER_OFFSET
        box = np.concatenate([(center - extent / 2) * size - PIXEL_CENTER_OFFSET, extent * size])
        return [
            decode_person(self._get_joint_names(int(values[0])), keypoints, box, None, location)
        ]

    def _get_joint_names(self, class_index: int) -> tuple[str, ...]:
        joint_count = self.config.kpt_shape[0]
        # Some tools write the identity as `flip_idx`. Any other value reveals another joint order.
        is_coco_order = self.config.flip_idx in (None, COCO_FLIP_INDICES, tuple(range(joint_count)))
        names = self.config.kpt_names.get(class_index, COCO_JOINTS if is_coco_order else ())
        if len(names) != joint_count:
            raise DataError(
                f"{self._yaml_path}: the joints are not COCO's, so `kpt_names` must list the "
                f"{joint_count} joints of class {class_index}, "
                f"as in `kpt_names: {{{class_index}: [nose, left_eye, ...]}}`"
            )
        return names


def _read_image_list(path: Path) -> list[Path]:
    """Read one image path a line. CVAT prefixes each with a `data/` that its export lacks."""
    with open_text(path) as file:
        names = [line.strip().replace("\\", "/") for line in file if line.strip()]
    if not (path.parent / "data").is_dir():
        names = [name.removeprefix("data/") for name in names]
    return [make_absolute(path.parent / name) for name in names]


def make_absolute(path: Path) -> Path:
    """Unlike `Path.resolve`, keep symbolic links: the label path depends on the spelling."""
    return Path(os.path.abspath(path))  # noqa: PTH100
