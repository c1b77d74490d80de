"""Writes YOLO-pose labels and their `data.yaml`, as Ultralytics reads them."""

import os
import sys
from collections.abc import Iterable, Iterator
from io import StringIO
from pathlib import Path

from ruamel.yaml import YAML

from posetk.datasets.joints import COCO_FLIP_INDICES, COCO_JOINTS
from posetk.datasets.keypoints import UNLABELED
from posetk.datasets.yolo import (
    PIXEL_CENTER_OFFSET,
    get_label_path,
    list_images_recursively,
    make_absolute,
)
from posetk.formats.base import DirectoryExporter, ExportFile
from posetk.formats.keypoints import compute_box, encode_visibility_flags, get_exported_joints
from posetk.formats.paths import LabelFileNamer, find_input_root, get_relative_path
from posetk.result import Result
from posetk.structures.person import Person
from posetk.structures.pose import Skeleton

_SPLITS = ("train", "val", "test")


class YoloExporter(DirectoryExporter):
    """Writes `NAME.txt` for each image, and `data.yaml`, into one directory."""

    name = "yolo"

    def iter_files(self, records: Iterable[Result]) -> Iterator[ExportFile]:
        """Yield a file for each record without an error, and then the dataset's description."""
        root = self._find_image_root()
        namer = LabelFileNamer(self.options.input_paths, root)
        joint_names = get_exported_joints(self.options.skeleton)
        labeled_images = []
        shared_stem_count = 0
        sides = "person"
        for result in self._iter_successes(records):
            image = str(result.image)
            size = (result.width or 1, result.height or 1)
            rows = [_format_row(person, joint_names, *size) for person in result.people]
            path = self.output_directory / f"{namer.get_stem(image, result.frame)}.txt"
            yield ExportFile(path, rows, image=image, frame=result.frame)
            sides = result.sides
            if not namer.has_unique_stem(image):
                shared_stem_count += 1
            elif result.frame is None and Path(image).exists():
                labeled_images.append(get_relative_path(image, root))
        if shared_stem_count:
            self.notes.append(
                f"data.yaml leaves out {shared_stem_count} images whose names differ only in their "
                "suffix, because Ultralytics would give them the same label file"
            )
        if labeled_images:
            yield from self._iter_description_files(root, labeled_images, sides)

    def _find_image_root(self) -> Path:
        """For the output directory X/labels/Y, return X/images/Y if it holds every input."""
        root = find_input_root(self.options.input_paths, self.options.input_directories)
        return next(filter(self._is_ultralytics_layout, [root, *root.parents]), root)

    def _is_ultralytics_layout(self, image_root: Path) -> bool:
        return get_label_path(image_root / "image").parent == make_absolute(self.output_directory)

    def _iter_description_files(
        self, root: Path, labeled_images: list[str], sides: str
    ) -> Iterator[ExportFile]:
        """Yield `data.yaml`, after the image list of each split that is not a whole directory.

        Ultralytics takes an image without a label file as a background, so a directory that has a
        failed or an unprocessed image cannot stand for a split.
        """
        members: dict[str, object] = {}
        relative_root = Path(os.path.relpath(root, self.output_directory.resolve()))
        for split, (subdirectory, images) in _group_by_split(labeled_images).items():
            directory = root / subdirectory
            expected_paths = {root / image for image in images}
            if directory == directory.resolve() and expected_paths == set(
                list_images_recursively(directory)
            ):
                members[split] = (relative_root / subdirectory).as_posix()
            else:
                members[split] = f"{split}.list"
                lines = (f"./{(relative_root / image).as_posix()}\n" for image in images)
                yield ExportFile(self.output_directory / f"{split}.list", lines)
        members.setdefault("val", members["train"])
        members |= _describe_keypoints(self.options.skeleton)
        if sides == "image":
            members["posetk_sides"] = sides
        if not self._is_ultralytics_layout(root):
            members["posetk_image_root"] = relative_root.as_posix()
            self.notes.append(
                f"Ultralytics will look for these labels in {get_label_path(root / 'image').parent}. "
                "Copy them there, or keep the images in DIR/images and use --out DIR/labels."
            )
        yield ExportFile(self.output_directory / "data.yaml", [_format_yaml(members)])


def _format_yaml(members: dict[str, object]) -> str:
    text = StringIO()
    text.write("# Model-labelled by posetk\n")
    writer = YAML()
    writer.default_flow_style = None
    writer.width = sys.maxsize  # each list on one line
    writer.dump(members, text)
    return text.getvalue()


def _group_by_split(images: list[str]) -> dict[str, tuple[str, list[str]]]:
    """Return each split's subdirectory and images. Without such subdirectories, all are `train`."""
    groups: dict[str, list[str]] = {}
    for image in images:
        groups.setdefault(image.rpartition(os.sep)[0].partition(os.sep)[0], []).append(image)
    splits = {
        split: (subdirectory, group)
        for subdirectory, group in groups.items()
        for split in _SPLITS
        if subdirectory.lower().startswith(split)
    }
    return splits if "train" in splits and len(splits) == len(groups) else {"train": ("", images)}


def _describe_keypoints(skeleton: Skeleton) -> dict[str, object]:
    names = get_exported_joints(skeleton)
    flip_indices = COCO_FLIP_INDICES if names == COCO_JOINTS else skeleton.mirror_joints.tolist()
    return {
        "kpt_shape": [len(names), 3],
        "flip_idx": list(flip_indices),
        "names": {0: "person"},
        "kpt_names": {0: list(names)},
    }


def _format_row(person: Person, joint_names: tuple[str, ...], width: int, height: int) -> str:
    """Return class, box and keypoints. Ultralytics drops an image with a value outside [0, 1]."""

    def normalize_point(x: float, y: float) -> tuple[float, float]:
        return (
            min(max((x + PIXEL_CENTER_OFFSET) / width, 0), 1),
            min(max((y + PIXEL_CENTER_OFFSET) / height, 0), 1),
        )

    box_left, box_top, box_width, box_height = compute_box(person)
    left, top = normalize_point(box_left, box_top)
    right, bottom = normalize_point(box_left + box_width, box_top + box_height)
    values = [0, (left + right) / 2, (top + bottom) / 2, right - left, bottom - top]
    for x, y, flag in encode_visibility_flags(person, joint_names):
        values += (0, 0, flag) if flag == UNLABELED else (*normalize_point(x, y), flag)
    return " ".join(f"{round(value, 6):g}" for value in values) + "\n"
