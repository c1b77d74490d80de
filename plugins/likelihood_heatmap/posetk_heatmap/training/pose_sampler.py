"""Batches for the pose networks: augmented crops around one box each, with their targets."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from posetk_heatmap.training import augmentation
from posetk_heatmap.training.annotations import BoxAnnotations, JointFlag
from posetk_heatmap.training.device import DEVICE, sample_indices, sample_normal, sample_uniform
from posetk_heatmap.training.image_store import ImageStore, Views

CROP_MARGIN = 1.15
"""A crop's side over the longer side of its person's box."""

_NEGATIVE_RATE = 0.04
_UNLABELED_WEIGHT = 1.5
_LOG_SCALE_STD = 0.12
_SHIFT_STD = 0.04
_MIN_BOX_SIDE = 16
_ROTATION_STD = 0.35
_QUARTER_TURN_RATE = 0.06
_ANY_ANGLE_RATE = 0.04

_TRUNCATION_RATE = 0.2
_TRUNCATED_EDGE_THRESHOLDS = (0.11, 0.17, 0.28)
"""Cumulative probabilities of the left, top and right edges; the rest is the bottom edge's."""
_MAX_TRUNCATION = (0.35, 0.25, 0.35, 0.7)
"""For each edge, as a fraction of the box."""
_EDGE_TOLERANCE = 4
_JOINT_EDGE_TOLERANCE = 2
_OMITTED_OUTSIDE_PROBABILITY = 0.85
"""That an omitted joint is outside the image if its box touches an edge, and inside if not."""
_MAX_UNIT_COORDINATE = 0.51


class PoseTargets(NamedTuple):
    """Targets for N crops with J joints. NaN means that the labels do not say."""

    positions: Tensor
    """(N, J, 2) unit coordinates."""
    visible: Tensor
    in_image: Tensor
    person: Tensor
    """(N,)"""
    has_person_sides: Tensor
    label_trust: Tensor
    occluders: Tensor
    """(N, 2, 5); see `augmentation.sample_occluders`."""


def compute_box_weights(boxes: BoxAnnotations, has_teacher: bool) -> Tensor:
    """Return (M,) sampling weights. People without labeled joints are used only with a teacher."""
    has_labels = (boxes.flags != JointFlag.UNKNOWN).any(1)
    weights = boxes.weights * torch.where(has_labels, 1.0, _UNLABELED_WEIGHT * has_teacher)
    positives = weights * boxes.is_person
    negatives = boxes.weights * ~boxes.is_person
    return positives + negatives * _NEGATIVE_RATE * positives.sum() / negatives.sum().clamp(
        min=1e-6
    )


