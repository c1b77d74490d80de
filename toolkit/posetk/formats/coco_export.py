"""Writes COCO keypoint results and annotations."""

import json
import os
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, count
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from posetk.datasets.coco_schema import CocoImage, read_coco_header
from posetk.datasets.joints import canonicalize_joint_names
from posetk.datasets.keypoints import UNLABELED
from posetk.errors import DataError
from posetk.formats.base import Exporter, ExportFile, ExportOptions
from posetk.formats.cvat import build_label_specification, get_edges
from posetk.formats.keypoints import (
    compute_box,
    encode_confidences,
    encode_visibility_flags,
    get_exported_joints,
)
from posetk.formats.paths import ImagePathIndex, find_input_root, get_relative_path, parse_image_id
from posetk.result import Result
from posetk.structures.person import Person

_CATEGORY_NAME = "person"
_SPOOL_CHUNK_SIZE = 1 << 16


class _CocoExporter(Exporter):
    """Chooses the image ids, the category id and the joint order, from `--annotations` if given."""

    def __init__(self, options: ExportOptions) -> None:
        super().__init__(options)
        self._category_id: int | str = 1
        self._joint_names = get_exported_joints(options.skeleton)
        self._listed_images: ImagePathIndex[CocoImage] | None = None
        if options.annotations_path is not None:
            self._load_annotations(options.annotations_path)

    def _load_annotations(self, path: Path) -> None:
        coco = read_coco_header(path)
        categories = coco.select_person_categories()
        if not categories:
            raise DataError(f"{path}: no category has keypoints or is named 'person'")
        self._category_id = categories[0].id
        if listed_names := categories[0].keypoints:
            skeleton_joints = self.options.skeleton.joints
            self._joint_names = canonicalize_joint_names(listed_names, skeleton_joints)
            if set(self._joint_names).isdisjoint(skeleton_joints):
                raise DataError(
                    f"{path}: none of its joints ({', '.join(listed_names)}) is one of the "
                    f"skeleton's ({', '.join(skeleton_joints)})"
                )
        self._listed_images = ImagePathIndex((image.file_name, image) for image in coco.images)
        inputs_by_id: dict[int | str, str] = {}
        for input_path in self.options.input_paths:
            image = self._listed_images.get(input_path)
            if image and inputs_by_id.setdefault(image.id, input_path) != input_path:
                raise DataError(
                    f"{path}: both {inputs_by_id[image.id]} and {input_path} match its image "
                    f"{image.file_name}"
                )
        if not inputs_by_id:
            example = f", such as {coco.images[0].file_name}" if coco.images else ""
            raise DataError(f"{path}: no input matches the `file_name` of its images{example}")

    def _iter_with_ids(self, records: Iterable[Result]) -> Iterator[tuple[int | str, Result]]:
        """Yield the records that are exported, each after its image id."""
        results = self._iter_successes(records)
        if self._listed_images is None:
            yield from _assign_ids(results, self.options.input_paths)
            return
        unlisted_count = 0
        for result in results:
            if result.frame is None and (image := self._listed_images.get(str(result.image))):
                yield image.id, result
            else:
                unlisted_count += 1
        if unlisted_count:
            path = self.options.annotations_path
            self.notes.append(
                f"Images left out because {path} does not list them: {unlisted_count}"
            )


class CocoResultsExporter(_CocoExporter):
    """Writes a list of detections, which `loadRes` of pycocotools reads."""

    name = "coco"

    def iter_files(self, records: Iterable[Result]) -> Iterator[ExportFile]:
        """Yield the one file."""
        detections = (
            self._build_detection(image_id, result, person)
            for image_id, result in self._iter_with_ids(records)
            for person in result.people
        )
        yield ExportFile(self.options.output_path, _iter_json_list(detections))

    def _build_detection(
        self, image_id: int | str, result: Result, person: Person
    ) -> dict[str, Any]:
        # With a `bbox`, pycocotools would take areas from it instead of from the keypoints.
        detection = {
            "image_id": image_id,
            "file_name": result.image if result.frame is None else f"{result.image}#{result.frame}",
            "category_id": self._category_id,
            "keypoints": list(chain.from_iterable(encode_confidences(person, self._joint_names))),
            "score": person.score,
        }
        if person.track_id is not None:
            detection["track_id"] = person.track_id
        if result.sides == "image":
            detection["sides"] = result.sides
        return detection


