"""`posetk eval`, and the parts of its interface that `compare` shares."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument

from posetk.cli import options
from posetk.errors import ConfigError

if TYPE_CHECKING:
    from posetk.evaluation.results import EvaluationResult
    from posetk.evaluation.sources import RunOptions

SOURCE_HELP = "A config, or a file of results."
DATASET_HELP = "A dataset's directory or label file; append `:val` for another split."


def evaluate(
    source: Annotated[str, Argument(metavar="CONFIG_OR_RESULTS", help=SOURCE_HELP)],
    dataset: Annotated[str, Argument(metavar="DATASET", help=DATASET_HELP)],
    as_json: options.Json = False,
    overrides: options.Set = None,
    person_height: options.PersonHeight = None,
    boxes_path: options.BoxesFile = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    plugins: options.Plugin = None,
) -> None:
    """Evaluate a config, or stored results, on labeled images."""
    from posetk.datasets import read_dataset
    from posetk.evaluation.evaluator import evaluate_source
    from posetk.evaluation.sources import RunOptions, create_source

    run_options = RunOptions(
        overrides=overrides or (),
        plugins=plugins or (),
        person_height=person_height,
        boxes_path=boxes_path,
        worker_count=jobs,
        scheduler=scheduler,
    )
    validate_run_options([source], run_options)
    result = evaluate_source(create_source(source, read_dataset(dataset), run_options))
    if as_json:
        print(json.dumps(result.to_dict()))
    else:
        _print_tables(result)
    exit_with_status([result])


def _print_tables(result: EvaluationResult) -> None:
    from posetk.cli.tables import print_table
    from posetk.evaluation.results import format_metric

    print_table(
        f"{result.label} on {describe_dataset([result])}",
        ["metric", "value", "definition"],
        [(name, format_metric(name, m.value), m.definition) for name, m in result.metrics.items()],
    )
    if result.pcp_by_part:
        rows = [(part, f"{value:.1f}") for part, value in result.pcp_by_part.items()]
        print_table("Strict PCP by part", ["part", "pcp"], rows)


def validate_run_options(arguments: Sequence[str], run_options: RunOptions) -> None:
    """Raise ConfigError if an option for running configs is given, but no config is."""
    from posetk.evaluation.sources import is_config

    is_given = (
        run_options.overrides or run_options.boxes_path or run_options.person_height is not None
    )
    if is_given and not any(map(is_config, arguments)):
        raise ConfigError(
            "--set, --person-height and --boxes apply to a config, not to stored results"
        )


def describe_dataset(results: Sequence[EvaluationResult]) -> str:
    """Return the dataset's name and size, marked if some image could not be evaluated."""
    suffix = " (INCOMPLETE)" if any(result.missing for result in results) else ""
    return f"{results[0].dataset_name}, {results[0].image_count} images{suffix}"


def exit_with_status(
    results: Sequence[EvaluationResult], metric_names: Sequence[str] | None = None
) -> None:
    """Print the omitted metrics and the missing images to stderr. Exit with 1 if any is missing."""
    from posetk.evaluation.results import list_remarks
    from posetk.runtime.progress import console

    for remark in list_remarks(results, metric_names):
        console.print(remark)
    for result in results:
        if result.missing:
            lines = [f"{name!r}: {reason}" for name, reason in result.missing.items()]
            lines.append(f"{result.label} is incomplete: {len(lines)} images count as nobody found")
            typer.echo("\n".join(lines), err=True)
    raise typer.Exit(1 if any(result.missing for result in results) else 0)
