import subprocess
import sys
from threading import Event

import pytest

from posetk.runtime import map_in_background, map_in_threads, split_range

BLAS_LIMIT_SCRIPT = """
from concurrent.futures import ThreadPoolExecutor
import numpy, threadpoolctl
from posetk.runtime import single_threaded_blas

def get_thread_counts():
    return [library["num_threads"] for library in threadpoolctl.threadpool_info()]

get_limited_counts = single_threaded_blas()(get_thread_counts)
original_counts = get_thread_counts()
with ThreadPoolExecutor(1) as executor:
    counts = get_limited_counts() + executor.submit(get_limited_counts).result()
    counts += get_limited_counts()
assert set(counts) <= {1}, counts
assert get_thread_counts() == original_counts
"""


@pytest.mark.parametrize("value", ["abc", "-1", "1.5", "99999999"])
def test_invalid_thread_count_is_named(run_cli, astronaut_path, monkeypatch, value):
    monkeypatch.setenv("POSETK_THREADS", value)
    result = run_cli("run", "default", astronaut_path)
    assert result.exit_code == 2
    assert (
        result.stderr == f"posetk: POSETK_THREADS must be an integer in [1, 1024], got '{value}'\n"
    )


def test_nested_map_does_not_deadlock(monkeypatch):
    monkeypatch.setenv("POSETK_THREADS", "2")
    sums = map_in_threads(lambda count: sum(map_in_threads(abs, range(count))), [3, 4, 5])
    assert sums == [3, 6, 10]


def test_slices_cover_the_range_and_keep_the_minimum_length(monkeypatch):
    monkeypatch.setenv("POSETK_THREADS", "4")
    assert split_range(10, min_length=3) == [slice(0, 3), slice(3, 6), slice(6, 10)]


def test_background_map_computes_later_items_before_they_are_requested(monkeypatch):
    monkeypatch.setenv("POSETK_THREADS", "2")
    events = [Event() for _ in range(3)]
    outputs = map_in_background(lambda index: events[index].set() or index, range(3))
    assert next(outputs) == 0
    assert events[2].wait(timeout=30)
    assert list(outputs) == [1, 2]


@pytest.mark.parametrize("thread_count", ["1", "2"])
def test_background_map_raises_at_the_failing_item(monkeypatch, thread_count):
    monkeypatch.setenv("POSETK_THREADS", thread_count)
    outputs = map_in_background(int, ["1", "2", "x", "4"])
    assert [next(outputs), next(outputs)] == [1, 2]
    with pytest.raises(ValueError, match="'x'"):
        next(outputs)


def test_blas_limit_applies_in_a_thread_other_than_the_first_to_use_it(monkeypatch):
    """In a new process, so that no other test has loaded a BLAS library or set its limit."""
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    subprocess.run([sys.executable, "-c", BLAS_LIMIT_SCRIPT], check=True)
