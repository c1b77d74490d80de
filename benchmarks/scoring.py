"""Evaluates configs and stored results as `posetk compare` does, through the same cache."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from common import REPOSITORY_ROOT, BenchmarkSettings, format_markdown_table
from timing import measure_latencies

import posetk
from posetk.evaluation import (
    EvaluationResult,
    RunOptions,
    compute_differences,
    create_source,
    evaluate_source,
    format_metric,
)
from posetk.evaluation.cache import get_cache_path
from posetk.evaluation.sources import PredictionSource

_SKIN_DIRECTORY = REPOSITORY_ROOT / "examples/skin"
_TIMED_IMAGE_COUNT = 20


@dataclass(frozen=True)
class System:
    """A config with its `--set` overrides and plugin files, or a file of results."""

    source: str | Path
    overrides: Sequence[str] = ()
    plugins: Sequence[Path] = ()

    def add_overrides(self, *overrides: str) -> "System":
        """Return this system with further `overrides`."""
        return replace(self, overrides=[*self.overrides, *overrides])

    def create_source(
        self, settings: BenchmarkSettings, dataset_name: str, person_height: float | None = None
    ) -> PredictionSource:
        """Return the source of this system's results on `settings.read_dataset(dataset_name)`."""
        options = RunOptions(
            self.overrides, self.plugins, person_height, cache_path=get_cache_path()
        )
        return create_source(str(self.source), settings.read_dataset(dataset_name), options)

    def evaluate(
        self, settings: BenchmarkSettings, dataset_name: str, person_height: float | None = None
    ) -> EvaluationResult:
        """Return the metrics of those results. Raises RuntimeError if an image has none."""
        result = evaluate_source(self.create_source(settings, dataset_name, person_height))
        if result.missing:
            raise RuntimeError(f"{self.source} on {dataset_name}: no result for {result.missing}")
        return result


def create_skin_system(config: str) -> System:
    """Return the bundled `config` with the `skin` example added."""
    plugin_path = _SKIN_DIRECTORY / "posetk_skin/__init__.py"
    return System(_SKIN_DIRECTORY / f"{config}.yaml", plugins=[plugin_path])


def evaluate_peer(settings: BenchmarkSettings, peer: str, test_set: str) -> EvaluationResult | None:
    """Return the metrics of a peer's stored results, or None if it has none for `test_set`."""
    path = settings.get_peer_path(peer, test_set)
    return System(path).evaluate(settings, test_set) if path.exists() else None


def format_cell(result: EvaluationResult | None, metric: str) -> str:
    """Return the value of `metric`, or an empty cell if `result` lacks it."""
    if result is None or metric not in result.metrics:
        return ""
    return format_metric(metric, result.metrics[metric].value)


def measure_ablation(
    settings: BenchmarkSettings,
    baseline: System,
    variants: Mapping[str, System],
    metric: str,
    dataset_names: Sequence[str],
    person_height: float | None = None,
) -> str:
    """Return a table of `metric` for `baseline`, and of each variant's difference from it.

    The last column is the median time, relative to the baseline's, on the first dataset.
    """
    baselines = [baseline.evaluate(settings, name, person_height) for name in dataset_names]
    rows = [[f"`{baseline.source}`", *(format_cell(result, metric) for result in baselines)]]
    for label, variant in variants.items():
        results = (variant.evaluate(settings, name, person_height) for name in dataset_names)
        differences = map(compute_differences, baselines, results)
        rows.append([label, *(str(difference[metric]) for difference in differences)])

    pipelines = [
        posetk.load(system.source, system.overrides, system.plugins)
        for system in (baseline, *variants.values())
    ]
    image_paths = settings.list_images(dataset_names[0])[:_TIMED_IMAGE_COUNT]
    latencies = measure_latencies(pipelines, image_paths, person_height)
    for row, ratio in zip(rows, np.median(latencies / latencies[:, :1], 0), strict=True):
        row.append(f"{ratio:.2f}")
    header = [f"`{metric}`", *(f"`{name}`" for name in dataset_names), "time ratio"]
    return format_markdown_table([header, *rows])
