"""Foreground and surround histograms of parts, under probabilistic self-occlusion."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from posetk.compiled import kernel
from posetk.regions.colors import compute_indexed_image
from posetk.regions.templates import Templates
from posetk.runtime.threads import map_in_threads, split_range
from posetk.structures.pose import Batch
from posetk.structures.scene import Scene
from posetk.typing import Array, BoolArray, FloatArray, IntArray

_KERNEL = "posetk.kernels.histograms"
_MIN_PARTS_PER_THREAD = 150
_MAX_PARTS_PER_CHUNK = 2048


class Similarities(NamedTuple):
    """Histogram comparisons for N configurations of P parts. Zero where none was made."""

    coefficient: FloatArray
    """(N, P) Bhattacharyya coefficients: 1 for identical histograms, 0 for disjoint ones."""
    visible_fraction: FloatArray
    """(N, P) the fraction of the part that is inside the image and not behind another part."""


class Regions:
    """Samples an image at the points of each part's template, whatever the part's scale.

    Args:
        templates: The parts' templates.
        contrast: (P, P) the expected contrast between parts (equation 7), in [0, 1]. If None,
            only the foreground points are sampled, and the surround histograms are meaningless.
    """

    def __init__(self, templates: Templates, contrast: FloatArray | None = None) -> None:
        self.skeleton = templates.skeleton
        part_count = len(self.skeleton.parts)
        parts = np.arange(part_count)
        parents = self.skeleton.parents.astype(np.int64)
        masks = np.ascontiguousarray(templates.masks, np.float32)
        support = masks > 0 if contrast is None else templates.support
        self.points = [templates.get_points(part, support[part]) for part in range(part_count)]
        """For each part, the (5, M) result of `Templates.get_points`."""
        self.areas = np.array([mask_values.sum() for _, _, mask_values, _, _ in self.points])
        """(P,) each template's probabilistic area, in pixels at scale 1."""

        extents = np.array([np.abs(points[:2]).max(1) + 1 for points in self.points])
        if contrast is None:
            contrast = np.ones((part_count, part_count))
        contrast = np.array(contrast, np.float32).reshape(part_count, part_count)
        # The usual region of an absent parent or child is discounted as surround by these factors.
        parent_discounts = np.where(parents >= 0, 1 - contrast[parts, parents], 0)
        is_child = parents[:, None] == parts
        child_discounts = parent_discounts @ is_child / np.maximum(is_child.sum(0), 1)
        discounts = np.column_stack([parent_discounts, child_discounts]).astype(np.float32)
        self._template_arguments = masks, extents, self.points, contrast, parents, discounts

    def compare_with_surround(self, scene: Scene, batch: Batch, bins: int) -> Similarities:
        """Compare each present part's foreground with its surround (equation 9)."""

        def compare_chunk(chunk: Batch, output: FloatArray) -> None:
            histograms = self.compute_histograms(scene, chunk, chunk.present, bins)
            foregrounds = np.arange(0, 2 * len(histograms), 2)
            results = compute_bhattacharyya(histograms, foregrounds, foregrounds + 1)
            output[:, chunk.present] = results[:2]

        return self._compare_in_chunks(scene, batch, bins, compare_chunk)

    def compare_with_mirror_part(self, scene: Scene, batch: Batch, bins: int) -> Similarities:
        """Compare the foregrounds of present left-right pairs (equation 12).

        Both parts of a pair get its coefficient, and the lesser of their visible fractions.
        """
        mirror_parts = self.skeleton.mirror_parts

        def compare_chunk(chunk: Batch, output: FloatArray) -> None:
            has_pair = chunk.present & chunk.present[:, mirror_parts] & self.skeleton.paired_parts
            if not has_pair.any():
                return
            histograms = self.compute_histograms(scene, chunk, has_pair, bins)
            foregrounds = 2 * (np.cumsum(has_pair).reshape(has_pair.shape) - 1)
            coefficients, areas, mirror_areas = compute_bhattacharyya(
                histograms, foregrounds[has_pair], foregrounds[:, mirror_parts][has_pair]
            )
            output[:, has_pair] = coefficients, np.minimum(areas, mirror_areas)

        return self._compare_in_chunks(scene, batch, bins, compare_chunk)

    def compute_histograms(
        self, scene: Scene, batch: Batch, selection_mask: BoolArray, bins: int
    ) -> FloatArray:
        """Return the foreground and surround histograms of some parts (equations 6 and 8).

        Args:
            scene: The image.
            batch: N configurations.
            selection_mask: (N, P) the parts to sample. Absent parts are left out.
            bins: The number of bins on each color axis.

        Returns:
            (selected parts, 2, colors) in row-major order of the parts, unnormalized. Colors are
            numbered by `compute_indexed_image`, so only rows of one pyramid level are comparable.
        """
        rows, parts = np.nonzero(selection_mask & batch.present)
        jobs = np.column_stack([rows, parts, np.arange(len(rows))])
        levels = list(scene.levels(batch.scale))
        images = [compute_indexed_image(scene, level, bins) for level, _ in levels]
        color_count = max((image.color_count for image in images), default=1)
        histograms = np.zeros((len(jobs), 2, color_count), np.float32)
        for (level, level_rows), image in zip(levels, images, strict=True):
            centers = level.from_image(batch.centre)
            kernel(_KERNEL).fill_histograms(
                *self._template_arguments,
                *self._get_pose_arguments(batch, centers, batch.scale / level.scale_factor),
                *image,
                jobs if len(levels) == 1 else jobs[np.isin(rows, level_rows)],
                histograms,
            )
        return histograms

    def compute_weights(self, pose: Batch, part: int) -> FloatArray:
        """Return (2, M) foreground and surround weights at `points[part]`, for a batch of one."""
        if len(pose) != 1 or not 0 <= part < len(self.points):
            raise ValueError(f"expected 1 row and a part index, got {len(pose)} and {part}")
        pose_arguments = self._get_pose_arguments(pose, pose.centre, pose.scale)
        weights = kernel(_KERNEL).compute_weights(
            *self._template_arguments, *pose_arguments, int(part)
        )
        return weights[:2]

    def _get_pose_arguments(
        self, batch: Batch, centers: FloatArray, scales: FloatArray
    ) -> tuple[Array, ...]:
        """Return the batch's arrays in the kernel's types; `reshape` rejects any other size."""
        shape = len(batch), len(self.points)
        if batch.present.shape != shape:
            raise ValueError(f"batch.present must have shape {shape}, got {batch.present.shape}")
        arguments: tuple[tuple[Array, Any, tuple[int, ...]], ...] = (
            (centers, np.float32, (*shape, 2)),
            (batch.angle, np.float32, shape),
            (batch.elongation, np.float32, shape),
            (scales, np.float32, shape[:1]),
            (batch.present, bool, shape),
            (batch.layer, np.int8, shape),
        )
        return tuple(
            np.ascontiguousarray(array, dtype).reshape(expected_shape)
            for array, dtype, expected_shape in arguments
        )

    def _compare_in_chunks(
        self,
        scene: Scene,
        batch: Batch,
        bins: int,
        compare_chunk: Callable[[Batch, FloatArray], None],
    ) -> Similarities:
        """Call `compare_chunk` in threads, on chunks that bound the memory of the histograms.

        It writes the coefficients and the visible areas to its (2, rows, P) second argument.
        """
        output = np.zeros((2, *batch.present.shape), np.float32)
        part_count = int(np.count_nonzero(batch.present))
        thread_count = len(split_range(part_count, _MIN_PARTS_PER_THREAD))
        chunk_count = max(thread_count, part_count // _MAX_PARTS_PER_CHUNK)
        if chunk_count == 1:
            compare_chunk(batch, output)
        else:
            # Fill the scene's cache first, so that the threads do not each compute it.
            for level, _ in scene.levels(batch.scale):
                compute_indexed_image(scene, level, bins)
            chunk_size = -(-len(batch) // chunk_count)
            chunks = [slice(row, row + chunk_size) for row in range(0, len(batch), chunk_size)]
            map_in_threads(lambda rows: compare_chunk(batch[rows], output[:, rows]), chunks)
        coefficients, visible_areas = output
        return Similarities(coefficients, visible_areas / self.areas)


def compute_bhattacharyya(
    histograms: FloatArray, first_indices: IntArray, second_indices: IntArray
) -> FloatArray:
    """Return (3, pairs): each pair's Bhattacharyya coefficient, and the sum of each histogram.

    Args:
        histograms: (..., colors), non-negative. They need not be normalized.
        first_indices: (pairs,) flat indices into the leading axes of `histograms`.
        second_indices: (pairs,) the histograms that those are compared with.
    """
    flat = np.ascontiguousarray(histograms, np.float32).reshape(-1, histograms.shape[-1])
    pairs = np.array([first_indices, second_indices], np.int64)
    if pairs.size and not 0 <= pairs.min() <= pairs.max() < len(flat):
        raise IndexError(
            f"histogram indices must be in [0, {len(flat)}), got {pairs.min()} to {pairs.max()}"
        )
    return kernel(_KERNEL).compute_bhattacharyya(flat, pairs[0].copy(), pairs[1].copy())
