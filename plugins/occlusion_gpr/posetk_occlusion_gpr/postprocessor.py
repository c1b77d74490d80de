"""The `occlusion_gpr` postprocessor."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from PIL import Image

import posetk
from posetk.components import get_name_indices
from posetk.ops import logit, sigmoid
from posetk.runtime import single_threaded_blas
from posetk.typing import Array, BoolArray
from posetk_occlusion_gpr.limbs import PoseContext
from posetk_occlusion_gpr.options import OcclusionOptions
from posetk_occlusion_gpr.rectifier import Rectification, Rectifier
from posetk_occlusion_gpr.regions import find_regions
from posetk_occlusion_gpr.v0_1 import UnimodalRectifier


class OcclusionRectifier(posetk.Postprocessor):
    """Detects occluded parts, and searches each limb again with a regressor's modes as the prior."""

    name = "occlusion_gpr"
    options: OcclusionOptions
    requires_finite_model = True

    def fit(self, training: posetk.Training) -> Mapping[str, Array]:
        """Learn from the upstream components' errors, with occluders pasted into the images."""
        from posetk_occlusion_gpr.training.trainer import train_model

        return train_model(training, self.options)

    def load(self, model: Mapping[str, Array]) -> None:
        """Load the predictors of this skeleton's regions and limbs."""
        skeleton = self.skeleton
        get_name_indices(skeleton.parts, model["parts"])
        for name, parts in find_regions(skeleton).items():
            expected = [skeleton.parts[part] for part in parts]
            if (actual := model[f"{name}/parts"].tolist()) != expected:
                raise ValueError(f"its {name} body must have the parts {expected}, got {actual}")
        rectifier_type = Rectifier if "limbs" in model else UnimodalRectifier
        self._rectifier = rectifier_type(skeleton, self.options, model)
        # A trial run raises now, and not on the first image, if an array has the wrong shape.
        with single_threaded_blas():
            self._rectifier.rectify(_create_blank_context(skeleton))

    def revise(
        self, scene: posetk.Scene, objective: posetk.Objective, estimate: posetk.Estimate
    ) -> posetk.Estimate:
        """Return the rectified `estimate`. One without a torso has no frame, and is unchanged."""
        if not estimate.pose.present[0, 0]:
            return estimate
        # The predictors use image sides. The same permutation restores the estimate's own.
        order = estimate.compute_image_side_order()
        with single_threaded_blas():
            context = PoseContext(scene, objective, estimate.permute_labels(*order))
            joints, visibility, is_occluded = self._rectifier.rectify(context)
        joint_order, part_order = order
        rectification = Rectification(
            joints[joint_order], visibility[joint_order], is_occluded[part_order]
        )
        return self._apply_rectification(scene, objective, estimate, rectification)

    def _apply_rectification(
        self,
        scene: posetk.Scene,
        objective: posetk.Objective,
        estimate: posetk.Estimate,
        rectification: Rectification,
    ) -> posetk.Estimate:
        skeleton = self.skeleton
        # A joint that left the image would not be reported, so it stops at the edge.
        has_left = scene.contains(estimate.joints) & ~scene.contains(rectification.joints)
        clipped = rectification.joints.clip(0, (scene.width - 1, scene.height - 1))
        joints = np.where(has_left[:, None], clipped, rectification.joints)
        original = estimate.original or estimate
        estimate = replace(estimate, visibility=rectification.visibility)

        ends = skeleton.compute_endpoints(joints[None])
        new_pose = posetk.Batch.from_ends(skeleton, ends, estimate.pose.scale)
        joint_shifts = np.nan_to_num(np.linalg.norm(joints - estimate.joints, axis=1))
        shifts = joint_shifts[skeleton.end_joints].max((1, 2)) / estimate.pose.scale[0]
        is_moved = (shifts > 0) & estimate.pose.present[0] & new_pose.present[0]
        if not is_moved.any():
            return estimate
        is_rectified = is_moved & rectification.is_occluded & (shifts >= self.options.min_shift)
        layers = estimate.pose.layer
        new_pose.layer[:] = np.where(is_rectified, layers.max() + 1, layers)
        pose = estimate.pose.copy()
        pose.set_parts((0, is_moved), new_pose, (0, is_moved))
        moved = replace(estimate, pose=pose, joints=joints, original=original)
        return _rescore_pose(scene, objective, moved, is_rectified)


def _rescore_pose(
    scene: posetk.Scene,
    objective: posetk.Objective,
    estimate: posetk.Estimate,
    is_rectified: BoolArray,
) -> posetk.Estimate:
    """Update the terms for `estimate.pose` as in equation 3: a rectified part gives no evidence."""
    pose = estimate.pose
    terms = {name: scores[0] for name, scores in objective.score_terms(scene, pose).items()}
    evidence = estimate.evidence.copy()
    for term in objective.likelihoods:
        evidence += terms[term.name] - estimate.terms[term.name]
        terms[term.name] = np.where(is_rectified, 0, terms[term.name])
    evidence[is_rectified] = 0
    changes = pose.skeleton.average_at_joints(pose.present[0], evidence - estimate.evidence)
    confidence = sigmoid(logit(estimate.confidence) + changes)
    source = np.select(
        [is_rectified, (evidence > 0) == (estimate.evidence > 0), evidence > 0],
        ["rectified", estimate.source, "detected"],
        "inferred",
    )
    return replace(estimate, confidence=confidence, source=source, evidence=evidence, terms=terms)


def _create_blank_context(skeleton: posetk.Skeleton) -> PoseContext:
    """Return a pose with every part present, in a black image."""
    size = int(skeleton.height) + 1
    pose = posetk.Batch.empty(skeleton)
    pose.present[:] = True
    pose.centre[:] = size / 2
    estimate = posetk.Estimate.from_pose(pose, {}, np.zeros(len(skeleton.parts)))
    scene = posetk.Scene(Image.new("RGB", (size, size)), skeleton)
    return PoseContext(scene, posetk.Objective([], []), estimate)
