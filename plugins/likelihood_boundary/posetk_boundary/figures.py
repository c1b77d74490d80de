"""The `boundary-regions` figure of `posetk inspect`."""

import numpy as np

import posetk
from posetk.regions import Regions, Templates
from posetk.structures import Figure, ImagePanel, LinePanel

_REGION_NAMES = ("foreground", "surround")
_MIN_HISTOGRAM_SUM = 1e-9


def create_regions_figure(
    scene: posetk.Scene, pose: posetk.Batch, templates: Templates, regions: Regions, bins: int
) -> Figure:
    """Return a row for each part of `pose`: its pixels, both weight maps, and both histograms."""
    panels: list[ImagePanel | LinePanel] = []
    parts = np.flatnonzero(pose.present[0]).tolist()
    histogram_pairs = regions.compute_histograms(scene, pose, pose.present, bins)
    for part, histograms in zip(parts, histogram_pairs, strict=True):
        support = templates.support[part]
        points = pose.to_photo(part, regions.points[part][:2].T)[0]
        pixels = np.full((*support.shape, 3), 255, np.uint8)
        pixels[support] = scene.sample(scene.pixels, points)
        panels.append(ImagePanel(pose.skeleton.parts[part], pixels))

        weights = np.zeros((2, *support.shape))
        weights[:, support] = regions.compute_weights(pose, part)
        panels.extend(map(ImagePanel, _REGION_NAMES, weights))

        sums = np.maximum(histograms.sum(1, keepdims=True), _MIN_HISTOGRAM_SUM)
        frequencies = histograms[:, histograms.any(0)] / sums
        lines = dict(zip(_REGION_NAMES, frequencies, strict=True))
        colors = np.arange(frequencies.shape[1])
        panels.append(LinePanel("histograms", "colors in use", colors, lines))
    return Figure("regions", panels, columns=4)
