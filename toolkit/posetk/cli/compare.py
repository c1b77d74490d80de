"""`posetk compare`."""

import json
from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

from posetk.cli import options
from posetk.cli.evaluate import (
    DATASET_HELP,
    SOURCE_HELP,
    describe_dataset,
    exit_with_status,
    validate_run_options,
)
from posetk.cli.reports import Report


def compare(
    arguments: Annotated[list[str], Argument(metavar="CONFIG_OR_RESULTS...", help=SOURCE_HELP)],
    dataset: Annotated[str, Option("--data", metavar="DATASET", help=DATASET_HELP)],
    sweep: Annotated[
        str | None, Option("--sweep", metavar="KEY=A,B,...", help="Try each value of an option.")
    ] = None,
    ablate: Annotated[bool, Option("--ablate", help="Disable each component in turn.")] = False,
    report_path: Report = None,
    as_json: options.Json = False,
    overrides: options.Set = None,
    person_height: options.PersonHeight = None,
    boxes_path: options.BoxesFile = None,
    use_cache: Annotated[
        bool, Option("--cache/--no-cache", help="Reuse results whose inputs have not changed.")
    ] = True,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    plugins: options.Plugin = None,
) -> None:
    """Compare configs or results with the first, on the same images."""
    from posetk.cli.tables import print_table
    from posetk.datasets import read_dataset
    from posetk.evaluation import comparison
    from posetk.evaluation.cache import get_cache_path
    from posetk.evaluation.evaluator import evaluate_source
    from posetk.evaluation.sources import RunOptions

    if report_path is not None:
        # Imported now, so that a missing extra is reported before any config is run.
        from posetk.evaluation.report import write_report

    run_options = RunOptions(
        overrides=overrides or (),
        plugins=plugins or (),
        person_height=person_height,
        boxes_path=boxes_path,
        worker_count=jobs,
        scheduler=scheduler,
        cache_path=get_cache_path() if use_cache else None,
    )
    validate_run_options(arguments, run_options)
    sources = comparison.create_sources(
        arguments, read_dataset(dataset), run_options, sweep, ablate
    )
    results = [evaluate_source(source) for source in sources]
    differences = [
        {},
        *(comparison.compute_differences(results[0], other) for other in results[1:]),
    ]
    if as_json:
        records = [
            result.to_dict() | {"differences": {name: asdict(d) for name, d in difference.items()}}
            for result, difference in zip(results, differences, strict=True)
        ]
        print(json.dumps(records))
    else:
        header, *rows = comparison.build_comparison_table(
            results, differences, comparison.HEADLINE_METRICS
        )
        note = "Differences from the first column, with 95% paired bootstrap intervals."
        print_table(f"On {describe_dataset(results)}", header, rows, note)
    if report_path is not None:
        write_report(report_path, sources, results, differences)
    exit_with_status(results, comparison.HEADLINE_METRICS)
