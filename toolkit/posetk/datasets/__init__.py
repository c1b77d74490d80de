"""Labelled photos, read from the layouts that people download."""

from pathlib import Path

from posetk.datasets.base import Annotation, Dataset, Example, Sides
from posetk.datasets.coco import read_coco
from posetk.datasets.matlab import read_buffy, read_image_parse, read_lsp
from posetk.errors import DataError, format_suggestion
from posetk.io.images import IMAGE_SUFFIXES

__all__ = ["SPLITS", "Annotation", "Dataset", "Example", "Sides", "hold_out", "read_dataset"]

SPLITS = ("train", "val", "trainval", "test", "all")
_MOST_HELD_OUT = 200


def read_dataset(spec: str | Path, split: str = "test") -> Dataset:
    """Read `PATH` or `PATH:SPLIT`; `split` applies where the spec names none.

    A set without a standard split (a COCO file, a folder) is whole as `trainval` and as `test`.
    """
    path = Path(spec)
    if not path.exists() and ":" in str(spec):
        name, _, split = str(spec).rpartition(":")
        path = Path(name)
    if not path.exists():
        raise DataError(f"{spec}: no such data set")
    if split not in SPLITS:
        raise DataError(f"{spec}: there is no split '{split}'. {format_suggestion(split, SPLITS)}")

    closest = False
    if path.is_file():
        layout, (trainval, info) = "coco", read_coco(path)
        test, closest = trainval, info.get("match") == "closest"
    elif (path / "joints.mat").exists():
        layout, (trainval, test) = "lsp", read_lsp(path)
    elif (path / "labels.mat").exists():
        layout, (trainval, test) = "image_parse", read_image_parse(path)
    elif any(path.glob("data/buffy_*_sticks.txt")):
        layout, (trainval, test), closest = "buffy", read_buffy(path), True
    else:
        layout, trainval = _read_folder(path)
        test = trainval

    train, val = hold_out(trainval)
    everything = trainval if test is trainval else trainval + test
    examples = dict(zip(SPLITS, (train, val, trainval, test, everything), strict=True))[split]
    if not examples:
        raise DataError(f"{path} has no '{split}' photos; name another split, as in {path}:val")
    return Dataset("/".join(path.resolve().parts[-2:]), layout, split, examples, path, closest)


def hold_out(examples: list[Example]) -> tuple[list[Example], list[Example]]:
    """Cut off the last fifth: one block, so that a video's neighbouring frames stay together."""
    kept = len(examples) - min(len(examples) // 5, _MOST_HELD_OUT)
    return examples[:kept], examples[kept:]


def _read_folder(folder: Path) -> tuple[str, list[Example]]:
    """Photos with a PNG of part labels beside each, or else photos of nobody."""
    files = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    photos = [path for path in files if path.suffix.lower() in IMAGE_SUFFIXES]
    labels = [path.name for path in files if path.suffix.lower() in (".json", ".mat")]
    if labels or not photos:
        raise DataError(
            f"{folder} is not LSP, Image Parse, Buffy, part masks or a folder of backgrounds. "
            "For a COCO set, name its JSON file."
        )
    masks = {path.stem: path for path in photos if path.suffix.lower() == ".png"}
    others = [path for path in photos if path.suffix.lower() != ".png"]
    if not any(path.stem in masks for path in others):
        return "backgrounds", [Example(path, is_fully_labeled=True) for path in photos]
    if unmasked := [path.name for path in others if path.stem not in masks]:
        raise DataError(f"{folder}: no mask for {', '.join(unmasked)}")
    return "part_masks", [Example(path, mask=masks[path.stem]) for path in others]
