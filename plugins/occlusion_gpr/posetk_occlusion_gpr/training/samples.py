"""Searches labeled people, some with a pasted occluder, and pairs each estimate with its labels."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

import posetk
from posetk.training import PersonInstance, find_nearest_estimate
from posetk.typing import FloatArray
from posetk_occlusion_gpr.limbs import PoseContext
from posetk_occlusion_gpr.options import OcclusionOptions
from posetk_occlusion_gpr.training.occluders import paste_occluder

_MAX_REPEAT_COUNT = 3
_LOG_HEIGHT_ERROR_STD = 0.08


@dataclass(frozen=True, eq=False)
class LabeledPose:
    """An estimate and its labels, both with image sides."""

    context: PoseContext
    true_joints: FloatArray
    """(J, 2); NaN where unlabeled."""
    is_hidden: FloatArray
    """(J,) 1, 0, or NaN where the labels do not say."""
    domain: FloatArray
    """(datasets + 1,) 1 for the person's dataset, then 1 if an occluder was pasted."""
    index: int
    """The number of searches before this one."""
    rng: np.random.Generator
    """This search's own, so that its samples do not depend on the other searches."""


def select_people(training: posetk.Training, max_count: int) -> list[PersonInstance]:
    """Return up to `max_count` people, equally many from each dataset, shuffled.

    A large dataset gives its most completely labeled people. A small one repeats its people, and
    repeats are adjacent so that cross-validation keeps them together.
    """
    all_people = training.people()
    datasets = [set(examples) for examples in training.train_sets]
    groups = [
        [person for person in all_people if person.example in examples] for examples in datasets
    ]
    groups = [group for group in groups if group]
    quota = -(-max_count // len(groups))
    part_joints = np.unique(training.skeleton.end_joints)
    runs = []
    for group in groups:
        group.sort(key=lambda person: np.isnan(person.joints[part_joints]).sum())
        counts = np.bincount(np.arange(min(quota, _MAX_REPEAT_COUNT * len(group))) % len(group))
        runs += [
            [person] * repeats for person, repeats in zip(group, counts.tolist(), strict=False)
        ]
    order = training.create_rng().permutation(len(runs))
    return [person for index in order for person in runs[index]][:max_count]


def find_reference_domain(training: posetk.Training, people: list[PersonInstance]) -> FloatArray:
    """Return the `domain` of unaltered images of the first dataset that labels hidden joints."""
    examples = {person.example for person in people if person.has_occlusion_labels}
    has_labels = [not examples.isdisjoint(dataset) for dataset in training.train_sets]
    return np.eye(len(has_labels) + 1)[np.argmax(has_labels)]


def iter_labeled_poses(
    training: posetk.Training, people: list[PersonInstance], options: OcclusionOptions
) -> Iterator[LabeledPose]:
    """Yield the out-of-fold estimate of each of `people` whose torso is found."""
    indices = count()
    sources = [
        example for example in training.examples if example.is_background
    ] or training.examples
    skeleton = training.skeleton
    datasets = [set(examples) for examples in training.train_sets]
    for pipeline, fold_people in training.iter_folds(people, options.folds):
        for person in training.track_progress(fold_people, "Searching"):
            index = next(indices)
            rng = np.random.default_rng([training.config.seed, index])
            scene = training.scene(person, np.exp(rng.normal(0, _LOG_HEIGHT_ERROR_STD)))
            is_hidden = 1 - person.visible
            domain = np.array([person.example in examples for examples in datasets] + [0], float)
            # An imported pose does not depend on the pixels, so it would ignore an occluder.
            if pipeline.objective.likelihoods and rng.random() < options.occluder_probability:
                domain[-1] = 1
                is_labeled = np.isfinite(person.joints[:, 0])
                joint = rng.choice(np.intersect1d(np.flatnonzero(is_labeled), skeleton.end_joints))
                source = sources[rng.integers(len(sources))].load_image()
                height = person.scale * skeleton.height
                image, mask = paste_occluder(scene.photo, source, person.joints[joint], height, rng)
                is_hidden[is_labeled & scene.sample(mask, np.nan_to_num(person.joints))] = 1
                scene = pipeline.create_scene(
                    image, scene.person_height, scene.box, name=scene.name
                )
            try:
                estimates = pipeline.run_stages(scene)[-1]
            except posetk.PhotoError:
                continue
            estimates = [e.to_image_sides() for e in estimates if e.pose.present[0, 0]]
            if estimates:
                estimate = find_nearest_estimate(estimates, person.joints)
                context = PoseContext(scene, pipeline.objective, estimate)
                yield LabeledPose(context, person.joints, is_hidden, domain, index, rng)
