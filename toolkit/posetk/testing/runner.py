"""Runs the contract checks, for `posetk plugins check` and for pytest."""

import inspect
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from textwrap import indent
from typing import Any

from posetk.errors import PosetkError, format_plugin_exception
from posetk.testing.checks import CheckFunction, get_check_functions
from posetk.testing.harness import ComponentHarness

_THROUGHPUT_ROW_COUNT = 2000


class ContractError(AssertionError):
    """A component failed a check. The message gives the offending values and how to fix them."""

    reason: str = ""
    """The offending values or the exception, without the check's name and docstring."""


@dataclass(frozen=True)
class Check:
    """One check of one component. Calling it raises ContractError on failure; `str` is its name."""

    name: str
    harness: ComponentHarness
    function: CheckFunction

    def __str__(self) -> str:
        return self.name

    def __call__(self) -> None:
        component_type = self.harness.component_type
        try:
            self.function(self.harness)
        except Exception as error:
            if isinstance(error, AssertionError | PosetkError) and str(error):
                reason = str(error).strip()
            else:
                reason = format_plugin_exception(error, component_type.__module__.partition(".")[0])
            details = indent(f"{reason}\n{inspect.getdoc(self.function)}", "  ")
            failure = ContractError(f"'{component_type.name}' fails {self.name}:\n{details}")
            failure.reason = reason
            raise failure from error


def checks_for(
    name: str, options: Mapping[str, Any] | None = None, plugins: Sequence[str | Path] = ()
) -> list[Check]:
    """Return the contract checks of a component.

    Args:
        name: The component's name.
        options: The options to build it with.
        plugins: Python files to look in, besides the installed plugins.
    """
    harness = ComponentHarness(name, options or {}, plugins)
    functions = get_check_functions(harness.component_type)
    return [Check(check_name, harness, function) for check_name, function in functions.items()]


def measure_throughput(harness: ComponentHarness) -> str:
    """Time the component on a small synthetic image, and return the rate with its unit."""
    run_once: Callable[[], object] = harness.compute_outputs
    item_count = 1
    unit = "calls"
    if harness.is_term:
        item_count = _THROUGHPUT_ROW_COUNT
        unit = "configurations"
        run_once = partial(harness.score, harness.create_batch(item_count), harness.create_scene())
    run_once()
    start_time = time.perf_counter()
    run_once()
    return f"{item_count / (time.perf_counter() - start_time):,.0f} {unit} a second"
