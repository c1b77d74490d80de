"""Random rotations, color changes and pasted occluders, for whole batches on the device."""

import math

import torch
from torch import Tensor

from posetk_heatmap.training.device import (
    DEVICE,
    compile_on_gpu,
    get_cell_centers,
    sample_normal,
    sample_uniform,
)

_SMALL_ROTATION_RATE = 0.6
_COLOR_JITTER_RATE = 0.8
_GRAYSCALE_RATE = 0.07
_UNDEREXPOSURE_RATE = 0.08
_MIN_EXPOSURE = 0.25
_SATURATION_STD = 0.25
_LOG_CONTRAST_STD = 0.15
_LOG_BRIGHTNESS_STD = 0.15
_TINT_STD = 0.04
_MIDDLE_GRAY = 110

_OCCLUDER_RATES = (0.4, 0.1)
"""The probabilities of a first and of a second occluder."""
_OCCLUDER_RADIUS_RANGE = (0.05, 0.19)
_RECTANGLE_RATE = 0.4
_MAX_OCCLUDER_OFFSET = 0.8
"""From the joint to the occluder's center, in radii."""
_OUTSIDE_VIEW = 9.0


def sample_matrices(
    sides: Tensor, rotation_std: float, quarter_turn_rate: float, any_angle_rate: float
) -> tuple[Tensor, Tensor]:
    """Return (N, 2, 2) matrices for views of (N,) side lengths, and which views are mirrored.

    `rotation_std` is in radians; the rates are fractions of the views.
    """
    count = len(sides)
    choice = sample_uniform(count)
    angle = sample_normal(count) * rotation_std * (sample_uniform(count) < _SMALL_ROTATION_RATE)
    quarter_turns = torch.randint(1, 4, (count,), device=DEVICE) * (choice < quarter_turn_rate)
    angle = angle + quarter_turns * (math.pi / 2)
    angle = torch.where(choice > 1 - any_angle_rate, sample_uniform(count, high=math.tau), angle)
    is_mirrored = sample_uniform(count) < 0.5
    sign = 1 - 2.0 * is_mirrored
    entries = [angle.cos() * sign, -angle.sin(), angle.sin() * sign, angle.cos()]
    return torch.stack(entries, 1).view(-1, 2, 2) * sides[:, None, None], is_mirrored


def augment_colors(pixels: Tensor) -> Tensor:
    """Change the saturation, tint, contrast and exposure of (N, 3, height, width) pixels."""
    count = len(pixels)
    noise = sample_normal(count, 6, 1, 1) * (sample_uniform(count, 1, 1, 1) < _COLOR_JITTER_RATE)
    is_grayscale = sample_uniform(count, 1, 1, 1) < _GRAYSCALE_RATE
    is_underexposed = sample_uniform(count, 1, 1, 1) < _UNDEREXPOSURE_RATE
    exposure = torch.where(is_underexposed, sample_uniform(count, 1, 1, 1, low=_MIN_EXPOSURE), 1.0)
    pixels = _apply_color_changes(pixels, noise, is_grayscale, exposure)
    return pixels.contiguous(memory_format=torch.channels_last)


@compile_on_gpu
def _apply_color_changes(
    pixels: Tensor, noise: Tensor, is_grayscale: Tensor, exposure: Tensor
) -> Tensor:
    saturation, contrast, brightness, tint = noise.split([1, 1, 1, 3], 1)
    red, green, blue = pixels.split(1, 1)
    luma = 0.299 * red + 0.587 * green + 0.114 * blue
    colored = luma + (1 + _SATURATION_STD * saturation) * (pixels - luma)
    pixels = torch.where(is_grayscale, luma, colored * (1 + _TINT_STD * tint))
    pixels = (pixels - _MIDDLE_GRAY) * (_LOG_CONTRAST_STD * contrast).exp() + _MIDDLE_GRAY
    return (pixels * exposure * (_LOG_BRIGHTNESS_STD * brightness).exp()).clamp(0, 255)


def sample_occluders(joints: Tensor) -> Tensor:
    """Return (N, 2, 5) occluders, each near one of K (N, K, 2) unit positions (NaN if unknown).

    An occluder is its center's x and y, its x and y radii, and 1 for a rectangle or 0 for an ellipse.
    """
    count = len(joints)
    priorities = sample_uniform(*joints.shape[:2]) + joints[..., 0].isfinite()
    chosen = priorities.topk(2, 1).indices
    centers = joints.gather(1, chosen[..., None].expand(-1, -1, 2))
    centers = torch.where(centers.isnan(), sample_uniform(count, 2, 2, low=-0.3, high=0.3), centers)
    min_radius, max_radius = _OCCLUDER_RADIUS_RANGE
    radii = sample_uniform(count, 2, 2, low=min_radius, high=max_radius)
    centers = centers + radii * _MAX_OCCLUDER_OFFSET * sample_uniform(count, 2, 2, low=-1)
    choice = sample_uniform(count, 1)
    is_active = torch.stack([choice < rate for rate in _OCCLUDER_RATES], 1)
    is_rectangle = sample_uniform(count, 2, 1) < _RECTANGLE_RATE
    return torch.cat([torch.where(is_active, centers, _OUTSIDE_VIEW), radii, is_rectangle], 2)


def is_occluded(x: Tensor, y: Tensor, occluders: Tensor) -> Tensor:
    """Return whether unit coordinates, which broadcast to (N, A, B), lie in an occluder."""
    center_x, center_y, radius_x, radius_y, is_rectangle = occluders.movedim(1, 0)[
        ..., None, None
    ].unbind(2)
    dx = (x - center_x).abs() / radius_x
    dy = (y - center_y).abs() / radius_y
    distances = torch.where(is_rectangle > 0, torch.maximum(dx, dy), dx * dx + dy * dy)
    return (distances[0] < 1) | (distances[1] < 1)


@compile_on_gpu
def paste_occluders(pixels: Tensor, occluders: Tensor) -> Tensor:
    """Fill the occluders with a shifted, upside-down copy of the batch's previous view."""
    unit = get_cell_centers(pixels.shape[2])
    texture = pixels.roll((1, pixels.shape[3] // 3), (0, 3)).flip(2)
    return torch.where(is_occluded(unit, unit[:, None], occluders)[:, None], texture, pixels)
