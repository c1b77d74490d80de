"""Reads COCO keypoint results, as pycocotools, AlphaPose, Detectron2 and MMPose write them."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from posetk.datasets.coco import convert_coco_file
from posetk.datasets.coco_schema import (
    CocoAnnotation,
    CocoFile,
    read_coco_header,
    read_coco_json,
    validate_coco_file,
)
from posetk.datasets.joints import COCO_JOINTS
from posetk.datasets.keypoints import FLAGS
from posetk.errors import DataError
from posetk.formats.coco_detections import group_by_image, select_people
from posetk.formats.keypoints import JOINT_ORDERS
from posetk.formats.paths import get_file_stem
from posetk.result import Result
from posetk.typing import FloatArray

_MAX_CLIPPED_CONFIDENCE = 1.5
"""Heatmap peaks overshoot 1 a little, and are clipped. Larger values imply another scale."""
_ORDER_CHECK_COUNT = 200
"""The number of labeled people on which two joint orders are compared."""


@dataclass(frozen=True)
class _Decoder:
    """Converts the detections of one file, whose numbers share a scale."""

    joint_orders: dict[int, tuple[str, ...]]
    min_score: float
    max_score: float
    max_confidence: float
    has_flags: bool

    def decode_person(self, detection: CocoAnnotation) -> dict[str, Any]:
        """Return the members of a `Person`. Scores are mapped linearly, which keeps their order."""
        assert detection.keypoints is not None
        person: dict[str, Any] = {"joints": self._decode_joints(detection.keypoints)}
        if detection.score is not None:
            person["score"] = (detection.score - self.min_score) / (self.max_score - self.min_score)
        if detection.bbox is not None:
            person["box"] = detection.bbox.tolist()
        if isinstance(detection.track_id, int):
            person["track_id"] = detection.track_id
        return person

    def _decode_joints(self, keypoints: FloatArray) -> dict[str, dict[str, float]]:
        """The format ignores each third value; tools put a confidence, a flag or zero there."""
        rows = zip(self.joint_orders[len(keypoints)], keypoints.tolist(), strict=True)
        if not keypoints[:, 2].any():
            return {name: {"x": x, "y": y} for name, (x, y, _) in rows if name and (x or y)}
        if self.has_flags:
            return {name: {"x": x, "y": y} for name, (x, y, flag) in rows if name and flag}
        return {
            name: {"x": x, "y": y, "confidence": min(max(value / self.max_confidence, 0), 1)}
            for name, (x, y, value) in rows
            if name and (value > 0 or min(x, y) > 0)
        }


def convert_coco_results(
    detections: list[CocoAnnotation], path: Path, annotations_path: Path | None
) -> Iterator[Result]:
    """Yield a result for each image, with the best detection first.

    Args:
        detections: The entries of the file at `path`, in any order.
        path: For error messages.
        annotations_path: The COCO file that defines their image ids, categories and joints. Its
            images that have no detection are yielded as images without people.
    """
    coco = read_coco_header(annotations_path) if annotations_path else None
    detections = _select_poses(select_people(detections, coco, path), path)
    groups = group_by_image(detections, coco, path)
    decoder = _create_decoder(detections, coco, path)
    sides = "image" if any(detection.sides == "image" for detection in detections) else "person"
    if annotations_path and coco:
        _check_joint_order(groups, decoder.joint_orders, path, annotations_path)
        groups |= {name: [] for name in _find_empty_images(groups, coco)}
    for name, group in groups.items():
        people = list(map(decoder.decode_person, group))
        yield Result.model_validate({"image": name, "sides": sides, "people": people})


def convert_coco_annotations(coco: CocoFile, path: Path) -> Iterator[Result]:
    """Yield the people of an annotation file as results, such as corrected labels."""
    for example in convert_coco_file(coco, path).examples:
        people = []
        for annotation in example.people:
            rows = zip(annotation.names, annotation.xy.tolist(), annotation.visible, strict=True)
            joints = {
                name: {"x": x, "y": y, "visibility": None if np.isnan(visible) else visible}
                for name, (x, y), visible in rows
                if not np.isnan(x)
            }
            box = None if annotation.box is None else annotation.box.tolist()
            people.append({"joints": joints, "box": box})
        width, height = example.size or (None, None)
        record = {"image": str(example.path), "width": width, "height": height, "people": people}
        yield Result.model_validate(record | {"sides": example.sides})


def _select_poses(detections: list[CocoAnnotation], path: Path) -> list[CocoAnnotation]:
    poses = [d for d in detections if d.keypoints is not None and len(d.keypoints)]
    if detections and all(detection.keypoints is None for detection in detections):
        raise DataError(f"{path}: no entry has `keypoints`. To use its boxes, pass it as --boxes.")
    return poses


def _create_decoder(
    detections: list[CocoAnnotation], coco: CocoFile | None, path: Path
) -> _Decoder:
    joint_orders = dict(JOINT_ORDERS)
    for category in coco.select_person_categories()[::-1] if coco else ():
        if category.keypoints:
            joint_orders[len(category.keypoints)] = category.keypoints
    max_confidence = 0.0
    has_flags = True
    for keypoints in (d.keypoints for d in detections if d.keypoints is not None):
        if len(keypoints) not in joint_orders:
            raise DataError(
                f"{path}: the order of {len(keypoints)} keypoints is unknown. Give COCO annotations "
                f"that name as many, or use one of the standard counts {sorted(JOINT_ORDERS)}."
            )
        third_values = keypoints[:, 2].tolist()
        max_confidence = max(max_confidence, *third_values)
        has_flags = has_flags and FLAGS.issuperset(third_values)
    scores = [0.0, 1.0, *(d.score for d in detections if d.score is not None)]
    if max_confidence <= _MAX_CLIPPED_CONFIDENCE:
        max_confidence = 1.0
    return _Decoder(joint_orders, min(scores), max(scores), max_confidence, has_flags)


def _find_empty_images(groups: dict[str, list[CocoAnnotation]], coco: CocoFile) -> list[str]:
    """COCO results do not list the images without detections, so take those from `coco`.

    An image is not empty if it may be one that a detection names by another path.
    """
    file_names = dict.fromkeys(image.file_name for image in coco.images)
    other_stems = {get_file_stem(name) for name in groups if name not in file_names}
    return [n for n in file_names if n not in groups and get_file_stem(n) not in other_stems]


def _check_joint_order(
    groups: dict[str, list[CocoAnnotation]],
    joint_orders: dict[int, tuple[str, ...]],
    path: Path,
    annotations_path: Path,
) -> None:
    """If the annotations reorder COCO's joints, reject results that fit COCO's own order better."""
    names = joint_orders[len(COCO_JOINTS)]
    if names == COCO_JOINTS or set(names) != set(COCO_JOINTS):
        return
    coco = validate_coco_file(read_coco_json(annotations_path), annotations_path)
    stems = {image.id: get_file_stem(image.file_name) for image in coco.images}
    groups_by_stem = {get_file_stem(name): group for name, group in groups.items()}
    permutation = [COCO_JOINTS.index(name) for name in names]
    error_pairs = []
    for label in coco.annotations:
        group = groups_by_stem.get(stems.get(label.image_id, ""), [])
        poses = [d.keypoints for d in group if _has_coco_joint_count(d)]
        if poses and label.keypoints is not None and _has_coco_joint_count(label):
            as_listed = np.array(poses)
            error_pairs.append(
                [
                    _compute_min_error(p, label.keypoints)
                    for p in (as_listed, as_listed[:, permutation])
                ]
            )
        if len(error_pairs) == _ORDER_CHECK_COUNT:
            break
    listed_error, standard_error = np.reshape(error_pairs, (-1, 2)).sum(0)
    if standard_error < listed_error:
        raise DataError(
            f"{path}: its keypoints fit COCO's standard joint order, but {annotations_path} lists "
            f"another: {', '.join(names)}. Reorder one of them, or export with --annotations."
        )


def _has_coco_joint_count(entry: CocoAnnotation) -> bool:
    return entry.keypoints is not None and len(entry.keypoints) == len(COCO_JOINTS)


def _compute_min_error(poses: FloatArray, label: FloatArray) -> float:
    """Return the least summed distance in pixels from (N, J, 3) poses to a (J, 3) label."""
    distances = np.linalg.norm(poses[..., :2] - label[:, :2], axis=2)
    return float(distances[:, label[:, 2] > 0].sum(1).min())
