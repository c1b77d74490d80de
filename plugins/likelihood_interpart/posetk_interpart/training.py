"""Samples true and false pairs of limbs, and fits Gaussians to their similarities."""

import numpy as np

import posetk
from posetk.part_peaks import PeakSearch, find_part_peaks, swap_sides
from posetk.ratios import MiningScene, fit_curves, fit_gaussian_ratio, iter_mining_scenes
from posetk.regions import CALIBRATED_BINS, Regions
from posetk.training import scattered
from posetk.typing import FloatArray, IntArray

_MAX_PERSON_COUNT = 1500
_MIN_VISIBLE_FRACTION = 0.6
_DRAWS_PER_ROUND = 200
_SHRINK_FACTORS = np.geomspace(1, 0.05, 25)
"""A tight prior forbids most draws, so each round scales the distance between the two parts."""
_PEAK_PAIRS_PER_IMAGE = 40
_PEAK_SEARCH = PeakSearch(max_count=25)


def fit_pair_curves(training: posetk.Training, regions: Regions, mining_images: int) -> FloatArray:
    """Return (len(CALIBRATED_BINS), P, 4) Gaussian curves; NaN for a part with too few samples.

    Negatives are pairs drawn from the config's priors. For the leaf parts, if `mining_images` > 0,
    they are pairs of false peaks of the upstream likelihoods in that many people's images.
    """
    skeleton = training.skeleton
    rng = training.create_rng()
    positives = []
    negatives = []
    people = training.people(max_count=_MAX_PERSON_COUNT)
    for person in training.track_progress(people, "Comparing limbs"):
        scene = training.scene(person)
        visible_joints = np.where(person.visible[:, None] == 0, np.nan, person.joints)
        pose = skeleton.batch_of(visible_joints[None])
        # Labels have no depth order, so the torso and the head must not occlude the limbs.
        pose.present[:] &= skeleton.paired_parts
        positives.append(_measure_pairs(regions, scene, pose))
        drawn_pairs = _draw_prior_pairs(training.priors, scene, pose, rng)
        negatives.append(_measure_pairs(regions, scene, drawn_pairs))
    curves = _fit_gaussians(skeleton, positives, negatives)
    if not mining_images:
        return curves

    terms = training.upstream_components
    likelihoods = [term for term in terms if isinstance(term, posetk.Likelihood)]
    objective = posetk.Objective(likelihoods, training.priors.priors)
    if not objective.likelihoods:
        raise posetk.ConfigError(
            f"likelihoods.interpart.mining_images is {mining_images}, which needs a likelihood "
            "such as `boundary` before `interpart` in the config"
        )
    hard_negatives = [
        _measure_pairs(regions, sample.scene, _draw_peak_pairs(objective, sample, rng))
        for sample in iter_mining_scenes(training, mining_images, "Mining limb pairs")
    ]
    peak_curves = _fit_gaussians(skeleton, positives, hard_negatives)
    return np.where(np.isnan(peak_curves), curves, peak_curves)


def _measure_pairs(regions: Regions, scene: posetk.Scene, batch: posetk.Batch) -> FloatArray:
    """Return (len(CALIBRATED_BINS), N, P) coefficients; NaN where a pair is absent or hidden."""
    values = []
    for bins in CALIBRATED_BINS:
        coefficient, visible_fraction = regions.compare_with_mirror_part(scene, batch, bins)
        values.append(np.where(visible_fraction > _MIN_VISIBLE_FRACTION, coefficient, np.nan))
    return np.array(values)


def _fit_gaussians(
    skeleton: posetk.Skeleton, positives: list[FloatArray], negatives: list[FloatArray]
) -> FloatArray:
    samples = zip(np.concatenate(positives, axis=1), np.concatenate(negatives, axis=1), strict=True)
    return np.array(
        [fit_curves(skeleton, *pair, fit_gaussian_ratio, allow_missing=True) for pair in samples]
    )


def _get_first_parts_of_pairs(skeleton: posetk.Skeleton) -> IntArray:
    return np.unique(skeleton.symmetry_classes[skeleton.paired_parts])


def _draw_prior_pairs(
    priors: posetk.Objective, scene: posetk.Scene, true_pose: posetk.Batch, rng: np.random.Generator
) -> posetk.Batch:
    """Return one configuration with every pair of limbs, by importance sampling of `priors`."""
    skeleton = scene.skeleton
    pairs = posetk.Batch.empty(skeleton, 1, scene.scale or 1)
    for part in _get_first_parts_of_pairs(skeleton):
        in_pair = skeleton.symmetry_classes == part
        for shrink_factor in _SHRINK_FACTORS:
            draws = scattered(scene, rng, _DRAWS_PER_ROUND)
            draws.present[:] = in_pair
            draws.centre[:] += (1 - shrink_factor) * (draws.centre[:, part, None] - draws.centre)
            # The Gumbel-max trick samples a row in proportion to its prior.
            keys = priors.prior(draws) + rng.gumbel(size=_DRAWS_PER_ROUND)
            if np.isfinite(keys.max()):
                pairs.set_parts((0, in_pair), draws, (keys.argmax(), in_pair))
                break
        else:
            # The priors forbade every draw, so translate the true pair to a random position.
            pairs.set_parts((0, in_pair), true_pose, (0, in_pair))
            pairs.centre[0, in_pair] += draws.centre[0, part] - true_pose.centre[0, part]
    return pairs


def _draw_peak_pairs(
    objective: posetk.Objective, sample: MiningScene, rng: np.random.Generator
) -> posetk.Batch:
    """Return random pairs of peaks that the priors allow, with at least one false limb each."""
    scene = sample.scene
    skeleton = scene.skeleton
    batches = [posetk.Batch.empty(skeleton, 0)]
    for part in np.setdiff1d(_get_first_parts_of_pairs(skeleton), skeleton.parents).tolist():
        peaks = find_part_peaks(scene, objective, [part], scene.scale or 1, _PEAK_SEARCH, rng)
        first_rows, second_rows = np.nonzero(~np.eye(len(peaks), dtype=bool))
        mirror_part = skeleton.mirror_parts[part]
        pairs = peaks[first_rows]
        pairs.set_parts((slice(None), mirror_part), swap_sides(peaks), (second_rows, mirror_part))
        _, is_false = sample.label_parts(pairs)
        rows = np.flatnonzero(is_false.any(1) & np.isfinite(objective.prior(pairs)))
        batches.append(pairs[rng.permutation(rows)[:_PEAK_PAIRS_PER_IMAGE]])
    return posetk.Batch.concatenate(batches)
