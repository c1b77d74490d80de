"""Runs the models that posetk 0.1.0 trained, which have one unimodal regressor for each part."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

import posetk
from posetk.components import get_name_indices
from posetk.ops import sigmoid
from posetk.typing import Array, FloatArray
from posetk_occlusion_gpr.limbs import PoseContext
from posetk_occlusion_gpr.options import OcclusionOptions
from posetk_occlusion_gpr.predictors import StoredPredictor, SvmClassifier, compute_rbf_kernel
from posetk_occlusion_gpr.rectifier import Rectification
from posetk_occlusion_gpr.regions import (
    clip_evidence,
    compute_pose_features,
    compute_segments,
    compute_svm_features,
    find_regions,
    get_region_joints,
)

_SEGMENT_SIZE = 4
_FEATURE_COUNT = 5
"""Of the acceptance classifiers, and of the visibility regressions."""
_MAX_MAHALANOBIS_DISTANCE = 6
_MIRROR_DISTANCE_HEIGHTS = 0.1
_MAX_MIRROR_DISTANCE = 2


@dataclass(frozen=True, eq=False)
class _GprRegressor(StoredPredictor):
    """A projected Gaussian process whose outputs share one kernel."""

    input_scale: FloatArray
    centres: FloatArray
    weights: FloatArray
    explained: FloatArray
    prior_variance: FloatArray
    mean: FloatArray
    spread: FloatArray

    def predict_segment(self, features: FloatArray, index: int) -> tuple[FloatArray, FloatArray]:
        """Return the mean and the standard deviation of the segment at `index` in the outputs."""
        kernel = compute_rbf_kernel(features[None] * self.input_scale, self.centres)[0]
        variance = max(self.prior_variance - ((kernel @ self.explained) ** 2).sum(), 1e-6)
        mean = self.mean + kernel @ self.weights * self.spread
        std = np.sqrt(variance) * self.spread
        return mean.reshape(-1, _SEGMENT_SIZE)[index], std.reshape(-1, _SEGMENT_SIZE)[index]


class UnimodalRectifier:
    """Moves parts to their regressors' means, weakest first, until a classifier rejects a move."""

    def __init__(
        self, skeleton: posetk.Skeleton, options: OcclusionOptions, model: Mapping[str, Array]
    ) -> None:
        self._options = options
        self._regions = find_regions(skeleton)
        self._svms = {name: SvmClassifier.from_model(model, name) for name in self._regions}
        rows = get_name_indices(skeleton.parts, model["parts"])
        part_count = len(model["parts"])
        groups, self._output_indices = model["groups"].reshape(part_count, 2)[rows].T.tolist()
        self._regressors = [_GprRegressor.from_model(model, f"gpr{group}") for group in groups]
        self._predicts_residual = model["relative"].reshape(part_count)[rows]
        self._acceptance_weights = model["judges"].reshape(part_count, _FEATURE_COUNT)[rows]
        joints = np.unique(skeleton.end_joints)
        names = tuple(skeleton.joints[joint] for joint in joints)
        self._visibility_weights = np.zeros((len(skeleton.joints), _FEATURE_COUNT))
        self._visibility_weights[joints] = model["visibility"][
            get_name_indices(names, model["joints"])
        ]

    def rectify(self, context: PoseContext) -> Rectification:
        """Return the new joints of the estimate in `context`, and what is hidden."""
        estimate = context.estimate
        joints = estimate.joints.copy()
        visibility = estimate.visibility.copy()
        for name, parts in self._regions.items():
            features = compute_svm_features(context.scene, estimate, parts)
            log_odds = float(self._svms[name].predict_log_odds(features[None])[0])
            if sigmoid(log_odds) >= self._options.min_occlusion:
                self._move_parts(context, parts, log_odds, joints)
            region_joints = get_region_joints(context.skeleton, parts)
            visibility[region_joints] = self._predict_visibility(estimate, log_odds)[region_joints]
        occlusion = 1 - visibility[context.skeleton.end_joints].min((1, 2))
        return Rectification(joints, visibility, occlusion >= self._options.occlusion_threshold)

    def _move_parts(
        self, context: PoseContext, parts: list[int], region_log_odds: float, joints: FloatArray
    ) -> None:
        """Update `joints` in place."""
        estimate = context.estimate
        segments = compute_segments(estimate)
        features = compute_pose_features(estimate, parts)
        present_parts = [part for part in parts if estimate.pose.present[0, part]]
        for part in sorted(present_parts, key=lambda part: estimate.evidence[part]):
            mean, std = self._regressors[part].predict_segment(features, self._output_indices[part])
            mean = mean + self._predicts_residual[part] * segments[part]
            ends = context.frames[0].to_image(np.cumsum(mean.reshape(2, 2), axis=0))
            shift = np.linalg.norm(ends - context.part_ends[part], axis=1).max()
            if shift < self._options.min_shift * estimate.pose.scale[0]:
                continue
            distance = np.minimum(
                np.linalg.norm((segments[part] - mean) / std), _MAX_MAHALANOBIS_DISTANCE
            )
            evidence = clip_evidence(estimate.evidence[part])
            move_features = (-evidence, region_log_odds, distance**2 / 2, distance, 1)
            log_odds = self._acceptance_weights[part] @ move_features
            if not (log_odds > self._options.min_gain and context.scene.contains(ends).all()):
                break
            _move_part(context.skeleton, joints, part, ends)

    def _predict_visibility(self, estimate: posetk.Estimate, region_log_odds: float) -> FloatArray:
        pose = estimate.pose
        mirror_joints = pose.skeleton.mirror_joints
        evidence = pose.skeleton.average_at_joints(
            pose.present[0], clip_evidence(estimate.evidence)
        )
        distances = np.linalg.norm(estimate.joints - estimate.joints[mirror_joints], axis=1)
        distances /= _MIRROR_DISTANCE_HEIGHTS * pose.skeleton.height * pose.scale[0]
        distances = np.minimum(np.nan_to_num(distances), _MAX_MIRROR_DISTANCE)
        columns = np.broadcast_arrays(
            region_log_odds, evidence, evidence[mirror_joints], distances, 1
        )
        return sigmoid((np.column_stack(columns) * self._visibility_weights).sum(1))


def _move_part(skeleton: posetk.Skeleton, joints: FloatArray, part: int, ends: FloatArray) -> None:
    """Put `part` at `ends`, in place. A joint that it shares with its parent does not move."""
    offsets = ends - skeleton.compute_endpoints(joints)[part]
    start_joints, end_joints = skeleton.end_joints[part]
    if part == 0 or (start_joints != skeleton.end_joints[skeleton.parents[part], 1]).any():
        joints[np.unique(start_joints)] += offsets[0]
    joints[np.unique(end_joints)] += offsets[1]
