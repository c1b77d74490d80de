"""Reads plain directories of images, and locates the images that a label file names."""

from collections.abc import Sequence
from os.path import isfile, normpath
from pathlib import Path

from posetk.datasets.base import Example, Subset
from posetk.errors import DataError
from posetk.io.images import IMAGE_SUFFIXES

_PROBE_COUNT = 20
"""The number of file names that are looked up in each candidate directory."""


def is_image_file(path: Path) -> bool:
    """Return whether a name has an image suffix and is not hidden, as macOS's `._a.jpg` is."""
    return path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")


def list_images(directory: Path) -> list[Path]:
    """Return the images directly in `directory`, sorted by name."""
    return sorted(filter(is_image_file, directory.iterdir()))


def find_image_directory(
    label_path: Path, file_names: Sequence[str], hint: str | None = None
) -> Path:
    """Return the directory that holds the most of `file_names`.

    The candidates are `hint`, which is relative to the label file's directory, and the layouts of
    the usual downloads and exports. If none has an image, it is the one subdirectory that does.
    """
    probes = file_names[:: max(1, len(file_names) // _PROBE_COUNT)]

    def count_images(directory: Path) -> int:
        return sum(isfile(directory / name) for name in probes)  # noqa: PTH113 (never raises)

    parent = label_path.parent
    stem = label_path.name.partition(".")[0]
    subsets = (stem.rpartition("_")[2], stem.removeprefix("person_keypoints_"))
    subdirectories = ("", *subsets, "images", *(f"images/{subset}" for subset in subsets))
    candidates = [Path(normpath(parent / hint))] if hint else []
    for base in (parent, Path(normpath(parent / ".."))):
        candidates += [base / subdirectory for subdirectory in subdirectories]
    best = max(dict.fromkeys(candidates), key=count_images)
    if count_images(best):
        return best
    matches = [child for child in parent.glob("*/") if count_images(child)]
    return matches[0] if len(matches) == 1 else best


def has_part_masks(image_paths: list[Path]) -> bool:
    """Return whether any image has a PNG of the same stem beside it."""
    mask_stems = {path.stem for path in image_paths if _is_png(path)}
    return any(path.stem in mask_stems for path in image_paths if not _is_png(path))


def read_part_masks(image_paths: list[Path]) -> Subset:
    """Pair each image with the PNG of part labels that has its stem."""
    masks = {path.stem: path for path in image_paths if _is_png(path)}
    images = [path for path in image_paths if not _is_png(path)]
    if unmasked := [path.name for path in images if path.stem not in masks]:
        raise DataError(f"{images[0].parent}: no mask for {', '.join(unmasked)}")
    return Subset([Example(path, mask=masks[path.stem]) for path in images])


def read_backgrounds(image_paths: list[Path]) -> Subset:
    """Label each image as containing no person."""
    return Subset([Example(p, is_fully_labeled=True, everyone_boxed=True) for p in image_paths])


def _is_png(path: Path) -> bool:
    return path.suffix.lower() == ".png"
