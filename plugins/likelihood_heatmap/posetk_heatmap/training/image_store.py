"""Holds every training image on the device, and renders affine views of them there."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from posetk.topdown import PADDING_COLOR
from posetk_heatmap.training.device import DEVICE, compile_on_gpu, get_cell_centers

_MAX_FULL_RESOLUTION_STEP = 1.6
"""A view with more image pixels than this in each of its own reads the half-resolution level."""


class Views(NamedTuple):
    """N views. Each maps unit coordinates in [-0.5, 0.5] to `center + matrix @ unit`."""

    image_indices: Tensor
    """(N,)"""
    centers: Tensor
    """(N, 2)"""
    matrices: Tensor
    """(N, 2, 2), each a scaled orthogonal matrix."""
    frames: Tensor
    """(N, 4) corners of the image region that is shown; the rest is padding."""

    def project_points(self, points: Tensor) -> Tensor:
        """Convert (N, K, 2) image coordinates to unit coordinates."""
        offsets = points - self.centers[:, None]
        squared_sides = self.matrices[:, :, 0].square().sum(1)
        return (offsets[..., None] * self.matrices[:, None]).sum(2) / squared_sides[:, None, None]


class ImageStore:
    """Images of the given (N, 2) sizes, at full and half resolution, in one flat array."""

    def __init__(self, sizes: Tensor) -> None:
        self.sizes = sizes
        self._level_sizes = torch.stack([sizes, (sizes + 1) // 2], 1)
        areas = self._level_sizes.prod(2)
        self._offsets = areas.flatten().cumsum(0).view_as(areas) - areas
        self._pixels = torch.empty(int(areas.sum()), 3, dtype=torch.uint8, device=DEVICE)

    def write_images(self, first_index: int, images: Sequence[Image.Image]) -> None:
        """Store consecutive RGB images, which must have the sizes given to the constructor."""
        half_sizes = [((image.width + 1) // 2, (image.height + 1) // 2) for image in images]
        levels = [
            np.asarray(level).reshape(-1, 3)
            for image, half_size in zip(images, half_sizes, strict=True)
            for level in (image, image.resize(half_size, Image.Resampling.BOX))
        ]
        pixels = torch.from_numpy(np.concatenate(levels))
        start = int(self._offsets[first_index, 0])
        self._pixels[start : start + len(pixels)] = pixels

    def get_frames(self, image_indices: Tensor) -> Tensor:
        """Return the (N, 4) corners of whole images."""
        return torch.nn.functional.pad(self.sizes[image_indices].float(), (2, 0))

    def render_views(self, views: Views, size: int) -> Tensor:
        """Return (N, 3, size, size) float32 pixels, in channels-last memory order."""
        sides = views.matrices[:, :, 0].norm(dim=1)
        levels = (sides > _MAX_FULL_RESOLUTION_STEP * size).long()
        sizes = self._level_sizes[views.image_indices, levels]
        offsets = self._offsets[views.image_indices, levels]
        scales = sizes / self.sizes[views.image_indices]
        return _sample_bilinear(self._pixels, offsets, sizes, scales, views, size).permute(
            0, 3, 1, 2
        )


@compile_on_gpu
def _sample_bilinear(
    pixels: Tensor, offsets: Tensor, sizes: Tensor, scales: Tensor, views: Views, size: int
) -> Tensor:
    unit = get_cell_centers(size)
    centers = views.centers[..., None, None]
    matrices = views.matrices[..., None, None]
    x, y = (centers + matrices[:, :, 0] * unit + matrices[:, :, 1] * unit[:, None]).unbind(1)
    left, top, right, bottom = views.frames[..., None, None].unbind(1)
    in_frame = (x >= left) & (x < right) & (y >= top) & (y < bottom)
    x = x * scales[:, 0, None, None] - 0.5
    y = y * scales[:, 1, None, None] - 0.5
    width, height = sizes[..., None, None].unbind(1)
    total = 0.0
    for column in (x.floor(), x.floor() + 1):
        for row in (y.floor(), y.floor() + 1):
            weight = (1 - (x - column).abs()) * (1 - (y - row).abs())
            row_start = row.long().clamp(min=0).minimum(height - 1) * width
            index = (
                offsets[:, None, None] + row_start + column.long().clamp(min=0).minimum(width - 1)
            )
            total = total + weight[..., None] * pixels[index]
    padding = torch.stack([torch.full_like(unit[0], value) for value in PADDING_COLOR])
    return torch.where(in_frame[..., None], total, padding).contiguous()
