"""The pose networks' loss, against labels and optionally against a teacher network."""

import torch
from torch import Tensor
from torch.nn import functional

from posetk_heatmap.training.augmentation import is_occluded
from posetk_heatmap.training.device import compile_on_gpu, get_cell_centers
from posetk_heatmap.training.networks import PoseOutputs
from posetk_heatmap.training.pose_sampler import PoseTargets

_TARGET_STD = 1 / 52
"""Of the Gaussian at a labeled joint, as a fraction of the crop's side."""
_UNLABELED_JOINT_WEIGHT = 0.7
_TEACHER_VISIBILITY_WEIGHT = 0.3
_VISIBLE_WEIGHT = 0.7
_IN_IMAGE_WEIGHT = 0.35
_PERSON_WEIGHT = 0.3


@compile_on_gpu
def compute_pose_loss(
    outputs: PoseOutputs, targets: PoseTargets, mirror_joints: Tensor, teacher: PoseOutputs | None
) -> Tensor:
    """Return the heatmaps' mean cross-entropy plus the weighted losses of the three logits.

    The `teacher`, run on the same crops without occluders, supplies what the labels lack.
    """
    label_losses, label_weights = _compute_label_losses(outputs.heatmaps, targets, mirror_joints)
    trust = targets.label_trust[:, None]
    visible = targets.visible
    in_image = targets.in_image
    if teacher is None:
        weights = label_weights * (0.5 + trust)
        total = label_losses * weights
    else:
        cell_count = outputs.heatmaps.shape[2]
        soft = functional.interpolate(teacher.heatmaps.exp(), cell_count, mode="bilinear")
        soft = soft / soft.sum((2, 3), keepdim=True)
        is_person = targets.person[:, None] > 0
        unlabeled_weights = _UNLABELED_JOINT_WEIGHT * teacher.in_image.sigmoid() * is_person
        teacher_weights = torch.where(label_weights > 0, 1 - trust, unlabeled_weights)
        teacher_losses = -(outputs.heatmaps * soft).sum((2, 3))
        weights = label_weights * trust + teacher_weights
        total = label_losses * label_weights * trust + teacher_losses * teacher_weights

        unit = get_cell_centers(cell_count)
        occluded = (soft * is_occluded(unit, unit[:, None], targets.occluders)[:, None]).sum((2, 3))
        soft_visible = teacher.visible.sigmoid() * (1 - occluded).clamp(0, 1)
        soft_visible = torch.where(is_person, soft_visible, torch.nan)
        blended = visible.lerp(soft_visible, _TEACHER_VISIBILITY_WEIGHT)
        visible = torch.where(visible.isnan(), soft_visible, blended)
        in_image = torch.where(in_image.isnan() & is_person, teacher.in_image.sigmoid(), in_image)
    return (
        total.sum() / weights.sum().clamp(min=1)
        + _VISIBLE_WEIGHT * _compute_flag_loss(outputs.visible, visible)
        + _IN_IMAGE_WEIGHT * _compute_flag_loss(outputs.in_image, in_image)
        + _PERSON_WEIGHT * _compute_flag_loss(outputs.person, targets.person)
    )


def _compute_label_losses(
    heatmaps: Tensor, targets: PoseTargets, mirror_joints: Tensor
) -> tuple[Tensor, Tensor]:
    """Return (N, J) cross-entropies to a Gaussian at each label, and 1 where there is a label.

    Labels with the image's sides are mirrored where that fits the heatmaps better.
    """
    unit = get_cell_centers(heatmaps.shape[2])

    def compute_losses(heatmaps: Tensor, positions: Tensor) -> Tensor:
        offsets = (unit - positions.nan_to_num()[..., None]) / _TARGET_STD
        along_x, along_y = (-0.5 * offsets**2).softmax(3).unbind(2)
        losses = -(heatmaps * along_x[:, :, None] * along_y[..., None]).sum((2, 3))
        return losses * ~positions[..., 0].isnan()

    mirrored = targets.positions[:, mirror_joints]
    direct_loss = compute_losses(heatmaps.detach(), targets.positions).sum(1)
    mirrored_loss = compute_losses(heatmaps.detach(), mirrored).sum(1)
    is_direct = targets.has_person_sides | (direct_loss <= mirrored_loss)
    positions = torch.where(is_direct[:, None, None], targets.positions, mirrored)
    return compute_losses(heatmaps, positions), (~positions[..., 0].isnan()).float()


def _compute_flag_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Return the mean binary cross-entropy over the targets that are not NaN."""
    is_known = ~targets.isnan()
    losses = functional.binary_cross_entropy_with_logits(
        logits, targets.nan_to_num(), reduction="none"
    )
    return (losses * is_known).sum() / is_known.sum().clamp(min=1)
