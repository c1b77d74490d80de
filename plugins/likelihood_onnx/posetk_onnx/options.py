"""The options of `onnx`, and the joint orders of common training sets."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from posetk.topdown import TopDownOptions

_Side = Annotated[int, Field(ge=16, le=2048)]
_Positive = Annotated[float, Field(gt=0)]

_COCO_JOINTS = (
    *("nose", "left_eye", "right_eye", "left_ear", "right_ear"),
    *("left_shoulder", "right_shoulder", "left_elbow", "right_elbow", "left_wrist", "right_wrist"),
    *("left_hip", "right_hip", "left_knee", "right_knee", "left_ankle", "right_ankle"),
)
_FOOT_JOINTS = ("big_toe", "small_toe", "heel")
_SIDES = ("left", "right")
JOINT_ORDERS = {
    "coco17": _COCO_JOINTS,
    "halpe26": (
        *_COCO_JOINTS,
        *("head_top", "neck", "pelvis"),
        *(f"{side}_{joint}" for joint in _FOOT_JOINTS for side in _SIDES),
    ),
    "wholebody133": (
        *_COCO_JOINTS,
        *(f"{side}_{joint}" for side in _SIDES for joint in _FOOT_JOINTS),
        *(f"face_{index}" for index in range(68)),
        *(f"{side}_hand_{index}" for side in _SIDES for index in range(21)),
    ),
    "mpii16": (
        *("right_ankle", "right_knee", "right_hip", "left_hip", "left_knee", "left_ankle"),
        *("pelvis", "thorax", "neck", "head_top"),
        *("right_wrist", "right_elbow", "right_shoulder"),
        *("left_shoulder", "left_elbow", "left_wrist"),
    ),
}


class OnnxOptions(TopDownOptions):
    """Options of `onnx`."""

    model: Path = Field(description="The `.onnx` file.")
    preset: Literal["rtmpose", "vitpose", "hrnet"] = Field(
        description="The family whose outputs the model has: SimCC vectors, heatmaps with "
        "unbiased (UDP) coordinates, or plain heatmaps."
    )
    joints: Literal["coco17", "halpe26", "wholebody133", "mpii16"] | tuple[str, ...] = Field(
        "coco17", description="The order of the model's joints: a standard one, or their names."
    )
    input_size: tuple[_Side, _Side] | None = Field(
        None, description="Width and height in pixels; needed only if the graph leaves them open."
    )
    mean: tuple[float, float, float] = Field(
        (123.675, 116.28, 103.53), description="Subtracted from the input's channels, 0 to 255."
    )
    std: tuple[_Positive, _Positive, _Positive] = Field(
        (58.395, 57.12, 57.375), description="Divides the input's channels."
    )
    channel_order: Literal["rgb", "bgr"] = Field("rgb", description="Of the model's input.")
    box_padding: float = Field(1.25, ge=0.5, le=4, description="A crop's extent over its box's.")

    def get_joint_names(self) -> tuple[str, ...]:
        """Return the names of the model's joints, in its order."""
        return JOINT_ORDERS[self.joints] if isinstance(self.joints, str) else self.joints
