"""Fits region templates to part masks, which have no sides, instances or joints.

SciPy and scikit-image are imported inside the functions, because every run imports this package.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from PIL import Image

from posetk.errors import DataError
from posetk.ops.geometry import compute_normals
from posetk.regions.templates import Templates
from posetk.structures.pose import Skeleton
from posetk.typing import Array, BoolArray, FloatArray

if TYPE_CHECKING:
    from posetk.training.context import Training

_MIN_BLOB_PIXELS = 80
_MIN_MASK_PROBABILITY = 0.12
"""Templates are zero below this, which bounds the number of points that are sampled."""
_MARGIN_PIXELS = 12
_CONTACT_PIXELS = 2
"""The greatest gap between a blob and the part that it adjoins."""
_MIN_AXIS_VARIANCE_RATIO = 2.5
"""A rounder blob has no reliable principal axis."""
_LENGTH_PERCENTILES = (1, 99)
_LIMB_ASPECT_PERCENTILES = (60, 95)
"""Wider limb blobs are foreshortened or are two limbs, and narrower ones are partly occluded."""
_UNPAIRED_ASPECT_PERCENTILES = (15, 85)
_MIN_OUTSIDE_PROBABILITY = 1e-3


@dataclass(frozen=True)
class _Blob:
    """One connected component of a part's label. Coordinates are (row, column)."""

    label_image: Array
    mask: BoolArray
    start: FloatArray
    axis: FloatArray
    length: float


class _AlignedBlob(NamedTuple):
    aspect_ratio: float
    """Length over mean width."""
    masks: BoolArray
    """(3, rows, columns): the blob, its parent and its children, in the part's frame."""


def fit_templates(training: Training) -> Templates:
    """Average the aligned masks of each symmetry class of parts, and their mirror images.

    Raises:
        DataError: The datasets have no part masks, or none shows a part.
    """
    skeleton = training.skeleton
    descriptions = skeleton.description.parts.values()
    mask_paths = [example.mask for example in training.examples if example.mask]
    if not mask_paths or any(part.mask_label is None for part in descriptions):
        raise DataError("templates need a directory of part masks, and each part's `mask_label`")
    radius = int(max(part.length * (part.reach - 0.5) for part in descriptions)) + _MARGIN_PIXELS
    grid = np.mgrid[-radius : radius + 1, -radius : radius + 1]

    samples: dict[int, list[_AlignedBlob]] = {part: [] for part in skeleton.symmetry_classes}
    for path in training.track_progress(mask_paths, "Aligning masks"):
        with Image.open(path) as image:
            label_image = np.asarray(image if image.mode == "P" else image.convert("L"))
        for part, aligned_blobs in samples.items():
            blobs = _find_blobs(label_image, skeleton, part)
            aligned_blobs.extend(_align_blob(blob, skeleton, part, grid) for blob in blobs)

    means = {part: _average_blobs(blobs, skeleton, part) for part, blobs in samples.items()}
    images = np.array([means[part] for part in skeleton.symmetry_classes], np.float32)
    on_part, on_neighbors = images[:, 0], images[:, 1:]
    masks = np.where(on_part < _MIN_MASK_PROBABILITY, 0, on_part)
    masks = np.pad(masks[:, 1:-1, 1:-1], ((0, 0), (1, 1), (1, 1)))
    adjoining = on_neighbors / np.maximum(1 - on_part[:, None], _MIN_OUTSIDE_PROBABILITY)
    support = np.array([_compute_support(mask) for mask in masks])
    return Templates(skeleton, masks, adjoining.clip(0, 1), support)


def _compute_support(mask: FloatArray) -> BoolArray:
    """Return the part and the band around it whose probabilistic area equals the part's."""
    from scipy.ndimage import distance_transform_edt

    distances = distance_transform_edt(mask == 0)
    widths = np.unique(distances)
    areas = np.array([(1 - mask)[distances <= width].sum() for width in widths])
    return distances <= widths[np.abs(areas - mask.sum()).argmin()]


def _get_neighbor_labels(
    skeleton: Skeleton, part: int
) -> tuple[list[int | None], list[int | None]]:
    """Return the mask labels of the part's parent (none for the root), and of its children."""
    labels = [description.mask_label for description in skeleton.description.parts.values()]
    children = np.flatnonzero(skeleton.parents == part)
    return [labels[skeleton.parents[part]]] if part else [], [labels[child] for child in children]


def _find_blobs(label_image: Array, skeleton: Skeleton, part: int) -> Iterator[_Blob]:
    """Yield the part's whole blobs. Each starts at its parent; the root's, at its first child."""
    from skimage.measure import label, regionprops
    from skimage.morphology import diamond, dilation
    from skimage.segmentation import clear_border

    parent_labels, child_labels = _get_neighbor_labels(skeleton, part)
    start_label = (parent_labels or child_labels)[0]
    is_near_start = dilation(label_image == start_label, diamond(_CONTACT_PIXELS))
    mask_label = skeleton.description.parts[skeleton.parts[part]].mask_label
    components = label(label_image == mask_label, connectivity=1)
    for region in regionprops(clear_border(components)):
        contact_points = region.coords[is_near_start[tuple(region.coords.T)]]
        if region.area < _MIN_BLOB_PIXELS or not len(contact_points):
            continue
        center = np.array(region.centroid)
        outward = center - contact_points.mean(0)
        major_variance, minor_variance = region.inertia_tensor_eigvals
        if major_variance > _MIN_AXIS_VARIANCE_RATIO * minor_variance or not outward.any():
            axis = np.array([np.cos(region.orientation), np.sin(region.orientation)])
            axis *= np.copysign(1, axis @ outward)
        else:
            axis = outward / np.linalg.norm(outward)
        first, last = np.percentile((region.coords - center) @ axis, _LENGTH_PERCENTILES)
        mask = components == region.label
        yield _Blob(label_image, mask, center + first * axis, axis, last - first)


def _align_blob(blob: _Blob, skeleton: Skeleton, part: int, grid: Array) -> _AlignedBlob:
    """Resample the blob and its neighbors at `grid`, (2, rows, columns) in the part's frame."""
    from scipy.ndimage import map_coordinates

    description = skeleton.description.parts[skeleton.parts[part]]
    scale = blob.length / (description.length * description.reach)
    axial = np.multiply.outer(blob.axis, (grid[0] + description.length / 2) * scale)
    lateral = np.multiply.outer(compute_normals(blob.axis), grid[1] * scale)
    coordinates = blob.start[:, None, None] + axial + lateral
    labels = map_coordinates(blob.label_image, coordinates, order=0)
    masks = [map_coordinates(blob.mask, coordinates, order=0)]
    masks += [np.isin(labels, np.array(values)) for values in _get_neighbor_labels(skeleton, part)]
    return _AlignedBlob(blob.length**2 / int(blob.mask.sum()), np.array(masks))


def _average_blobs(blobs: list[_AlignedBlob], skeleton: Skeleton, part: int) -> FloatArray:
    """Return the symmetrized mean of the blobs whose aspect ratio is typical of a whole part."""
    if not blobs:
        raise DataError(f"no part mask shows a whole '{skeleton.parts[part]}' beside its neighbor")
    is_limb = skeleton.paired_parts[part]
    percentiles = _LIMB_ASPECT_PERCENTILES if is_limb else _UNPAIRED_ASPECT_PERCENTILES
    low, high = np.percentile([blob.aspect_ratio for blob in blobs], percentiles, method="nearest")
    mean = np.mean([blob.masks for blob in blobs if low <= blob.aspect_ratio <= high], axis=0)
    return (mean + mean[..., ::-1]) / 2
