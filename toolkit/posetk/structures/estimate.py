"""One person found, as arrays that postprocessors can revise."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from posetk.ops.boxes import xywh_to_corners
from posetk.ops.probability import sigmoid
from posetk.structures.person import Joint, Part, Person
from posetk.structures.pose import Batch
from posetk.structures.scene import Box, Scene
from posetk.typing import Array, BoolArray, FloatArray, IntArray

VISIBILITY_THRESHOLD = 0.5
"""A joint whose visibility is below this is hidden."""
_EDGE_TOLERANCE = 2.0
"""Pixels at scale 1. A joint this far outside the image is reported on its edge."""
_POSITION_DECIMALS = 1
_PROBABILITY_DECIMALS = 4
_LOG_RATIO_DECIMALS = 2


@dataclass(frozen=True, eq=False)
class JointBeliefs:
    """What a likelihood knows about the J joints of one configuration."""

    landmarks: FloatArray
    """(J, 2) positions in pixels of the joints that belong to no part; NaN for the others."""
    confidence: FloatArray
    """(J,) the probability that each position is right; NaN keeps the estimate's own."""
    visibility: FloatArray
    """(J,) the probability that each joint can be seen; NaN keeps the estimate's own."""
    unknown: BoolArray
    """(J,) True for a joint that is outside the image or cannot be localized."""
    score: float
    """The probability that this is a person."""
    box: Box | None = None
    """Left, top, width and height in pixels. If None, it is derived from the joints."""


