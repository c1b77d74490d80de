"""Labeled people, converted to a skeleton's joints and filtered for training."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from posetk.datasets import Annotation, Example, Sides
from posetk.errors import DataError
from posetk.structures.pose import Skeleton
from posetk.structures.scene import Scene
from posetk.typing import FloatArray

_MIN_SCALE = 0.45
"""Smaller people have too few pixels to train on."""
_MAX_UNBOXED_SIZE_RATIO = 2.5
"""A scene gets a box if the image's longer side exceeds this multiple of the person's height."""
_MIN_BOX_SIDE = 2
"""In pixels."""


@dataclass(frozen=True, eq=False)
class PersonInstance:
    """One labeled person, with the skeleton's J joints."""

    example: Example
    """The image that the person is in."""
    annotation: Annotation
    """The label as the dataset gives it."""
    joints: FloatArray
    """(J, 2) x and y in pixels; NaN where unlabeled."""
    visible: FloatArray
    """(J,) 1 for visible, 0 for occluded, NaN for unknown."""
    scale: float
    """The person's height over the skeleton's."""
    has_occlusion_labels: bool
    """Whether the dataset labels the positions of occluded joints, instead of omitting them."""


def select_instances(
    datasets: Sequence[Sequence[Example]],
    skeleton: Skeleton,
    sides: Sides,
    rng: np.random.Generator,
    max_count: int | None,
) -> list[PersonInstance]:
    """Return the people who are large enough and have half of the parts labeled, shuffled."""
    labels = []
    for examples in datasets:
        has_occlusion_labels = _has_occlusion_labels(examples)
        labels += [
            (example, annotation, has_occlusion_labels)
            for example in examples
            for annotation in example.people
            if sides in ("image", example.sides)
        ]
    joints = np.array([annotation.get_points(skeleton.joints) for _, annotation, _ in labels])
    joints = joints.reshape(-1, len(skeleton.joints), 2)
    scales = skeleton.estimate_scale(joints)
    joint_orders, _ = skeleton.compute_image_side_order(joints)
    part_counts = np.isfinite(skeleton.compute_endpoints(joints)).all((2, 3)).sum(1)
    is_usable = (scales >= _MIN_SCALE) & (2 * part_counts >= len(skeleton.parts))
    if not is_usable.any():
        raise DataError(
            f"no image has a person with {sides} sides, half of the skeleton's parts labeled and a "
            f"height of at least {_MIN_SCALE * skeleton.height:.0f} pixels; "
            f"the skeleton's joints are {', '.join(skeleton.joints)}"
        )
    instances = []
    for index in rng.permutation(np.flatnonzero(is_usable))[:max_count]:
        example, annotation, has_occlusion_labels = labels[index]
        order = joint_orders[index] if sides == "image" else slice(None)
        instances.append(
            PersonInstance(
                example,
                annotation,
                joints=joints[index, order],
                visible=annotation.get_visibility(skeleton.joints)[order],
                scale=float(scales[index]),
                has_occlusion_labels=has_occlusion_labels,
            )
        )
    return instances


def create_instance_scene(
    person: PersonInstance, skeleton: Skeleton, seed: int, scale_error: float = 1.0
) -> Scene:
    """Return the person's scene, with their height multiplied by `scale_error` as the hint."""
    image = person.example.load_image()
    height = scale_error * person.scale * skeleton.height
    box = None
    if len(person.example.people) > 1 or max(image.size) > _MAX_UNBOXED_SIZE_RATIO * height:
        top_left = np.nanmin(person.joints, 0).clip(0, np.array(image.size) - _MIN_BOX_SIDE)
        box = (*top_left, *np.maximum(np.nanmax(person.joints, 0) - top_left, _MIN_BOX_SIDE))
    return Scene(image, skeleton, height, box, str(person.example.path), seed)


def _has_occlusion_labels(examples: Sequence[Example]) -> bool:
    return any(
        np.isfinite(annotation.xy[annotation.visible == 0]).any()
        for example in examples
        for annotation in example.people
    )
