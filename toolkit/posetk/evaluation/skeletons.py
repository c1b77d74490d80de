"""Skeletons for results, which do not carry one, and conversion between side conventions."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from posetk.components.representation import Representation
from posetk.registry import get_registry
from posetk.structures.pose import Skeleton
from posetk.typing import FloatArray

DEFAULT_REPRESENTATION = "full_body"


def load_skeleton(
    name: str = DEFAULT_REPRESENTATION,
    options: Mapping[str, Any] | None = None,
    plugins: Sequence[Path] = (),
) -> Skeleton:
    """Return the skeleton of the representation `name`, which one of `plugins` may define."""
    component = get_registry(plugins).find(name, "representation").component
    assert issubclass(component, Representation)
    return component.describe(component.get_options_type().model_validate(options or {}))


def convert_to_image_sides(skeleton: Skeleton, joints: FloatArray) -> FloatArray:
    """Return a copy of (N, J, C) joints, whose first channels are x and y, with the image's sides.

    The first joints are the skeleton's; any after them are unchanged.
    """
    joint_order, _ = skeleton.compute_image_side_order(joints[:, : len(skeleton.joints), :2])
    converted = joints.copy()
    converted[:, : len(skeleton.joints)] = np.take_along_axis(joints, joint_order[..., None], 1)
    return converted
