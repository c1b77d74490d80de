"""The query pose: joint selection, weighting, normalization, mirroring and side conversion."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from posetk.datasets.joints import canonicalize_joint_names
from posetk.errors import ConfigError, DataError, format_suggestion
from posetk.search.blocks import quantize_confidence
from posetk.structures.person import Person
from posetk.structures.pose import Skeleton
from posetk.typing import FloatArray

MIN_JOINT_COUNT = 2
"""Fewer joints have no shape once position and size are ignored."""
_HEAD_JOINTS = frozenset(
    ("head_top", "neck", "nose", "left_eye", "right_eye", "left_ear", "right_ear")
)
_OPPOSITE_SIDES = {"left": "right", "right": "left"}


@dataclass(frozen=True)
class PoseQuery:
    """The J joints that are compared."""

    joint_names: tuple[str, ...]
    positions: FloatArray
    """(J, 2), with weighted mean 0 and weighted RMS radius 1."""
    weights: FloatArray
    """(J,), with sum 1."""
    confidence_levels: FloatArray
    """(J,), quantized as in the index."""

    @classmethod
    def from_person(cls, person: Person, joint_names: Sequence[str] | None = None) -> "PoseQuery":
        """Build the query from those of `joint_names` that `person` has; by default, the limbs'."""
        names = select_joints(person, joint_names)
        values = person.to_array(names)
        confidence_levels = quantize_confidence(values[:, 2])
        weights = np.sqrt(confidence_levels)
        weights /= weights.sum()
        if not np.ptp(values[:, :2], axis=0).any():
            raise DataError(f"the query's joints all have the same position: {', '.join(names)}")
        offsets = values[:, :2] - weights @ values[:, :2]
        radius = np.sqrt(weights @ (offsets**2).sum(1))
        return cls(canonicalize_joint_names(names), offsets / radius, weights, confidence_levels)

    def rename_joints(self, new_names: Mapping[str, str]) -> "PoseQuery":
        """Return a copy whose joints are compared with the joints that `new_names` maps them to."""
        return replace(self, joint_names=tuple(new_names.get(n, n) for n in self.joint_names))

    def mirror_pose(self, skeleton: Skeleton | None) -> "PoseQuery":
        """Return the mirror image: x is negated, and left and right joints are exchanged."""
        new_names = get_mirror_names(self.joint_names, skeleton)
        return replace(self.rename_joints(new_names), positions=self.positions * (-1, 1))


def select_joints(person: Person, joint_names: Sequence[str] | None) -> tuple[str, ...]:
    """Return the joints of `person` that a search compares.

    Raises:
        DataError: Fewer than MIN_JOINT_COUNT remain.
    """
    if joint_names is None:
        names = tuple(name for name in person.joints if name not in _HEAD_JOINTS)
        # A portrait has only its shoulders besides the head.
        names = names if len(names) > MIN_JOINT_COUNT else tuple(person.joints)
    else:
        spelled_names = dict.fromkeys(canonicalize_joint_names(joint_names, person.joints))
        names = tuple(name for name in spelled_names if name in person.joints)
    if len(names) < MIN_JOINT_COUNT:
        raise DataError(
            f"the query has {len(names)} of the joints to compare, and needs {MIN_JOINT_COUNT}. "
            f"Its joints: {', '.join(person.joints) or 'none'}"
        )
    return names


def validate_joint_names(joint_names: Sequence[str], valid_names: set[str]) -> None:
    """Raise ConfigError unless `joint_names` has MIN_JOINT_COUNT of `valid_names`, in any spelling."""
    if isinstance(joint_names, str):
        raise ConfigError(f"joints must be a list of names, got the string {joint_names!r}")
    spelled_names = canonicalize_joint_names(joint_names, valid_names)
    for name in spelled_names:
        if name not in valid_names:
            raise ConfigError(f"there is no joint '{name}'. {format_suggestion(name, valid_names)}")
    if len(set(spelled_names)) < MIN_JOINT_COUNT:
        raise ConfigError(
            f"joints must name at least {MIN_JOINT_COUNT} joints, got {list(joint_names)}"
        )


def get_image_side_names(person: Person, skeleton: Skeleton) -> dict[str, str]:
    """Map each joint of `skeleton` to the name that it has on `person` with the image's sides."""
    positions = person.to_array(skeleton.joints)[None, :, :2]
    (joint_order,), _ = skeleton.compute_image_side_order(positions)
    return {
        skeleton.joints[source]: name
        for name, source in zip(skeleton.joints, joint_order, strict=True)
    }


def get_mirror_names(joint_names: Sequence[str], skeleton: Skeleton | None) -> dict[str, str]:
    """Map each joint to its mirror image: by `skeleton`, or else by `left` and `right` in its name."""
    pairs = dict(skeleton.description.mirror if skeleton else ())
    pairs |= {right: left for left, right in pairs.items()}
    return {
        name: pairs.get(name) or re.sub("left|right", lambda side: _OPPOSITE_SIDES[side[0]], name)
        for name in joint_names
    }
