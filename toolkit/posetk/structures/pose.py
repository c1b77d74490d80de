"""`Skeleton`, a tree of parts between joints, and `Batch`, an array of its configurations.

Shapes use N for configurations, P for parts and J for joints. Unknown joints are NaN.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from posetk.description import Description
from posetk.ops.geometry import compute_normals
from posetk.typing import Array, BoolArray, FloatArray, IntArray

PCK_REFERENCE_FRACTION = 0.2
"""The PCK radius as a fraction of the distance between the skeleton's `reference` joints."""
PCK_HEIGHT_FRACTION = 0.07
"""The PCK radius as a fraction of the person's height, where that distance is unknown."""

_CORNER_WEIGHT = 1e-6
_MIN_ELONGATION = 1e-3


class Skeleton:
    """P parts in a tree, parents first, between J joints."""

    description: Description
    """The description that it was built from."""
    height: float
    """The person's height in pixels at scale 1."""
    joints: tuple[str, ...]
    """The J joint names."""
    parts: tuple[str, ...]
    """The P part names."""
    lengths: FloatArray
    """(P,) each part's nominal length in pixels at scale 1."""
    parents: IntArray
    """(P,) each part's parent; -1 for the root, which is part 0."""
    end_joints: IntArray
    """(P, 2, 2) the two joints whose midpoint is each endpoint; usually one joint twice."""
    mirror_joints: IntArray
    """(J,) each joint's counterpart on the other side, or itself."""
    mirror_parts: IntArray
    """(P,) each part's counterpart on the other side, or itself."""
    paired_joints: BoolArray
    """(J,) whether the joint has a counterpart."""
    paired_parts: BoolArray
    """(P,) whether the part has a counterpart."""
    symmetry_classes: IntArray
    """(P,) the lower index of each part and its counterpart, which have the same appearance."""
    joint_incidence: FloatArray
    """(P, 2, J) 1 where a part's endpoint is that joint. An endpoint between two joints gives
    each a tiny weight, so that the part's corners position them only if no other part does."""
    landmark_joints: BoolArray
    """(J,) whether the joint belongs to no part, as those of the face do."""

    def __init__(self, description: Description) -> None:
        parts = list(description.parts.values())
        self.description = description
        self.height = description.height
        self.joints = description.joints
        self.parts = tuple(description.parts)
        self.lengths = np.array([part.length for part in parts], np.float32)
        self.parents = np.array(
            [self.parts.index(part.parent) if part.parent else -1 for part in parts]
        )
        endpoint_names = [names for part in parts for names in (part.start, part.end)]
        self.end_joints = np.array(
            [
                (self.joints.index(names[0]), self.joints.index(names[-1]))
                for names in endpoint_names
            ]
        ).reshape(-1, 2, 2)
        self._initialize_symmetry()
        self._initialize_incidence()

    def _initialize_symmetry(self) -> None:
        self.mirror_joints = np.arange(len(self.joints))
        self._left_joints = set()
        for pair in self.description.mirror:
            left, right = map(self.joints.index, pair)
            self.mirror_joints[[left, right]] = right, left
            self._left_joints.add(left)
        joint_sets = np.sort(self.end_joints).tolist()
        mirrored_joint_sets = np.sort(self.mirror_joints[self.end_joints]).tolist()
        self.mirror_parts = np.array(
            [
                joint_sets.index(mirrored) if mirrored in joint_sets else part
                for part, mirrored in enumerate(mirrored_joint_sets)
            ]
        )
        self.paired_joints = self.mirror_joints != np.arange(len(self.joints))
        self.paired_parts = self.mirror_parts != np.arange(len(self.parts))
        self.symmetry_classes = np.minimum(np.arange(len(self.parts)), self.mirror_parts)

    def _initialize_incidence(self) -> None:
        widths = [part.width for part in self.description.parts.values()]
        self.joint_incidence = np.zeros((len(self.parts), 2, len(self.joints)), np.float32)
        # (P, J) each corner's weighted offset along its part's normal, in pixels at scale 1.
        self._corner_offsets = np.zeros((len(self.parts), len(self.joints)), np.float32)
        for (part, end, side), joint in np.ndenumerate(self.end_joints):
            if joint == self.end_joints[part, end, 1 - side]:
                self.joint_incidence[part, end, joint] = 1
            else:
                self.joint_incidence[part, end, joint] = _CORNER_WEIGHT
                self._corner_offsets[part, joint] += _CORNER_WEIGHT * (0.5 - side) * widths[part]
        self.landmark_joints = self.joint_incidence.sum((0, 1)) == 0

    def get_subtree(self, part: int) -> list[int]:
        """Return `part` and its descendants, parents first."""
        subtree = [part]
        for later_part in range(part + 1, len(self.parts)):
            if self.parents[later_part] in subtree:
                subtree.append(later_part)
        return subtree

    def get_left_limbs(self) -> list[int]:
        """Return the left parts whose parent is the root."""
        return [part for part in np.flatnonzero(self.parents == 0).tolist() if self.is_left(part)]

    def is_left(self, part: int) -> bool:
        """Return whether `part` is the left one of a mirror pair."""
        return bool(self.paired_parts[part]) and self.end_joints[part, 1, 0] in self._left_joints

    def joints_of(self, batch: Batch) -> FloatArray:
        """Return (N, J, 2) joints: the mean of the present parts' endpoints at each, or NaN."""
        present = batch.present[..., None]
        endpoints = np.where(present[..., None], batch.ends(), 0)
        endpoints = endpoints.reshape(len(batch), 2 * len(self.parts), 2)
        weighted_sums = self.joint_incidence.reshape(-1, len(self.joints)).T @ endpoints
        normals = compute_normals(batch.direction().astype(float)) * batch.scale[:, None, None]
        weighted_sums += self._corner_offsets.T @ np.where(present, normals, 0)
        weights = batch.present @ self.joint_incidence.sum(1)
        return weighted_sums / np.where(weights > 0, weights, np.nan)[..., None]

    def batch_of(self, joints: FloatArray) -> Batch:
        """Return the configurations of (N, J, 2) `joints`, each at its estimated scale."""
        scales = np.nan_to_num(self.estimate_scale(joints), nan=1)
        return Batch.from_ends(self, self.compute_endpoints(joints), scales)

    def average_at_joints(self, present: BoolArray, values: FloatArray) -> FloatArray:
        """Return (J,): the mean of (P,) `values` over the `present` parts at each joint, or 0."""
        weights = self.joint_incidence.sum(1) * present[:, None]
        return values @ weights / np.maximum(weights.sum(0), _CORNER_WEIGHT)

    def compute_endpoints(self, joints: FloatArray) -> FloatArray:
        """Return the (..., P, 2, 2) starts and ends of the parts between (..., J, 2) `joints`."""
        first = joints[..., self.end_joints[..., 0], :]
        second = joints[..., self.end_joints[..., 1], :]
        return (first + second) / 2

    def estimate_scale(self, joints: FloatArray) -> FloatArray:
        """Return the (N,) scales of (N, J, 2) `joints`, or NaN where no part is known.

        Foreshortening only shortens a part, so each length ratio is also weighted by itself.
        """
        endpoints = self.compute_endpoints(joints)
        vectors = endpoints[:, :, 1] - endpoints[:, :, 0]
        ratios = np.fmax(np.sqrt(vectors[..., 0] ** 2 + vectors[..., 1] ** 2), 0) / self.lengths
        weights = ratios @ self.lengths
        return ratios**2 @ self.lengths / np.where(weights > 0, weights, np.nan)

    def compute_pck_radius(self, joints: FloatArray) -> FloatArray:
        """Return the (N,) distance in pixels within which a prediction of (N, J, 2) is correct."""
        radius = np.full(len(joints), np.nan)
        if self.description.reference is not None:
            first, second = map(self.joints.index, self.description.reference)
            radius = PCK_REFERENCE_FRACTION * np.hypot(*(joints[:, first] - joints[:, second]).T)
        if (is_unknown := np.isnan(radius)).any():
            scales = self.estimate_scale(joints[is_unknown])
            radius[is_unknown] = PCK_HEIGHT_FRACTION * self.height * scales
        return radius

    def compute_image_side_order(self, joints: FloatArray) -> tuple[IntArray, IntArray]:
        """Return the (N, J) and (N, P) permutations that give (N, J, 2) `joints` image sides.

        With the root part upright, a `right` limb is then the one that starts further left.
        """
        joint_order = np.tile(np.arange(len(self.joints)), (len(joints), 1))
        part_order = np.tile(np.arange(len(self.parts)), (len(joints), 1))
        endpoints = self.compute_endpoints(joints)
        root_normals = compute_normals(endpoints[:, 0, 1] - endpoints[:, 0, 0])
        for left in self.get_left_limbs():
            right = self.mirror_parts[left]
            is_swapped = ((endpoints[:, left, 0] - endpoints[:, right, 0]) * root_normals).sum(
                1
            ) < 0
            limb_parts = self.get_subtree(left) + self.get_subtree(right)
            limb_joints = np.unique(self.end_joints[limb_parts])
            part_order[np.ix_(is_swapped, limb_parts)] = self.mirror_parts[limb_parts]
            joint_order[np.ix_(is_swapped, limb_joints)] = self.mirror_joints[limb_joints]
        return joint_order, part_order


