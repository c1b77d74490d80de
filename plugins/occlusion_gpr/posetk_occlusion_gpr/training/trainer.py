"""Trains the rectifier on the upstream components' estimates of labeled people."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

import posetk
from posetk.metrics import PCP_THRESHOLD
from posetk.runtime import console
from posetk.training import PersonInstance
from posetk.typing import Array, BoolArray, FloatArray
from posetk_occlusion_gpr.descriptors import DESCRIPTOR_SIZE
from posetk_occlusion_gpr.features import compute_hypothesis_features, compute_occlusion_features
from posetk_occlusion_gpr.hypotheses import LimbQuery, predict_prior, search_limbs
from posetk_occlusion_gpr.limbs import Limb, find_limbs
from posetk_occlusion_gpr.options import OcclusionOptions
from posetk_occlusion_gpr.predictors import ModeRegressor, Perceptron
from posetk_occlusion_gpr.rectifier import RESIDUAL_UNIT, LimbModel
from posetk_occlusion_gpr.regions import compute_svm_features, find_regions, get_region_joints
from posetk_occlusion_gpr.training.estimators import (
    fit_dropout_classifier,
    fit_mode_regressor,
    fit_modes,
    fit_perceptron,
    fit_svm,
)
from posetk_occlusion_gpr.training.samples import (
    LabeledPose,
    find_reference_domain,
    iter_labeled_poses,
    select_people,
)

_MIN_SAMPLE_COUNT = 10
_REGRESSOR_FRACTION = 0.2
"""Of the searches: they fit the regressors with which the others' hypotheses are made."""
_MAX_TORSO_ERROR = 0.6
"""In units of the torso frame. With a worse frame, a limb's true position says nothing."""
_MAX_REFINED_ERROR = 0.9
"""In part lengths."""
_HIDDEN_ZEROING_PROBABILITY = 0.25
_VISIBLE_ZEROING_PROBABILITY = 0.03
"""With the previous: how often a part is searched as occluded, about as the classifier would."""


class _RegressorSample(NamedTuple):
    features: FloatArray
    true_joints: FloatArray


class _OcclusionSample(NamedTuple):
    pose_index: int
    features: FloatArray
    domain: FloatArray
    is_hidden: BoolArray


class _HypothesisSamples(NamedTuple):
    features: FloatArray
    errors: FloatArray
    """(K, L) the error of each part's worse end, in true part lengths."""
    residuals: FloatArray


class _SampleSet:
    """What training keeps of each search, so that the images can be freed. Keys are limb names."""

    def __init__(self, skeleton: posetk.Skeleton) -> None:
        self.skeleton = skeleton
        self.limbs = find_limbs(skeleton)
        self.regions = find_regions(skeleton)
        self.is_hidden: list[FloatArray] = []
        self.svm_features: dict[str, list[FloatArray]] = defaultdict(list)
        self.regressor_samples: dict[str, list[_RegressorSample]] = defaultdict(list)
        self.occlusion_samples: dict[str, list[_OcclusionSample]] = defaultdict(list)
        self.hypothesis_samples: dict[str, list[_HypothesisSamples]] = defaultdict(list)

    def add_pose(self, pose: LabeledPose) -> None:
        """Add the samples of the SVMs, the occlusion classifiers and the regressors."""
        context = pose.context
        for name, parts in self.regions.items():
            self.svm_features[name].append(
                compute_svm_features(context.scene, context.estimate, parts)
            )
        true_torso = self.skeleton.compute_endpoints(pose.true_joints)[0]
        torso_error = np.linalg.norm(true_torso - context.part_ends[0], axis=1).max()
        has_good_frame = torso_error < _MAX_TORSO_ERROR * context.frames[0].unit
        limbs = list(filter(context.can_rectify, self.limbs))
        limb_features = compute_occlusion_features(context, limbs, self.skeleton.joints)
        for limb, features in zip(limbs, limb_features, strict=True):
            is_hidden = pose.is_hidden[limb.joints]
            if not np.isnan(is_hidden).any():
                sample = _OcclusionSample(len(self.is_hidden), features, pose.domain, is_hidden > 0)
                self.occlusion_samples[limb.name].append(sample)
            true_joints = _get_true_joints(pose, limb)
            if has_good_frame and np.isfinite(true_joints).all():
                features = context.compute_regressor_features(limb)
                self.regressor_samples[limb.name].append(_RegressorSample(features, true_joints))
        self.is_hidden.append(pose.is_hidden)

    def add_hypotheses(self, pose: LabeledPose, regressors: dict[str, ModeRegressor]) -> None:
        """Search each labeled limb again, and add the samples of the scorers and the refiners."""
        context = pose.context
        queries = []
        for limb in filter(context.can_rectify, self.limbs):
            if limb.name in regressors and np.isfinite(pose.true_joints[limb.joints]).all():
                is_hidden = _find_hidden_parts(pose.is_hidden[limb.joints] > 0)
                rates = np.where(
                    is_hidden, _HIDDEN_ZEROING_PROBABILITY, _VISIBLE_ZEROING_PROBABILITY
                )
                prior = predict_prior(context, limb, regressors[limb.name])
                queries.append(LimbQuery(limb, prior, pose.rng.random(len(rates)) < rates))
        for query, hypotheses in zip(queries, search_limbs(context, queries), strict=True):
            true_joints = _get_true_joints(pose, query.limb)
            residuals = true_joints - hypotheses.joints
            distances = np.linalg.norm(residuals, axis=2)
            lengths = np.linalg.norm(np.diff(true_joints, axis=0), axis=1)
            samples = _HypothesisSamples(
                compute_hypothesis_features(context, query, hypotheses).astype(np.float16),
                np.maximum(distances[:, :-1], distances[:, 1:]) / np.maximum(lengths, 1e-6),
                residuals.reshape(len(residuals), -1).astype(np.float32),
            )
            self.hypothesis_samples[query.limb.name].append(samples)


