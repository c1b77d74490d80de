"""Runs the upstream pipeline on labeled images and backgrounds, and labels its estimates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment

import posetk
from posetk.datasets import Example
from posetk.typing import FloatArray
from posetk_calibration.features import compute_log_search_area
from posetk_calibration.options import CalibrationOptions

_MAX_MATCH_RADII = 5.0
"""The greatest median joint error, in PCK radii, of an estimate that is of a labeled person."""
_MIN_CORRECT_FRACTION = 0.25
"""The fraction of its joints that a true positive has within the PCK radius."""
_HEIGHT_LOG_STD = 0.08
"""The error of the height hints, since users know a height only roughly."""
_BACKGROUND_HEIGHT_RANGE = (0.25, 0.9)
"""Height hints for backgrounds, as fractions of the image's shorter side."""
_HEIGHTS_PER_BACKGROUND = 2
_UNHINTED_IMAGE_STRIDE = 3
"""A search over all scales is slow, so next to hinted searches it gets one image in this many."""


@dataclass(frozen=True, eq=False)
class Sample:
    """One estimate, and what the labels say about it. NaN means that they do not say."""

    estimate: posetk.Estimate
    log_search_area: float
    is_person: float
    is_correct: FloatArray | None = None
    """(J,) whether each joint is within the PCK radius; None if no labeled person matches."""
    is_visible: FloatArray | None = None
    """(J,)"""


@dataclass(frozen=True, eq=False)
class Search:
    """The samples from one scene."""

    samples: list[Sample]
    has_height: bool
    is_background: bool


def iter_searches(training: posetk.Training, options: CalibrationOptions) -> Iterator[Search]:
    """Yield the searches of images of people, then those of backgrounds if `options.score`."""
    pipeline = posetk.Pipeline(training.config, training.upstream_components)
    datasets = [
        train + validation
        for train, validation in zip(training.train_sets, training.validation_sets, strict=True)
    ]
    occlusion_labeled = {
        e for examples in datasets if _labels_occlusion(examples) for e in examples
    }
    if options.images is None:
        people_sets = training.validation().train_sets
    else:
        people_sets = [
            [e for e in examples if e.people][-options.images :] for examples in datasets
        ]
    scenes = _iter_people_scenes(replace(training, train_sets=people_sets), pipeline, options)
    for example, scene in scenes:
        if (estimates := _run_pipeline(pipeline, scene)) is not None:
            has_occlusion_labels = example in occlusion_labeled
            samples = _label_estimates(pipeline, scene, estimates, example, has_occlusion_labels)
            yield Search(samples, scene.scale is not None, is_background=False)
    if not options.score:
        return
    backgrounds = [
        example
        for examples in datasets
        for example in _select_evenly([e for e in examples if e.is_background], options.backgrounds)
    ]
    for scene in _iter_background_scenes(training, pipeline, backgrounds, options.hints):
        if (estimates := _run_pipeline(pipeline, scene)) is not None:
            samples = [Sample(e, compute_log_search_area(scene, e), 0.0) for e in estimates]
            yield Search(samples, scene.scale is not None, is_background=True)


def _labels_occlusion(examples: Sequence[Example]) -> bool:
    """Whether a dataset gives the positions of hidden joints. Others leave them unlabeled."""
    return any(np.isfinite(p.xy[p.visible == 0]).any() for e in examples for p in e.people)


