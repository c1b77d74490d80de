"""The internal form into which every dataset is read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np
from PIL import Image

from posetk.datasets.joints import find_joint_indices
from posetk.errors import DataError, PhotoError
from posetk.io.images import load_image
from posetk.typing import FloatArray

Sides: TypeAlias = Literal["person", "image"]
"""Whether left and right are anatomical, or those of a person who faces the camera."""


@dataclass(frozen=True, eq=False, slots=True)
class Annotation:
    """One person with labeled joints.

    Attributes:
        names: The J joint names, in the file's order.
        xy: (J, 2) pixels; NaN where a joint is not labeled.
        visible: (J,) 1 visible, 0 occluded or left unlabeled, NaN where the dataset does not say.
        box: (4,) left, top, width and height in pixels, if the dataset has boxes.
        sticks: (6, 2, 2) endpoints of Buffy's stickman, which is labeled apart from the joints.
        area: COCO's segmentation area in square pixels, if the dataset has it.
    """

    names: tuple[str, ...]
    xy: FloatArray
    visible: FloatArray
    box: FloatArray | None = None
    sticks: FloatArray | None = None
    area: float | None = None

    def get_points(self, names: Sequence[str]) -> FloatArray:
        """Return (len(names), 2) pixels, with NaN for a joint that the dataset lacks."""
        padded = np.concatenate([self.xy, [[np.nan, np.nan]]])
        return padded[find_joint_indices(self.names, tuple(names))]

    def get_visibility(self, names: Sequence[str]) -> FloatArray:
        """Return (len(names),) values of `visible`, with NaN for a joint that the dataset lacks."""
        padded = np.concatenate([self.visible, [np.nan]])
        return padded[find_joint_indices(self.names, tuple(names))]


@dataclass(frozen=True, eq=False, slots=True)
class PersonRegion:
    """A crowd, or a person who has a box but no labeled joint.

    Attributes:
        box: (4,) left, top, width and height in pixels.
        area: COCO's segmentation area in square pixels, if the dataset has it.
        is_crowd: Whether the box encloses a group of people.
    """

    box: FloatArray
    area: float | None = None
    is_crowd: bool = False


@dataclass(frozen=True, eq=False, slots=True)
class Example:
    """One image and its labels.

    Attributes:
        path: The image file.
        people: The people with at least one labeled joint.
        sides: Whether `left_*` and `right_*` are the person's or the image's.
        is_fully_labeled: Whether every person in the image is in `people`.
        mask: An image of part labels, of the same size.
        key: The image's id in a COCO file.
        unlabeled_regions: The crowds, and the people who have only a box.
        everyone_boxed: Whether every person in the image is in `people` or `unlabeled_regions`.
        size: Width and height in pixels, if the dataset states them.
    """

    path: Path
    people: tuple[Annotation, ...] = ()
    sides: Sides = "person"
    is_fully_labeled: bool = False
    mask: Path | None = None
    key: int | str | None = None
    unlabeled_regions: tuple[PersonRegion, ...] = ()
    everyone_boxed: bool = False
    size: tuple[int, int] | None = None

    @property
    def is_background(self) -> bool:
        """Whether the image is known to contain no person."""
        return self.is_fully_labeled and not self.people

    @property
    def unlabeled_boxes(self) -> FloatArray:
        """(N, 4) left, top, width and height of the individuals without labeled joints."""
        boxes = [region.box for region in self.unlabeled_regions if not region.is_crowd]
        return np.array(boxes, float).reshape(-1, 4)

    @property
    def crowd_boxes(self) -> FloatArray:
        """(N, 4) left, top, width and height of the crowds."""
        boxes = [region.box for region in self.unlabeled_regions if region.is_crowd]
        return np.array(boxes, float).reshape(-1, 4)

    def load_image(self) -> Image.Image:
        """Decode the image. Raises DataError if it is unreadable: the dataset is then incomplete."""
        try:
            return load_image(self.path)
        except PhotoError as error:
            raise DataError(f"{self.path}: {error}") from error


@dataclass(frozen=True)
class Subset:
    """What a reader returns for one part of a dataset; `Dataset` documents the attributes."""

    examples: list[Example]
    match_closest: bool = False
    coco_path: Path | None = None
    notes: tuple[str, ...] = ()


SubsetReaders: TypeAlias = Mapping[str, Callable[[], Subset]]
"""A reader for each of "train", "val" and "test" that a dataset has, or one for "all"."""


@dataclass(frozen=True)
class Dataset:
    """One split of a dataset.

    Attributes:
        name: The last two components of its path.
        layout: The detected format, such as "coco" or "lsp".
        split: One of `SPLITS`.
        examples: The images and their labels.
        source: The file or directory that the user named.
        match_closest: Whether a labeled person may be any of several, not the most prominent.
        coco_path: The COCO file that holds the labels, if there is exactly one.
        notes: Messages for the user about how the labels were interpreted.
    """

    name: str
    layout: str
    split: str
    examples: list[Example] = field(repr=False)
    source: Path
    match_closest: bool = False
    coco_path: Path | None = None
    notes: tuple[str, ...] = ()

    @property
    def joint_names(self) -> tuple[str, ...]:
        """The joint names of the labeled people; empty for backgrounds, masks and boxes."""
        orders = dict.fromkeys(p.names for example in self.examples for p in example.people)
        return tuple(dict.fromkeys(name for order in orders for name in order))

    def check_joint_names(self, skeleton_joints: Sequence[str]) -> None:
        """Raise DataError, listing both, unless half of the shorter list of names is in the other."""
        names = self.joint_names
        indices = find_joint_indices(tuple(skeleton_joints), names)
        match_count = sum(index >= 0 for index in indices)
        if 2 * match_count < min(len(names), len(skeleton_joints)):
            raise DataError(
                f"{self.source}: {match_count} of its {len(names)} joint names match the "
                f"skeleton's, ignoring case and separators. The dataset has: {', '.join(names)}. "
                f"The skeleton has: {', '.join(skeleton_joints)}."
            )
