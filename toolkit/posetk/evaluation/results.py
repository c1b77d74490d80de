"""The metrics of one source on one dataset, and the reasons for those that are omitted."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from posetk.typing import FloatArray

RESAMPLE_COUNT = 2000
_BOOTSTRAP_SEED = 0

Statistic = Callable[[FloatArray], float]
"""Computes a metric from (images,) weights: how often each image is counted. NaN if undefined."""


@dataclass(frozen=True)
class Ratio:
    """The statistic that divides two sums over the images, in percent."""

    numerators: FloatArray
    denominators: FloatArray

    def __call__(self, image_weights: FloatArray) -> float:
        denominator = image_weights @ self.denominators
        numerator = image_weights @ self.numerators
        return float(100 * numerator / denominator) if denominator else np.nan


@dataclass(frozen=True)
class Metric:
    """A value and its definition. With a `statistic`, differences in it get an interval."""

    value: float
    definition: str
    statistic: Statistic | None = None


@dataclass
class EvaluationResult:
    """One source's metrics on one dataset. Rates are in percent."""

    label: str
    dataset_name: str
    image_count: int
    sides: str
    missing: dict[str, str]
    """The reason for each image that could not be evaluated, and counts as nobody found."""
    metrics: dict[str, Metric] = field(default_factory=dict)
    omitted: dict[str, str] = field(default_factory=dict)
    """The reason for each metric that the labels or the results leave undefined."""
    notes: list[str] = field(default_factory=list)
    """Properties of the input that affect the values."""
    pcp_by_part: dict[str, float] = field(default_factory=dict)
    curves: dict[str, tuple[FloatArray, FloatArray]] = field(default_factory=dict)
    provenance: dict[str, Any] | None = None

    def add_value(
        self, name: str, value: float, definition: str, undefined_reason: str = ""
    ) -> None:
        """Add a metric, or omit it for `undefined_reason` if `value` is NaN."""
        self._add_metric(name, Metric(float(value), definition), undefined_reason)

    def add_statistic(
        self, name: str, statistic: Statistic, definition: str, undefined_reason: str = ""
    ) -> None:
        """Add a metric that can be resampled, or omit it for `undefined_reason` if it is NaN."""
        value = statistic(np.ones(self.image_count))
        self._add_metric(name, Metric(value, definition, statistic), undefined_reason)

    def omit_metrics(self, names: Iterable[str], reason: str) -> None:
        """Record why the metrics `names` are not computed."""
        self.omitted |= dict.fromkeys(names, reason)

    def _add_metric(self, name: str, metric: Metric, undefined_reason: str) -> None:
        if np.isfinite(metric.value):
            self.metrics[name] = metric
        else:
            self.omitted[name] = undefined_reason

    @cached_property
    def bootstrap_samples(self) -> dict[str, FloatArray]:
        """Each statistic on RESAMPLE_COUNT resamples of the images.

        The resamples depend only on the image count, so two results on one dataset are paired.
        """
        statistics = {name: m.statistic for name, m in self.metrics.items() if m.statistic}
        rng = np.random.default_rng(_BOOTSTRAP_SEED)
        samples = np.empty((RESAMPLE_COUNT, len(statistics)))
        for row in samples:
            image_indices = rng.integers(self.image_count, size=self.image_count)
            image_weights = np.bincount(image_indices, minlength=self.image_count).astype(float)
            row[:] = [statistic(image_weights) for statistic in statistics.values()]
        return dict(zip(statistics, samples.T, strict=True))

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON object that `posetk eval --json` writes."""
        return {
            "label": self.label,
            "dataset": self.dataset_name,
            "photos": self.image_count,
            "complete": not self.missing,
            "missing": self.missing,
            "sides": self.sides,
            "figures": {name: round(metric.value, 3) for name, metric in self.metrics.items()},
            "definitions": {name: metric.definition for name, metric in self.metrics.items()},
            "omitted": self.omitted,
            "notes": self.notes,
            "pcp_by_part": {name: round(value, 2) for name, value in self.pcp_by_part.items()},
            "curves": {name: np.round(curve, 4).tolist() for name, curve in self.curves.items()},
            "provenance": self.provenance,
        }


def format_metric(name: str, value: float) -> str:
    """Format `value` with the number of decimals that is customary for the metric `name`."""
    if name.endswith("_ece"):
        return f"{value:.3f}"
    return f"{value:.2f}" if name.startswith(("stickmen", "detection")) else f"{value:.1f}"


def list_remarks(
    results: Sequence[EvaluationResult], metric_names: Sequence[str] | None = None
) -> list[str]:
    """Return a line for each note, and for each reason that some of `metric_names` are omitted.

    A line that does not hold for all `results` starts with the labels of those that it holds for.
    """
    labels_by_line: dict[str, list[str]] = {}
    for result in results:
        names_by_reason: dict[str, list[str]] = {}
        for name, reason in result.omitted.items():
            if metric_names is None or name in metric_names:
                names_by_reason.setdefault(reason, []).append(name)
        omissions = [
            f"No {', '.join(names)}: {reason}" for reason, names in names_by_reason.items()
        ]
        for line in (*omissions, *(f"Note: {note}" for note in result.notes)):
            labels_by_line.setdefault(line, []).append(result.label)
    return [
        line if len(labels) == len(results) else f"[{', '.join(labels)}] {line}"
        for line, labels in labels_by_line.items()
    ]
