"""The appearance of the head and torso: where the person faces, and what covers them."""

import numpy as np

from posetk.typing import FloatArray
from posetk_occlusion_gpr.limbs import PoseContext

_HEAD_PATCH_RADIUS = 0.19
"""In units of the torso frame, like the next three."""
_TORSO_PATCH_RADIUS = 0.455
_GRADIENT_PATCH_RADII = np.array([0.25, 0.4, 0.4])
_TORSO_HALF_CENTERS = ((0, -0.35), (0, 0.35))
_COLOR_GRID_SIZE = 4
_COLOR_CELL_SIZE = 2
_GRADIENT_GRID_SIZE = 3
_GRADIENT_CELL_SIZE = 4
_GRADIENT_FLOOR = 0.1
_COLOR_SIMILARITY_RADIUS = 0.67
_SKIN_CHROMA = np.array([0.9, 0.51])
"""The two opponent channels of skin of any shade."""
_SKIN_CHROMA_RADIUS = 0.72


def compute_trunk_features(context: PoseContext, is_mirrored: bool) -> FloatArray:
    """Return coarse color and gradient maps in the torso frame, or in its mirror image."""
    head_ends = context.part_ends[context.head]
    head_center = np.nan_to_num(context.frames[is_mirrored].from_image(head_ends.mean(0)))
    color_maps = _compute_color_maps(context, is_mirrored, head_center)
    gradient_maps = _compute_gradient_maps(context, is_mirrored, head_center)
    if not context.is_part_known[context.head]:
        color_maps[:2] = np.nan
        gradient_maps[:, 0] = np.nan
    return np.concatenate([color_maps.ravel(), gradient_maps.ravel()])


def _compute_color_maps(
    context: PoseContext, is_mirrored: bool, head_center: FloatArray
) -> FloatArray:
    """Return (4, rows, columns): the head's skin and brightness, the torso's skin and uniformity."""
    grid = _create_patch_grid(_COLOR_GRID_SIZE * _COLOR_CELL_SIZE)
    points = np.array([head_center + _HEAD_PATCH_RADIUS * grid, _TORSO_PATCH_RADIUS * grid])
    colors = context.sample_colors(context.frames[is_mirrored].to_image(points))
    skin = _compute_skin_similarity(colors)
    head_brightness = colors[0, ..., 0] - colors[0, ..., 0].mean()
    torso_distances = np.linalg.norm(colors[1] - context.part_colors[0], axis=-1)
    maps = [skin[0], head_brightness, skin[1], np.exp(-torso_distances / _COLOR_SIMILARITY_RADIUS)]
    return _average_cells(np.array(maps), _COLOR_CELL_SIZE)


def _compute_gradient_maps(
    context: PoseContext, is_mirrored: bool, head_center: FloatArray
) -> FloatArray:
    """Return (5, 3, rows, columns): four orientations and skin, on the head and each torso half."""
    grid = _create_patch_grid(_GRADIENT_GRID_SIZE * _GRADIENT_CELL_SIZE + 2)
    centers = np.array([head_center, *_TORSO_HALF_CENTERS])
    points = centers[:, None, None] + np.multiply.outer(_GRADIENT_PATCH_RADII, grid)
    colors = context.sample_colors(context.frames[is_mirrored].to_image(points))
    dx = colors[:, 1:-1, 2:] - colors[:, 1:-1, :-2]
    dy = colors[:, 2:, 1:-1] - colors[:, :-2, 1:-1]
    derivatives = np.array([dx, dy, (dx + dy) / np.sqrt(2), (dx - dy) / np.sqrt(2)])
    magnitudes = _average_cells(np.linalg.norm(derivatives, axis=-1), _GRADIENT_CELL_SIZE)
    magnitudes /= magnitudes.mean((0, 2, 3), keepdims=True) + _GRADIENT_FLOOR
    skin = _average_cells(_compute_skin_similarity(colors[:, 1:-1, 1:-1]), _GRADIENT_CELL_SIZE)
    return np.concatenate([magnitudes, skin[None]])


def _create_patch_grid(size: int) -> FloatArray:
    """Return (size, size, 2) points that span [-1, 1] in x and y."""
    return np.indices((size, size)).T * (2 / (size - 1)) - 1


def _compute_skin_similarity(colors: FloatArray) -> FloatArray:
    return np.exp(-((colors[..., 1:] - _SKIN_CHROMA) ** 2).sum(-1) / _SKIN_CHROMA_RADIUS**2)


def _average_cells(maps: FloatArray, cell_size: int) -> FloatArray:
    """Return the means of the square cells of (..., size, size) `maps`."""
    cell_count = maps.shape[-1] // cell_size
    return maps.reshape(*maps.shape[:-2], *(cell_count, cell_size) * 2).mean((-3, -1))
