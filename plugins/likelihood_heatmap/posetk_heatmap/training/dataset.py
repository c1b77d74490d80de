"""Loads labeled images onto the device, each cropped to its people and reduced to what is needed."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image

import posetk
from posetk.datasets import Annotation, Example
from posetk.io import open_image
from posetk.ops import xywh_to_corners
from posetk.topdown import compute_joint_box
from posetk.typing import Array, FloatArray
from posetk_heatmap.training.annotations import BoxAnnotations, ImageAnnotations, JointFlag
from posetk_heatmap.training.device import DEVICE
from posetk_heatmap.training.head_top import derive_head_top
from posetk_heatmap.training.image_store import ImageStore

_DATASET_SIZE_EXPONENT = -0.3
"""A dataset's sampling weight grows more slowly than its size, so that small ones matter."""
_LARGEST_BOX_SIDE_RANGE = (224, 360)
"""Stored pixels. The largest person exceeds the first only for the smallest one's sake."""
_SMALLEST_BOX_SIDE = 100
_CONTEXT_RADIUS = 1.1
"""Around each box's center, as a multiple of its longer side."""
_BACKGROUND_SIDE = 384
_NEGATIVE_BOX_COUNT = 4
_MIN_JOINT_COUNT = 3
_FULL_WEIGHT_JOINT_COUNT = 7
_FEW_JOINTS_WEIGHT = 0.4
_BOX_SIDE_WEIGHTS = ((39, 40, 110), (0, 0.25, 1))
_MIN_UNLABELED_BOX_SIDE = 70
_LABEL_TRUST = 0.5
_JOINT_SPAN_TOLERANCE = 1.0


class TrainingData(NamedTuple):
    """Everything that the samplers read."""

    store: ImageStore
    images: ImageAnnotations
    boxes: BoxAnnotations

    def compute_digest(self) -> str:
        """Return a hash that changes with any label."""
        digest = hashlib.sha256()
        for column in (*self.images, *self.boxes):
            digest.update(column.cpu().numpy().tobytes())
        return digest.hexdigest()


class _Window(NamedTuple):
    """The region of an image that is stored, and the size at which it is."""

    corners: FloatArray
    size: Array

    def project_points(self, points: FloatArray) -> FloatArray:
        return (points - self.corners[:2]) * self.size / (self.corners[2:] - self.corners[:2])


def get_person_box(annotation: Annotation) -> FloatArray:
    """Return the (4,) corners of the labeled box, or else of the box around the joints."""
    corners = _get_labeled_box(annotation)
    return compute_joint_box(annotation.xy + 0.5) if corners is None else corners


def _get_labeled_box(annotation: Annotation) -> FloatArray | None:
    """Return (4,) corners, or None if there is no box or it merely spans the joints, as CVAT's do."""
    if annotation.box is None:
        return None
    corners = xywh_to_corners(annotation.box)
    span = np.concatenate([np.fmin.reduce(annotation.xy), np.fmax.reduce(annotation.xy)])
    return corners if np.abs(corners - span).max() > _JOINT_SPAN_TOLERANCE else None


def get_joint_labels(
    annotation: Annotation, joints: Sequence[str]
) -> tuple[FloatArray, FloatArray]:
    """Return (J, 2) positions and (J,) visibility, deriving `head_top` if the dataset has none."""
    points = annotation.get_points(joints)
    visible = annotation.get_visibility(joints)
    corners = _get_labeled_box(annotation)
    if "head_top" in joints and corners is not None:
        index = joints.index("head_top")
        if np.isnan([*points[index], visible[index]]).all():
            points[index] = derive_head_top(annotation, corners[1])
            # A labeled box encloses only what can be seen.
            visible[index] = 1 if np.isfinite(points[index, 0]) else np.nan
    return points, visible


def get_person_boxes(example: Example) -> FloatArray:
    """Return the (N, 4) corners of the people with joints, then of those with a box only."""
    labeled = np.reshape([get_person_box(person) for person in example.people], (-1, 4))
    return np.concatenate([labeled, xywh_to_corners(example.unlabeled_boxes)])


