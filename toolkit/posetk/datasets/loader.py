"""Detects a dataset's layout, and selects a split."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from posetk.datasets import directories, mpii
from posetk.datasets.base import Dataset, Example, Subset, SubsetReaders
from posetk.datasets.buffy import open_buffy
from posetk.datasets.coco import convert_coco_file
from posetk.datasets.coco_schema import read_coco_json, validate_coco_file
from posetk.datasets.cvat import read_cvat_xml
from posetk.datasets.lsp import open_image_parse, open_lsp
from posetk.datasets.yolo import get_label_path, open_yolo
from posetk.errors import DataError, format_suggestion

SPLITS = ("train", "val", "trainval", "test", "all")
"""The names that may follow the colon in `PATH:SPLIT`."""
_HELD_OUT_DIVISOR = 5
_MAX_HELD_OUT_COUNT = 200
_YAML_SUFFIXES = (".yaml", ".yml")
_LABEL_SUFFIXES = (".json", ".mat")
_YOLO_ROW_PATTERN = re.compile(rb"\d( [01]\.\d+){2}")
_LABEL_FILE_PATTERNS = (
    "data.yaml",
    "labels/data.yaml",
    "annotations.xml",
    "mpii_human_pose*.mat",
    "*/mpii_human_pose*.mat",
)
_SPLIT_FILE_PATTERNS = (
    ("coco", ["annotations/person_keypoints_*.json"]),  # COCO's download and CVAT's export
    ("coco", ["*/_annotations.coco.json"]),  # Roboflow's export
    ("mpii", ["annot/train.json", "annot/valid.json"]),  # HRNet's layout
    ("mpii", ["annotations/mpii_train.json", "annotations/mpii_val.json"]),  # MMPose's layout
)


def read_dataset(spec: str | Path, split: str = "test") -> Dataset:
    """Read a dataset.

    Args:
        spec: `PATH` or `PATH:SPLIT`, where PATH is a label file or a dataset's directory.
        split: One of `SPLITS`; applies if `spec` names none.

    Raises:
        DataError: The layout is unknown, a label is invalid, or the split is empty.
    """
    path = Path(spec)
    try:
        if not path.exists() and ":" in str(spec):
            name, _, split = str(spec).rpartition(":")
            path = Path(name)
        if not path.exists():
            raise DataError(f"{spec}: no such dataset")
        if split not in SPLITS:
            raise DataError(
                f"{spec}: there is no split '{split}'. {format_suggestion(split, SPLITS)}"
            )
        layout, readers = _open_directory(path) if path.is_dir() else _open_file(path)
        if split == "test" and "test" not in readers and "val" in readers:
            split = "val"
        subset = _read_split(readers, split)
    except OSError as error:
        raise DataError(f"{error.filename or path}: {error.strerror}") from None
    if not subset.examples:
        raise DataError(f"{path} has no '{split}' images; name another split, as in {path}:val")
    name = "/".join(path.resolve().parts[-2:])
    return Dataset(
        name,
        layout,
        split,
        subset.examples,
        path,
        subset.match_closest,
        subset.coco_path,
        subset.notes,
    )


def hold_out(examples: list[Example]) -> tuple[list[Example], list[Example]]:
    """Split off the last fifth, at most 200: one block, so that adjacent frames stay together."""
    kept_count = len(examples) - min(len(examples) // _HELD_OUT_DIVISOR, _MAX_HELD_OUT_COUNT)
    return examples[:kept_count], examples[kept_count:]


def _read_split(readers: SubsetReaders, split: str) -> Subset:
    """Read only the subsets that `split` needs. `trainval` never includes a dataset's own `val`."""
    if split == "all":
        return _concatenate_subsets([read_subset() for read_subset in readers.values()])
    if split in ("val", "test") and split in readers:
        return readers[split]()
    subset_name = "all" if "all" in readers else "test" if split == "test" else "train"
    if subset_name not in readers:
        return Subset([])
    subset = readers[subset_name]()
    if split in ("trainval", "test") or "val" in readers:
        return subset
    train, val = hold_out(subset.examples)
    return replace(subset, examples=train if split == "train" else val)


