"""`posetk plugins`."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from posetk.cli import options

app = typer.Typer(help="List, create and check plugins.")


class Kind(StrEnum):
    """The values of `--kind`."""

    LIKELIHOOD = "likelihood"
    PRIOR = "prior"
    SEARCHER = "searcher"
    POSTPROCESSOR = "postprocessor"
    REPRESENTATION = "representation"


@app.callback(invoke_without_command=True)
def _list_by_default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        list_components()


@app.command("list")
def list_components(
    name: Annotated[str | None, Argument(help="Describe this component's options.")] = None,
    plugin_files: options.Plugin = None,
) -> None:
    """Show each component's kind, origin, version and options."""
    from posetk.cli.tables import print_table
    from posetk.components.kinds import KINDS
    from posetk.config.schema import describe_options, get_summary
    from posetk.registry import get_registry
    from posetk.runtime.progress import console

    registry = get_registry(plugin_files)
    if name:
        component = registry.find(name).component
        title = f"{name} ({component.kind}): {get_summary(component)}"
        print_table(title, ["option", "default", "meaning"], describe_options(component))
    else:
        rows = []
        for entry in registry.entries:
            component = entry.component
            keys = dict.fromkeys(row.key.partition(".")[0] for row in describe_options(component))
            rows.append(
                (component.name, component.kind, entry.origin, entry.version, " ".join(keys))
            )
        rows.sort(key=lambda row: list(KINDS).index(row[1]))
        note = "`posetk plugins list NAME` describes one component's options."
        print_table("Components", ["name", "kind", "origin", "version", "options"], rows, note)
    for message in registry.iter_errors():
        console.print(message)


@app.command("new")
def create_plugin(
    name: Annotated[str, Argument(help="The name of the component and of its directory.")],
    kind: Annotated[Kind, Option("--kind", help="The kind of component.")] = Kind.LIKELIHOOD,
    with_kernel: Annotated[
        bool, Option("--pythran", help="Add a compiled kernel and its build files.")
    ] = False,
) -> None:
    """Write an installable plugin, with a config and a test, into ./NAME."""
    from posetk.scaffold.generator import write_plugin

    write_plugin(name, str(kind), with_kernel, Path(name))
    print(
        "Next:",
        f"pip install ./{name}",
        f"posetk plugins check {name}",
        f"posetk run {name}/config.yaml IMAGE",
        sep="\n  ",
    )


@app.command("check")
def check_component(
    name: Annotated[str, Argument(help="The component's name.")],
    overrides: Annotated[
        list[str] | None, Option("--set", metavar="OPTION=VALUE", help="Check it with this option.")
    ] = None,
    plugin_files: options.Plugin = None,
) -> None:
    """Test a component against the contract of its kind."""
    from posetk.config import parse_overrides
    from posetk.testing import ContractError, checks_for, measure_throughput

    checks = checks_for(name, dict(parse_overrides(overrides or ())), plugin_files or ())
    harness = checks[0].harness
    # An error in building or training the component would otherwise fail every check alike.
    with harness.component_type.attribute_errors():
        harness.component  # noqa: B018
    failure_count = 0
    reported_reasons = set()
    for check in checks:
        try:
            check()
        except ContractError as error:
            failure_count += 1
            details = "the same error" if error.reason in reported_reasons else error
            print(f"FAILED  {check}: {details}")
            reported_reasons.add(error.reason)
        else:
            print(f"ok      {check}")
    print(f"{len(checks) - failure_count} passed, {failure_count} failed")
    if failure_count:
        raise typer.Exit(1)
    print(f"Throughput: {measure_throughput(harness)}")


@app.command("schema")
def print_schema(plugin_files: options.Plugin = None) -> None:
    """Print a JSON Schema for configs, for completion in editors."""
    from posetk.config.schema import build_config_schema
    from posetk.registry import get_registry

    print(json.dumps(build_config_schema(get_registry(plugin_files)), indent=1))
