"""The thread pool for kernels, which release the GIL and so run in parallel."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from threading import Lock, current_thread
from typing import Any, TypeVar

from posetk.errors import ConfigError

_Input = TypeVar("_Input")
_Output = TypeVar("_Output")

_MAX_DEFAULT_THREAD_COUNT = 4
_MAX_THREAD_COUNT = 1024
_THREAD_NAME_PREFIX = "posetk-kernels"
_blas_lock = Lock()
_blas_limiters: list[Any] = []
"""The same threadpoolctl limiter, once for each active `single_threaded_blas` block."""


def get_cpu_count() -> int:
    """Return the number of CPUs that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def get_thread_count() -> int:
    """Return the threads for one image: POSETK_THREADS if set, or else the CPUs, up to four."""
    setting = os.environ.get("POSETK_THREADS", "").strip()
    if not setting:
        return min(get_cpu_count(), _MAX_DEFAULT_THREAD_COUNT)
    if not setting.isdecimal() or int(setting) > _MAX_THREAD_COUNT:
        raise ConfigError(
            f"POSETK_THREADS must be an integer in [1, {_MAX_THREAD_COUNT}], got {setting!r}"
        )
    return max(1, int(setting))


def map_in_threads(function: Callable[[_Input], _Output], items: Sequence[_Input]) -> list[_Output]:
    """Return `function` of each of `items`, in order. A nested call runs in the calling thread."""
    if not _can_use_threads(len(items)):
        return [function(item) for item in items]
    return list(_get_thread_pool(get_thread_count(), os.getpid()).map(function, items))


def map_in_background(
    function: Callable[[_Input], _Output], items: Sequence[_Input]
) -> Iterator[_Output]:
    """Yield `function` of each of `items`, in order, computing the later ones in one other thread.

    This overlaps kernels with a consumer that holds the GIL. The first call runs in the calling
    thread, so that it may use `map_in_threads`.
    """
    if not _can_use_threads(len(items)):
        yield from map(function, items)
        return
    first_output = function(items[0])
    executor = ThreadPoolExecutor(1, _THREAD_NAME_PREFIX)
    try:
        other_outputs = executor.map(function, items[1:])
        yield first_output
        yield from other_outputs
    finally:
        executor.shutdown(cancel_futures=True)


def split_range(count: int, min_length: int) -> list[slice]:
    """Split `range(count)` into one slice for each thread, or fewer to keep `min_length`."""
    chunk_count = max(1, min(get_thread_count(), count // min_length))
    return [
        slice(count * index // chunk_count, count * (index + 1) // chunk_count)
        for index in range(chunk_count)
    ]


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Limit BLAS to one thread, so that it leaves the CPUs to the pool and sums in a fixed order."""
    # The limit applies to the whole process, so the last thread to exit restores it.
    with _blas_lock:
        if _blas_limiters:
            _blas_limiters.append(_blas_limiters[0])
        else:
            _blas_limiters.append(_get_threadpool_controller().limit(limits=1, user_api="blas"))
            _release_blas_ownership()
    try:
        yield
    finally:
        with _blas_lock:
            limiter = _blas_limiters.pop()
            if not _blas_limiters:
                limiter.restore_original_limits()
                _release_blas_ownership()


def _release_blas_ownership() -> None:
    """Let other threads change the limit, which stays as it is.

    threadpoolctl 3.8 ignores their changes to OpenBLAS until the thread that made the last one
    exits a `limit` block.
    """
    with _get_threadpool_controller().limit(limits=None):
        pass


def _can_use_threads(item_count: int) -> bool:
    is_nested = current_thread().name.startswith(_THREAD_NAME_PREFIX)
    return get_thread_count() > 1 and item_count > 1 and not is_nested


@cache
def _get_thread_pool(thread_count: int, process_id: int) -> ThreadPoolExecutor:
    # Cached by process, because a forked child inherits a pool without its threads.
    return ThreadPoolExecutor(thread_count, _THREAD_NAME_PREFIX)


@cache
def _get_threadpool_controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
