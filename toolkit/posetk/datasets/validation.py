"""Validates the content of users' files against typed models."""

import reprlib
from collections.abc import Callable, Iterable
from functools import cache
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Annotated, Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from pydantic import (
    AfterValidator,
    BeforeValidator,
    GetPydanticSchema,
    TypeAdapter,
    ValidationError,
)
from pydantic_core import core_schema

from posetk.datasets.joints import validate_joint_names
from posetk.errors import DataError
from posetk.typing import FloatArray

_Model = TypeVar("_Model")

NORMALIZED_COORDINATE_LIMIT = 2.0
"""Coordinates that are typically below this magnitude are fractions of the image size."""
COORDINATE_SAMPLE_SIZE = 1000
"""The number of people from which `check_pixel_coordinates` decides."""


def convert_from(source_type: Any, convert: Callable[[Any], Any]) -> GetPydanticSchema:
    """Return `Annotated` metadata that validates a field as `source_type`, then calls `convert`."""
    return GetPydanticSchema(
        lambda _, handler: core_schema.no_info_after_validator_function(
            convert, handler.generate_schema(source_type)
        )
    )


def _convert_triples(values: list[float | None]) -> FloatArray:
    if len(values) % 3:
        raise ValueError(f"expected 3 numbers for each joint, got {len(values)} numbers")
    keypoints = np.empty((len(values) // 3, 3))
    keypoints.ravel()[:] = values  # `reshape` would keep a second array object alive
    if not np.isfinite(keypoints).all():
        # NumPy and pandas write a missing joint as NaN or null, with or without a flag of 0.
        keypoints[(keypoints[:, 2] == 0) | np.isnan(keypoints).all(1)] = 0
        if len(invalid_indices := np.flatnonzero(~np.isfinite(keypoints))):
            index = invalid_indices[0]
            raise ValueError(f"value {index} should be a finite number, got {values[index]}")
    return keypoints


KeypointArray = Annotated[FloatArray, convert_from(list[float | None], _convert_triples)]
"""A flat list of x, y and a flag or confidence for each joint, converted to shape (J, 3)."""
FileName: TypeAlias = Annotated[str, AfterValidator(lambda name: name.replace("\\", "/"))]
Name: TypeAlias = Annotated[str, BeforeValidator(str)]
JointNames: TypeAlias = Annotated[tuple[Name, ...], AfterValidator(validate_joint_names)]


def validate_content(model: type[_Model], content: object, location: str) -> _Model:
    """Convert parsed JSON, YAML, XML or MATLAB content to `model`, any type that pydantic knows.

    Raises:
        DataError: The message starts with `location`, and names the first invalid field.
    """
    try:
        return _get_adapter(model).validate_python(content)  # type: ignore[arg-type]
    except ValidationError as error:
        raise DataError(f"{location}: {_describe_error(error)}") from None


def check_pixel_coordinates(poses: Iterable[ArrayLike], path: Path) -> None:
    """Raise DataError if most of a file's first poses are in fractions of the image size.

    Each pose is (J, 2), with at least one joint that is not NaN. The median decides, because some
    systems extrapolate joints far outside the image.
    """
    magnitudes = [np.abs(pose) for pose in islice(poses, COORDINATE_SAMPLE_SIZE)]
    medians = [median(values[~np.isnan(values)].tolist()) for values in magnitudes]
    if medians and median(medians) <= NORMALIZED_COORDINATE_LIMIT:
        raise DataError(
            f"{path}: the median coordinate is {median(medians):.2g}, so they appear to be "
            "normalized. Keypoints must be in pixels: multiply them by the image size."
        )


@cache
def _get_adapter(model: Any) -> TypeAdapter[Any]:
    return TypeAdapter(model)


def _describe_error(error: ValidationError) -> str:
    details = error.errors()[0]
    field = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in details["loc"])
    field = field.removeprefix(".")
    if details["type"] == "missing":
        return f"`{field}` is missing"
    if details["type"] == "value_error":
        reason = str(details["ctx"]["error"])
    else:
        is_object_expected = details["type"] in ("dataclass_type", "model_type")
        message = "Input should be an object" if is_object_expected else details["msg"]
        reason = f"{message.removeprefix('Input ')}, got {reprlib.repr(details['input'])}"
    return f"`{field}`: {reason}" if field else reason