def load_training_data(training: posetk.Training, thread_count: int) -> TrainingData:
    """Read every image of `training` that has a person or is known to have none."""
    rng = training.create_rng()
    examples: list[Example] = []
    windows = []
    image_rows = []
    box_rows = []
    for dataset in training.train_sets:
        weight = max(len(dataset), 1) ** _DATASET_SIZE_EXPONENT
        has_flags = _has_visibility_labels(dataset)
        for example in dataset:
            corners = get_person_boxes(example)
            if not (len(corners) or example.is_background):
                continue
            image_size = np.array(example.size or open_image(example.path).size)
            window = _choose_window(corners, image_size)
            if example.is_background:
                rows = _sample_negative_rows(window, len(training.skeleton.joints), rng)
            else:
                rows = _create_person_rows(example, corners, window, training.skeleton, has_flags)
            for row in rows:
                box_rows.append(
                    row._replace(image_indices=len(examples), weights=weight * row.weights)
                )
            is_complete = example.everyone_boxed and not len(example.crowd_boxes)
            image_rows.append(ImageAnnotations(window.size, is_complete, weight))
            examples.append(example)
            windows.append(window)
    if not any(row.is_person for row in box_rows):
        raise posetk.DataError("no training image has a labeled person")
    images = ImageAnnotations(*_stack_columns(image_rows))
    store = ImageStore(images.sizes)

    def store_image(index: int) -> None:
        corners, size = windows[index]
        image = examples[index].load_image()
        box = tuple(corners.clip(0, image.size * 2))
        store.write_images(index, [image.resize(size.tolist(), Image.Resampling.BICUBIC, box)])

    with ThreadPoolExecutor(thread_count) as pool:
        futures = [pool.submit(store_image, index) for index in range(len(examples))]
        for future in training.track_progress(futures, "Loading images"):
            future.result()
    return TrainingData(store, images, BoxAnnotations(*_stack_columns(box_rows)))


def _has_visibility_labels(examples: Sequence[Example]) -> bool:
    """Return whether some placed joint is marked hidden; else "visible" only means "labeled"."""
    people = (person for example in examples for person in example.people)
    return any(np.isfinite(person.xy[person.visible == 0]).any() for person in people)


def _choose_window(corners: FloatArray, image_size: Array) -> _Window:
    region = np.concatenate([np.zeros(2), image_size])
    scale = _BACKGROUND_SIDE / image_size.max()
    if len(corners):
        corners = corners.clip(0, np.tile(image_size, 2))
        sides = np.maximum((corners[:, 2:] - corners[:, :2]).max(1, keepdims=True), 1)
        centers = (corners[:, :2] + corners[:, 2:]) / 2
        radii = _CONTEXT_RADIUS * sides
        context = np.concatenate([(centers - radii).min(0), (centers + radii).max(0)])
        region = context.clip(0, np.tile(image_size, 2))
        min_scale, max_scale = np.divide(_LARGEST_BOX_SIDE_RANGE, sides.max())
        scale = np.clip(_SMALLEST_BOX_SIDE / sides.min(), min_scale, max_scale)
    size = np.rint((region[2:] - region[:2]) * min(scale, 1)).astype(np.int64)
    return _Window(region, np.maximum(size, 1))


def _create_person_rows(
    example: Example,
    corners: FloatArray,
    window: _Window,
    skeleton: posetk.Skeleton,
    has_flags: bool,
) -> list[BoxAnnotations]:
    joint_count = len(skeleton.joints)
    corners = window.project_points(corners.reshape(-1, 2, 2)).clip(0, window.size).reshape(-1, 4)
    rows = []
    for index, box in enumerate(corners):
        side = (box[2:] - box[:2]).max()
        positions = np.zeros((joint_count, 2))
        flags = np.full(joint_count, JointFlag.UNKNOWN, np.uint8)
        weight = float(side >= _MIN_UNLABELED_BOX_SIDE)
        if index < len(example.people):
            points, visible = get_joint_labels(example.people[index], skeleton.joints)
            is_placed = np.isfinite(points[:, 0])
            positions[is_placed] = window.project_points(points[is_placed] + 0.5)
            flags[is_placed] = JointFlag.POSITION_ONLY
            if has_flags:
                flags[visible == 1] = JointFlag.VISIBLE
                flags[visible == 0] = JointFlag.OMITTED
                flags[(visible == 0) & is_placed] = JointFlag.HIDDEN
            weight = float(np.interp(side, *_BOX_SIDE_WEIGHTS))
            weight *= is_placed.sum() >= min(_MIN_JOINT_COUNT, joint_count)
            weight *= _FEW_JOINTS_WEIGHT if is_placed.sum() < _FULL_WEIGHT_JOINT_COUNT else 1
        has_person_sides = example.sides == "person"
        rows.append(
            BoxAnnotations(0, box, positions, flags, True, has_person_sides, weight, _LABEL_TRUST)
        )
    return rows


def _sample_negative_rows(
    window: _Window, joint_count: int, rng: np.random.Generator
) -> list[BoxAnnotations]:
    top_left = rng.uniform(0, 0.5, (_NEGATIVE_BOX_COUNT, 2)) * window.size
    extents = rng.uniform(0.2, 0.5, (_NEGATIVE_BOX_COUNT, 2)) * window.size
    positions = np.zeros((joint_count, 2))
    flags = np.full(joint_count, JointFlag.UNKNOWN, np.uint8)
    return [
        BoxAnnotations(0, box, positions, flags, False, True, 1.0, _LABEL_TRUST)
        for box in np.hstack([top_left, top_left + extents])
    ]


def _stack_columns(rows: Sequence[Sequence[object]]) -> list[torch.Tensor]:
    columns = [torch.from_numpy(np.array(column)) for column in zip(*rows, strict=True)]
    return [(c.float() if c.is_floating_point() else c).to(DEVICE) for c in columns]
