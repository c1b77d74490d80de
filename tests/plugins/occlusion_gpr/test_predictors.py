import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score

from posetk.ops import sigmoid
from posetk_occlusion_gpr.descriptors import DESCRIPTOR_SIZE, compute_lpq, compute_phog
from posetk_occlusion_gpr.predictors import ModeRegressor, Perceptron, SvmClassifier
from posetk_occlusion_gpr.training.estimators import (
    fit_dropout_classifier,
    fit_mode_regressor,
    fit_modes,
    fit_perceptron,
    fit_svm,
)
from posetk_occlusion_gpr.training.occluders import paste_occluder


def test_stored_svm_classifies_new_samples():
    features = np.random.default_rng(0).normal(size=(160, DESCRIPTOR_SIZE + 3))
    labels = features[:, -1] > 0
    svm, out_of_fold_log_odds = fit_svm(features[:80], labels[:80])
    stored = SvmClassifier.from_model(svm.to_model("svm"), "svm")
    assert roc_auc_score(labels[:80], out_of_fold_log_odds) > 0.95
    assert np.mean((stored.predict_log_odds(features[80:]) > 0) == labels[80:]) > 0.85


def test_regressor_predicts_both_modes_and_not_their_mean():
    """The limb's end is at x = -1 or 1 if the feature is negative, and otherwise at x = 0."""
    rng = np.random.default_rng(0)
    features = rng.choice([-2.0, 2.0], (400, 1)) + rng.normal(0, 0.1, (400, 1))
    joints = rng.normal(0, 0.02, (400, 2, 2))
    joints[:, 1, 0] += (features[:, 0] < 0) * rng.choice([-1, 1], 400)
    regressor = fit_mode_regressor(features, joints, fit_modes(joints))
    stored = ModeRegressor.from_model(regressor.to_model("gpr"), "gpr")
    mode_masks = np.rint(stored.modes[:, 1, 0])[:, None] == (-1, 0, 1)
    masses = stored.predict_weights(np.array([[-2.0], [2.0]])) @ mode_masks
    np.testing.assert_allclose(masses, [[0.5, 0, 0.5], [0, 1, 0]], atol=0.1)


def test_stored_perceptron_fits_a_nonlinear_rule_despite_unknown_features():
    features = np.random.default_rng(0).normal(size=(2000, 3))
    features[::2, 2] = np.nan
    labels = features[:, :1] * features[:, 1:2] > 0
    perceptron = fit_perceptron(features, labels, (16, 16), epoch_count=1, l2_penalty=0)
    stored = Perceptron.from_model(perceptron.to_model("mlp"), "mlp")
    assert np.mean((sigmoid(stored.predict(features)) > 0.5) == labels) > 0.9


def test_dropout_classifier_generalizes_despite_irrelevant_features():
    features = np.random.default_rng(0).normal(size=(1000, 40))
    labels = features[:, [0, -1]] > 0
    classifier = fit_dropout_classifier(features[:500], labels[:500], dropout_column_count=39)
    assert np.mean((classifier.predict(features[500:]) > 0) == labels[500:]) > 0.9


def test_perceptron_with_fixed_inputs_predicts_as_with_those_values():
    features = np.random.default_rng(0).normal(2, 3, (100, 4))
    perceptron = fit_perceptron(features, features[:, 2:], (8, 8), epoch_count=1, l2_penalty=0)
    features[:, 2:] = (1, 5)
    predictions = perceptron.fix_last_inputs(np.array([1, 5])).predict(features[:, :2])
    np.testing.assert_allclose(predictions, perceptron.predict(features), atol=1e-4)


def test_phog_detects_orientation():
    stripes = np.tile(np.sin(np.arange(66) / 3), (66, 1))
    assert compute_phog(stripes)[:8].argmax() == 0
    assert compute_phog(stripes.T)[:8].argmax() == 4


def test_lpq_is_invariant_to_brightness_and_contrast():
    texture = np.random.default_rng(0).random((66, 66))
    assert compute_lpq(3 * texture + 40) == pytest.approx(compute_lpq(texture), abs=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_occluder_mask_is_the_changed_pixels_and_covers_the_joint(seed):
    image = Image.new("RGB", (90, 120))
    source = Image.new("RGB", (40, 30), "white")
    rng = np.random.default_rng(seed)
    occluded, mask = paste_occluder(image, source, np.array([5.0, 70.0]), 150, rng)
    np.testing.assert_array_equal(np.asarray(occluded).any(2), mask)
    assert mask[70, 5]
    assert not np.asarray(image).any()
