"""Algorithm 1: classify parts as occluded, search each limb again, and rescore the pose."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

import posetk
from posetk.ops import sigmoid
from posetk.typing import Array, BoolArray, FloatArray
from posetk_occlusion_gpr.features import compute_hypothesis_features, compute_occlusion_features
from posetk_occlusion_gpr.hypotheses import LimbQuery, predict_prior, search_limbs
from posetk_occlusion_gpr.limbs import Limb, PoseContext, find_limbs
from posetk_occlusion_gpr.options import OcclusionOptions
from posetk_occlusion_gpr.predictors import ModeRegressor, Perceptron, SvmClassifier
from posetk_occlusion_gpr.regions import compute_svm_features, find_regions

RESIDUAL_UNIT = 0.2
"""Of the refiner's outputs, in units of the torso frame."""
_AVERAGING_TEMPERATURE = 0.2
"""In expected correct parts."""
_AVERAGING_BANDWIDTH = 0.32
"""In units of the torso frame."""


class Rectification(NamedTuple):
    """The changes to one estimate."""

    joints: FloatArray
    """(J, 2)"""
    visibility: FloatArray
    """(J,)"""
    is_occluded: BoolArray
    """(P,) the parts that were classified as occluded."""


@dataclass(frozen=True, eq=False)
class LimbModel:
    """The predictors of a limb of L parts, shared with its mirror limb."""

    regressor: ModeRegressor
    classifier: Perceptron
    """The log odds that each of L + 1 joints is hidden, then that each part has a hidden joint."""
    scorer: Perceptron
    """The log odds that each part of a hypothesis is correct, as PCP defines it."""
    refiner: Perceptron
    """The offsets from a nearly correct hypothesis's joints to the true ones."""

    def to_model(self, name: str) -> dict[str, Array]:
        """Return the arrays, under the model file's keys for the limb `name`."""
        return {
            key: array
            for field, predictor in vars(self).items()
            for key, array in predictor.to_model(f"{name}/{field}").items()
        }

    @classmethod
    def from_model(cls, model: Mapping[str, Array], name: str) -> Self:
        """Return the predictors that `to_model(name)` stored."""
        return cls(
            ModeRegressor.from_model(model, f"{name}/regressor"),
            Perceptron.from_model(model, f"{name}/classifier"),
            Perceptron.from_model(model, f"{name}/scorer"),
            Perceptron.from_model(model, f"{name}/refiner"),
        )


class Rectifier:
    """Runs a `model` on estimates of `skeleton`. A limb that the model lacks is left unchanged."""

    def __init__(
        self, skeleton: posetk.Skeleton, options: OcclusionOptions, model: Mapping[str, Array]
    ) -> None:
        self._options = options
        self._regions = find_regions(skeleton)
        self._svms = {name: SvmClassifier.from_model(model, name) for name in self._regions}
        self._context_joints = model["joints"].tolist()
        self._limbs = [limb for limb in find_limbs(skeleton) if limb.name in model["limbs"]]
        self._models = {limb.name: LimbModel.from_model(model, limb.name) for limb in self._limbs}

    def rectify(self, context: PoseContext) -> Rectification:
        """Return the new joints of the estimate in `context`, and what is hidden."""
        estimate = context.estimate
        region_log_odds = {
            name: self._svms[name].predict_log_odds(
                compute_svm_features(context.scene, estimate, parts)[None]
            )[0]
            for name, parts in self._regions.items()
        }
        visibility = estimate.visibility.copy()
        is_occluded = np.zeros(len(context.skeleton.parts), bool)
        queries = []
        limbs = list(filter(context.can_rectify, self._limbs))
        limb_features = compute_occlusion_features(context, limbs, self._context_joints)
        for limb, features in zip(limbs, limb_features, strict=True):
            log_odds = region_log_odds[limb.region]
            joint_probabilities, part_probabilities = self._predict_occlusion(
                limb, features, log_odds
            )
            visibility[limb.joints] = 1 - joint_probabilities
            if sigmoid(log_odds) >= self._options.min_occlusion:
                is_occluded[limb.parts] = part_probabilities >= self._options.occlusion_threshold
                prior = predict_prior(context, limb, self._models[limb.name].regressor)
                queries.append(LimbQuery(limb, prior, is_occluded[limb.parts]))

        joints = estimate.joints.copy()
        min_shift = self._options.min_shift * estimate.pose.scale[0]
        for query, hypotheses in zip(queries, search_limbs(context, queries), strict=True):
            limb = query.limb
            features = compute_hypothesis_features(context, query, hypotheses)
            limb_joints = self._select_joints(limb, hypotheses.joints, features)
            limb_joints = context.frames[limb.is_mirrored].to_image(limb_joints)
            # A truncated leg has no evidence to move its hip with, and the hips end the torso.
            if limb.has_shared_start or (limb.region == "lower" and context.are_legs_truncated):
                limb_joints[0] = joints[limb.joints[0]]
            if np.linalg.norm(limb_joints - joints[limb.joints], axis=1).max() >= min_shift:
                joints[limb.joints] = limb_joints
        return Rectification(joints, visibility, is_occluded)

    def _predict_occlusion(
        self, limb: Limb, features: FloatArray, region_log_odds: float
    ) -> tuple[FloatArray, FloatArray]:
        """Return the probabilities that each joint is hidden, and that each part has such a joint."""
        classifier = self._models[limb.name].classifier
        probabilities = sigmoid(classifier.predict(np.append(features, region_log_odds)[None])[0])
        return probabilities[: len(limb.joints)], probabilities[len(limb.joints) :]

    def _select_joints(
        self, limb: Limb, hypotheses: FloatArray, features: FloatArray
    ) -> FloatArray:
        """Return the best of (K, L + 1, 2) `hypotheses`, refined, and averaged with those near it."""
        model = self._models[limb.name]
        expected_counts = sigmoid(model.scorer.predict(features)).sum(1)
        best = int(expected_counts.argmax())
        if expected_counts[best] - expected_counts[0] <= self._options.min_gain:
            best = 0
        refined = hypotheses + RESIDUAL_UNIT * model.refiner.predict(features).reshape(
            hypotheses.shape
        )
        squared_distances = ((refined - refined[best]) ** 2).sum(2).max(1)
        weights = np.exp(
            np.minimum(expected_counts - expected_counts[best], 0) / _AVERAGING_TEMPERATURE
            - squared_distances / _AVERAGING_BANDWIDTH**2
        )
        return np.average(refined, 0, weights)