def _concatenate_subsets(subsets: list[Subset]) -> Subset:
    if len(subsets) == 1:
        return subsets[0]
    examples = {example.path: example for subset in subsets for example in subset.examples}
    notes = dict.fromkeys(note for subset in subsets for note in subset.notes)
    return Subset(list(examples.values()), subsets[0].match_closest, notes=tuple(notes))


def _open_file(path: Path) -> tuple[str, SubsetReaders]:
    """Return the layout's name and the subset readers of a label file."""
    suffix = path.suffix.lower()
    if suffix in _YAML_SUFFIXES:
        return "yolo", open_yolo(path)
    if suffix == ".xml":
        return "cvat", {"all": partial(read_cvat_xml, path)}
    if path.name in ("joints.mat", "labels.mat"):
        return _open_directory(path.parent)
    if suffix == ".mat":
        return "mpii", {"all": partial(mpii.read_mpii_matlab, path)}
    if suffix == ".zip":
        raise DataError(f"{path}: extract the archive, and name its directory")
    layout, subset = _read_json_labels(path)
    return layout, {"all": lambda: subset}


def _read_json_labels(path: Path) -> tuple[str, Subset]:
    content = read_coco_json(path)
    if mpii.is_mpii_json(content):
        return "mpii", mpii.convert_mpii_json(content, path)
    content = validate_coco_file(content, path)  # rebinding frees the parsed dicts
    return "coco", convert_coco_file(content, path)


def _open_directory(directory: Path) -> tuple[str, SubsetReaders]:
    """Return the layout's name and the subset readers of a dataset's directory."""
    if (directory / "joints.mat").exists():
        return "lsp", open_lsp(directory)
    if (directory / "labels.mat").exists():
        return "image_parse", open_image_parse(directory)
    if any(directory.glob("data/buffy_*_sticks.txt")):
        return "buffy", open_buffy(directory)
    for layout, patterns in _SPLIT_FILE_PATTERNS:
        if paths := sorted(path for pattern in patterns for path in directory.glob(pattern)):
            return layout, _assign_splits(directory, paths)
    for pattern in _LABEL_FILE_PATTERNS:
        if paths := sorted(directory.glob(pattern)):
            return _open_file(paths[0])
    return _open_image_directory(directory)


def _assign_splits(directory: Path, paths: list[Path]) -> SubsetReaders:
    """Assign each JSON file to the split that its name contains."""
    readers: dict[str, Callable[[], Subset]] = {}
    for path in paths:
        name = str(path.relative_to(directory)).lower()
        splits = ["all"] if len(paths) == 1 else [s for s in ("train", "val", "test") if s in name]
        if len(splits) != 1 or splits[0] in readers:
            raise DataError(f"{directory}: name one label file: {', '.join(map(str, paths))}")
        readers[splits[0]] = partial(lambda path: _read_json_labels(path)[1], path)
    return readers


def _open_image_directory(directory: Path) -> tuple[str, SubsetReaders]:
    """Open part masks or backgrounds. Images that have labels nearby are not backgrounds."""
    label_paths = [
        path
        for path in sorted(directory.iterdir())
        if path.suffix.lower() in _LABEL_SUFFIXES and not path.name.startswith(".")
    ]
    if label_paths:
        raise DataError(
            f"{directory}: unknown dataset layout. Name its label file, such as {label_paths[0]}."
        )
    image_paths = directories.list_images(directory)
    if not image_paths:
        raise DataError(
            f"{directory}: unknown dataset layout, and it has no images. Name a label file: "
            "COCO or MPII JSON, YOLO's data.yaml, or CVAT's annotations.xml."
        )
    if directories.has_part_masks(image_paths):
        return "part_masks", {"all": partial(directories.read_part_masks, image_paths)}
    for label_path in (get_label_path(path.absolute()) for path in image_paths):
        if label_path.is_file() and _YOLO_ROW_PATTERN.search(label_path.read_bytes()):
            raise DataError(
                f"{directory}: its images have YOLO labels, such as {label_path}. "
                "Name the dataset's data.yaml."
            )
    return "backgrounds", {"all": partial(directories.read_backgrounds, image_paths)}
