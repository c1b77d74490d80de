"""Limbs, and an estimated pose as each limb's predictors see it."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

import posetk
from posetk.ops import compute_normals
from posetk.typing import BoolArray, FloatArray
from posetk_occlusion_gpr.regions import find_regions, normalize_evidence
from posetk_occlusion_gpr.torso_frame import TorsoFrame

_COLOR_FLOOR = 12
"""In gray levels: added before taking logarithms."""
_OPPONENT_MATRIX = np.array([[1 / 3, 3, 0], [1 / 3, -3, 3], [1 / 3, 0, -3]], np.float32)
"""From log RGB to brightness, red minus green, and green minus blue."""
_AXIAL_FRACTIONS = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
_LATERAL_OFFSETS = np.array([-0.18, -0.03, 0.03, 0.18])
"""In units of the torso frame: beside a part, twice on it, and on its other side."""
_LEG_AXIS_POINTS = np.array([(0, 0.8), (0, 1.2), (0, 1.6)])
"""In the torso frame: along the legs of someone who stands."""
_SHIN_POINT = _LEG_AXIS_POINTS[1]


@dataclass(frozen=True, eq=False)
class Limb:
    """A chain of L parts that hangs on the torso; the head is one, too."""

    name: str
    """Of its first part. A limb shares its name and its predictors with its mirror limb."""
    parts: list[int]
    joints: list[int]
    """L + 1, from the torso outward."""
    is_mirrored: bool
    region: str
    has_shared_start: bool
    """Whether its first joint is also the end of another part, and so must not move."""


def find_limbs(skeleton: posetk.Skeleton) -> list[Limb]:
    """Return the subtrees on the torso in which each part starts at the previous one's end."""
    regions = find_regions(skeleton)
    is_single_joint = skeleton.end_joints[..., 0] == skeleton.end_joints[..., 1]
    end_joints = skeleton.end_joints[..., 0]
    limbs = []
    for first in np.flatnonzero(skeleton.parents == 0).tolist():
        parts = skeleton.get_subtree(first)
        is_chain = all(end_joints[a, 1] == end_joints[b, 0] for a, b in pairwise(parts))
        if is_chain and is_single_joint[parts].all():
            joints = [int(end_joints[first, 0]), *end_joints[parts, 1].tolist()]
            limb = Limb(
                name=skeleton.parts[skeleton.symmetry_classes[first]],
                parts=parts,
                joints=joints,
                is_mirrored=bool(skeleton.symmetry_classes[first] != first),
                region=next(name for name, members in regions.items() if first in members),
                has_shared_start=bool((end_joints[is_single_joint] == joints[0]).sum() > 1),
            )
            limbs.append(limb)
    return limbs


