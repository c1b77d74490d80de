"""Standard joint orders, and name matching that ignores case and separators."""

from collections.abc import Iterable
from functools import lru_cache

from posetk.structures.person import STANDARD_JOINT_NAMES

COCO_JOINTS = (
    "nose",
    *(
        f"{side}_{joint}"
        for joint in ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
        for side in ("left", "right")
    ),
)
"""COCO's 17 joints, in its order."""
COCO_FLIP_INDICES = (0, 2, 1, 4, 3, 6, 5, 8, 7, 10, 9, 12, 11, 14, 13, 16, 15)
"""The index of each of `COCO_JOINTS` in the mirrored image."""
_LSP_LEGS = ("right_ankle", "right_knee", "right_hip", "left_hip", "left_knee", "left_ankle")
_LSP_ARMS = (
    *("right_wrist", "right_elbow", "right_shoulder"),
    *("left_shoulder", "left_elbow", "left_wrist"),
)
LSP_JOINTS = (*_LSP_LEGS, *_LSP_ARMS, "neck", "head_top")
MPII_JOINTS = (*_LSP_LEGS, "pelvis", "thorax", "neck", "head_top", *_LSP_ARMS)


def _build_canonical_names() -> dict[str, str]:
    """Map each common spelling, in lower case without separators, to posetk's joint name."""
    names = {name.replace("_", ""): name for name in STANDARD_JOINT_NAMES}
    names |= {"upperneck": "neck", "tophead": "head_top", "topofhead": "head_top"}
    for name in COCO_JOINTS[1:]:
        side, joint = name.split("_")
        for side_spelling in (side, side[0]):
            names[side_spelling + joint] = name
            names[joint + side_spelling] = name
    return names


_CANONICAL_NAMES = _build_canonical_names()


def normalize_name(name: str) -> str:
    """Return a key that is equal for all spellings of a name, such as "L-Hip" and "left_hip"."""
    key = "".join(filter(str.isalnum, name.casefold())) or name
    return _CANONICAL_NAMES.get(key, key)


def canonicalize_joint_names(
    names: Iterable[str], canonical_names: Iterable[str] = STANDARD_JOINT_NAMES
) -> tuple[str, ...]:
    """Respell each name as its equivalent in `canonical_names`; keep those that have none."""
    spellings = {normalize_name(name): name for name in canonical_names}
    return tuple(spellings.get(normalize_name(name), name) for name in names)


def validate_joint_names(names: tuple[str, ...]) -> tuple[str, ...]:
    """Return the canonical spelling of a file's joint names.

    Raises:
        ValueError: Two names denote the same joint.
    """
    spellings: dict[str, str] = {}
    for name in names:
        key = normalize_name(name)
        if key in spellings:
            raise ValueError(f"{spellings[key]!r} and {name!r} name the same joint")
        spellings[key] = name
    return canonicalize_joint_names(names)


@lru_cache(maxsize=256)
def find_joint_indices(available: tuple[str, ...], requested: tuple[str, ...]) -> list[int]:
    """Return the index in `available` of each `requested` name, or -1 where it has none."""
    indices = {normalize_name(name): index for index, name in enumerate(available)}
    return [indices.get(normalize_name(name), -1) for name in requested]
