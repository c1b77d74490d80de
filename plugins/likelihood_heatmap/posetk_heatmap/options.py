"""The options of `heatmap`."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from posetk.components import ModelOption
from posetk.topdown import TopDownOptions

_CropSize = Annotated[int, Field(ge=64, le=512, multiple_of=32)]


class TrainingOptions(BaseModel):
    """How `posetk train` trains the networks."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    networks: tuple[Literal["pose", "detector"], ...] = Field(
        ("pose", "detector"), min_length=1, description="The networks to train, `steps` each."
    )
    fine_tune: bool = Field(
        True, description="Start from `model`, not from the backbone's pretrained weights."
    )
    backbone: str = Field(
        "mobilenetv3_large_100.ra_in1k",
        description="Without `fine_tune`: the pose network's timm backbone. "
        "A `vit` gives the large network.",
    )
    teacher: ModelOption = Field(
        None,
        description="The model file of a large network, whose predictions supply the "
        "joints that the labels lack.",
    )
    steps: int = Field(2000, ge=1, description="Optimization steps for each network.")
    batch: int = Field(32, ge=2, description="Crops in each step.")
    learning_rate: float = Field(3e-4, gt=0, description="The peak of the schedule.")
    sizes: tuple[_CropSize, ...] = Field(
        (192,),
        min_length=1,
        description="Sides of the small network's crops, which alternate between steps. "
        "The model runs at the last.",
    )
    keep: float = Field(
        0.0, ge=0, lt=1, description="With `fine_tune`: the old weights' fraction in the result."
    )
    workers: int = Field(0, ge=0, description="Threads that decode the images; 0 is one per core.")


class HeatmapOptions(TopDownOptions):
    """Options of `heatmap`."""

    mirror: bool = Field(
        False, description="Average each crop's prediction with that of its mirror image."
    )
    max_people: int | None = Field(
        None, ge=1, description="Unset by default: the searcher's `max_people` is the limit."
    )
    train: TrainingOptions = Field(
        default_factory=TrainingOptions, description="Used by `posetk train`."
    )
