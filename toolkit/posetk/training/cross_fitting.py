"""Out-of-fold estimates: a pipeline's errors on images that its likelihoods were not trained on."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from posetk.datasets import Example
from posetk.errors import PhotoError
from posetk.pipeline import Pipeline
from posetk.structures.estimate import Estimate
from posetk.structures.scene import Scene
from posetk.training.instances import PersonInstance, create_instance_scene
from posetk.typing import FloatArray

_LOG_HEIGHT_ERROR_STD = 0.08
"""The error of a user's `person_height` hint."""
_NO_COMMON_JOINT_OFFSET = 1e9
"""In pixels: ranks last an estimate that has none of the labeled joints."""


def split_folds(
    datasets: Sequence[Sequence[Example]], people: Sequence[PersonInstance], fold_count: int
) -> Iterator[tuple[list[list[Example]], list[PersonInstance]]]:
    """Yield, for each contiguous fold of `datasets`, the examples outside it and its `people`."""
    fold_by_example = {
        example: index * fold_count // len(examples)
        for examples in datasets
        for index, example in enumerate(examples)
    }
    for fold in range(fold_count):
        train_sets = [
            [example for example in examples if fold_by_example[example] != fold]
            for examples in datasets
        ]
        yield train_sets, [person for person in people if fold_by_example[person.example] == fold]


def iter_nearest_estimates(
    pipeline: Pipeline, people: Iterable[PersonInstance], use_hints: bool, rng: np.random.Generator
) -> Iterator[tuple[PersonInstance, Scene, Estimate]]:
    """Yield each of `people` whom `pipeline` detects, with their scene and the nearest estimate.

    With `use_hints`, a scene has the person's height, with a random error, and if needed their box.
    """
    for person in people:
        scale_error = np.exp(rng.normal(0, _LOG_HEIGHT_ERROR_STD))
        if use_hints:
            scene = create_instance_scene(
                person, pipeline.skeleton, pipeline.config.seed, scale_error
            )
        else:
            scene = pipeline.create_scene(person.example.path)
        try:
            estimates = pipeline.run_stages(scene)[-1]
        except PhotoError:
            continue
        if estimates:
            yield person, scene, find_nearest_estimate(estimates, person.joints)


def find_nearest_estimate(estimates: Sequence[Estimate], joints: FloatArray) -> Estimate:
    """Return the estimate with the smallest mean offset from the (J, 2) `joints`."""
    mean_offsets = [
        np.ma.masked_invalid(estimate.joints - joints).mean(0).filled(_NO_COMMON_JOINT_OFFSET)
        for estimate in estimates
    ]
    return estimates[int(np.linalg.norm(mean_offsets, axis=1).argmin())]