class PoseSampler:
    """Samples boxes in proportion to (M,) `weights`.

    `mirror_joints` gives each joint's mirror image, and `is_landmark` whether it is on the face.
    """

    def __init__(
        self,
        store: ImageStore,
        boxes: BoxAnnotations,
        weights: Tensor,
        mirror_joints: Sequence[int],
        is_landmark: Sequence[bool],
    ) -> None:
        self.store = store
        self.boxes = boxes
        self.cumulative_weights = weights.double().cumsum(0)
        self.mirror_joints = torch.tensor(mirror_joints, device=DEVICE)
        self._is_landmark = torch.tensor(is_landmark, device=DEVICE)
        self._edge_thresholds = torch.tensor(_TRUNCATED_EDGE_THRESHOLDS, device=DEVICE)
        self._max_truncation = torch.tensor(_MAX_TRUNCATION, device=DEVICE)

    def sample_batch(self, count: int, size: int) -> tuple[Tensor, PoseTargets, Views]:
        """Return (count, 3, size, size) pixels, their targets, and the views before augmentation."""
        rows = sample_indices(self.cumulative_weights, count)
        boxes = BoxAnnotations(*(column[rows] for column in self.boxes))
        views, is_mirrored = self._sample_views(boxes)
        targets = self._compute_targets(boxes, views, is_mirrored)
        pixels = augmentation.paste_occluders(
            self.store.render_views(views, size), targets.occluders
        )
        return augmentation.augment_colors(pixels), targets, views

    def _sample_views(self, boxes: BoxAnnotations) -> tuple[Views, Tensor]:
        corners = boxes.corners
        count = len(corners)
        # Truncation moves one edge of the frame into the box.
        edges = torch.bucketize(sample_uniform(count, 1), self._edge_thresholds)
        is_moved = edges == torch.arange(4, device=DEVICE)
        is_moved &= sample_uniform(count, 1) < _TRUNCATION_RATE
        fractions = sample_uniform(count, 4, low=0.2) * self._max_truncation
        moved = corners + fractions * (corners.roll(2, 1) - corners)
        frames = torch.where(is_moved, moved, self.store.get_frames(boxes.image_indices))

        low = torch.maximum(corners[:, :2], frames[:, :2])
        high = torch.minimum(corners[:, 2:], frames[:, 2:])
        sides = (high - low).amax(1).clamp(min=_MIN_BOX_SIDE) * CROP_MARGIN
        sides = sides * (_LOG_SCALE_STD * sample_normal(count)).exp()
        centers = (low + high) / 2 + _SHIFT_STD * sides[:, None] * sample_normal(count, 2)
        matrices, is_mirrored = augmentation.sample_matrices(
            sides, _ROTATION_STD, _QUARTER_TURN_RATE, _ANY_ANGLE_RATE
        )
        return Views(boxes.image_indices, centers, matrices, frames), is_mirrored

    def _compute_targets(
        self, boxes: BoxAnnotations, views: Views, is_mirrored: Tensor
    ) -> PoseTargets:
        def mirror_joints(values: Tensor) -> Tensor:
            condition = is_mirrored.view(-1, *[1] * (values.ndim - 1))
            return torch.where(condition, values[:, self.mirror_joints], values)

        flags = mirror_joints(boxes.flags)
        positions = mirror_joints(boxes.positions)
        is_labeled = (flags != JointFlag.UNKNOWN) & (flags != JointFlag.OMITTED)
        low = views.frames[:, None, :2] - _JOINT_EDGE_TOLERANCE
        high = views.frames[:, None, 2:] + _JOINT_EDGE_TOLERANCE
        in_frame = ((positions >= low) & (positions <= high)).all(2)

        whole_frames = self.store.get_frames(boxes.image_indices)
        is_whole = (views.frames == whole_frames).all(1, keepdim=True)
        at_edge = ((boxes.corners - whole_frames).abs() < _EDGE_TOLERANCE).any(1, keepdim=True)
        outside = _OMITTED_OUTSIDE_PROBABILITY
        in_image = torch.where(
            (flags == JointFlag.OMITTED) & ~self._is_landmark & is_whole,
            torch.where(at_edge, 1 - outside, outside),
            torch.where(is_labeled, in_frame.float(), torch.nan),
        )

        unit = views.project_points(positions)
        in_view = is_labeled & (unit.abs() < _MAX_UNIT_COORDINATE).all(2)
        unit = torch.where(in_view[..., None], unit, torch.nan)
        occluders = augmentation.sample_occluders(
            torch.where(self._is_landmark[:, None], torch.nan, unit)
        )
        is_occluded = augmentation.is_occluded(unit[..., :1], unit[..., 1:], occluders)[..., 0]
        is_unstated = (flags == JointFlag.UNKNOWN) | (flags == JointFlag.POSITION_ONLY)
        visible = torch.where(is_unstated, torch.nan, (flags == JointFlag.VISIBLE).float())
        visible = torch.where(is_occluded | (is_labeled & ~in_frame), 0.0, visible)
        return PoseTargets(
            positions=unit,
            visible=visible,
            in_image=in_image,
            person=boxes.is_person.float(),
            has_person_sides=boxes.has_person_sides,
            label_trust=boxes.label_trust,
            occluders=occluders,
        )
