"""The labels of all training images, as flat tensors.

Coordinates are continuous pixels of the stored images, with the top-left corner at (0, 0).
"""

from enum import IntEnum
from typing import NamedTuple

from torch import Tensor


class JointFlag(IntEnum):
    """What a dataset says about one joint."""

    UNKNOWN = 0
    """The dataset has no such joint, or says nothing about it."""
    HIDDEN = 1
    VISIBLE = 2
    POSITION_ONLY = 3
    """The position is labeled, but not the visibility."""
    OMITTED = 4
    """The annotator could not place the joint: it is hidden or outside the image."""


class ImageAnnotations(NamedTuple):
    """One row for each of N images."""

    sizes: Tensor
    """(N, 2) int64 width and height."""
    is_complete: Tensor
    """(N,) whether every person in the image has a box."""
    weights: Tensor
    """(N,) sampling weights for the detector."""


class BoxAnnotations(NamedTuple):
    """One row for each of M boxes, with J joints."""

    image_indices: Tensor
    """(M,) int64."""
    corners: Tensor
    """(M, 4) left, top, right and bottom."""
    positions: Tensor
    """(M, J, 2); arbitrary where the flag is UNKNOWN or OMITTED."""
    flags: Tensor
    """(M, J) JointFlag values."""
    is_person: Tensor
    """(M,) false for a negative example."""
    has_person_sides: Tensor
    """(M,) false where left and right are the image's."""
    weights: Tensor
    """(M,) sampling weights for the pose networks."""
    label_trust: Tensor
    """(M,) the weight of the labels against the teacher's predictions, in [0, 1]."""
