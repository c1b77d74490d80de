"""The accuracy of `partial`, and the discrimination and speed of its boundary model."""

import os
from pathlib import Path
from unittest.mock import patch

import numpy as np
from common import ASTRONAUT_PATH, BenchmarkSettings, format_markdown_table
from scoring import System, format_cell
from sklearn.metrics import roc_auc_score
from timing import measure_seconds

import posetk
from posetk.regions import compute_color_bins
from posetk_boundary.likelihood import BoundaryLikelihood

_PERSON_HEIGHT = 150
_METRICS = ("precision", "parts", "pcp")
_DISCRIMINATION_IMAGE_COUNT = 300
_BINS_PER_AXIS = 8


def measure_accuracy(settings: BenchmarkSettings) -> str:
    """Evaluate `partial` on People, as it is and with its terms changed."""
    partial = System("partial")
    # A calibration is fitted to one composition, so the ablations are compared without it.
    without_threshold = partial.add_overrides("postprocessors.calibration.enabled=false")
    systems = {
        "`partial`": partial,
        "`grown`": System("grown"),
        "`partial` without its threshold": without_threshold,
        "that, without `interpart`": without_threshold.add_overrides(
            "likelihoods.interpart.enabled=false"
        ),
    }
    rows = [["", *(f"`{metric}`" for metric in _METRICS)]]
    for label, system in systems.items():
        result = system.evaluate(settings, "People", _PERSON_HEIGHT)
        rows.append([label, *(format_cell(result, metric) for metric in _METRICS)])
    return format_markdown_table(rows)


def measure_discrimination(settings: BenchmarkSettings) -> str:
    """Return the area under the ROC curve of one part's log ratio, against random positions."""
    pipeline = posetk.load("partial", ["likelihoods.edge={}"])
    examples = settings.read_dataset("LSP").examples
    sampler = posetk.Training([examples], [], pipeline.config, [*pipeline.components], Path())
    classes = pipeline.skeleton.symmetry_classes
    parts = np.unique(classes)
    rows = [["", *(pipeline.skeleton.parts[part].removeprefix("left_") for part in parts)]]
    for term in pipeline.objective.likelihoods:
        if term.name not in ("boundary", "edge"):
            continue
        positives, negatives = sampler.contrast(term.score, _DISCRIMINATION_IMAGE_COUNT)
        row = [f"`{term.name}`"]
        for part in parts:
            scores = np.concatenate([positives[:, classes == part], negatives[:, classes == part]])
            is_positive = np.indices(scores.shape)[0] < len(positives)
            is_valid = np.isfinite(scores)
            row.append(f"{roc_auc_score(is_positive[is_valid], scores[is_valid]):.2f}")
        rows.append(row)
    return format_markdown_table(rows)


@patch.dict(os.environ, POSETK_THREADS="1")
def measure_boundary_kernels(settings: BenchmarkSettings) -> str:
    """Return lower-arm evaluations per second on one core, against a loop over `np.bincount`."""
    pipeline = posetk.load("partial")
    term = pipeline.objective.likelihoods[0]
    assert isinstance(term, BoundaryLikelihood)
    skeleton = pipeline.skeleton
    part = skeleton.parts.index("left_lower_arm")
    scene = pipeline.create_scene(ASTRONAUT_PATH, _PERSON_HEIGHT)
    grid = posetk.Grid.from_angles(scene.level(1), 3, 8)
    batch = next(grid.iter_batches(skeleton, part))

    color_bins = compute_color_bins(grid.level, _BINS_PER_AXIS).astype(np.intp)
    width = color_bins.shape[1]
    x, y = np.rint(term.regions.points[part][:2]).astype(int)
    offsets = y * width + x
    weights = term.regions.compute_weights(
        grid.create_batch(skeleton, part, np.zeros(1, int)), part
    )
    inside_weights, surround_weights = weights.astype(float) / weights.sum(1, keepdims=True)
    flat_bins = color_bins.ravel()
    centers = range(100 * width, 100 * width + 60_000, 3)
    bin_count = _BINS_PER_AXIS**3 + 1

    def evaluate_with_bincount() -> None:
        for center in centers:
            bins = flat_bins[offsets + center]
            inside = np.bincount(bins, inside_weights, bin_count)
            np.sqrt(inside * np.bincount(bins, surround_weights, bin_count)).sum()

    baseline_rate = len(centers) / measure_seconds(evaluate_with_bincount, 3)
    # The scene caches a part map, so only the first call computes it.
    map_seconds = measure_seconds(lambda: term.part_map(scene, part, grid))
    batch_seconds = measure_seconds(lambda: term.score(scene, batch), 3)
    rates = {
        "`np.bincount`": baseline_rate,
        "the sliding-window kernel": np.prod(grid.shape) / map_seconds,
        "the kernel for any configuration": len(batch) / batch_seconds,
    }
    rows = [[name, f"{rate:,.0f}", f"{rate / baseline_rate:.1f}"] for name, rate in rates.items()]
    return format_markdown_table([["", "evaluations per second", "throughput ratio"], *rows])
