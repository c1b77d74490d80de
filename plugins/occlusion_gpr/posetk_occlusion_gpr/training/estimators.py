"""Fits the predictors with scikit-learn."""

import warnings
from collections import deque

import numpy as np
from scipy.linalg import block_diag
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.svm import SVC

from posetk.ops import fit_logistic
from posetk.typing import Array, BoolArray, FloatArray
from posetk_occlusion_gpr.descriptors import DESCRIPTOR_SIZE
from posetk_occlusion_gpr.hypotheses import MODE_BANDWIDTH
from posetk_occlusion_gpr.predictors import (
    ModeRegressor,
    Perceptron,
    SvmClassifier,
    compute_squared_distances,
    standardize_features,
)

_PCA_COMPONENT_COUNT = 24
_DESCRIPTOR_WEIGHT = 0.6
"""Of the descriptors' distance in the SVM's kernel, relative to the pose features'."""
_POSE_STD_FLOOR = 0.02
_SVM_GRID = {"C": [0.3, 1, 4], "gamma": [0.1, 0.4]}
_SVM_FOLD_COUNT = 5
_MAX_SVM_SAMPLE_COUNT = 3000
_MAX_SVM_TUNING_SAMPLE_COUNT = 1200
_MODES_PER_PART = 20
_INDUCING_POINT_COUNT = 192
_GP_INPUT_SCALE = 0.6
_GP_NOISE_RATIO = 0.5
"""The noise variance over the signal variance."""
_FEATURE_STD_FLOOR = 0.05
_MIN_STEP_COUNT = 300
_LEARNING_RATE = 2e-3
_FINAL_LEARNING_RATE = 3e-4
_BATCH_SIZE = 256
_DROPOUT_RATE = 0.3
_DROPOUT_HIDDEN_SIZES = (96, 48)
_DROPOUT_L2_PENALTY = 4.0
_DROPOUT_EPOCH_COUNT = 22
_AVERAGED_EPOCH_COUNT = 12


def fit_svm(features: FloatArray, labels: BoolArray) -> tuple[SvmClassifier, FloatArray]:
    """Return an SVM tuned by five-fold cross-validation, and its (N,) out-of-fold log odds.

    The first DESCRIPTOR_SIZE features are descriptors, which PCA reduces.
    """
    pca = PCA(min(_PCA_COMPONENT_COUNT, len(features) - 1), random_state=0)
    pca.fit(features[:, :DESCRIPTOR_SIZE])
    descriptor_projection = pca.components_.T / np.sqrt(pca.explained_variance_.sum() + 1e-9)
    stds = features[:, DESCRIPTOR_SIZE:].std(0) + _POSE_STD_FLOOR
    pose_projection = np.diag(1 / stds / np.sqrt(max(len(stds), 1)))
    projection = block_diag(_DESCRIPTOR_WEIGHT * descriptor_projection, pose_projection)
    mean = features.mean(0)
    points = (features - mean) @ projection

    search = GridSearchCV(
        SVC(class_weight="balanced"), _SVM_GRID, scoring="roc_auc", cv=_SVM_FOLD_COUNT
    )
    search.fit(points[:_MAX_SVM_TUNING_SAMPLE_COUNT], labels[:_MAX_SVM_TUNING_SAMPLE_COUNT])
    rows = slice(_MAX_SVM_SAMPLE_COUNT)
    svc = search.best_estimator_.fit(points[rows], labels[rows])
    margins = svc.decision_function(points)
    margins[rows] = cross_val_predict(
        svc, points[rows], labels[rows], cv=_SVM_FOLD_COUNT, method="decision_function"
    )
    platt = fit_logistic(margins[:, None], labels)
    scale = np.sqrt(svc.gamma)
    vectors = svc.support_vectors_ * scale
    svm = SvmClassifier(mean, projection * scale, vectors, svc.dual_coef_[0], svc.intercept_, platt)
    return svm, platt[0] * margins + platt[1]


def fit_modes(joints: FloatArray) -> FloatArray:
    """Return the (M, L + 1, 2) k-means centers of (N, L + 1, 2) true limb `joints`."""
    points = np.unique(joints.reshape(len(joints), -1), axis=0)
    mode_count = min(_MODES_PER_PART * (joints.shape[1] - 1), len(points))
    centers = KMeans(mode_count, n_init=1, random_state=0).fit(points).cluster_centers_
    return centers.reshape(mode_count, -1, 2)