@dataclass(frozen=True, eq=False)
class Batch:
    """N configurations of a skeleton's P parts. An absent part's other values are unspecified."""

    skeleton: Skeleton
    centre: FloatArray
    """(N, P, 2) x and y in image pixels."""
    angle: FloatArray
    """(N, P) radians. A part points from start to end along (sin, cos): 0 is straight down."""
    elongation: FloatArray
    """(N, P) a part's length over its nominal length at this scale."""
    present: BoolArray
    """(N, P) whether the part is in the configuration."""
    layer: IntArray
    """(N, P) depth order: 0 is nearest the camera. Within a layer, the earlier part is nearer."""
    scale: FloatArray
    """(N,) the person's height over the skeleton's."""

    @classmethod
    def empty(cls, skeleton: Skeleton, count: int = 1, scale: float | FloatArray = 1.0) -> Batch:
        """Return `count` configurations in which every part is absent."""
        shape = (count, len(skeleton.parts))
        return cls(
            skeleton,
            centre=np.zeros((*shape, 2), np.float32),
            angle=np.zeros(shape, np.float32),
            elongation=np.ones(shape, np.float32),
            present=np.zeros(shape, bool),
            layer=np.zeros(shape, np.int8),
            scale=np.full(count, scale, np.float32),
        )

    @classmethod
    def from_ends(cls, skeleton: Skeleton, ends: FloatArray, scale: float | FloatArray) -> Batch:
        """Return the batch with (N, P, 2, 2) starts and ends. A part with a NaN is absent."""
        batch = cls.empty(skeleton, len(ends), scale)
        batch.present[:] = np.isfinite(ends).all((2, 3))
        ends = np.where(batch.present[..., None, None], ends, 0)
        dx, dy = (ends[:, :, 1, axis] - ends[:, :, 0, axis] for axis in range(2))
        batch.centre[:] = (ends[:, :, 0] + ends[:, :, 1]) / 2
        batch.angle[:] = np.arctan2(dx, dy)
        elongation = np.hypot(dx, dy) / skeleton.lengths / batch.scale[:, None]
        batch.elongation[:] = np.where(batch.present, np.maximum(elongation, _MIN_ELONGATION), 1)
        return batch

    @classmethod
    def concatenate(cls, batches: Sequence[Batch]) -> Batch:
        """Return the rows of one or more batches, in order."""
        arrays_by_field = zip(*(batch.arrays for batch in batches), strict=True)
        return cls(batches[0].skeleton, *(np.concatenate(arrays) for arrays in arrays_by_field))

    @property
    def arrays(self) -> tuple[Array, ...]:
        """The six arrays, in the order of the fields."""
        return self.centre, self.angle, self.elongation, self.present, self.layer, self.scale

    def __len__(self) -> int:
        return len(self.scale)

    def __getitem__(self, rows: int | np.integer[Any] | slice | Array | list[int]) -> Batch:
        """Return a copy of `rows`. A single index gives a batch of one."""
        indices = np.atleast_1d(np.arange(len(self))[rows])
        return Batch(self.skeleton, *(array.take(indices, axis=0) for array in self.arrays))

    def copy(self) -> Batch:
        """Return a copy that may be modified."""
        return self[:]

    def set_parts(self, where: Any, source: Batch, source_where: Any) -> None:
        """Copy parts from `source`. `where` and `source_where` are (rows, parts) NumPy indices."""
        for destination, values in zip(self.arrays[:-1], source.arrays[:-1], strict=True):
            destination[where] = values[source_where]

    def direction(self) -> FloatArray:
        """Return (N, P, 2) unit vectors from each part's start to its end."""
        direction = np.empty_like(self.centre)
        direction[..., 0] = np.sin(self.angle)
        direction[..., 1] = np.cos(self.angle)
        return direction

    def ends(self) -> FloatArray:
        """Return (N, P, 2, 2): each part's start, then its end, in image pixels."""
        length = self.elongation * self.skeleton.lengths * self.scale[:, None]
        half_vector = self.direction() * (length / 2)[..., None]
        ends = np.empty((*self.angle.shape, 2, 2), np.float32)
        ends[:, :, 0] = self.centre - half_vector
        ends[:, :, 1] = self.centre + half_vector
        return ends

    def to_photo(self, part: int, points: FloatArray) -> FloatArray:
        """Map (M, 2) `points` of a part's local frame to (N, M, 2) image pixels.

        The frame has its origin at the part's center, y along the part, and pixels at scale 1.
        This is equation 2 of Roberts et al.
        """
        sin = np.sin(self.angle[:, part, None])
        cos = np.cos(self.angle[:, part, None])
        lateral = self.scale[:, None] * points[:, 0]
        axial = (self.scale * self.elongation[:, part])[:, None] * points[:, 1]
        offsets = np.stack([cos * lateral + sin * axial, cos * axial - sin * lateral], axis=-1)
        return offsets + self.centre[:, part, None]
