"""A comparison as one self-contained HTML page."""

from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np

from posetk.datasets import Example
from posetk.errors import DataError
from posetk.evaluation.comparison import Difference, build_comparison_table
from posetk.evaluation.results import RESAMPLE_COUNT, EvaluationResult, Ratio, list_remarks
from posetk.evaluation.sources import PredictionSource
from posetk.formats.paths import ImagePathIndex
from posetk.result import Result
from posetk.structures.figures import Figure, LinePanel
from posetk.typing import FloatArray
from posetk.visualization.html import encode_data_uri, write_page
from posetk.visualization.plotting import render_figure

_CASE_COUNT = 4
_THUMBNAIL_SIZE = (420, 420)
_CURVE_PANEL_PIXELS = 440
# For each curve, its title and the label of its x axis.
_CURVE_LABELS = {
    "pcp": ("Strict PCP (%)", "threshold, in true part lengths"),
    "occlusion_roc": ("Hidden joints: true positive rate", "false positive rate"),
}


class _Case(NamedTuple):
    name: str
    change: int
    overlays: list[str]


class _Gallery(NamedTuple):
    labels: tuple[str, str]
    unit: str
    cases: dict[str, list[_Case]]


def write_report(
    path: Path,
    sources: Sequence[PredictionSource],
    results: Sequence[EvaluationResult],
    differences: Sequence[dict[str, Difference]],
) -> None:
    """Write the tables, the curves, and the images on which each source differs most from the first."""
    definitions = {
        name: metric.definition for result in results for name, metric in result.metrics.items()
    }
    write_page(
        path,
        Path(__file__).with_name("report.html"),
        results=results,
        resample_count=RESAMPLE_COUNT,
        metric_rows=build_comparison_table(results, differences, definitions),
        remarks=list_remarks(results),
        part_rows=_build_part_table(results),
        curves=_render_curves(results),
        galleries=[
            _build_gallery((sources[0], source), results[0], result)
            for source, result in zip(sources[1:], results[1:], strict=True)
        ],
        definitions=definitions,
    )


def _build_part_table(results: Sequence[EvaluationResult]) -> list[list[str]]:
    rows = [["part", *(result.label for result in results)]]
    for part in dict.fromkeys(part for result in results for part in result.pcp_by_part):
        values = [result.pcp_by_part.get(part) for result in results]
        rows.append([part, *("" if value is None else f"{value:.1f}" for value in values)])
    return rows


def _render_curves(results: Sequence[EvaluationResult]) -> str | None:
    panels = []
    for name, (title, x_label) in _CURVE_LABELS.items():
        if curves := {
            result.label: result.curves[name] for result in results if name in result.curves
        }:
            x_values, _ = next(iter(curves.values()))
            y_values = {label: values for label, (_, values) in curves.items()}
            panels.append(LinePanel(title, x_label, x_values, y_values))
    if not panels:
        return None
    return encode_data_uri(render_figure(Figure("curves", panels), _CURVE_PANEL_PIXELS), "png")


def _build_gallery(
    sources: Sequence[PredictionSource], baseline: EvaluationResult, other: EvaluationResult
) -> _Gallery:
    examples = sources[0].dataset.examples
    has_pcp = "pcp" in baseline.metrics and "pcp" in other.metrics
    metric_name, unit = ("pcp", "correct parts") if has_pcp else ("found", "found")
    changes = _get_counts(other, metric_name) - _get_counts(baseline, metric_name)
    missing = baseline.missing | other.missing
    changes[[str(example.path) in missing for example in examples]] = 0
    order = np.argsort(-changes, kind="stable")
    selections = {
        "Largest gains": [index for index in order[:_CASE_COUNT] if changes[index] > 0],
        "Largest losses": [index for index in order[::-1][:_CASE_COUNT] if changes[index] < 0],
    }
    selected = [examples[index] for indices in selections.values() for index in indices]
    result_indexes = [_index_results(source, selected) for source in sources]
    cases = {
        title: [
            _Case(
                examples[index].path.name,
                int(changes[index]),
                _draw_overlays(examples[index], result_indexes),
            )
            for index in indices
        ]
        for title, indices in selections.items()
    }
    return _Gallery((baseline.label, other.label), unit, cases)


def _get_counts(result: EvaluationResult, metric_name: str) -> FloatArray:
    """Return each image's numerator of a metric that is a ratio."""
    statistic = result.metrics[metric_name].statistic
    assert isinstance(statistic, Ratio)
    return statistic.numerators


def _index_results(source: PredictionSource, examples: Sequence[Example]) -> ImagePathIndex[Result]:
    """Index only those results of `source` that may belong to `examples`."""
    names = {name for example in examples for name in (example.path.name, example.path.stem)}
    return ImagePathIndex(
        (str(result.image), result)
        for result in (source.iter_results() if examples else ())
        # A Windows path is split at either separator.
        if PureWindowsPath(str(result.image)).name in names
    )


def _draw_overlays(example: Example, result_indexes: Sequence[ImagePathIndex[Result]]) -> list[str]:
    try:
        image = example.load_image()
    except DataError:
        # Stored results are evaluated without decoding their images.
        return []
    overlays = []
    for result_index in result_indexes:
        overlay = (result_index.get(example.path) or Result()).overlay(image)
        overlay.thumbnail(_THUMBNAIL_SIZE)
        overlays.append(encode_data_uri(overlay))
    return overlays
