"""The `full_body`, `upper_body` and `skeleton` representations."""

from pathlib import Path

from pydantic import Field, ValidationError

import posetk
from posetk.description import Description
from posetk.io import format_validation_error, read_yaml

_FULL_BODY_PATH = Path(__file__).with_name("full_body.yaml")
_FACE_JOINTS = ("nose", "left_eye", "right_eye", "left_ear", "right_ear")
_FACE_MIRROR_PAIRS = (("left_eye", "right_eye"), ("left_ear", "right_ear"))


class HumanOptions(posetk.Options):
    """Options of `full_body` and `upper_body`."""

    face: bool = Field(False, description="Add COCO's nose, eyes and ears, as landmarks.")


class FullBody(posetk.Representation):
    """Ten parts between fourteen joints."""

    name = "full_body"
    options: HumanOptions

    @classmethod
    def describe(cls, options: HumanOptions) -> posetk.Skeleton:
        """Return the skeleton of `full_body.yaml`."""
        body = _read_description(_FULL_BODY_PATH)
        if options.face:
            body = body.model_copy(
                update={
                    "joints": body.joints + _FACE_JOINTS,
                    "mirror": body.mirror + _FACE_MIRROR_PAIRS,
                }
            )
        return posetk.Skeleton(body)


class UpperBody(FullBody):
    """The torso, the head and the arms."""

    name = "upper_body"

    @classmethod
    def describe(cls, options: HumanOptions) -> posetk.Skeleton:
        """Return the full body without its legs. The hips are then the torso's corners."""
        body = super().describe(options).description
        joints = tuple(joint for joint in body.joints if not joint.endswith(("knee", "ankle")))
        update = {
            "joints": joints,
            "mirror": tuple(pair for pair in body.mirror if pair[0] in joints),
            "parts": {name: part for name, part in body.parts.items() if not name.endswith("leg")},
        }
        return posetk.Skeleton(body.model_copy(update=update))


class FileSkeletonOptions(posetk.Options):
    """Options of `skeleton`."""

    file: Path = Field(description="A YAML file that describes the skeleton.")


class FileSkeleton(posetk.Representation):
    """A skeleton described in a YAML file."""

    name = "skeleton"
    options: FileSkeletonOptions

    @classmethod
    def describe(cls, options: FileSkeletonOptions) -> posetk.Skeleton:
        """Return the skeleton of `options.file`."""
        return posetk.Skeleton(_read_description(options.file))

    @classmethod
    def example_options(cls, photo: Path) -> dict[str, object]:
        """Return the bundled description as `file`."""
        return {"file": _FULL_BODY_PATH}


def _read_description(path: Path) -> Description:
    try:
        return Description.model_validate(read_yaml(path))
    except ValidationError as error:
        key, message = format_validation_error(error, Description)
        raise posetk.ConfigError(f"{path}: {'.'.join(key) or 'skeleton'}: {message}") from None