def fit_mode_regressor(
    features: FloatArray, joints: FloatArray, modes: FloatArray
) -> ModeRegressor:
    """Regress the soft assignment of true `joints` to `modes` on (N, F) `features`.

    Ridge regression on Nystroem features is the posterior mean of a sparse Gaussian process, and
    takes time linear in N.
    """
    distances = compute_squared_distances(
        joints.reshape(len(joints), -1), modes.reshape(len(modes), -1)
    )
    assignments = np.exp((distances.min(1, keepdims=True) - distances) / MODE_BANDWIDTH**2)
    assignments /= assignments.sum(1, keepdims=True)
    mean = assignments.mean(0)
    basis = Nystroem(
        gamma=1, n_components=min(_INDUCING_POINT_COUNT, len(features)), random_state=0
    )
    projected = basis.fit_transform(np.nan_to_num(features) * _GP_INPUT_SCALE)
    ridge = Ridge(_GP_NOISE_RATIO, fit_intercept=False).fit(projected, assignments - mean)
    coefficients = basis.normalization_.T @ ridge.coef_.reshape(len(modes), -1).T
    return ModeRegressor(modes, mean, np.array(_GP_INPUT_SCALE), basis.components_, coefficients)


def fit_perceptron(
    features: FloatArray,
    targets: Array,
    hidden_sizes: tuple[int, int],
    epoch_count: int,
    l2_penalty: float,
    batch_size: int = _BATCH_SIZE,
) -> Perceptron:
    """Fit (N, outputs) `targets`: by logistic loss if they are boolean, or else by squared error.

    A last epoch at a lower learning rate follows the `epoch_count` others.
    """
    mean, std = _compute_feature_statistics(features)
    inputs = standardize_features(features, mean, std)
    batch_size = min(batch_size, len(inputs))
    epoch_count = max(epoch_count, _MIN_STEP_COUNT * batch_size // len(inputs))
    is_classifier = targets.dtype == bool
    network = (MLPClassifier if is_classifier else MLPRegressor)(
        hidden_layer_sizes=hidden_sizes,
        alpha=l2_penalty,
        batch_size=batch_size,
        learning_rate_init=_LEARNING_RATE,
        max_iter=epoch_count,
        random_state=0,
        warm_start=True,
    )
    output_count = targets.shape[1]
    # Two equal columns make a classifier multilabel, whatever values the one column has.
    targets = np.tile(targets, 2) if output_count == 1 else targets
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        network.fit(inputs, targets)
        network.set_params(learning_rate_init=_FINAL_LEARNING_RATE, max_iter=1).fit(inputs, targets)
    first, second, output = _copy_layers(network)
    return Perceptron(mean, std, first, second, output[:, :output_count])


def fit_dropout_classifier(
    features: FloatArray, labels: BoolArray, dropout_column_count: int
) -> Perceptron:
    """Fit (N, outputs >= 2) `labels` that are too few or too noisy for `fit_perceptron`.

    Dropout applies to the first `dropout_column_count` features, and the weights are averaged over
    the last epochs.
    """
    mean, std = _compute_feature_statistics(features)
    inputs = standardize_features(features, mean, std)
    batch_size = min(_BATCH_SIZE, len(inputs))
    epoch_count = max(_DROPOUT_EPOCH_COUNT, _MIN_STEP_COUNT * batch_size // len(inputs))
    network = MLPClassifier(
        hidden_layer_sizes=_DROPOUT_HIDDEN_SIZES,
        alpha=_DROPOUT_L2_PENALTY,
        batch_size=batch_size,
        learning_rate_init=_LEARNING_RATE,
        random_state=0,
    )
    rng = np.random.default_rng(0)
    snapshots: deque[list[FloatArray]] = deque(maxlen=_AVERAGED_EPOCH_COUNT)
    for _ in range(epoch_count):
        rows = rng.permutation(len(inputs))
        epoch_inputs = inputs[rows]
        is_kept = rng.random((len(rows), dropout_column_count), np.float32) > _DROPOUT_RATE
        epoch_inputs[:, :dropout_column_count] *= is_kept / np.float32(1 - _DROPOUT_RATE)
        network.partial_fit(epoch_inputs, labels[rows], classes=np.arange(labels.shape[1]))
        snapshots.append(_copy_layers(network))
    return Perceptron(mean, std, *(np.mean(layers, 0) for layers in zip(*snapshots, strict=True)))


def _compute_feature_statistics(features: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the mean and the floored standard deviation of each column's known values."""
    masked = np.ma.masked_invalid(features[:: len(features) // 20_000 + 1].astype(np.float32))
    mean = masked.mean(0).filled(0).astype(np.float32)
    return mean, (masked.std(0).filled(1) + _FEATURE_STD_FLOOR).astype(np.float32)


def _copy_layers(network: MLPClassifier | MLPRegressor) -> list[FloatArray]:
    """Return each layer's weights, followed by a row of biases."""
    return [np.vstack(layer) for layer in zip(network.coefs_, network.intercepts_, strict=True)]