class CocoAnnotationsExporter(_CocoExporter):
    """Writes a dataset to correct in CVAT, and the label specification that CVAT needs for it."""

    name = "coco-annotations"

    @property
    def companion_paths(self) -> list[Path]:
        """`OUT.cvat-labels.json`, unless the output is a stream."""
        path = self.options.output_path
        if path is None or path.is_relative_to("/dev") or (path.exists() and not path.is_file()):
            return []
        return [path.with_name(f"{path.name}.cvat-labels.json")]

    def iter_files(self, records: Iterable[Result]) -> Iterator[ExportFile]:
        """Yield the annotations, and then the label specification."""
        edges = get_edges(self.options.skeleton, self._joint_names)
        yield ExportFile(self.options.output_path, self._iter_chunks(records, edges))
        for path in self.companion_paths:
            labels = build_label_specification(_CATEGORY_NAME, self._joint_names, edges)
            yield ExportFile(path, [json.dumps(labels, indent=2), "\n"])

    def _iter_chunks(self, records: Iterable[Result], edges: list[list[int]]) -> Iterator[str]:
        """Stream `images`, spooling `annotations` to a temporary file until `images` is complete."""
        root = find_input_root(self.options.input_paths, self.options.input_directories)
        output_directory = self.companion_paths[0].parent if self.companion_paths else Path()
        info = {
            "description": "Model-labelled by posetk",
            "sides": "person",
            "image_root": Path(os.path.relpath(root, output_directory)).as_posix(),
        }
        category = {
            "id": self._category_id,
            "name": _CATEGORY_NAME,
            "supercategory": "",
            "keypoints": self._joint_names,
            "skeleton": edges,
        }
        with TemporaryFile("w+", encoding="ascii") as spool:

            def iter_images() -> Iterator[dict[str, Any]]:
                annotation_ids = count(1)
                for image_id, result in self._iter_with_ids(records):
                    info["sides"] = result.sides
                    for person in result.people:
                        annotation = self._build_annotation(next(annotation_ids), image_id, person)
                        separator = "," if annotation["id"] > 1 else ""
                        spool.write(f"{separator}\n{json.dumps(annotation)}")
                    yield {
                        "id": image_id,
                        "file_name": self._get_file_name(result, root),
                        "width": result.width,
                        "height": result.height,
                    }

            yield f'{{"licenses": [], "categories": [{json.dumps(category)}],\n"images": '
            yield from _iter_json_list(iter_images())
            yield f', "info": {json.dumps(info)},\n"annotations": ['
            spool.seek(0)
            yield from iter(partial(spool.read, _SPOOL_CHUNK_SIZE), "")
            yield "\n]}\n"

    def _get_file_name(self, result: Result, root: Path) -> str:
        """CVAT matches a name that its own ends with, and calls a video's frames `frame_000007`."""
        relative_path = Path(get_relative_path(str(result.image), root)).as_posix()
        if result.frame is None:
            return relative_path
        frame_name = f"frame_{result.frame:06}"
        if len(self.options.input_paths) == 1:
            return frame_name
        note = "A CVAT task holds one video: to import video labels, export each video on its own"
        if note not in self.notes:
            self.notes.append(note)
        return f"{relative_path}/{frame_name}"

    def _build_annotation(
        self, annotation_id: int, image_id: int | str, person: Person
    ) -> dict[str, Any]:
        keypoints = encode_visibility_flags(person, self._joint_names)
        box = compute_box(person)
        annotation: dict[str, Any] = {
            "id": annotation_id,
            "image_id": image_id,
            "category_id": self._category_id,
            "iscrowd": 0,
            "keypoints": list(chain.from_iterable(keypoints)),
            "num_keypoints": sum(flag != UNLABELED for _, _, flag in keypoints),
            "bbox": box,
            "area": round(box[2] * box[3], 1),
            "segmentation": [],
        }
        if person.track_id is not None:
            annotation["track_id"] = person.track_id
            # CVAT builds a track only from annotations that have both of these attributes.
            annotation["attributes"] = {"track_id": person.track_id, "keyframe": True}
        return annotation


def _assign_ids(
    results: Iterable[Result], input_paths: Iterable[str]
) -> Iterator[tuple[int, Result]]:
    """Images named by distinct numbers, as COCO's are, keep them as ids. Otherwise ids count from 1."""
    numbers = [parse_image_id(path) for path in filter(os.path.isfile, input_paths)]
    name_ids = {number for number in numbers if number is not None}
    if len(name_ids) < len(numbers):
        name_ids = set()
    new_ids = count(max(name_ids, default=0) + 1)
    for result in results:
        number = parse_image_id(str(result.image))
        image_id = number if number is not None and number in name_ids else next(new_ids)
        yield image_id, result


def _iter_json_list(items: Iterable[object]) -> Iterator[str]:
    yield "["
    for index, item in enumerate(items):
        yield f"{',' if index else ''}\n{json.dumps(item)}"
    yield "\n]\n"
