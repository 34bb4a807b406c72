"""Batch runs give the same results on a cluster, after a worker is killed, and after an interruption."""

import os
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from dataclasses import dataclass

import pytest

from polydomain import InputError
from polydomain_pages.analyses import job_plans
from polydomain_pages.execution import batch
from polydomain_pages.execution.fit_job import FitJob
from polydomain_pages.scenario.scenario import Scenario

JOBS = job_plans.order_jobs(
    job_plans.build_repeated_plan(
        FitJob.from_scenario(Scenario.create_initial()), job_plans.get_default_recipes(["sdl", "learned"]), 12
    )
)


@pytest.fixture(autouse=True)
def isolated_cache_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(batch.pooch, "os_cache", lambda _: tmp_path)


def get_mean_scores(job_results):
    return [job_results[job].scores["rmse"].mean for job in JOBS]


def test_cluster_matches_local_results_after_worker_is_killed():
    distributed = pytest.importorskip("distributed", reason="needs the cluster extra")
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=0, **loopback) as cluster, ExitStack() as stack:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--no-nanny"]
        command += ["--nthreads", "1", "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        workers = [stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL)) for _ in range(2)]
        for worker in workers:
            stack.callback(worker.kill)
        cluster.wait_for_workers(2, timeout=60)

        def kill_busy_worker():
            while not all(worker.processing for worker in list(cluster.scheduler.workers.values())):
                time.sleep(0.01)
            workers[0].kill()

        threading.Thread(target=kill_busy_worker, daemon=True).start()
        job_results = batch.run_jobs(JOBS, scheduler=cluster.scheduler_address)
        assert workers[0].poll() is not None
        assert workers[1].poll() is None
    assert get_mean_scores(job_results) == pytest.approx(
        get_mean_scores(batch.run_jobs(JOBS, worker_count=1)), rel=1e-9
    )


@dataclass(frozen=True)
class InterruptibleJob:
    batch_key: int
    data_config: None = None

    def compute_result(self):
        if self.batch_key == int(os.environ["INTERRUPT_AT"]):
            raise KeyboardInterrupt
        return self.batch_key, os.environ["INTERRUPT_AT"]


def test_interrupted_run_resumes_from_checkpoint(monkeypatch, tmp_path):
    monkeypatch.setattr(batch, "_CHECKPOINT_DELAY_SECONDS", 0)
    jobs = [InterruptibleJob(number) for number in range(5)]
    monkeypatch.setenv("INTERRUPT_AT", "3")
    with pytest.raises(KeyboardInterrupt):
        batch.run_jobs(jobs, worker_count=1)
    monkeypatch.setenv("INTERRUPT_AT", "-1")
    assert list(batch.run_jobs(jobs, worker_count=1).values()) == [(0, "3"), (1, "3"), (2, "3"), (3, "-1"), (4, "-1")]
    assert not list(tmp_path.glob("sweeps/*"))


def test_invalid_scheduler_address_raises_input_error():
    pytest.importorskip("distributed", reason="needs the cluster extra")
    with pytest.raises(InputError, match="No Dask scheduler"):
        batch.run_jobs(JOBS, scheduler="nonsense://127.0.0.1:1")
