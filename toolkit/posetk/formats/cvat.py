"""Builds the skeleton label that a CVAT task needs before it can import keypoints."""

import math
from collections.abc import Sequence
from html import escape
from itertools import pairwise

from posetk.structures.pose import Skeleton

_FACE_CHAINS = (
    ("left_shoulder", "left_ear", "left_eye", "nose", "right_eye", "right_ear", "right_shoulder"),
    ("left_eye", "right_eye"),
)
_LEG_CHAINS = (("left_hip", "left_knee", "left_ankle"), ("right_hip", "right_knee", "right_ankle"))
_TEMPLATE_SIZE = 100
"""The side of CVAT's square skeleton template."""
_TEMPLATE_OFFSETS = {
    "head_top": (0, 2),
    "eye": (3, 7),
    "ear": (7, 9),
    "nose": (0, 11),
    "neck": (0, 17),
    "shoulder": (13, 23),
    "elbow": (19, 39),
    "wrist": (23, 54),
    "hip": (9, 55),
    "knee": (10, 76),
    "ankle": (11, 96),
}
"""A standing person's joints: the distance from the template's center line, and from its top."""


def get_edges(skeleton: Skeleton, joint_names: Sequence[str]) -> list[list[int]]:
    """Return the lines to draw, as pairs of positions in `joint_names`, counted from 1."""
    name_pairs = [
        (skeleton.joints[start], skeleton.joints[end])
        for part in skeleton.end_joints
        for start, end in (*part.T, *part)
    ]
    name_pairs += [pair for chain in (*_FACE_CHAINS, *_LEG_CHAINS) for pair in pairwise(chain)]
    numbers = {name: number for number, name in enumerate(joint_names, start=1)}
    edges = {
        tuple(sorted((numbers[first], numbers[second])))
        for first, second in name_pairs
        if first != second and first in numbers and second in numbers
    }
    return [list(edge) for edge in sorted(edges)]


def build_label_specification(
    label_name: str, joint_names: Sequence[str], edges: list[list[int]]
) -> list[dict[str, object]]:
    """Return the JSON for the Raw tab of CVAT's label editor. `edges` is from `get_edges`."""
    positions = _compute_template_positions(joint_names)
    elements = []
    for start, end in edges:
        x1, y1 = positions[start - 1]
        x2, y2 = positions[end - 1]
        elements.append(
            f'<line x1="{x1}" y1="{y1}" x2="{x2}" y2="{y2}" stroke="black" stroke-width="0.5" '
            f'data-type="edge" data-node-from="{start}" data-node-to="{end}"></line>'
        )
    for number, (name, (x, y)) in enumerate(zip(joint_names, positions, strict=True), start=1):
        elements.append(
            f'<circle r="1" cx="{x}" cy="{y}" stroke="black" stroke-width="0.1" fill="#b3b3b3" '
            f'data-type="element node" data-element-id="{number}" data-node-id="{number}" '
            f'data-label-name="{escape(name)}"></circle>'
        )
    label: dict[str, object] = {
        "name": label_name,
        "type": "skeleton",
        "attributes": [],
        "sublabels": [{"name": name, "type": "points", "attributes": []} for name in joint_names],
        "svg": "\n".join(elements),
    }
    return [label]


def _compute_template_positions(joint_names: Sequence[str]) -> list[tuple[int, int]]:
    """Place human joints as a person who faces the viewer, and any others on a circle."""
    center = _TEMPLATE_SIZE // 2
    radius = 0.9 * center
    positions = []
    for index, name in enumerate(joint_names):
        if offsets := _TEMPLATE_OFFSETS.get(name.removeprefix("left_").removeprefix("right_")):
            lateral, top = offsets
            positions.append(
                (center + lateral if name.startswith("left_") else center - lateral, top)
            )
        else:
            angle = math.tau * index / len(joint_names)
            x = center + radius * math.sin(angle)
            y = center - radius * math.cos(angle)
            positions.append((round(x), round(y)))
    return positions