@dataclass(frozen=True, eq=False)
class Estimate:
    """A configuration of P parts and J joints, and what is to be reported about it.

    Revise it with `dataclasses.replace`.
    """

    pose: Batch
    """A batch of one."""
    joints: FloatArray
    """(J, 2) x and y in pixels; NaN where unknown."""
    confidence: FloatArray
    """(J,) the probability that each position is right."""
    visibility: FloatArray
    """(J,) the probability that each joint can be seen."""
    source: Array
    """(P,) `detected`, `inferred` or `rectified`."""
    evidence: FloatArray
    """(P,) the likelihoods' log ratio for each part."""
    terms: dict[str, FloatArray]
    """Each term's (P,) log ratios, by name."""
    score: float
    """The probability that this is a person."""
    box: Box | None = None
    """Left, top, width and height in pixels. If None, it is derived from the joints."""
    track_id: int | None = None
    """The same for one person in every frame of a video."""
    original: Estimate | None = None
    """The searcher's estimate, if a postprocessor has moved parts. `calibration` scores that one."""

    @classmethod
    def from_pose(cls, pose: Batch, terms: dict[str, FloatArray], evidence: FloatArray) -> Estimate:
        """Create an estimate whose probabilities are the sigmoids of its log ratios."""
        probability = sigmoid(pose.skeleton.average_at_joints(pose.present[0], evidence))
        source_type = np.array("rectified").dtype  # The longest value that may be assigned later.
        return cls(
            pose=pose,
            joints=pose.skeleton.joints_of(pose)[0],
            confidence=probability,
            visibility=probability,
            source=np.where(evidence > 0, "detected", "inferred").astype(source_type),
            evidence=evidence,
            terms=terms,
            score=float(sigmoid(np.sum([*terms.values()]))),
        )

    @property
    def log_ratio(self) -> float:
        """The objective's value: the sum of `terms`."""
        return float(np.sum([*self.terms.values()]))

    def apply_beliefs(self, beliefs: JointBeliefs) -> Estimate:
        """Return a copy with the landmarks, probabilities and box of `beliefs`.

        A part becomes `inferred` if all its joints have visibility < VISIBILITY_THRESHOLD.
        """
        joints = np.where(np.isnan(self.joints), beliefs.landmarks, self.joints)
        confidence = np.where(np.isnan(beliefs.confidence), self.confidence, beliefs.confidence)
        visibility = np.where(np.isnan(beliefs.visibility), self.visibility, beliefs.visibility)
        part_visibility = visibility[self.pose.skeleton.end_joints].max((1, 2))
        return replace(
            self,
            joints=np.where(beliefs.unknown[:, None], np.nan, joints),
            confidence=confidence,
            visibility=visibility,
            source=np.where(part_visibility >= VISIBILITY_THRESHOLD, self.source, "inferred"),
            score=beliefs.score,
            box=self.box if beliefs.box is None else beliefs.box,
        )

    def compute_corners(self) -> FloatArray:
        """Return the (4,) left, top, right and bottom of `box`, or else of the known joints.

        They are NaN if there is neither.
        """
        if self.box is not None:
            return xywh_to_corners(self.box)
        return np.concatenate([np.fmin.reduce(self.joints), np.fmax.reduce(self.joints)])

    def compute_image_side_order(self) -> tuple[IntArray, IntArray]:
        """Return the (J,) and (P,) permutations that name each limb by its side in the image."""
        joint_order, part_order = self.pose.skeleton.compute_image_side_order(self.joints[None])
        return joint_order[0], part_order[0]

    def to_image_sides(self) -> Estimate:
        """Return a copy in which left and right are those of a person who faces the camera."""
        return self.permute_labels(*self.compute_image_side_order())

    def permute_labels(self, joint_order: IntArray, part_order: IntArray) -> Estimate:
        """Return a copy whose joint `i` is joint `joint_order[i]`, and likewise for parts."""
        pose = self.pose.copy()
        pose.set_parts(0, self.pose, (0, part_order))
        return replace(
            self,
            pose=pose,
            joints=self.joints[joint_order],
            confidence=self.confidence[joint_order],
            visibility=self.visibility[joint_order],
            source=self.source[part_order],
            evidence=self.evidence[part_order],
            terms={name: log_ratios[part_order] for name, log_ratios in self.terms.items()},
        )

    def to_person(self, scene: Scene) -> Person | None:
        """Return the rounded record of what lies inside the image, or None if no joint does."""
        last_pixel = (scene.width - 1, scene.height - 1)
        positions = self.joints.clip(0, last_pixel)
        tolerance = 0.5 + _EDGE_TOLERANCE * self.pose.scale[0]
        is_inside = np.abs(positions - self.joints).max(1) <= tolerance
        if not is_inside.any():
            return None
        positions = positions.astype(float).round(_POSITION_DECIMALS)
        if self.box is None:
            top_left = positions[is_inside].min(0)
            bottom_right = positions[is_inside].max(0)
        else:
            corners = xywh_to_corners(self.box).reshape(2, 2)
            top_left, bottom_right = corners.clip(0, last_pixel).round(_POSITION_DECIMALS)
        log_ratio = self.log_ratio
        return Person(
            score=round(self.score, _PROBABILITY_DECIMALS),
            log_ratio=round(log_ratio, _LOG_RATIO_DECIMALS) if np.isfinite(log_ratio) else None,
            box=(*top_left.tolist(), *(bottom_right - top_left).round(_POSITION_DECIMALS).tolist()),
            joints=self._create_joints(positions, is_inside),
            parts=self._create_parts(scene, is_inside),
            track_id=self.track_id,
        )

    def _create_joints(self, positions: FloatArray, is_inside: BoolArray) -> dict[str, Joint]:
        probabilities = np.array([self.confidence, self.visibility], float).T
        rows = np.hstack([positions, probabilities.round(_PROBABILITY_DECIMALS)]).tolist()
        return {
            name: Joint(x=x, y=y, confidence=confidence, visibility=visibility)
            for name, (x, y, confidence, visibility), is_reported in zip(
                self.pose.skeleton.joints, rows, is_inside.tolist(), strict=True
            )
            if is_reported
        }

    def _create_parts(self, scene: Scene, is_joint_inside: BoolArray) -> dict[str, Part]:
        skeleton = self.pose.skeleton
        # A part that extends beyond the image is reported if its center is inside.
        centers = self.pose.centre[0]
        is_center_inside = ((centers >= 0) & (centers < (scene.width, scene.height))).all(1)
        is_located = is_joint_inside | (is_center_inside[:, None] & np.isfinite(self.joints[:, 0]))
        is_incident = skeleton.joint_incidence.any(1)
        is_reported = self.pose.present[0] & (is_located | ~is_incident).all(1)
        ends = self.pose.ends()[0].astype(float).round(_POSITION_DECIMALS).tolist()
        layers = self.pose.layer[0].tolist()
        sources = self.source.tolist()
        terms = {
            name: log_ratios.astype(float).round(_LOG_RATIO_DECIMALS).tolist()
            for name, log_ratios in self.terms.items()
        }
        return {
            skeleton.parts[part]: Part(
                start=ends[part][0],
                end=ends[part][1],
                layer=layers[part],
                source=sources[part],
                terms={name: row[part] for name, row in terms.items() if row[part] > -np.inf},
            )
            for part in np.flatnonzero(is_reported).tolist()
        }