def train_model(training: posetk.Training, options: OcclusionOptions) -> dict[str, Array]:
    """Return the model's arrays. It omits a limb that has too few labels."""
    skeleton = training.skeleton
    people = select_people(training, options.people)
    reference_domain = find_reference_domain(training, people)
    samples, modes = _collect_samples(training, people, options)
    model: dict[str, Array] = {
        "parts": np.array(skeleton.parts),
        "joints": np.array(skeleton.joints),
    }
    region_log_odds = {}
    for region, parts in samples.regions.items():
        features = np.array(samples.svm_features[region])
        is_hidden = np.array(samples.is_hidden)[:, get_region_joints(skeleton, parts)]
        arrays, region_log_odds[region] = _train_svm(
            region, features if options.pose_in_svm else features[:, :DESCRIPTOR_SIZE], is_hidden
        )
        model |= arrays | {f"{region}/parts": np.array(skeleton.parts)[parts]}

    trained_limbs = []
    for limb in training.track_progress([x for x in samples.limbs if not x.is_mirrored], "Fitting"):
        counts = (
            len(samples.hypothesis_samples[limb.name]),
            len(samples.occlusion_samples[limb.name]),
        )
        if min(counts) >= _MIN_SAMPLE_COUNT:
            limb_model = LimbModel(
                _train_regressor(samples.regressor_samples[limb.name], modes[limb.name]),
                _train_classifier(
                    samples.occlusion_samples[limb.name],
                    region_log_odds[limb.region],
                    reference_domain,
                ),
                *_train_scorer_and_refiner(samples.hypothesis_samples[limb.name]),
            )
            model |= limb_model.to_model(limb.name)
            trained_limbs.append(limb.name)
        else:
            console.print(
                f"'occlusion_gpr': '{limb.name}' has too few labels and will not be moved"
            )
    return model | {"limbs": np.array(trained_limbs, str)}


def _collect_samples(
    training: posetk.Training, people: list[PersonInstance], options: OcclusionOptions
) -> tuple[_SampleSet, dict[str, FloatArray]]:
    """Return the samples, and each limb's modes.

    The first searches fit provisional regressors, so that the hypotheses of the others come from
    regressors that have not seen their labels.
    """
    regressor_search_count = max(int(_REGRESSOR_FRACTION * len(people)), 2 * _MIN_SAMPLE_COUNT)
    samples = _SampleSet(training.skeleton)
    regressors: dict[str, ModeRegressor] = {}
    for pose in iter_labeled_poses(training, people, options):
        if pose.index >= regressor_search_count:
            regressors = regressors or _train_provisional_regressors(samples)
            samples.add_hypotheses(pose, regressors)
        samples.add_pose(pose)
    if not samples.hypothesis_samples:
        raise posetk.DataError(
            "occlusion_gpr needs more labeled people with a detected torso, "
            f"got {len(samples.is_hidden)}"
        )
    return samples, {name: regressor.modes for name, regressor in regressors.items()}


