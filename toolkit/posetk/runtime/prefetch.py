"""Advances an iterator in a background thread."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

_Item = TypeVar("_Item")


def prefetch(items: Iterator[_Item], item_count: int) -> Iterator[_Item]:
    """Yield `items`, none of which may be None, while a thread computes the next `item_count`."""
    with ThreadPoolExecutor(1, "posetk-prefetch") as executor:
        futures = deque(executor.submit(next, items, None) for _ in range(item_count))
        while (item := futures.popleft().result()) is not None:
            futures.append(executor.submit(next, items, None))
            yield item
