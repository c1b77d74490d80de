"""Reads Buffy Stickmen, with or without Yang and Ramanan's joints in `labels/`."""

from functools import partial
from pathlib import Path

import numpy as np

from posetk.datasets.base import Annotation, Example, Subset, SubsetReaders
from posetk.datasets.matlab import MATLAB_ORIGIN, read_array
from posetk.errors import DataError
from posetk.io.json_files import open_text
from posetk.typing import FloatArray

STICK_NAMES = (
    *("torso", "right_upper_arm", "left_upper_arm"),
    *("right_lower_arm", "left_lower_arm", "head"),
)
"""The kit's order. Its `left` is the image's, which is the `right` of someone facing the camera."""
BUFFY_JOINTS = (
    *("head_top", "neck", "right_shoulder", "right_elbow", "left_shoulder", "left_elbow"),
    *("right_wrist", "left_wrist", "right_hip", "left_hip"),
)
_EPISODES = {"train": (3, 4), "test": (2, 5, 6)}
_VALUES_PER_FRAME = 1 + 4 * len(STICK_NAMES)


def open_buffy(directory: Path) -> SubsetReaders:
    """Open the directory that holds `data/` and `images/`."""
    return {split: partial(_read_episodes, directory, split) for split in _EPISODES}


def derive_joints(sticks: FloatArray) -> FloatArray:
    """Return (10, 2) `BUFFY_JOINTS` from (6, 2, 2) sticks, each of which may run either way.

    The neck and each elbow lie midway between the nearest ends of the two sticks that meet there.
    The hips are NaN, because the torso is a single stick.
    """
    stick_of = dict(zip(STICK_NAMES, sticks, strict=True))
    joints = {}
    _, joints["neck"], joints["head_top"] = _join_sticks(stick_of["torso"], stick_of["head"])
    for side in ("left", "right"):
        chain = _join_sticks(stick_of[f"{side}_upper_arm"], stick_of[f"{side}_lower_arm"])
        joints |= zip((f"{side}_shoulder", f"{side}_elbow", f"{side}_wrist"), chain, strict=True)
    return np.array([joints.get(name, (np.nan, np.nan)) for name in BUFFY_JOINTS])


def _join_sticks(first: FloatArray, second: FloatArray) -> FloatArray:
    """Return (3, 2): the free end of `first`, the junction, and the free end of `second`."""
    distances = np.linalg.norm(first[:, None] - second, axis=2)
    first_end, second_end = np.unravel_index(distances.argmin(), distances.shape)
    junction = (first[first_end] + second[second_end]) / 2
    return np.array([first[1 - first_end], junction, second[1 - second_end]])


def _read_episodes(directory: Path, split: str) -> Subset:
    examples = [
        example
        for episode in _EPISODES[split]
        for example in _read_episode(directory, f"buffy_s5e{episode}")
    ]
    notes = (f"{directory}: has no labels/, so joints are derived from the sticks, without hips",)
    return Subset(examples, match_closest=True, notes=() if _has_joints(directory) else notes)


def _has_joints(directory: Path) -> bool:
    return (directory / "labels").is_dir()


def _read_episode(directory: Path, name: str) -> list[Example]:
    sticks_path = directory / "data" / f"{name}_sticks.txt"
    frame_numbers, stickmen = _read_sticks(sticks_path)
    if _has_joints(directory):
        joints_path = directory / "labels" / f"{name}_labels.mat"
        poses = read_array(joints_path, "labels", (len(BUFFY_JOINTS), 2))
        poses = poses.transpose(2, 0, 1) - MATLAB_ORIGIN
        if len(poses) != len(stickmen):
            raise DataError(
                f"{joints_path} has {len(poses)} frames, but {sticks_path} has {len(stickmen)}"
            )
    else:
        poses = np.array([derive_joints(sticks) for sticks in stickmen])
    image_directory = directory / "images" / name
    if not image_directory.is_dir():
        image_directory = image_directory.with_name(f"{name}_original")
    examples = []
    for frame_number, xy, sticks in zip(frame_numbers, poses, stickmen, strict=True):
        person = Annotation(BUFFY_JOINTS, xy, np.full(len(xy), np.nan), sticks=sticks)
        examples.append(Example(image_directory / f"{frame_number:06}.jpg", (person,), "image"))
    return examples


def _read_sticks(path: Path) -> tuple[list[int], FloatArray]:
    """Return the N frame numbers, and their (N, 6, 2, 2) sticks."""
    with open_text(path) as file:
        tokens = file.read().split()
    expected = "expected a frame number, then six lines of x1 y1 x2 y2, for each frame"
    if len(tokens) % _VALUES_PER_FRAME:
        raise DataError(f"{path}: {expected}; got {len(tokens)} values in all")
    try:
        frame_numbers = [int(token) for token in tokens[::_VALUES_PER_FRAME]]
        rows = np.asarray_chkfinite(tokens, float).reshape(-1, _VALUES_PER_FRAME)
    except ValueError as error:
        raise DataError(f"{path}: {expected}; {error}") from None
    return frame_numbers, rows[:, 1:].reshape(-1, len(STICK_NAMES), 2, 2) - MATLAB_ORIGIN