def _train_provisional_regressors(samples: _SampleSet) -> dict[str, ModeRegressor]:
    regressors = {}
    for name, limb_samples in samples.regressor_samples.items():
        if len(limb_samples) >= _MIN_SAMPLE_COUNT:
            modes = fit_modes(np.array([sample.true_joints for sample in limb_samples]))
            regressors[name] = _train_regressor(limb_samples, modes)
    return regressors


def _get_true_joints(pose: LabeledPose, limb: Limb) -> FloatArray:
    return pose.context.frames[limb.is_mirrored].from_image(pose.true_joints[limb.joints])


def _find_hidden_parts(is_joint_hidden: BoolArray) -> BoolArray:
    """Return (..., L) from a limb's (..., L + 1) joints."""
    return is_joint_hidden[..., :-1] | is_joint_hidden[..., 1:]


def _train_svm(
    region: str, features: FloatArray, is_hidden: FloatArray
) -> tuple[dict[str, Array], FloatArray]:
    """Return the SVM's arrays, and every pose's log odds, out of fold where it was trained on it."""
    is_labeled = np.isfinite(is_hidden).any(1)
    labels = np.nansum(is_hidden[is_labeled], 1) > 0
    if min(labels.sum(), (~labels).sum()) < _MIN_SAMPLE_COUNT:
        raise posetk.DataError(
            f"occlusion_gpr needs {_MIN_SAMPLE_COUNT} people with a hidden {region}-body joint and "
            f"{_MIN_SAMPLE_COUNT} without, as in LSP or COCO; got {labels.sum()} and {(~labels).sum()}"
        )
    svm, out_of_fold_log_odds = fit_svm(features[is_labeled], labels)
    log_odds = svm.predict_log_odds(features)
    log_odds[is_labeled] = out_of_fold_log_odds
    return svm.to_model(region), log_odds


def _train_regressor(samples: list[_RegressorSample], modes: FloatArray) -> ModeRegressor:
    features, true_joints = map(np.array, zip(*samples, strict=True))
    return fit_mode_regressor(features, true_joints, modes)


def _train_classifier(
    samples: list[_OcclusionSample], region_log_odds: FloatArray, reference_domain: FloatArray
) -> Perceptron:
    """Return a classifier whose probabilities are those of `reference_domain`.

    Datasets differ in what they label as hidden, and pasted occluders raise the base rate. With the
    domain as an input, the classifier does not attribute those differences to the image. Samples
    of `reference_domain` count twice.
    """
    samples = samples + [s for s in samples if np.array_equal(s.domain, reference_domain)]
    pose_indices, features, domains, is_hidden = map(np.array, zip(*samples, strict=True))
    features = np.column_stack([features, region_log_odds[pose_indices], domains])
    labels = np.hstack([is_hidden, _find_hidden_parts(is_hidden)])
    classifier = fit_dropout_classifier(features, labels, features.shape[1] - domains.shape[1])
    return classifier.fix_last_inputs(reference_domain)


def _train_scorer_and_refiner(samples: list[_HypothesisSamples]) -> tuple[Perceptron, Perceptron]:
    features, errors, residuals = map(np.concatenate, zip(*samples, strict=True))
    is_correct = errors <= PCP_THRESHOLD
    scorer = fit_perceptron(
        features, is_correct, (128, 64), epoch_count=4, l2_penalty=0.1, batch_size=512
    )
    worst_errors = errors.max(1)
    is_near = worst_errors <= max(_MAX_REFINED_ERROR, np.sort(worst_errors)[_MIN_SAMPLE_COUNT])
    targets = residuals[is_near] / np.float32(RESIDUAL_UNIT)
    refiner = fit_perceptron(features[is_near], targets, (96, 48), epoch_count=5, l2_penalty=0.5)
    return scorer, refiner
