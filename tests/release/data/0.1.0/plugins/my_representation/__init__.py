"""A representation for posetk."""

import posetk
from posetk.description import Description
from pydantic import Field

POSETK_API = 1


class MyRepresentationRepresentationOptions(posetk.Options):
    head: bool = Field(True, description="Whether the figure has a head.")


class MyRepresentationRepresentation(posetk.Representation):
    """A torso and a head. With new names for parts, the other components need training."""

    name = "my_representation"
    options: MyRepresentationRepresentationOptions

    @classmethod
    def describe(cls, options: MyRepresentationRepresentationOptions) -> posetk.Skeleton:
        """The joints, and a tree of parts between them."""
        shoulders, hips = ["left_shoulder", "right_shoulder"], ["left_hip", "right_hip"]
        parts = {"torso": {"start": shoulders, "end": hips, "length": 45, "width": 20}}
        if options.head:
            parts["head"] = {"parent": "torso", "start": "neck", "end": "head_top", "length": 20.5}
        joints = [*shoulders, *hips, "neck", "head_top"]
        return posetk.Skeleton(
            Description(height=150, joints=joints, mirror=[shoulders, hips], parts=parts)
        )


@posetk.hookimpl
def register_representations() -> list[type[posetk.Representation]]:
    return [MyRepresentationRepresentation]
