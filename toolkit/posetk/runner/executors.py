"""Runs jobs in this process, on local workers or on a Dask cluster."""

from collections.abc import Iterable, Iterator

from posetk.runner.jobs import Job, JobResult, RunSpec
from posetk.runtime.processes import ProcessPool, WorkerPool


def create_worker_pool(
    worker_count: int | None, scheduler: str | None, job_count: int | None
) -> WorkerPool:
    """Return the Dask cluster at the address `scheduler`, or else a `ProcessPool`."""
    if scheduler is None:
        return ProcessPool(worker_count, job_count)
    from posetk.runner.cluster import ClusterPool

    return ClusterPool(scheduler)


def map_jobs(
    pool: WorkerPool, spec: RunSpec, jobs: Iterable[Job], job_count: int | None = None
) -> Iterator[JobResult]:
    """Yield each job's result, in order. A job that kills its worker gets an error record."""
    return pool.map(spec.process_job, jobs, job_count, on_crash=create_crash_result)


def run_jobs(
    spec: RunSpec,
    jobs: Iterable[Job],
    job_count: int | None = None,
    worker_count: int | None = None,
    scheduler: str | None = None,
) -> Iterator[JobResult]:
    """Yield each job's result, in order, in constant memory.

    Args:
        spec: The pipeline and its arguments.
        jobs: Consumed lazily.
        job_count: The number of jobs, if it is known.
        worker_count: The number of local processes; None is one for each core.
        scheduler: The address of a Dask scheduler, to use instead of local processes.
    """
    with create_worker_pool(worker_count, scheduler, job_count) as pool:
        yield from map_jobs(pool, spec, jobs, job_count)


def create_crash_result(job: Job) -> JobResult:
    """Return the error record of a job that kills its worker."""
    reason = "the worker process died on this input, possibly out of memory"
    return JobResult.from_result(job.create_error_result(reason))
