"""Compares sources on the same images, with paired bootstrap intervals for their differences."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from posetk.config import ONE_ONLY, read_config
from posetk.datasets import Dataset
from posetk.errors import ConfigError
from posetk.evaluation.results import EvaluationResult, format_metric
from posetk.evaluation.sources import (
    ConfigSource,
    PredictionSource,
    RunOptions,
    create_source,
    is_config,
)
from posetk.io.yaml_files import parse_yaml
from posetk.runtime.progress import console

HEADLINE_METRICS = (
    "pcp",
    "limb_pcp",
    "pck",
    "precision",
    "stickmen_overall",
    "oks_ap",
    "hidden_auc",
    "found",
    "ms",
)
_INTERVAL_PERCENTILES = (2.5, 97.5)


@dataclass(frozen=True)
class Difference:
    """A metric minus the baseline's, with the bounds of its 95% interval."""

    change: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.change:+.1f} [{self.low:+.1f}, {self.high:+.1f}]"


def create_sources(
    arguments: Sequence[str], dataset: Dataset, options: RunOptions, sweep: str | None, ablate: bool
) -> list[PredictionSource]:
    """Return the sources to compare, of which the first is the baseline.

    They are the `arguments` themselves, or variants of one config: with each value of `sweep`
    (`KEY=VALUE,VALUE,...`), or, with `ablate`, without each of its components.
    """
    if sweep is None and not ablate:
        if len(arguments) < 2:
            raise ConfigError("compare needs two configs or results files, or --sweep, or --ablate")
        return [create_source(argument, dataset, options) for argument in arguments]
    if len(arguments) != 1 or not is_config(arguments[0]) or (sweep is not None and ablate):
        raise ConfigError("give one config, and either --sweep or --ablate")
    if sweep is not None:
        return _create_sweep(arguments[0], dataset, options, sweep)
    return _create_ablation(arguments[0], dataset, options)


def _create_sweep(
    config: str, dataset: Dataset, options: RunOptions, sweep: str
) -> list[PredictionSource]:
    key, _, text = sweep.partition("=")
    values = parse_yaml(f"[{text}]".encode(errors="replace"), "--sweep")
    if not isinstance(values, list) or len(values) < 2:
        raise ConfigError(f"--sweep {sweep}: expected KEY=VALUE,VALUE,...")
    overrides = [f"{key}={json.dumps(value, default=str)}" for value in values]
    return [
        ConfigSource(override, config, dataset, _add_override(options, override))
        for override in overrides
    ]


def _create_ablation(config: str, dataset: Dataset, options: RunOptions) -> list[PredictionSource]:
    sources = [create_source(config, dataset, options)]
    for entry in read_config(config, options.overrides, options.plugins).entries:
        if entry.section in ONE_ONLY:
            continue
        variant_options = _add_override(options, f"{entry.section}.{entry.name}.enabled=false")
        try:
            sources.append(ConfigSource(f"without {entry.name}", config, dataset, variant_options))
        except ConfigError as error:
            console.print(f"'{entry.name}' cannot be left out: {error}")
    return sources


def _add_override(options: RunOptions, override: str) -> RunOptions:
    return replace(options, overrides=[*options.overrides, override])


def compute_differences(
    baseline: EvaluationResult, other: EvaluationResult
) -> dict[str, Difference]:
    """Return `other` minus `baseline`, for each metric that both have and that can be resampled."""
    differences = {}
    for name, baseline_samples in baseline.bootstrap_samples.items():
        if name in other.bootstrap_samples:
            # A resample that lacks the images that define a metric gives NaN.
            samples = other.bootstrap_samples[name] - baseline_samples
            low, high = np.nanpercentile(samples, _INTERVAL_PERCENTILES).tolist()
            change = other.metrics[name].value - baseline.metrics[name].value
            differences[name] = Difference(change, low, high)
    return differences


def build_comparison_table(
    results: Sequence[EvaluationResult],
    differences: Sequence[dict[str, Difference]],
    metric_names: Iterable[str],
) -> list[list[str]]:
    """Return a header row, then a row for each metric that some result has."""
    rows = [
        ["metric", *(result.label for result in results)],
        ["sides", *(result.sides for result in results)],
    ]
    for name in metric_names:
        cells = [
            f"{format_metric(name, result.metrics[name].value)}  {difference.get(name, '')}".strip()
            if name in result.metrics
            else ""
            for result, difference in zip(results, differences, strict=True)
        ]
        if any(cells):
            rows.append([name, *cells])
    return rows
