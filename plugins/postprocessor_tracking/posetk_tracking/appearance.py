"""Color histograms of a person's body regions."""

from typing import NamedTuple

import numpy as np

import posetk
from posetk.ops import compute_normals
from posetk.typing import FloatArray

_BINS_PER_CHANNEL = 12
_BIN_COUNT = _BINS_PER_CHANNEL**3
_SAMPLES_ALONG = np.linspace(0.1, 0.9, 10)[:, None, None]
_SAMPLES_ACROSS = np.linspace(-0.5, 0.5, 6)[:, None]
_SAMPLED_WIDTH = 0.27
"""The width that is sampled, as a fraction of a part's usual length."""
_MIN_PERSON_HEIGHT = 96
"""Pixels. The image is reduced by the largest power of two that leaves a person this tall."""


class Appearance(NamedTuple):
    """One color histogram for each of R regions; a left and a right part form one region."""

    histograms: FloatArray
    """(R, bins) sample counts, weighted by visibility."""

    def compare(self, other: "Appearance") -> tuple[float, float]:
        """Return the mean Bhattacharyya coefficient, and the weight of the regions that it covers.

        The weight lies in [0, 1] if the histograms of neither are a sum of several.
        """
        overlap = np.sqrt(self.histograms * other.histograms).sum()
        weight = np.sqrt(self.histograms.sum(1) * other.histograms.sum(1)).sum()
        return (float(overlap / weight) if weight else 0.0), float(weight)

    def blend(self, other: "Appearance", rate: float) -> "Appearance":
        """Return a moving average in which `other` has the weight `rate`."""
        return Appearance(self.histograms + rate * (other.histograms - self.histograms))


def measure_appearance(scene: posetk.Scene, estimate: posetk.Estimate) -> Appearance:
    """Sample the colors on a grid over each part of `estimate` that is present."""
    pose = estimate.pose
    skeleton = pose.skeleton
    ends = pose.ends()[0, :, :, None, None]
    widths = _SAMPLED_WIDTH * pose.scale[0] * skeleton.lengths
    across = (compute_normals(pose.direction()[0]) * widths[:, None])[:, None, None]
    points = ends[:, 0] + _SAMPLES_ALONG * (ends[:, 1] - ends[:, 0]) + _SAMPLES_ACROSS * across
    is_sampled = scene.contains(points) & pose.present[0, :, None, None]
    parts = np.nonzero(is_sampled)[0]
    _, regions = np.unique(skeleton.symmetry_classes, return_inverse=True)
    histograms_shape = (regions.max() + 1, _BIN_COUNT)
    if not len(parts):
        return Appearance(np.zeros(histograms_shape, np.float32))

    height = pose.scale[0] * skeleton.height
    factor = 2 ** int(np.log2(max(height / _MIN_PERSON_HEIGHT, 1)))
    coordinates = ((points[is_sampled] + 0.5) / factor).astype(int)
    top_left = coordinates.min(0)
    crop_corners = (*top_left.tolist(), *(coordinates.max(0) + 1).tolist())
    crop = scene.get_reduced_image(factor).crop(crop_corners)
    columns, rows = (coordinates - top_left).T
    levels = np.asarray(crop)[rows, columns].astype(int) * _BINS_PER_CHANNEL // 256
    bins = np.ravel_multi_index(tuple(levels.T), (_BINS_PER_CHANNEL,) * 3)

    # Parts count by area, so the torso counts most.
    areas = skeleton.lengths**2 / (skeleton.lengths**2).sum()
    weights = areas * estimate.visibility[skeleton.end_joints].mean((1, 2)) / is_sampled[0].size
    counts = np.bincount(
        regions[parts] * _BIN_COUNT + bins, weights[parts], np.prod(histograms_shape)
    )
    return Appearance(counts.reshape(histograms_shape).astype(np.float32))
