"""Run jobs to completion for the command line, on local cores or a Dask cluster, with checkpoints for resuming."""

import pickle
import shutil
import sys
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from importlib import import_module
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Any

import joblib
import pooch
from joblib import Parallel, delayed, parallel_config
from joblib.externals.loky.process_executor import TerminatedWorkerError

from polydomain.errors import InputError
from polydomain.utils.files import write_file
from polydomain_pages.execution.job import Job, use_one_thread

_WORKER_STARTUP_SECONDS = 8
_CHECKPOINT_DELAY_SECONDS = 3
"""A run shorter than this writes no checkpoint files."""
_PACKAGES = ("polydomain", "polydomain_datasets", "polydomain_pages")


def _run_batch(batch_index: int, jobs: Sequence[Job]) -> tuple[int, list[Any]]:
    use_one_thread()
    return batch_index, [job.compute_result() for job in jobs]


class Checkpoint:
    """The results of a run's finished batches, stored in the user's cache directory until the run completes.

    The directory is named by a hash of the batches and the source files' modification times, so that a run never
    resumes from the results of other code.
    """

    def __init__(self, batches: Sequence[Sequence[Job]]) -> None:
        source_mtimes = [path.stat().st_mtime_ns for name in _PACKAGES for path in _list_source_files(name)]
        self._directory = Path(pooch.os_cache("polydomain")) / "sweeps" / joblib.hash((source_mtimes, batches))
        self.batch_results: dict[int, list[Any]] = {
            int(path.stem): pickle.loads(path.read_bytes()) for path in self._result_paths
        }
        self._saved_indices = set(self.batch_results)
        self._start_time = time.monotonic()

    @property
    def _result_paths(self) -> list[Path]:
        return list(self._directory.glob("*.part-done"))

    def add_batch(self, batch_index: int, results: list[Any]) -> None:
        self.batch_results[batch_index] = results
        if time.monotonic() - self._start_time > _CHECKPOINT_DELAY_SECONDS:
            with suppress(OSError, InputError):  # without a cache directory a run cannot resume, but it still runs
                self._directory.mkdir(0o700, parents=True, exist_ok=True)
                for index in self.batch_results.keys() - self._saved_indices:
                    write_file(self._directory / f"{index}.part-done", pickle.dumps(self.batch_results[index]))
            self._saved_indices = set(self.batch_results)

    def delete_files(self) -> None:
        shutil.rmtree(self._directory, ignore_errors=True)


def _list_source_files(package: str) -> list[Path]:
    return sorted(Path(import_module(package).__path__[0]).rglob("*.py"))


@contextmanager
def _connect_cluster(address: str) -> Iterator[None]:
    if not find_spec("distributed"):
        raise InputError("--scheduler needs Dask. Install polydomain with its extra: pip install '.[cluster]'.")
    from distributed import Client

    try:
        client = Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}.") from error
    with client, parallel_config(backend="dask"):
        yield


def _run_batches(
    batches: dict[int, list[Job]], worker_count: int, scheduler: str | None
) -> Iterator[tuple[int, list[Any]]]:
    """Yield ``(batch_index, results)`` in order of completion.

    Without a ``scheduler``, the first batch runs in this process. Workers start only if its duration predicts that
    the remaining batches take longer than ``_WORKER_STARTUP_SECONDS``.
    """
    pending_batches = list(batches.items())
    if pending_batches and not scheduler:
        start_time = time.perf_counter()
        yield _run_batch(*pending_batches.pop(0))
        estimated_seconds = (time.perf_counter() - start_time) * len(pending_batches)
        if estimated_seconds <= _WORKER_STARTUP_SECONDS:
            worker_count = 1
    with _connect_cluster(scheduler) if scheduler else nullcontext(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "A worker stopped while")  # joblib replaces it, and loses no batch
        parallel = Parallel(-1 if scheduler else worker_count, batch_size=1, return_as="generator_unordered")
        try:
            yield from parallel(delayed(_run_batch)(*batch) for batch in pending_batches)
        except TerminatedWorkerError as error:
            raise InputError(
                "A worker died, perhaps for lack of memory. Run again to go on, or use --jobs 1."
            ) from error


def run_jobs(jobs: Sequence[Job], worker_count: int = -1, scheduler: str | None = None) -> dict[Any, Any]:
    """Return the result of each job, keyed by job.

    ``worker_count=-1`` uses every core. ``scheduler`` is the address of a Dask scheduler to use instead.
    """
    jobs_by_key: dict[object, list[Job]] = {}
    for job in dict.fromkeys(jobs):
        jobs_by_key.setdefault(job.batch_key, []).append(job)
    batches = list(jobs_by_key.values())
    checkpoint = Checkpoint(batches)
    if resumed_count := len(checkpoint.batch_results):
        print(f"polydomain: Resuming: {resumed_count} of {len(batches)} parts are done.", file=sys.stderr)
    pending_batches = {index: batch for index, batch in enumerate(batches) if index not in checkpoint.batch_results}
    for batch_index, results in _run_batches(pending_batches, worker_count, scheduler):
        checkpoint.add_batch(batch_index, results)
        if sys.stderr.isatty():
            finished_count = len(checkpoint.batch_results)
            progress = f"{finished_count} of {len(batches)} parts" if finished_count < len(batches) else ""
            print(f"\r\x1b[K{progress}", end="", file=sys.stderr)
    checkpoint.delete_files()
    ordered_results = [checkpoint.batch_results[index] for index in range(len(batches))]
    return dict(zip(chain(*batches), chain(*ordered_results), strict=True))
