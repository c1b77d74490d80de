"""Reads the datasets with LSP's 14 joints: LSP, LSP-extended, HR-LSPET and Image Parse."""

from pathlib import Path

import numpy as np

from posetk.datasets.base import Annotation, Example, Subset, SubsetReaders
from posetk.datasets.directories import list_images
from posetk.datasets.joints import LSP_JOINTS
from posetk.datasets.matlab import MATLAB_ORIGIN, read_array
from posetk.errors import DataError
from posetk.typing import FloatArray

_LSP_SHAPE = (3, len(LSP_JOINTS))
_EXTENDED_SHAPE = (len(LSP_JOINTS), 3)
_LSP_TRAIN_COUNT = 1000
_IMAGE_PARSE_TRAIN_COUNT = 100


def open_lsp(directory: Path) -> SubsetReaders:
    """Open LSP, or LSP-extended or HR-LSPET, which have no test images."""
    joints = read_array(directory / "joints.mat", "joints", _LSP_SHAPE, _EXTENDED_SHAPE)
    if joints.shape[:2] == _EXTENDED_SHAPE:
        examples = _convert_extended(directory, joints.transpose(2, 0, 1))
        return _split_examples(examples, len(examples))
    examples = []
    for number, keypoints in enumerate(joints.T, start=1):
        # In LSP, whatever its README says, flag 1 means occluded.
        person = Annotation(LSP_JOINTS, keypoints[:, :2] - MATLAB_ORIGIN, 1 - keypoints[:, 2])
        examples.append(Example(directory / "images" / f"im{number:04}.jpg", (person,)))
    return _split_examples(examples, _LSP_TRAIN_COUNT)


def open_image_parse(directory: Path) -> SubsetReaders:
    """Open Image Parse, also called People."""
    poses = read_array(directory / "labels.mat", "ptsAll", (len(LSP_JOINTS), 2))
    examples = []
    for number, xy in enumerate(poses.transpose(2, 0, 1) - MATLAB_ORIGIN, start=1):
        person = Annotation(LSP_JOINTS, xy, np.full(len(xy), np.nan))
        examples.append(Example(directory / f"im{number:04}.jpg", (person,), "image"))
    return _split_examples(examples, _IMAGE_PARSE_TRAIN_COUNT)


def _convert_extended(directory: Path, poses: FloatArray) -> list[Example]:
    """Convert (N, 14, 3) poses in which flag 0 means unlabeled, with arbitrary coordinates."""
    examples = []
    for path, keypoints in zip(_list_extended_images(directory, len(poses)), poses, strict=True):
        flags = keypoints[:, 2]
        xy = np.where(flags[:, None] == 0, np.nan, keypoints[:, :2] - MATLAB_ORIGIN)
        examples.append(Example(path, (Annotation(LSP_JOINTS, xy, flags),)))
    return examples


def _list_extended_images(directory: Path, pose_count: int) -> list[Path]:
    """HR-LSPET's images are beside `joints.mat`, and their numbers have gaps: only order counts."""
    paths = [] if (directory / "images").is_dir() else list_images(directory)
    if not paths:
        return [directory / "images" / f"im{number:05}.jpg" for number in range(1, pose_count + 1)]
    if len(paths) != pose_count:
        raise DataError(
            f"{directory}: joints.mat has {pose_count} poses, but there are {len(paths)} images. "
            "HR-LSPET pairs them by position, so no image may be missing or added."
        )
    return paths


def _split_examples(examples: list[Example], train_count: int) -> SubsetReaders:
    return {
        "train": lambda: Subset(examples[:train_count]),
        "test": lambda: Subset(examples[train_count:]),
    }
