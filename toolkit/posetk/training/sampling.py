"""Samples of labeled people, and positive and negative samples of parts."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from posetk.datasets import Example
from posetk.structures.pose import Batch
from posetk.structures.scene import Scene
from posetk.training.instances import PersonInstance
from posetk.typing import FloatArray

MeasureFunction = Callable[[Scene, Batch], FloatArray]

_ELONGATION_RANGE = (0.7, 1.15)
"""Of random parts. More foreshortened labeled parts are not used as positives."""
_BACKGROUND_PROBABILITY = 0.25
"""The probability that an image's negatives are taken from a background image instead."""
_BACKGROUND_HEIGHT_RANGE = (0.4, 0.9)
"""The person's height assumed in a background image, as a fraction of its shorter side."""
_NEGATIVES_PER_POSITIVE = 4
_DATASET_SIZE_EXPONENT = -0.4
"""A person's sampling weight is their dataset's size to this power."""


def scattered(scene: Scene, random: np.random.Generator, count: int) -> Batch:
    """Return `count` configurations whose parts all have uniformly random positions and angles."""
    batch = Batch.empty(scene.skeleton, count, scene.scale or 1)
    batch.centre[:] = random.uniform(scene.region[0], scene.region[1], batch.centre.shape)
    batch.angle[:] = random.uniform(-np.pi, np.pi, batch.angle.shape)
    batch.elongation[:] = random.uniform(*_ELONGATION_RANGE, batch.angle.shape)
    batch.present[:] = True
    return batch


def sample_instances(
    people: Sequence[PersonInstance],
    datasets: Sequence[Sequence[Example]],
    count: int,
    rng: np.random.Generator,
) -> list[PersonInstance]:
    """Return `count` weighted draws with replacement, so that a large dataset does not dominate."""
    dataset_sizes = {example: len(examples) for examples in datasets for example in examples}
    weights = (
        np.array([dataset_sizes[person.example] for person in people]) ** _DATASET_SIZE_EXPONENT
    )
    return [people[index] for index in rng.choice(len(people), count, p=weights / weights.sum())]


def sample_measurements(
    measure: MeasureFunction,
    people: Iterable[tuple[PersonInstance, Scene]],
    backgrounds: Sequence[Example],
    rng: np.random.Generator,
) -> tuple[FloatArray, FloatArray]:
    """Return `measure` of the visible labeled parts, and of random parts; see `Training.contrast`."""
    positives = []
    negatives = []
    for person, scene in people:
        visible_joints = np.where(person.visible[:, None] == 0, np.nan, person.joints)
        pose = scene.skeleton.batch_of(visible_joints[None])
        pose.present[:] &= pose.elongation > _ELONGATION_RANGE[0]
        positives.append(_measure_parts_separately(measure, scene, pose))
        if backgrounds and rng.random() < _BACKGROUND_PROBABILITY:
            image = backgrounds[int(rng.integers(len(backgrounds)))].load_image()
            height = min(image.size) * rng.uniform(*_BACKGROUND_HEIGHT_RANGE)
            scene = Scene(image, scene.skeleton, height)
        negatives += [
            _measure_parts_separately(measure, scene, scattered(scene, rng, 1))
            for _ in range(_NEGATIVES_PER_POSITIVE)
        ]
    return np.array(positives), np.array(negatives)


def _measure_parts_separately(measure: MeasureFunction, scene: Scene, pose: Batch) -> FloatArray:
    """Return (P, ...): `measure` of each part of `pose` with no other part present."""
    parts = np.arange(len(pose.skeleton.parts))
    single_parts = pose[np.zeros_like(parts)]
    single_parts.present[:] &= np.eye(len(parts), dtype=bool)
    values = np.array(measure(scene, single_parts), float)[parts, parts]
    values[~pose.present[0]] = np.nan
    return values
