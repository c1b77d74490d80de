from itertools import count, islice

import pytest
from hypothesis import given
from hypothesis import strategies as st

from posetk.runtime.processes import WorkerCrashError, WorkerPool, process_chunk


class SimulatedPool(WorkerPool):
    """Runs a chunk when it is awaited. A negative item loses every unfinished chunk."""

    def __init__(self, crashes_at_start_up=False):
        self.crashes_at_start_up = crashes_at_start_up
        self.crash_count = 0

    def get_worker_count(self):
        return 2

    def submit_chunk(self, function, items):
        return function, items, self.crash_count

    def wait_for_chunk(self, future):
        function, items, crash_count = future
        if crash_count < self.crash_count or self.crashes_at_start_up:
            return None
        if any(item < 0 for item in items):
            self.crash_count += 1
            return None
        return process_chunk(function, items)

    def close(self):
        pass


@given(st.lists(st.integers(-2, 50), max_size=100))
def test_crash_affects_only_its_own_item(items):
    results = SimulatedPool().map(str, items, on_crash=lambda item: None)
    assert list(results) == [None if item < 0 else str(item) for item in items]


def test_crash_without_handler_raises():
    with pytest.raises(WorkerCrashError, match="died"):
        list(SimulatedPool().map(str, [1, -1]))


def test_workers_that_cannot_start_blame_no_item():
    with pytest.raises(WorkerCrashError, match="start-up"):
        list(SimulatedPool(crashes_at_start_up=True).map(str, [1], on_crash=str))


def test_read_ahead_is_bounded():
    items = count()
    assert len(list(islice(SimulatedPool().map(str, items), 1000))) == 1000
    assert next(items) < 1100
