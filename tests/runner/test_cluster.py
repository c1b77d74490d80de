import json
from concurrent.futures import ThreadPoolExecutor

import dask
import pytest
from distributed import LocalCluster

from posetk.runner import cluster as cluster_module
from tests.helpers import read_jsonl
from tests.runner.stub_plugin import CRASH_LEVEL
from tests.runner.stub_project import count_lines, get_level, wait_until, write_images

BLOCKED_LEVEL = 77


def create_cluster(worker_count, processes=False):
    return LocalCluster(
        n_workers=worker_count,
        threads_per_worker=1,
        processes=processes,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address=None,
    )


@pytest.fixture(autouse=True)
def restore_thread_count(monkeypatch):
    """Workers in this process set the variable for themselves."""
    monkeypatch.setenv("POSETK_THREADS", "1")


def test_image_that_kills_workers_gets_an_error_record(run_stub):
    write_images(*(f"in/{index}.jpg" for index in range(5)))
    write_images("in/2.jpg", level=CRASH_LEVEL)
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        create_cluster(1, processes=True) as cluster,
    ):
        result = run_stub("in", "--out", "r.jsonl", "--scheduler", cluster.scheduler_address)
    assert result.exit_code == 1
    assert list(map(get_level, read_jsonl("r.jsonl"))) == [200, 200, None, 200, 200]


def test_workers_that_join_an_empty_cluster_are_used():
    with (
        create_cluster(0) as cluster,
        cluster_module.ClusterPool(cluster.scheduler_address) as pool,
        ThreadPoolExecutor() as executor,
    ):
        results = executor.submit(lambda: list(pool.map(abs, range(-5, 0))))
        wait_until(lambda: cluster.scheduler.tasks)
        cluster.scale(3)
        assert results.result() == [5, 4, 3, 2, 1]
        wait_until(lambda: pool.get_worker_count() == 3)


def test_eval_runs_on_a_cluster(run_cli, synthetic_dataset):
    with create_cluster(1) as cluster:
        arguments = ("default", f"{synthetic_dataset}:val", "--json")
        result = run_cli("eval", *arguments, "--scheduler", cluster.scheduler_address)
    assert json.loads(result.stdout)["complete"]


@pytest.mark.parametrize(
    ("stop_cluster", "expected_message"),
    [
        (lambda cluster: cluster.sync(cluster.scheduler.close), "lost the connection"),
        (lambda cluster: cluster.scale(0), "no worker"),
    ],
    ids=["scheduler", "workers"],
)
def test_lost_cluster_ends_the_run_with_one_line(
    run_stub, project, monkeypatch, stop_cluster, expected_message
):
    monkeypatch.setattr(cluster_module, "WORKER_TIMEOUT_SECONDS", 0.1)
    write_images("in/a.jpg", "in/b.jpg")
    write_images("in/c.jpg", level=BLOCKED_LEVEL)
    project.set_blocked(BLOCKED_LEVEL, True)
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "2s"}),
        create_cluster(1) as cluster,
        ThreadPoolExecutor() as executor,
    ):
        (worker,) = cluster.workers.values()

        def stop_when_blocked():
            wait_until(lambda: count_lines("r.jsonl") == 2)
            cluster.sync(worker.close, executor_wait=False)
            stop_cluster(cluster)

        stopper = executor.submit(stop_when_blocked)
        result = run_stub("in", "--out", "r.jsonl", "--scheduler", cluster.scheduler_address)
        project.set_blocked(BLOCKED_LEVEL, False)
        stopper.result()
    assert result.exit_code == 1
    (message,) = result.stderr.splitlines()
    assert expected_message in message
    assert message.endswith("after 2 images; continue with --resume")
