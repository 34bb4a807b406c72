"""Run jobs in a shared pool of worker processes, so that pages stay responsive and can poll or cancel a run."""

import logging
import os
import pickle
import threading
import time
from collections.abc import Hashable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import cache, partial
from itertools import groupby
from typing import Any

from joblib import cpu_count
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from polydomain.errors import InputError
from polydomain_pages.cache import Cache
from polydomain_pages.execution.fit_job import FitJob
from polydomain_pages.execution.job import Job
from polydomain_pages.execution.worker import initialise_worker

WORKERS_PER_RUN = min(cpu_count(), 4)
"""The pool has one more worker than this, so that a single run cannot starve the others."""
MAX_CONCURRENT_RUNS = 100
_MAX_CACHE_WEIGHT = 3000
_BYTES_PER_WEIGHT_UNIT = 30_000
_POLL_TIMEOUT_SECONDS = 90
"""A run stops if ``is_running`` is not polled for this long. Browsers poll a hidden tab once a minute."""
_SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

_futures: Cache[Future[Any]] = Cache(_MAX_CACHE_WEIGHT)
_run_semaphore = threading.BoundedSemaphore(MAX_CONCURRENT_RUNS)
_futures_lock = threading.Lock()


@cache
def _get_pool() -> ProcessPoolExecutor:
    """Return the pool. It is not loky's global one, which ``joblib.Parallel`` would take for its own."""
    return ProcessPoolExecutor(
        WORKERS_PER_RUN + 1,
        timeout=600,
        initializer=initialise_worker,
        initargs=(os.getpid(),),
        env=_SINGLE_THREAD_ENVIRONMENT,
    )


def _compute_results(jobs: Sequence[Job]) -> list[Any]:
    return [job.compute_result() for job in jobs]


def _resolve_futures(futures: dict[Job, Future[Any]], group_future: Future[list[Any]]) -> None:
    """Pass the results of ``group_future`` to the ``futures`` of its jobs, and update their cache weights."""
    for index, (job, future) in enumerate(futures.items()):
        if error := group_future.exception():
            future.set_exception(error)
        else:
            future.set_result(result := group_future.result()[index])
            _futures.store_value(job, job.data_config, future, 1 + len(pickle.dumps(result)) // _BYTES_PER_WEIGHT_UNIT)


def _group_jobs(jobs: Sequence[Job]) -> list[list[Job]]:
    """Group consecutive jobs that share a fit, so that one worker computes it once."""

    def get_group_key(job: Job) -> Hashable:
        return (job.batch_key, job.shared_fit) if type(job) is FitJob and not job.held_out and job.shared_fit else job

    return [list(group) for _, group in groupby(jobs, get_group_key)]


def _submit_jobs(jobs: Sequence[Job]) -> dict[Job, Future[Any]]:
    """Return the future of each of ``jobs``, which all sessions share.

    Those that are neither pending nor have succeeded are submitted together, to run in one worker.
    """
    with _futures_lock:
        futures = {
            job: future
            for job in jobs
            if (future := _futures.get_value(job)) and not (future.done() and future.exception())
        }
        if new_jobs := [job for job in jobs if job not in futures]:
            try:
                group_future = _get_pool().submit(_compute_results, new_jobs)
            except BrokenProcessPool:  # a worker was killed, which ends the whole pool
                _get_pool.cache_clear()
                group_future = _get_pool().submit(_compute_results, new_jobs)
            new_futures = {job: _futures.store_value(job, job.data_config, Future()) for job in new_jobs}
            group_future.add_done_callback(partial(_resolve_futures, new_futures))
            futures |= new_futures
        return futures


def _get_cached_results(jobs: Sequence[Job]) -> dict[Any, Any]:
    """Return the results of those ``jobs`` that have already succeeded, in any session."""
    futures = {job: _futures.get_value(job) for job in jobs}
    return {
        job: future.result() for job, future in futures.items() if future and future.done() and not future.exception()
    }


class BackgroundRun:
    """Runs ``jobs`` from a thread. It occupies at most ``WORKERS_PER_RUN`` workers, so concurrent runs interleave."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self.jobs = list(dict.fromkeys(jobs))
        self.results: dict[Any, Any] = _get_cached_results(self.jobs)
        self.error_message = ""
        self._cancelled = threading.Event()
        self._last_poll_time = time.monotonic()
        self._thread = threading.Thread(target=self._run_jobs, daemon=True)

    def start_jobs(self) -> BackgroundRun:
        """Start the run, and wait up to 50 ms so that a fully cached run is finished on return."""
        self._thread.start()
        self._thread.join(0.05)
        return self

    def cancel_jobs(self) -> None:
        """Submit no further jobs. ``results`` keeps the finished ones."""
        self._cancelled.set()

    @property
    def is_running(self) -> bool:
        """Whether more results are expected. Reading it resets the poll timeout."""
        self._last_poll_time = time.monotonic()
        return self._thread.is_alive() and not self._cancelled.is_set()

    @property
    def is_finished(self) -> bool:
        """Whether every job has a result."""
        return len(self.results) == len(self.jobs)

    def _run_jobs(self) -> None:
        if not _run_semaphore.acquire(blocking=False):
            self.error_message = f"The server is busy with {MAX_CONCURRENT_RUNS} runs. Try again in a moment."
            return
        pending_groups = _group_jobs([job for job in self.jobs if job not in self.results])[::-1]
        active_jobs: dict[Future[Any], Job] = {}
        active_groups: list[list[Job]] = []
        try:
            while (pending_groups or active_jobs) and not self._cancelled.is_set():
                if time.monotonic() - self._last_poll_time > _POLL_TIMEOUT_SECONDS:
                    return
                active_groups = [group for group in active_groups if any(job not in self.results for job in group)]
                while pending_groups and len(active_groups) < WORKERS_PER_RUN:
                    active_groups.append(pending_groups.pop())
                    active_jobs |= {future: job for job, future in _submit_jobs(active_groups[-1]).items()}
                for future in wait(active_jobs, timeout=1, return_when=FIRST_COMPLETED).done:
                    self.results[active_jobs.pop(future)] = future.result()
        except InputError as error:
            self.error_message = str(error)
        except Exception:
            logging.getLogger(__name__).exception("A background fit failed")
            self.error_message = "A fit stopped unexpectedly. The finished ones are kept; Resume tries the rest again."
        finally:
            _run_semaphore.release()
