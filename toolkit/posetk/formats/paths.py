"""Matches image paths that are spelled differently, and names the files that describe images."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from itertools import takewhile
from operator import eq
from pathlib import Path
from typing import Generic, TypeVar

from posetk.errors import DataError
from posetk.io.images import IMAGE_SUFFIXES

# ruff: noqa: PTH100, PTH118, PTH122
# `os.path` is several times faster than `pathlib`, and `abspath` keeps symbolic links.

_Item = TypeVar("_Item")
_IMAGE_ID_PATTERN = re.compile(r"(?:COCO_[a-z-]+[0-9]{4}_)?([0-9]{1,15})")


class ImagePathIndex(Generic[_Item]):
    """Maps image names to items, and finds an item from any path at which its image now is.

    Args:
        items: Pairs of an image's name, with or without directories and suffix, and its item.
    """

    def __init__(self, items: Iterable[tuple[str, _Item]]) -> None:
        self._entries: dict[tuple[str, ...], list[tuple[str, _Item]]] = defaultdict(list)
        for name, item in items:
            self._entries[tuple(_split_path_reversed(name)[:2])].append((name, item))

    def get(self, image_path: str | Path) -> _Item | None:
        """Return the item whose name has the longest common ending with `image_path`, or None.

        A name in another directory is another image: datasets share names such as im0001.jpg.
        A name may lack its suffix, as in OpenPose's files, or be a COCO id of 12 digits.

        Raises:
            DataError: Several names match equally well.
        """
        file_name, *directories = _split_path_reversed(os.path.abspath(image_path)) or [""]
        stem, suffix = os.path.splitext(file_name)
        names = (file_name, stem) if suffix.lower() in IMAGE_SUFFIXES else (file_name,)
        keys = [*((name, *directories[:1]) for name in names), *((name,) for name in names)]
        entries = next(filter(None, map(self._entries.get, keys)), None)
        if entries is None and (image_id := parse_image_id(file_name)) is not None:
            entries = self._entries.get((format_image_id(image_id),))
        if entries is None or len(entries) == 1:
            return entries[0][1] if entries else None
        common_counts = [
            sum(takewhile(bool, map(eq, _split_path_reversed(name)[1:], directories)))
            for name, _ in entries
        ]
        best_count = max(common_counts)
        if (tie_count := common_counts.count(best_count)) > 1:
            raise DataError(f"{tie_count} records could each be that of {image_path}")
        return entries[common_counts.index(best_count)][1]


class LabelFileNamer:
    """Names one label file for each image or frame, in directories that mirror the inputs'.

    Args:
        input_paths: Every image and video.
        root: The absolute directory that corresponds to the output directory.
    """

    def __init__(self, input_paths: Collection[str], root: Path) -> None:
        self._root = root
        stem_counts = Counter(map(self._get_stem_key, set(map(os.path.abspath, input_paths))))
        self._shared_stems = {stem for stem, path_count in stem_counts.items() if path_count > 1}

    def has_unique_stem(self, image_path: str) -> bool:
        """Return whether the image differs from every other in more than suffix and case."""
        return self._get_stem_key(os.path.abspath(image_path)) not in self._shared_stems

    def get_stem(self, image_path: str, frame: int | None) -> str:
        """Return the relative path without the image's suffix, unless that is needed to be unique."""
        path = get_relative_path(image_path, self._root)
        if self.has_unique_stem(image_path):
            path = os.path.splitext(path)[0]
        return path if frame is None else f"{path}_{frame:012}"

    @staticmethod
    def _get_stem_key(absolute_path: str) -> str:
        return os.path.splitext(absolute_path)[0].casefold()


def find_input_root(input_paths: Iterable[str], input_directories: Iterable[str]) -> Path:
    """Return the deepest absolute directory that holds every existing input, as it was given."""
    directories = {*map(os.path.dirname, filter(os.path.lexists, input_paths)), *input_directories}
    return Path(os.path.commonpath([os.path.abspath(name) for name in directories or [""]]))


def get_relative_path(image_path: str, root: Path) -> str:
    """Return an input's path relative to the absolute directory `root`, never starting with `..`.

    An input that was deleted after it was processed can be outside the root. It keeps its whole
    path, so that its label file stays inside the output directory.
    """
    absolute_path = os.path.abspath(image_path)
    return absolute_path.removeprefix(os.path.join(root, "")).lstrip(os.sep)


def get_file_stem(name: str) -> str:
    """Return a path's last component, without its suffix if that is an image's."""
    file_name = name.replace("\\", "/").rpartition("/")[2]
    stem, suffix = os.path.splitext(file_name)
    return stem if suffix.lower() in IMAGE_SUFFIXES else file_name


def parse_image_id(name: str) -> int | None:
    """Return the number in a name such as 000000004765.jpg or COCO_val2014_000000004765.jpg."""
    match = _IMAGE_ID_PATTERN.fullmatch(get_file_stem(name))
    return int(match[1]) if match else None


def format_image_id(image_id: int | str) -> str:
    """Return the name under which `ImagePathIndex` finds an image that is known only by its id."""
    return f"{image_id:012}" if isinstance(image_id, int) else image_id


def _split_path_reversed(name: str) -> list[str]:
    """Return a path's components, last first, up to any `..`."""
    components = [c for c in name.replace("\\", "/").split("/")[::-1] if c not in ("", ".")]
    return components[: components.index("..")] if ".." in components else components
