"""Batches for the detector: augmented views of whole images and mosaics, with their boxes."""

from typing import NamedTuple

import torch
from torch import Tensor

from posetk.topdown import DETECTOR_STRIDE
from posetk_heatmap.training import augmentation
from posetk_heatmap.training.annotations import BoxAnnotations, ImageAnnotations
from posetk_heatmap.training.device import DEVICE, sample_indices, sample_uniform
from posetk_heatmap.training.image_store import ImageStore, Views

_MAX_BOX_COUNT = 24
"""In one view. An image with more people counts as incompletely labeled."""
_MOSAIC_RATE = 0.25
_LOG_SIDE_RANGE = (-0.6, 0.45)
"""Of a view's side over its image's longer side."""
_TILE_LOG_SIDE_RANGE = (-0.7, 0.05)
_MAX_OVERHANG = 0.08
_ROTATION_STD = 0.06
_QUARTER_TURN_RATE = 0.08
_MIN_RETAINED_FRACTION = 0.25
_MIN_BOX_CELLS = 1.6


class DetectionTargets(NamedTuple):
    """Targets for N views with up to K boxes each."""

    corners: Tensor
    """(N, K, 4) in cells; empty for padding."""
    is_usable: Tensor
    """(N, K) false for a box that is too small or mostly cut off; its cells are ignored."""
    is_complete: Tensor
    """(N, cells, cells) whether every person of the image at each cell has a box."""


class DetectionSampler:
    """Samples images in proportion to their weights."""

    def __init__(self, store: ImageStore, images: ImageAnnotations, boxes: BoxAnnotations) -> None:
        self.store = store
        self.cumulative_weights = images.weights.double().cumsum(0)
        image_indices, order = boxes.image_indices[boxes.is_person].sort(stable=True)
        ranks = torch.arange(len(order), device=DEVICE) - torch.searchsorted(
            image_indices, image_indices
        )
        kept = ranks < _MAX_BOX_COUNT
        self._corners = torch.zeros(len(images.sizes), _MAX_BOX_COUNT, 4, device=DEVICE)
        self._corners[image_indices[kept], ranks[kept]] = boxes.corners[boxes.is_person][order][
            kept
        ]
        self._is_complete = images.is_complete.index_fill(0, image_indices[~kept], False)

    def sample_batch(self, count: int, size: int) -> tuple[Tensor, DetectionTargets]:
        """Return (count, 3, size, size) pixels and their targets."""
        mosaic_count = max(int(count * _MOSAIC_RATE), 1)
        pixels, targets = self._sample_views(count - mosaic_count, size, _LOG_SIDE_RANGE)
        mosaic_pixels, mosaic_targets = self._sample_mosaics(mosaic_count, size)
        columns = (torch.cat(pair) for pair in zip(targets, mosaic_targets, strict=True))
        pixels = augmentation.augment_colors(torch.cat([pixels, mosaic_pixels]))
        return pixels, DetectionTargets(*columns)

    def _sample_views(
        self, count: int, size: int, log_side_range: tuple[float, float]
    ) -> tuple[Tensor, DetectionTargets]:
        image_indices = sample_indices(self.cumulative_weights, count)
        frames = self.store.get_frames(image_indices)
        image_sizes = frames[:, 2:]
        low, high = log_side_range
        sides = image_sizes.amax(1) * sample_uniform(count, low=low, high=high).exp()
        max_shifts = (image_sizes - sides[:, None]).abs() / 2 + _MAX_OVERHANG * sides[:, None]
        centers = image_sizes / 2 + max_shifts * sample_uniform(count, 2, low=-1)
        matrices, _ = augmentation.sample_matrices(sides, _ROTATION_STD, _QUARTER_TURN_RATE, 0)
        views = Views(image_indices, centers, matrices, frames)

        cell_count = size // DETECTOR_STRIDE
        top_left, bottom_right = self._corners[image_indices].split(2, 2)
        box_centers = (views.project_points((top_left + bottom_right) / 2) + 0.5) * cell_count
        # The bounding box of the rotated box's inscribed ellipse is tighter than that of its corners.
        axes = (bottom_right - top_left)[..., None] * matrices[:, None]
        radii = axes.norm(dim=2) / sides[:, None, None] ** 2 * cell_count / 2
        corners = torch.cat([box_centers - radii, box_centers + radii], 2).clamp(0, cell_count)
        extents = corners[..., 2:] - corners[..., :2]
        is_usable = _compute_areas(extents) > _MIN_RETAINED_FRACTION * _compute_areas(2 * radii)
        is_usable &= extents.amax(2) > _MIN_BOX_CELLS
        is_complete = self._is_complete[image_indices, None, None].expand(
            -1, cell_count, cell_count
        )
        return self.store.render_views(views, size), DetectionTargets(
            corners, is_usable, is_complete
        )

    def _sample_mosaics(self, count: int, size: int) -> tuple[Tensor, DetectionTargets]:
        """Tile four views of half the size, which makes people smaller and more numerous."""
        pixels, tiles = self._sample_views(4 * count, size // 2, _TILE_LOG_SIDE_RANGE)
        quadrants = torch.arange(4, device=DEVICE)
        origins = torch.stack([quadrants % 2, quadrants // 2] * 2, 1) * tiles.is_complete.shape[1]
        corners = (tiles.corners.unflatten(0, (count, 4)) + origins[:, None]).flatten(1, 2)
        largest = (
            _compute_areas(corners[..., 2:] - corners[..., :2]).topk(_MAX_BOX_COUNT, 1).indices
        )
        return _tile_quadrants(pixels), DetectionTargets(
            corners.gather(1, largest[..., None].expand(-1, -1, 4)),
            tiles.is_usable.view(count, -1).gather(1, largest),
            _tile_quadrants(tiles.is_complete),
        )


def _compute_areas(extents: Tensor) -> Tensor:
    return extents[..., 0] * extents[..., 1]


def _tile_quadrants(tiles: Tensor) -> Tensor:
    """Arrange (4 N, ..., side, side) tiles as (N, ..., 2 side, 2 side), row by row."""
    quadrants = tiles.unflatten(0, (-1, 4)).unbind(1)
    return torch.cat([torch.cat(quadrants[:2], -1), torch.cat(quadrants[2:], -1)], -2)
