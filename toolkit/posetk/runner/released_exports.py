"""Reproduces the exports of release 0.1.0, only to tell whether a user has edited them.

That release recorded no digest of what it wrote. Nothing here is written to a user's file, and
nothing here may follow a change to `posetk.formats`. Its OpenPose files equal today's.
"""

import csv
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from io import StringIO
from itertools import count
from pathlib import Path

import numpy as np

from posetk.formats.base import ExportFile
from posetk.formats.keypoints import get_exported_joints
from posetk.result import Result
from posetk.structures.person import Person
from posetk.structures.pose import Skeleton
from posetk.typing import FloatArray

_ReadResults = Callable[[], Iterable[Result]]
_JOINT_FIELDS = ("x", "y", "confidence", "visibility")
_EMPTY_BOX = (0, 0, 0, 0)
_MAX_ID_DIGITS = 15


def iter_released_files(
    format_name: str, read_results: _ReadResults, skeleton: Skeleton, output_path: Path
) -> Iterator[ExportFile]:
    """Yield the files that release 0.1.0 exported. Of a label file's path, only the name is exact."""
    if format_name == "csv":
        yield ExportFile(output_path, _iter_csv_rows(read_results(), skeleton), "utf-8-sig")
    elif format_name == "coco":
        yield ExportFile(output_path, _iter_coco_results(read_results, skeleton))
    elif format_name == "coco-annotations":
        yield ExportFile(output_path, _iter_coco_annotations(read_results, skeleton))
    elif format_name == "yolo":
        for result in read_results():
            if not result.error:
                image = str(result.image)
                frame = "" if result.frame is None else f"_{result.frame:012}"
                rows = [_format_yolo_row(person, result, skeleton) for person in result.people]
                path = output_path / f"{Path(image).resolve().stem}{frame}.txt"
                yield ExportFile(path, rows, image=image, frame=result.frame)


def _iter_csv_rows(results: Iterable[Result], skeleton: Skeleton) -> Iterator[str]:
    def format_row(*cells: object) -> str:
        csv.writer(row := StringIO()).writerow(cells)
        return row.getvalue()

    def escape_formula(cell: str) -> str:
        is_formula = cell.lstrip().startswith(tuple("=+-@")) or cell.startswith(tuple("\t\r\n"))
        return f"'{cell}" if is_formula else cell

    fields = [(joint, field) for joint in skeleton.joints for field in _JOINT_FIELDS]
    columns = (escape_formula(f"{joint}_{field}") for joint, field in fields)
    yield format_row("image", "frame", "time", "error", "sides", "person", "score", *columns)
    for result in results:
        name = str(result.image)
        name = escape_formula(name) if Path(name).suffix[1:2].isalpha() else f"'{name}"
        source = (name, result.frame, result.time, escape_formula(result.error or ""))
        for index, person in enumerate(result.people):
            cells = (getattr(person.joints.get(joint), field, None) for joint, field in fields)
            yield format_row(*source, result.sides, index, person.score, *cells)
        if not result.people:
            yield format_row(*source, None, None, None, *[None] * len(fields))


def _iter_coco_results(read_results: _ReadResults, skeleton: Skeleton) -> Iterator[str]:
    def encode_keypoints(person: Person) -> list[float]:
        x, y, confidence, _ = person.to_array(get_exported_joints(skeleton)).T
        confidence = np.where(np.isnan(x), 0, np.nan_to_num(confidence, nan=1).clip(1e-4))
        return np.nan_to_num(np.column_stack([x, y, confidence])).ravel().tolist()

    return _iter_json_list(
        {
            "image_id": image_id,
            "file_name": _get_file_name(result),
            "category_id": 1,
            "keypoints": encode_keypoints(person),
            "score": person.score,
        }
        for image_id, result in _number_results(read_results)
        for person in result.people
    )


def _iter_coco_annotations(read_results: _ReadResults, skeleton: Skeleton) -> Iterator[str]:
    names = get_exported_joints(skeleton)
    annotation_ids = count(1)

    def create_annotation(image_id: int, person: Person) -> dict[str, object]:
        keypoints = _encode_flags(person, names).tolist()
        box = person.box or _EMPTY_BOX
        return {
            "id": next(annotation_ids),
            "image_id": image_id,
            "category_id": 1,
            "iscrowd": 0,
            "keypoints": [value for x, y, flag in keypoints for value in (x, y, int(flag))],
            "num_keypoints": sum(flag > 0 for _, _, flag in keypoints),
            "bbox": box,
            "area": round(box[2] * box[3], 1),
            "segmentation": [],
        }

    pairs = {(a, b) for part in skeleton.end_joints for a, b in (*part.T, *part) if a != b}
    links = [[skeleton.joints[index] for index in pair] for pair in sorted(pairs)]
    edges = [[names.index(name) + 1 for name in link] for link in links if set(link) <= set(names)]
    category = {"id": 1, "name": "person", "supercategory": "", "keypoints": names}
    sides = next((result.sides for _, result in _number_results(read_results)), "person")
    header = {
        "info": {"description": "Model-labelled by posetk", "sides": sides},
        "licenses": [],
        "categories": [category | {"skeleton": edges}],
    }
    yield json.dumps(header).removesuffix("}") + ',\n"images": '
    yield from _iter_json_list(
        {
            "id": image_id,
            "file_name": _get_file_name(result),
            "width": result.width,
            "height": result.height,
        }
        for image_id, result in _number_results(read_results)
    )
    yield ', "annotations": '
    yield from _iter_json_list(
        create_annotation(image_id, person)
        for image_id, result in _number_results(read_results)
        for person in result.people
    )
    yield "}\n"


def _format_yolo_row(person: Person, result: Result, skeleton: Skeleton) -> str:
    size = np.array([result.width, result.height])
    corner, extent = np.reshape(person.box or _EMPTY_BOX, (2, 2))
    keypoints = _encode_flags(person, get_exported_joints(skeleton))
    keypoints[:, :2] = (keypoints[:, :2] + 0.5) / size * (keypoints[:, 2:] > 0)
    values = [0, *(corner + 0.5 + extent / 2) / size, *extent / size, *keypoints.ravel()]
    return " ".join(f"{round(value, 6):g}" for value in values) + "\n"


def _encode_flags(person: Person, names: Sequence[str]) -> FloatArray:
    """Return (J, 3) x, y and COCO's visibility flag."""
    x, y, _, visibility = person.to_array(names).T
    flags = np.where(np.isnan(x), 0, np.where(visibility < 0.5, 1, 2))
    return np.nan_to_num(np.column_stack([x, y, flags]))


def _get_file_name(result: Result) -> str:
    return str(result.image) if result.frame is None else f"{result.image}#{result.frame}"


def _number_results(read_results: _ReadResults) -> Iterator[tuple[int, Result]]:
    """Pair each good record with its stem, if all stems are distinct numbers, or else its rank."""
    stems = [Path(_get_file_name(result)).stem for result in read_results() if not result.error]
    numbers = [int(stem) for stem in stems if stem.isdecimal() and len(stem) <= _MAX_ID_DIGITS]
    image_ids = numbers if len(set(numbers)) == len(stems) else range(1, len(stems) + 1)
    return zip(image_ids, (result for result in read_results() if not result.error), strict=True)


def _iter_json_list(items: Iterable[object]) -> Iterator[str]:
    yield "["
    for index, item in enumerate(items):
        yield f"{',' if index else ''}\n{json.dumps(item)}"
    yield "\n]\n"