class PoseContext:
    """An estimate with image sides, and the image evidence around it."""

    def __init__(
        self, scene: posetk.Scene, objective: posetk.Objective, estimate: posetk.Estimate
    ) -> None:
        self.scene = scene
        self.estimate = estimate
        self.skeleton = estimate.pose.skeleton
        separable_terms = [term for term in objective.likelihoods if term.scores_parts_apart]
        self._objective = posetk.Objective(separable_terms, [])
        # Without such a term, as with imported poses, the estimate's own evidence is all there is.
        self.evidence = estimate.evidence
        """(P,) on the scale of `score_segments`."""
        if separable_terms:
            self.evidence = np.sum([estimate.terms[term.name] for term in separable_terms], 0)
        self.frames = [TorsoFrame(estimate.pose, is_mirrored) for is_mirrored in (False, True)]
        self._unit = self.frames[0].unit
        self.head = int(np.flatnonzero(~self.skeleton.paired_parts)[:2][-1])
        """The first unpaired part after the torso, or else the torso."""

    def can_rectify(self, limb: Limb) -> bool:
        """Whether all parts and joints of `limb` are known."""
        is_present = self.estimate.pose.present[0, limb.parts].all()
        return bool(is_present and np.isfinite(self.estimate.joints[limb.joints]).all())

    def get_limb_joints(self, limb: Limb, of_mirror_limb: bool = False) -> FloatArray:
        """Return the (L + 1, 2) joints of `limb`, or of its mirror limb, in the frame of `limb`."""
        joints = self.skeleton.mirror_joints[limb.joints] if of_mirror_limb else limb.joints
        return self.frames[limb.is_mirrored].from_image(self.estimate.joints[joints])

    def compute_regressor_features(self, limb: Limb) -> FloatArray:
        """Return the joints and evidence of `limb` and of its mirror limb, and the torso's state."""
        parts = [*limb.parts, *self.skeleton.mirror_parts[limb.parts], 0]
        return np.concatenate(
            [
                self.get_limb_joints(limb).ravel(),
                self.get_limb_joints(limb, of_mirror_limb=True).ravel(),
                normalize_evidence(self.evidence[parts]),
                self.frames[limb.is_mirrored].direction,
                self.estimate.pose.elongation[0, :1],
            ]
        )

    def score_segments(self, segments: dict[int, FloatArray]) -> dict[int, FloatArray]:
        """Return the (N,) evidence of each part at its (N, 2, 2) `segments`, in one batch."""
        row_count = max(map(len, segments.values()))
        ends = np.full((row_count, len(self.skeleton.parts), 2, 2), np.nan, np.float32)
        for part, part_ends in segments.items():
            ends[: len(part_ends), part] = part_ends
        batch = posetk.Batch.from_ends(self.skeleton, ends, self.estimate.pose.scale[0])
        scores = sum(
            self._objective.score_terms(self.scene, batch).values(), np.zeros(ends.shape[:2])
        )
        return {part: scores[: len(part_ends), part] for part, part_ends in segments.items()}

    def sample_colors(self, points: FloatArray) -> FloatArray:
        """Return the (..., 3) log opponent colors at (..., 2) image points."""
        level, _ = next(self.scene.levels(self.estimate.pose.scale))
        height, width, _ = level.pixels.shape
        pixels = np.rint(level.from_image(points)).astype(np.intp)
        indices = pixels[..., 1].clip(0, height - 1) * width + pixels[..., 0].clip(0, width - 1)
        colors = level.pixels.reshape(-1, 3).take(indices.ravel(), axis=0)
        log_colors = np.log(colors + np.float32(_COLOR_FLOOR))
        return (log_colors @ _OPPONENT_MATRIX).reshape(*indices.shape, 3)

    def sample_part_colors(self, starts: FloatArray, ends: FloatArray) -> FloatArray:
        """Return (axial, lateral, ..., 3) colors on and beside segments with (..., 2) ends."""
        vectors = ends - starts
        lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
        normals = compute_normals(vectors) * (self._unit / np.maximum(lengths, 1e-6))
        axial = starts + np.multiply.outer(_AXIAL_FRACTIONS, vectors)
        return self.sample_colors(axial[:, None] + np.multiply.outer(_LATERAL_OFFSETS, normals))

    @cached_property
    def truncation_features(self) -> FloatArray:
        """The upper and lower body's mean evidence, and whether the image has room for legs."""
        regions = find_regions(self.skeleton)
        evidence = normalize_evidence(self.evidence)
        means = [evidence[regions[n]].mean() if n in regions else 0 for n in ("upper", "lower")]
        return np.append(means, self.scene.contains(self.frames[0].to_image(_LEG_AXIS_POINTS)))

    @cached_property
    def are_legs_truncated(self) -> bool:
        """Whether the image ends before the shins of someone who stands."""
        return not self.scene.contains(self.frames[0].to_image(_SHIN_POINT))

    @cached_property
    def is_part_known(self) -> BoolArray:
        """(P,) whether both ends of each part are known."""
        return np.isfinite(self.part_ends.sum((1, 2)))

    @cached_property
    def part_ends(self) -> FloatArray:
        """(P, 2, 2) from the estimate's joints, in the image; NaN where unknown."""
        return self.skeleton.compute_endpoints(self.estimate.joints)

    @cached_property
    def part_colors(self) -> FloatArray:
        """(P, 3) the mean color on each part; NaN where it is unknown."""
        ends = np.nan_to_num(self.part_ends)
        colors = self.sample_part_colors(ends[:, 0], ends[:, 1])[:, 1:-1].mean((0, 1))
        return np.where(self.is_part_known[:, None], colors, np.nan)
