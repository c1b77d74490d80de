"""An ordered map over worker processes, in bounded memory, that survives the death of a worker."""

import os
import signal
import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import suppress
from itertools import islice
from typing import Any, Generic, NamedTuple, Self, TypeVar

from posetk.errors import PosetkError
from posetk.runtime.threads import get_cpu_count

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(
    ("POSETK_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"
)
"""The environment variables that limit posetk and its libraries to one thread."""

_MIN_SECONDS_TO_SPAWN = 2.0
"""The remaining work above which spawning workers is faster than continuing in this process."""
_MIN_SAMPLE_SECONDS = 0.05
"""The work that is timed before the remaining work is extrapolated."""
_TARGET_CHUNK_SECONDS = 0.1
_MAX_CHUNK_SIZE = 8
_CHUNKS_PER_WORKER = 3
_PARENT_POLL_SECONDS = 0.25


class WorkerCrashError(PosetkError):
    """A worker process died before it returned a result."""


class ChunkResult(NamedTuple, Generic[_Result]):
    """The results of one chunk of items, and the time that the worker spent on them."""

    results: list[_Result]
    seconds: float


class WorkerPool(ABC):
    """Workers that apply a picklable function to picklable items."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()

    @abstractmethod
    def get_worker_count(self) -> int:
        """Return the number of chunks that can run concurrently now; at least 1."""

    @abstractmethod
    def submit_chunk(self, function: Callable[[Any], Any], items: Sequence[Any]) -> Any:
        """Schedule `process_chunk(function, items)`, and return a future for `wait_for_chunk`."""

    @abstractmethod
    def wait_for_chunk(self, future: Any) -> ChunkResult[Any] | None:
        """Return the future's result, or None if its worker died."""

    @abstractmethod
    def close(self) -> None:
        """Cancel the unfinished chunks, and release the workers."""

    def map(
        self,
        function: Callable[[_Item], _Result],
        items: Iterable[_Item],
        item_count: int | None = None,
        on_crash: Callable[[_Item], _Result] | None = None,
    ) -> Iterator[_Result]:
        """Yield `function(item)` for each item, in order, reading only a few chunks ahead.

        Args:
            function: Applied to each item in a worker. Its exceptions propagate.
            items: Consumed lazily.
            item_count: The number of items, if it is known.
            on_crash: Returns the result for an item that kills its worker even when run alone.

        Raises:
            WorkerCrashError: Workers die without any item, or an item kills its worker and
                `on_crash` is None.
        """
        remaining_items = iter(items)
        in_flight: deque[tuple[list[_Item], Any]] = deque()
        chunk_size = 1
        while True:
            while len(in_flight) < _CHUNKS_PER_WORKER * self.get_worker_count() and (
                chunk := list(islice(remaining_items, chunk_size))
            ):
                in_flight.append((chunk, self.submit_chunk(function, chunk)))
            if not in_flight:
                return
            chunk_result = self.wait_for_chunk(in_flight[0][1])
            if chunk_result is None:
                yield from self._recover_chunks(function, in_flight, on_crash)
                in_flight.clear()
                continue
            in_flight.popleft()
            yield from chunk_result.results
            items_per_second = len(chunk_result.results) / max(chunk_result.seconds, 1e-6)
            chunk_size = min(max(int(_TARGET_CHUNK_SECONDS * items_per_second), 1), _MAX_CHUNK_SIZE)

    def _recover_chunks(
        self,
        function: Callable[[_Item], _Result],
        in_flight: Iterable[tuple[list[_Item], Any]],
        on_crash: Callable[[_Item], _Result] | None,
    ) -> Iterator[_Result]:
        """Drain the pool, then rerun each lost item alone, so that a crash identifies its cause."""
        drained = [(chunk, self.wait_for_chunk(future)) for chunk, future in in_flight]
        for chunk, chunk_result in drained:
            if chunk_result is not None:
                yield from chunk_result.results
                continue
            for item in chunk:
                retry_result = self.wait_for_chunk(self.submit_chunk(function, [item]))
                if retry_result is not None:
                    yield from retry_result.results
                elif on_crash is None:
                    raise WorkerCrashError("a worker process died, possibly out of memory")
                elif self.wait_for_chunk(self.submit_chunk(function, [])) is None:
                    raise WorkerCrashError("worker processes die at start-up")
                else:
                    yield on_crash(item)


class ProcessPool(WorkerPool):
    """Single-threaded local workers, which ignore SIGINT and exit when their parent does.

    A process with one thread forks its workers immediately, and they inherit its loaded models.
    Any other process spawns them when `map` first needs them.

    Args:
        worker_count: The number of workers; 1 runs everything in this process. None is one for
            each core, spawned only once the remaining work outweighs their start-up.
        item_count: The total number of items, if it is known; it caps `worker_count`.
    """

    def __init__(self, worker_count: int | None = None, item_count: int | None = None) -> None:
        self._is_adaptive = worker_count is None
        self._worker_count = worker_count or get_cpu_count()
        if item_count is not None:
            self._worker_count = max(min(self._worker_count, item_count), 1)
        self._executor: Executor | None = None
        self._local_seconds = 0.0
        if self._worker_count > 1 and _is_fork_safe():
            self._start_executor()

    def get_worker_count(self) -> int:
        """Return the number of worker processes."""
        return self._worker_count

    def map(
        self,
        function: Callable[[_Item], _Result],
        items: Iterable[_Item],
        item_count: int | None = None,
        on_crash: Callable[[_Item], _Result] | None = None,
    ) -> Iterator[_Result]:
        """As `WorkerPool.map`, but in this process for as long as that is faster."""
        remaining_items = iter(items)
        done_count = 0
        elapsed_seconds = 0.0
        while True:
            remaining_seconds = self._local_seconds + elapsed_seconds
            if item_count is not None and elapsed_seconds > _MIN_SAMPLE_SECONDS:
                extrapolated_seconds = elapsed_seconds / done_count * (item_count - done_count)
                remaining_seconds = self._local_seconds + extrapolated_seconds
            if self._should_use_workers(remaining_seconds):
                yield from super().map(function, remaining_items, item_count, on_crash)
                return
            chunk_result = process_chunk(function, list(islice(remaining_items, 1)))
            if not chunk_result.results:
                self._local_seconds += elapsed_seconds
                return
            done_count += 1
            elapsed_seconds += chunk_result.seconds
            yield from chunk_result.results

    def submit_chunk(self, function: Callable[[Any], Any], items: Sequence[Any]) -> Future[Any]:
        """Schedule a chunk, first replacing the workers if one of them has died."""
        if self._executor is not None:
            with suppress(BrokenExecutor):
                return self._executor.submit(process_chunk, function, items)
            self.close()
        return self._start_executor().submit(process_chunk, function, items)

    def wait_for_chunk(self, future: Future[Any]) -> ChunkResult[Any] | None:
        """Return the future's result, or None if any worker died while it was unfinished."""
        try:
            return future.result()
        except BrokenExecutor:
            return None

    def close(self) -> None:
        """Kill the workers."""
        if self._executor is not None:
            self._kill_workers()
            self._executor = None

    def _should_use_workers(self, remaining_seconds: float) -> bool:
        return self._worker_count > 1 and (
            self._executor is not None
            or not self._is_adaptive
            or remaining_seconds > _MIN_SECONDS_TO_SPAWN
        )

    def _start_executor(self) -> Executor:
        start = _fork_workers if _is_fork_safe() else _spawn_workers
        self._executor, self._kill_workers = start(self._worker_count)
        return self._executor


def map_adaptively(
    function: Callable[[_Item], _Result],
    items: Iterable[_Item],
    item_count: int | None = None,
    worker_count: int | None = None,
    on_crash: Callable[[_Item], _Result] | None = None,
) -> Iterator[_Result]:
    """Yield `function(item)` for each item, in order, from a `ProcessPool` of its own.

    The parameters are those of `ProcessPool` and `WorkerPool.map`.
    """
    with ProcessPool(worker_count, item_count) as pool:
        yield from pool.map(function, items, item_count, on_crash)


def process_chunk(
    function: Callable[[_Item], _Result], items: Sequence[_Item]
) -> ChunkResult[_Result]:
    """Apply `function` to each of `items`, and time the whole."""
    start_time = time.perf_counter()
    results = [function(item) for item in items]
    return ChunkResult(results, time.perf_counter() - start_time)


def _is_fork_safe() -> bool:
    """Return whether this is a Linux process with one thread, native threads included.

    A forked child has only the calling thread, so it would deadlock on another thread's locks, or
    on the thread pools of onnxruntime, OpenMP or CUDA.
    """
    try:
        return len(os.listdir("/proc/self/task")) == 1  # noqa: PTH208
    except OSError:
        return False


def _fork_workers(worker_count: int) -> tuple[Executor, Callable[[], None]]:
    """Return a started executor, and the function that kills it."""
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    other_children = set(multiprocessing.active_children())
    executor = ProcessPoolExecutor(
        worker_count, multiprocessing.get_context("fork"), _initialize_worker, (os.getpid(),)
    )
    # The first submission forks every worker. SIGINT stays pending until they ignore it.
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        executor.submit(int)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)
    workers = set(multiprocessing.active_children()) - other_children

    def kill_workers() -> None:
        for worker in workers:
            worker.kill()
        executor.shutdown()

    return executor, kill_workers


def _spawn_workers(worker_count: int) -> tuple[Executor, Callable[[], None]]:
    """Return an executor, and the function that kills it. loky needs no `__main__` guard."""
    from loky import ProcessPoolExecutor

    executor = ProcessPoolExecutor(
        worker_count,
        env=SINGLE_THREAD_ENVIRONMENT,
        initializer=_initialize_worker,
        initargs=(os.getpid(),),
    )
    return executor, lambda: executor.shutdown(kill_workers=True)


def _initialize_worker(parent_pid: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ.update(SINGLE_THREAD_ENVIRONMENT)
    threading.Thread(target=_exit_with_parent, args=(parent_pid,), daemon=True).start()


def _exit_with_parent(parent_pid: int) -> None:
    while os.getppid() == parent_pid:
        time.sleep(_PARENT_POLL_SECONDS)
    os._exit(1)
