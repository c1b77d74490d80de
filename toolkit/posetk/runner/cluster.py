"""A worker pool on a Dask cluster."""

import logging
import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from posetk.errors import ConfigError, require_extra
from posetk.runner.messages import print_message
from posetk.runtime.processes import ChunkResult, WorkerPool, process_chunk

with require_extra("cluster"):
    from distributed import Client, KilledWorker

CONNECT_TIMEOUT_SECONDS = 15.0
WORKER_TIMEOUT_SECONDS = 30.0
"""How long a cluster that has lost its last worker is given to start another."""
_POLL_SECONDS = 0.5


class ClusterPool(WorkerPool):
    """The workers of the scheduler at `address`, including those that join later.

    The scheduler reruns the chunks of a lost worker. The loss of the scheduler, or of every
    worker for `WORKER_TIMEOUT_SECONDS`, raises ConnectionError.
    """

    def __init__(self, address: str) -> None:
        self._address = address
        # Dask logs tracebacks for the connection failures that are raised here as one message.
        for name in ("distributed", "distributed.client"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        try:
            self._client = Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise ConfigError(f"--scheduler {address}: {error}") from None
        self._thread_count = 0
        self._poll_time = -math.inf
        self._last_worker_time: float | None = None
        self._poll_workers()
        if not self._thread_count:
            print_message(f"Waiting for workers to join the cluster at {address}")

    def get_worker_count(self) -> int:
        """Return the cluster's current number of worker threads, or 1 if it has none."""
        self._poll_workers()
        return max(self._thread_count, 1)

    def submit_chunk(self, function: Callable[[Any], Any], items: Sequence[Any]) -> Any:
        """Schedule a chunk on any worker."""
        with self._detect_disconnection():
            # A partial is opaque to Dask, which would search the items for futures and task keys.
            task = partial(_process_chunk_on_worker, function, items)
            # Results are consumed in order, so earlier chunks must have a higher priority.
            return self._client.submit(task, pure=False, fifo_timeout="0 ms")

    def wait_for_chunk(self, future: Any) -> ChunkResult[Any] | None:
        """Return the future's result, or None if the scheduler saw it kill several workers."""
        while True:
            with self._detect_disconnection(), suppress(TimeoutError):
                error = future.exception(timeout=_POLL_SECONDS)
                if error is None and future.status == "finished":
                    # Its worker can still die before the result is fetched.
                    with suppress(KilledWorker):
                        return future.result(timeout=CONNECT_TIMEOUT_SECONDS)
                    return None
                if error is not None:
                    break
                if future.cancelled():
                    raise CancelledError
            self._poll_workers()
        if isinstance(error, KilledWorker):
            return None
        raise error

    def close(self) -> None:
        """Disconnect, which cancels the unfinished chunks."""
        with suppress(OSError):
            self._client.close(timeout=2 * _POLL_SECONDS)

    def _poll_workers(self) -> None:
        now = time.monotonic()
        if now - self._poll_time < _POLL_SECONDS:
            return
        self._poll_time = now
        with self._detect_disconnection():
            self._thread_count = sum(self._client.nthreads().values())
        if self._thread_count:
            self._last_worker_time = now
        elif self._last_worker_time and now - self._last_worker_time > WORKER_TIMEOUT_SECONDS:
            raise ConnectionError(
                f"the cluster at {self._address} has had no worker for {WORKER_TIMEOUT_SECONDS:g} s"
            )

    @contextmanager
    def _detect_disconnection(self) -> Iterator[None]:
        """Raise one ConnectionError for the several ways in which a disconnected client fails."""
        disconnection = ConnectionError(f"lost the connection to the scheduler at {self._address}")
        if self._client.status != "running":
            raise disconnection
        try:
            yield
        except Exception as error:
            if isinstance(error, OSError | CancelledError) or self._client.status != "running":
                raise disconnection from error
            raise


def _process_chunk_on_worker(
    function: Callable[[Any], Any], items: Sequence[Any]
) -> ChunkResult[Any]:
    os.environ["POSETK_THREADS"] = "1"
    return process_chunk(function, items)
