"""Hard negative mining: the scenes that a `fit` searches, and the labels of what it finds."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from posetk.components.objective import Objective
from posetk.part_peaks import PeakSearch, find_part_peaks
from posetk.structures.pose import Batch
from posetk.structures.scene import Scene
from posetk.typing import BoolArray, FloatArray

if TYPE_CHECKING:
    from posetk.training.context import Training

_BACKGROUNDS_PER_PERSON = 0.3
_BACKGROUND_HEIGHT_RANGE = (0.5, 0.9)
"""The person's height assumed in a background image, as a fraction of its shorter side."""
_LOG_SCALE_ERROR_STD = 0.08
"""Users know a person's height only approximately."""
_MAX_ENDPOINT_ERROR = 0.5
"""As a fraction of the labeled part's length: the criterion of strict PCP."""


@dataclass(frozen=True, eq=False)
class MiningScene:
    """A scene with a known scale, and its ground truth."""

    scene: Scene
    joints: FloatArray | None
    """(J, 2) the person's joints, NaN where unlabeled; None for a background image."""

    def label_parts(self, batch: Batch) -> tuple[BoolArray, BoolArray]:
        """Return (N, P) masks of the correct parts and of the false parts of `batch`.

        A limb is correct if it matches the labeled limb of either side; of two parts that match
        the same limb, only one is. An absent part is neither correct nor false, nor is a part
        that might match an unlabeled one.
        """
        if self.joints is None:
            return np.zeros_like(batch.present), batch.present
        mirror_parts = batch.skeleton.mirror_parts
        true_endpoints = batch.skeleton.compute_endpoints(self.joints)
        lengths = np.linalg.norm(true_endpoints[:, 1] - true_endpoints[:, 0], axis=1)
        endpoints = batch.ends()

        def match_parts(order: slice | np.ndarray) -> BoolArray:
            errors = np.linalg.norm(endpoints - true_endpoints[order], axis=3).max(2)
            return batch.present & (errors <= _MAX_ENDPOINT_ERROR * lengths[order])

        same_side = match_parts(slice(None))
        other_side = match_parts(mirror_parts)
        gain = other_side.astype(int) - same_side
        is_correct = np.where(gain + gain[:, mirror_parts] > 0, other_side, same_side)
        is_labeled = np.isfinite(lengths + lengths[mirror_parts])
        return is_correct, batch.present & ~is_correct & is_labeled


def iter_person_scenes(
    training: Training, person_count: int, description: str
) -> Iterator[MiningScene]:
    """Yield the scenes of up to `person_count` people. `description` labels the progress bar."""
    rng = training.create_rng()
    for person in training.track_progress(training.people(max_count=person_count), description):
        scale_error = np.exp(rng.normal(0, _LOG_SCALE_ERROR_STD))
        yield MiningScene(training.scene(person, scale_error), person.joints)


def iter_mining_scenes(
    training: Training, person_count: int, description: str
) -> Iterator[MiningScene]:
    """Yield `iter_person_scenes`, then up to 0.3 times `person_count` background images."""
    yield from iter_person_scenes(training, person_count, description)
    rng = training.create_rng()
    backgrounds = [example for example in training.examples if example.is_background]
    indices = rng.permutation(len(backgrounds))[: int(_BACKGROUNDS_PER_PERSON * person_count)]
    for index in training.track_progress(indices.tolist(), f"{description} in backgrounds"):
        image = backgrounds[index].load_image()
        height = min(image.size) * rng.uniform(*_BACKGROUND_HEIGHT_RANGE)
        yield MiningScene(Scene(image, training.skeleton, height, seed=training.config.seed), None)


def sample_peak_measurements(
    training: Training,
    objective: Objective,
    measure: Callable[[Scene, Batch], FloatArray],
    person_count: int,
) -> tuple[FloatArray, FloatArray]:
    """Return `measure` of the correct and of the false single-part peaks of `objective`.

    This is the counterpart of `Training.contrast` for hard negatives. Only the skeleton's leaf
    parts are searched for, and a labeled part contributes only its best peak.

    Args:
        training: The images.
        objective: The terms whose peaks are found.
        measure: Takes a scene and a batch, and returns (N, P, ...). Each row has one part.
        person_count: See `iter_mining_scenes`.

    Returns:
        Positives and negatives, each (samples, P, ...), with NaN for the absent parts.
    """
    skeleton = training.skeleton
    leaves = [part for part in range(len(skeleton.parts)) if part not in skeleton.parents]
    positives = []
    negatives = []
    for sample in iter_mining_scenes(training, person_count, "Mining part peaks"):
        scene = sample.scene
        scale = scene.scale or 1
        peaks = find_part_peaks(scene, objective, leaves, scale, PeakSearch(), scene.random())
        values = np.array(measure(scene, peaks), float)
        values[~peaks.present] = np.nan
        is_correct, is_false = sample.label_parts(peaks)
        negatives.append(values[is_false.any(1)])
        if sample.joints is not None:
            rows = np.flatnonzero(is_correct.any(1))
            positives.append(values[rows[_select_best_matches(peaks[rows], sample.joints)]])
    return np.concatenate(positives), np.concatenate(negatives)


def _select_best_matches(peaks: Batch, joints: FloatArray) -> np.ndarray:
    """Return the first of the correct `peaks` that is nearest to each labeled part."""
    skeleton = peaks.skeleton
    rows, parts = np.nonzero(peaks.present)
    true_centers = skeleton.compute_endpoints(joints).mean(1)
    distances = np.linalg.norm(peaks.centre[rows, parts, None] - true_centers, axis=2)
    in_class = skeleton.symmetry_classes[parts, None] == skeleton.symmetry_classes
    matched_parts = np.where(in_class & np.isfinite(distances), distances, np.inf).argmin(1)
    return np.unique(matched_parts, return_index=True)[1]
