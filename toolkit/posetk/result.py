"""The result for one image: what users receive, and what every file format converts to and from."""

import json
from collections.abc import Sequence
from io import BytesIO
from typing import Any, Literal, overload

import numpy as np
from PIL import Image
from pydantic import Field, PrivateAttr

from posetk.errors import PhotoError
from posetk.io.images import ImageSource, LazyImage, open_image
from posetk.io.pixels import ChannelOrder
from posetk.structures.person import STANDARD_JOINT_NAMES, Person, Record
from posetk.typing import Array, FloatArray

SCHEMA = 1
"""The version of the record's format."""


class Result(Record):
    """The people in one image or video frame, or the reason that it could not be read."""

    schema_version: int = Field(SCHEMA, alias="schema")
    image: str | None = None
    """The path of the image or video, as it was given."""
    frame: int | None = None
    """The frame's index in its video, from 0."""
    time: float | None = None
    """Seconds from the start of the video."""
    width: int | None = None
    height: int | None = None
    sides: Literal["person", "image"] = "person"
    """Whether left and right are the person's own, or assume that they face the camera."""
    people: list[Person] = Field(default_factory=list)
    """Most prominent first; if boxes were given, in their order."""
    truncated: bool = False
    """Whether `max_people` excluded some people. The record has this key only when it is true."""
    error: str | None = None
    """Why the image could not be read. `people` is then empty, which does not mean nobody."""
    _source_image: LazyImage | None = PrivateAttr(None)
    _joint_names: tuple[str, ...] | None = PrivateAttr(None)

    def __eq__(self, other: object) -> bool:
        """Compare the records. pydantic would also compare the attached image and joint names."""
        return vars(self) == vars(other) if isinstance(other, Result) else NotImplemented

    @property
    def joint_names(self) -> tuple[str, ...]:
        """The joints of `to_array`: those of the pipeline's skeleton.

        A result that was read from a file has the 19 standard joints, then its others, sorted.
        """
        if self._joint_names is not None:
            return self._joint_names
        names = {name for person in self.people for name in person.joints}
        return (*STANDARD_JOINT_NAMES, *sorted(names.difference(STANDARD_JOINT_NAMES)))

    def attach_joint_names(self, joint_names: Sequence[str]) -> None:
        """Set `joint_names`, which the record does not store."""
        self._joint_names = tuple(joint_names)

    def attach_image(self, image: LazyImage | None) -> None:
        """Set or release the image that `overlay` draws on when there is no file to reopen."""
        self._source_image = image

    def to_array(self, joint_names: Sequence[str] | None = None) -> FloatArray:
        """Return (people, joints, 4) x, y, confidence and visibility; NaN where unknown.

        Args:
            joint_names: The joints and their order; by default `self.joint_names`.
        """
        names = self.joint_names if joint_names is None else joint_names
        rows = [person.to_array(names) for person in self.people]
        return np.array(rows, float).reshape(len(rows), len(names), 4)

    def to_dict(self) -> dict[str, Any]:
        """Return the record as plain data, without the keys that do not apply."""
        return self.model_dump(by_alias=True, exclude_none=True, exclude=self._get_excluded_keys())

    def to_json(self) -> str:
        """Return the record as one line of ASCII JSON, as `posetk run` writes it."""
        return json.dumps(self.to_dict())

    @overload
    def overlay(  # type: ignore[overload-overlap]
        self, image: Array, *, channel_order: ChannelOrder = "rgb"
    ) -> Array: ...

    @overload
    def overlay(
        self, image: ImageSource | None = None, *, channel_order: ChannelOrder = "rgb"
    ) -> Image.Image: ...

    def overlay(
        self, image: ImageSource | None = None, *, channel_order: ChannelOrder = "rgb"
    ) -> Image.Image | Array:
        """Return a copy of the image with the people drawn on it.

        Args:
            image: By default, the image that this result was computed from.
            channel_order: The order of the color channels, if `image` is an array.

        Returns:
            For an array, a (height, width, 3) uint8 array of the same size and channel order.
            Otherwise a PIL image with a legend, whose longer side is 480 to 2400 pixels.

        Raises:
            PhotoError: The image cannot be read, or is not given and no longer available.
        """
        from posetk.visualization.overlay import draw_array_overlay, draw_overlay

        if isinstance(image, np.ndarray):
            return draw_array_overlay(image, self.people, channel_order)
        return draw_overlay(open_image(self._get_source() if image is None else image), self.people)

    def _repr_png_(self) -> bytes | None:
        """Return the overlay for a notebook to display, or None if there is no image."""
        if self.error is not None:
            return None
        try:
            overlay = self.overlay()
        except PhotoError:
            return None
        overlay.save(file := BytesIO(), "PNG")
        return file.getvalue()

    def _get_source(self) -> ImageSource:
        if self._source_image is not None:
            return self._source_image
        if self.image is None or self.frame is not None:
            raise PhotoError("this result does not hold its image; call result.overlay(image)")
        return self.image

    def _get_excluded_keys(self) -> set[str]:
        keys = set() if self.error is None else {"sides", "people"}
        return keys if self.truncated else keys | {"truncated"}