def _select_evenly(examples: list[Example], max_count: int) -> list[Example]:
    count = min(max_count, len(examples))
    return [examples[index * len(examples) // count] for index in range(count)]


def _iter_people_scenes(
    training: posetk.Training, pipeline: posetk.Pipeline, options: CalibrationOptions
) -> Iterator[tuple[Example, posetk.Scene]]:
    rng = training.create_rng()
    examples = [example for example in training.examples if example.people]
    if options.hints:
        for person in training.track_progress(training.people(), "Searching with hints"):
            yield person.example, training.scene(person, np.exp(rng.normal(0, _HEIGHT_LOG_STD)))
        examples = examples[::_UNHINTED_IMAGE_STRIDE]
    for example in training.track_progress(examples, "Searching whole images"):
        yield example, pipeline.create_scene(example.load_image(), name=str(example.path))


def _iter_background_scenes(
    training: posetk.Training, pipeline: posetk.Pipeline, examples: list[Example], hints: bool
) -> Iterator[posetk.Scene]:
    rng = training.create_rng()
    for example in training.track_progress(examples, "Searching backgrounds"):
        image = example.load_image()
        yield pipeline.create_scene(image, name=str(example.path))
        low, high = np.log(_BACKGROUND_HEIGHT_RANGE)
        fractions = np.exp(rng.uniform(low, high, _HEIGHTS_PER_BACKGROUND))
        for height in np.maximum(fractions * min(image.size), 1) if hints else ():
            yield pipeline.create_scene(image, height, name=str(example.path))


def _run_pipeline(pipeline: posetk.Pipeline, scene: posetk.Scene) -> list[posetk.Estimate] | None:
    """Return None for a scene that cannot be searched, such as one without imported results."""
    try:
        return pipeline.run_stages(scene)[-1]
    except posetk.PhotoError:
        return None


def _label_estimates(
    pipeline: posetk.Pipeline,
    scene: posetk.Scene,
    estimates: list[posetk.Estimate],
    example: Example,
    has_occlusion_labels: bool,
) -> list[Sample]:
    """Match `estimates` one to one with all the labeled people of `example`."""
    if not estimates:
        return []
    skeleton = scene.skeleton
    joints = np.array([person.get_points(skeleton.joints) for person in example.people])
    is_visible = np.array([person.get_visibility(skeleton.joints) for person in example.people])
    if not (pipeline.knows_sides and example.sides == "person"):
        estimates = [estimate.to_image_sides() for estimate in estimates]
        order = skeleton.compute_image_side_order(joints)[0]
        joints = np.take_along_axis(joints, order[..., None], 1)
        is_visible = np.take_along_axis(is_visible, order, 1)

    # (estimates, people, J), in PCK radii. The radius of a side view's torso can be near 0.
    radii = np.maximum(skeleton.compute_pck_radius(joints), 1)
    offsets = np.array([estimate.joints for estimate in estimates])[:, None] - joints
    errors = np.linalg.norm(offsets, axis=3) / radii[:, None]
    has_common_joint = np.isfinite(errors).any(2, keepdims=True)
    costs = np.nanmedian(np.where(has_common_joint, errors, np.inf), 2)
    rows, columns = linear_sum_assignment(np.minimum(costs, _MAX_MATCH_RADII))
    matches = {
        row: column
        for row, column in zip(rows.tolist(), columns.tolist(), strict=True)
        # In an image of one person, a gross error is still an estimate of them.
        if costs[row, column] < _MAX_MATCH_RADII or (len(joints) == 1 and row == 0)
    }

    is_exhaustive = example.is_fully_labeled and np.isfinite(radii).all()
    samples = []
    for row, estimate in enumerate(estimates):
        log_area = compute_log_search_area(scene, estimate)
        if row not in matches:
            is_false = is_exhaustive or costs[row].min() < _MAX_MATCH_RADII
            samples.append(Sample(estimate, log_area, 0.0 if is_false else np.nan))
            continue
        error = errors[row, matches[row]]
        is_known = np.isfinite(error)
        is_person = (error <= 1).sum() >= max(_MIN_CORRECT_FRACTION * is_known.sum(), 1)
        is_correct = np.where(is_known, error <= 1, np.nan)
        visibility = np.where(is_known & has_occlusion_labels, is_visible[matches[row]], np.nan)
        samples.append(Sample(estimate, log_area, float(is_person), is_correct, visibility))
    return samples
