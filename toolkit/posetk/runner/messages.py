"""Messages and progress on stderr. A run of one image avoids importing rich, which takes 20 ms."""

import sys
from collections.abc import Iterable
from typing import TypeVar

_Item = TypeVar("_Item")


def print_message(text: str) -> None:
    """Print a line on stderr. While a progress bar is shown, rich redirects it above the bar."""
    print(text, file=sys.stderr, flush=True)


def show_progress(items: Iterable[_Item], description: str, total: int | None) -> Iterable[_Item]:
    """Return `items`, with progress reporting unless `total` is at most 1."""
    if total is not None and total <= 1:
        return items
    from posetk.runtime.progress import track_progress

    return track_progress(items, description, total)
