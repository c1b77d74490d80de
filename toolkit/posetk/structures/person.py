"""The records of one person in a result: `Person`, `Joint` and `Part`."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, TypeAlias

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from posetk.typing import FloatArray

Point: TypeAlias = tuple[float, float]
"""x and y in pixels."""
_Probability = Annotated[float, Field(ge=0, le=1)]

STANDARD_JOINT_NAMES = (
    "head_top",
    "neck",
    *(
        f"{side}_{joint}"
        for joint in ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
        for side in ("left", "right")
    ),
    "nose",
    "left_eye",
    "right_eye",
    "left_ear",
    "right_ear",
)
"""The 19 joints of `full_body` with `face: true`, in its order. The first 14 are the body's."""

ANGLE_JOINTS = {
    f"{side}_{vertex}": (f"{side}_{first}", f"{side}_{vertex}", f"{side}_{last}")
    for first, vertex, last in (
        ("shoulder", "elbow", "wrist"),
        ("hip", "shoulder", "elbow"),
        ("shoulder", "hip", "knee"),
        ("hip", "knee", "ankle"),
    )
    for side in ("left", "right")
}
"""The three joints of each angle, by the angle's name. The middle one is the vertex."""
_ANGLE_DECIMALS = 1


class Record(BaseModel):
    """A validated part of a result. Its numbers are finite, so that it is valid JSON."""

    model_config = ConfigDict(allow_inf_nan=False, defer_build=True)


class Joint(Record):
    """A position in the displayed image's pixels, with (0, 0) the center of the top-left one."""

    x: float
    y: float
    confidence: _Probability | None = None
    """The probability that the position is right."""
    visibility: _Probability | None = None
    """The probability that the joint can be seen."""


class Part(Record):
    """A body part as a line segment; `start` is the end nearer the torso."""

    start: Point
    end: Point
    layer: int = 0
    """Depth order; 0 is nearest the camera."""
    source: Literal["detected", "inferred", "rectified"] = "detected"
    """`inferred` if the part has no evidence of its own; `rectified` if a rectifier moved it."""
    terms: dict[str, float] = Field(default_factory=dict)
    """Each term's contribution to the log ratio, by the term's name."""


class Person(Record):
    """One person. A joint or a part that is not known is absent."""

    score: _Probability | None = None
    """The probability that this is a person."""
    log_ratio: float | None = None
    """The objective's value: the sum of every part's `terms`."""
    box: tuple[float, float, float, float] | None = None
    """Left, top, width and height in pixels. Without a detector, it encloses the joints."""
    window: tuple[float, float, float, float] | None = None
    """The upper-body detection window, which only results in the Buffy format have."""
    joints: dict[str, Joint]
    parts: dict[str, Part] = Field(default_factory=dict)
    track_id: int | None = None
    """The same for one person in every frame of a video."""
    angles: dict[str, float] | None = None
    """If requested, the result of `compute_joint_angles`."""

    def to_array(self, joint_names: Sequence[str] = STANDARD_JOINT_NAMES) -> FloatArray:
        """Return (len(joint_names), 4) x, y, confidence and visibility; NaN where unknown."""
        rows = [
            (joint.x, joint.y, joint.confidence, joint.visibility) if joint else (None,) * 4
            for joint in map(self.joints.get, joint_names)
        ]
        return np.array(rows, float).reshape(len(joint_names), 4)


def compute_joint_angles(joints: Mapping[str, Joint]) -> dict[str, float]:
    """Return the angles of ANGLE_JOINTS in the image plane, in degrees from 0 to 180 (straight).

    An angle is absent if one of its joints is absent, or if a joint coincides with its vertex.
    """
    angles = {}
    for name, joint_names in ANGLE_JOINTS.items():
        first, vertex, last = map(joints.get, joint_names)
        if first is None or vertex is None or last is None:
            continue
        first_ray = complex(first.x - vertex.x, first.y - vertex.y)
        last_ray = complex(last.x - vertex.x, last.y - vertex.y)
        if first_ray and last_ray:
            rotation = last_ray / first_ray
            radians = math.atan2(abs(rotation.imag), rotation.real)
            angles[name] = round(math.degrees(radians), _ANGLE_DECIMALS)
    return angles
