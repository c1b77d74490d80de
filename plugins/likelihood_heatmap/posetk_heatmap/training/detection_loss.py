"""The detector's loss: task-aligned assignment, with the achieved IoU as the score's target."""

import torch
from torch import Tensor
from torch.nn import functional

from posetk.topdown import LOG_BOX_CELLS_RANGE
from posetk_heatmap.training.detection_sampler import DetectionTargets
from posetk_heatmap.training.device import DEVICE, compile_on_gpu

_CELLS_PER_BOX = 9
_CANDIDATE_RADIUS = 0.2
"""Around a box's center, as a fraction of its extent; at least one cell."""
_IOU_EXPONENT = 4
_INCOMPLETE_BACKGROUND_WEIGHT = 0.1
_SCORE_WEIGHT = 0.5
_BOX_WEIGHT = 5.0
_EPSILON = 1e-6


@compile_on_gpu
def compute_detection_loss(output: Tensor, targets: DetectionTargets) -> Tensor:
    """Return the loss of a (N, 5, cells, cells) `PersonDetector` output."""
    axis = torch.arange(output.shape[2], device=DEVICE) + 0.5
    cells = torch.stack(torch.meshgrid(axis, axis, indexing="xy"), -1).flatten(0, 1)
    logits, offsets, log_extents = output.flatten(2).transpose(1, 2).split([1, 2, 2], 2)
    logits = logits[..., 0]
    radii = log_extents.clamp(*LOG_BOX_CELLS_RANGE).exp() / 2
    predicted = torch.cat([cells + offsets - radii, cells + offsets + radii], 2)

    scores, box_indices, weights = _assign_cells(
        cells, predicted.detach(), logits.detach(), targets
    )
    assigned_boxes = targets.corners.gather(1, box_indices[..., None].expand(-1, -1, 4))
    iou, hull_penalty = _compute_iou(predicted, assigned_boxes)
    box_loss = ((1 - iou + hull_penalty) * scores).sum()
    score_losses = functional.binary_cross_entropy_with_logits(logits, scores, reduction="none")
    total = _SCORE_WEIGHT * (score_losses * weights).sum() + _BOX_WEIGHT * box_loss
    return total / scores.sum().clamp(min=1)


def _assign_cells(
    cells: Tensor, predicted: Tensor, logits: Tensor, targets: DetectionTargets
) -> tuple[Tensor, Tensor, Tensor]:
    """Return each of the (N, C) cells' target score, box index and score loss weight."""
    boxes = targets.corners[:, :, None]
    is_usable = targets.is_usable[..., None]
    distances = (cells - (boxes[..., :2] + boxes[..., 2:]) / 2).abs()
    extents = boxes[..., 2:] - boxes[..., :2]
    is_candidate = (distances < (_CANDIDATE_RADIUS * extents).clamp(min=1)).all(3) & is_usable
    iou = _compute_iou(predicted[:, None], boxes)[0] * is_candidate
    alignment = logits.sigmoid()[:, None].sqrt() * iou**_IOU_EXPONENT
    is_assigned = is_candidate & (alignment >= alignment.topk(_CELLS_PER_BOX, 2).values[..., -1:])
    is_assigned = is_assigned & (iou >= (iou * is_assigned).amax(1, keepdim=True))
    alignment = alignment * is_assigned
    alignment = alignment / (alignment.amax(2, keepdim=True) + _EPSILON**2)
    scores, box_indices = (alignment * (iou * is_assigned).amax(2, keepdim=True)).max(1)

    in_box = (distances < extents / 2).all(3)
    is_ignored = (in_box & ~is_usable).any(1) & (scores == 0)
    is_labeled = targets.is_complete.flatten(1) | in_box.any(1)
    weights = torch.where(is_labeled, 1.0, _INCOMPLETE_BACKGROUND_WEIGHT) * ~is_ignored
    return scores, box_indices, weights


def _compute_iou(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """Return the IoU of (..., 4) corners, and the empty fraction of their common bounding box."""

    def compute_area(low: Tensor, high: Tensor) -> Tensor:
        width, height = (high - low).clamp(min=0).unbind(-1)
        return width * height

    first_low, first_high = first.split(2, -1)
    second_low, second_high = second.split(2, -1)
    intersection = compute_area(first_low.maximum(second_low), first_high.minimum(second_high))
    hull = compute_area(first_low.minimum(second_low), first_high.maximum(second_high)) + _EPSILON
    areas = compute_area(first_low, first_high) + compute_area(second_low, second_high)
    union = areas - intersection + _EPSILON
    return intersection / union, 1 - union / hull
