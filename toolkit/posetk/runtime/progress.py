"""Messages and progress bars, on stderr."""

import sys
import time
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

from rich.console import Console

_Item = TypeVar("_Item")
_LOG_INTERVAL_SECONDS = 30

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
"""The rich console on stderr. It prints text, such as file names, without parsing markup."""


def track_progress(
    items: Iterable[_Item], description: str, total: int | None = None
) -> Iterator[_Item]:
    """Yield `items` while showing a bar on a terminal, or else logging a line every 30 seconds.

    `total` is the number of items, if they have no `len`.
    """
    total = len(items) if isinstance(items, Sized) else total
    track = _track_with_bar if console.is_terminal else _track_with_log
    return track(items, description, total)


def _track_with_log(items: Iterable[_Item], description: str, total: int | None) -> Iterator[_Item]:
    start_time = last_log_time = time.monotonic()
    for completed_count, item in enumerate(items, start=1):
        yield item
        if (now := time.monotonic()) - last_log_time > _LOG_INTERVAL_SECONDS:
            rate = completed_count / (now - start_time)
            console.print(f"{description}: {completed_count} of {total or '?'}, {rate:.1f}/s")
            last_log_time = now


def _track_with_bar(items: Iterable[_Item], description: str, total: int | None) -> Iterator[_Item]:
    from rich import progress

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn("{task.fields[rate]:.1f}/s"),
        progress.TimeRemainingColumn(),
    )
    # Output to the same terminal is printed above the bar.
    with progress.Progress(
        *columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty()
    ) as bar:
        task = bar.add_task(description, total=total, rate=0.0)
        start_time = time.monotonic()
        for completed_count, item in enumerate(items, start=1):
            yield item
            rate = completed_count / (time.monotonic() - start_time)
            bar.update(task, completed=completed_count, rate=rate)
