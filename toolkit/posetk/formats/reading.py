"""Detects the format of a results file, and reads it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from posetk.datasets.coco_schema import CocoAnnotation, read_coco_json, validate_coco_file
from posetk.datasets.validation import (
    COORDINATE_SAMPLE_SIZE,
    check_pixel_coordinates,
    validate_content,
)
from posetk.formats.buffy import read_buffy_results
from posetk.formats.coco_results import convert_coco_annotations, convert_coco_results
from posetk.formats.csv import read_csv
from posetk.formats.jsonl import read_jsonl, validate_record
from posetk.formats.openpose import convert_openpose_file, read_openpose_directory
from posetk.io.json_files import open_binary
from posetk.result import Result
from posetk.structures.person import Point

_JSONL_START_PATTERN = re.compile(rb'(\xef\xbb\xbf)?\s*\{ ?"(schema|image)"')
_SNIFF_BYTE_COUNT = 64
_MIN_CHECKED_WIDTH = 16
"""In a narrower image, pixel coordinates cannot be told from normalized ones."""


def read_results(
    path: str | os.PathLike[str], annotations: str | os.PathLike[str] | None = None
) -> Iterator[Result]:
    """Yield the results in a file, one image at a time.

    Args:
        path: posetk's JSON lines or CSV, COCO results or annotations, a file or directory of
            OpenPose JSON, or the MATLAB results of the Buffy kit. Text files may be gzipped.
        annotations: The COCO file that defines the image ids and joints of COCO results.

    Raises:
        DataError: While iterating, if the file is unreadable or invalid.
    """
    path = Path(path)
    results = _read_any_format(path, Path(annotations) if annotations else None)
    poses: list[list[Point]] = []
    for result in results:
        yield result
        if result.width is None or result.width >= _MIN_CHECKED_WIDTH:
            poses += ([(j.x, j.y) for j in p.joints.values()] for p in result.people if p.joints)
        if len(poses) >= COORDINATE_SAMPLE_SIZE:
            break
    check_pixel_coordinates(poses, path)
    yield from results


def _read_any_format(path: Path, annotations_path: Path | None) -> Iterator[Result]:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if path.is_dir():
        return read_openpose_directory(path)
    if suffix == ".mat":
        return read_buffy_results(path)
    if suffix == ".csv" and not _starts_as_jsonl(path):
        return read_csv(path)
    if suffix == ".json" and not _starts_as_jsonl(path):
        return _read_json_document(path, annotations_path)
    return read_jsonl(path)


def _starts_as_jsonl(path: Path) -> bool:
    """`--out results.json` holds JSON lines, and so does a `.csv` written by posetk 0.1."""
    if not path.is_file():  # a pipe cannot be read twice
        return False
    with open_binary(path) as file:
        start = file.read(_SNIFF_BYTE_COUNT)
    return not start or _JSONL_START_PATTERN.match(start) is not None


def _read_json_document(path: Path, annotations_path: Path | None) -> Iterator[Result]:
    content = read_coco_json(path)
    if isinstance(content, list) and content and _is_posetk_record(content[0]):
        return (
            validate_record(record, f"{path}: entry {n}") for n, record in enumerate(content, 1)
        )
    if isinstance(content, list):
        detections = validate_content(list[CocoAnnotation], content, f"{path}: not COCO results")
        return convert_coco_results(detections, path, annotations_path)
    if _is_posetk_record(content):
        return iter([validate_record(content, str(path))])
    if isinstance(content, dict) and "images" in content:
        return convert_coco_annotations(validate_coco_file(content, path), path)
    return iter([convert_openpose_file(content, path, path.name)])


def _is_posetk_record(content: object) -> bool:
    return isinstance(content, dict) and ("schema" in content or "image" in content)
