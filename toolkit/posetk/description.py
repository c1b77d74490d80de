"""The schema of a skeleton file."""

from typing import Annotated, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from posetk.errors import format_suggestion

__all__ = ["Description", "PartDescription"]

_Endpoint = Annotated[
    tuple[str, ...],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
    Field(min_length=1, max_length=2),
]
_MODEL_CONFIG = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)
_MAX_PART_COUNT = 100


class PartDescription(BaseModel):
    """A segment between two endpoints, each a joint or the midpoint of a [left, right] pair."""

    model_config = _MODEL_CONFIG

    start: _Endpoint = Field(description="The endpoint that attaches to the parent.")
    end: _Endpoint = Field(description="The other endpoint.")
    length: float = Field(gt=0, description="In pixels at scale 1, without foreshortening.")
    parent: str | None = Field(None, description="An earlier part. The first part has none.")
    width: float = Field(0, ge=0, description="The distance between an endpoint's two joints.")
    mask_label: int | None = Field(None, description="The part's pixel value in part masks.")
    reach: float = Field(
        1, gt=0, description="The mask's length over `length`; above 1 if it includes a hand."
    )


class Description(BaseModel):
    """A skeleton: joints, and a tree of parts between them."""

    model_config = _MODEL_CONFIG

    height: float = Field(gt=0, description="The person's height in pixels at scale 1.")
    joints: tuple[str, ...] = Field(description="The joints' names. One on no part is a landmark.")
    mirror: tuple[tuple[str, str], ...] = Field((), description="[left, right] pairs of joints.")
    parts: dict[str, PartDescription] = Field(
        min_length=1, max_length=_MAX_PART_COUNT, description="The parts by name, parents first."
    )
    reference: tuple[str, str] | None = Field(
        None, description="The PCK radius is 0.2 of the distance between these two joints."
    )

    @model_validator(mode="after")
    def _validate_joint_names(self) -> Self:
        for joint in self.joints:
            if self.joints.count(joint) > 1:
                raise ValueError(f"joint '{joint}' is listed twice")
        endpoints = [part.start + part.end for part in self.parts.values()]
        for joints in (self.reference or (), *self.mirror, *endpoints):
            for joint in joints:
                if joint not in self.joints:
                    suggestion = format_suggestion(joint, self.joints)
                    raise ValueError(f"there is no joint '{joint}'. {suggestion}")
        return self

    @model_validator(mode="after")
    def _validate_parents(self) -> Self:
        (root_name, root), *other_parts = self.parts.items()
        if root.parent is not None:
            raise ValueError(
                f"the first part, '{root_name}', must have no parent, got '{root.parent}'"
            )
        earlier_names = [root_name]
        for name, part in other_parts:
            if part.parent not in earlier_names:
                raise ValueError(
                    f"the parent of '{name}' must be an earlier part, got {part.parent!r}. "
                    + format_suggestion(part.parent or "", earlier_names)
                )
            earlier_names.append(name)
        return self
