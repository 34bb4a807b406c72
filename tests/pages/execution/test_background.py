import subprocess
import sys
import threading
import time
from dataclasses import replace

import psutil
import pytest

from polydomain.methods import Recipe
from polydomain_pages.analyses import job_plans
from polydomain_pages.execution import background
from polydomain_pages.execution.background import BackgroundRun
from polydomain_pages.execution.fit_job import FitJob
from polydomain_pages.scenario.scenario import Scenario

BASE_JOB = FitJob.from_scenario(Scenario.create_initial())


def build_jobs(method_keys, repeats, seed=0):
    recipes = job_plans.get_default_recipes(method_keys)
    return job_plans.order_jobs(job_plans.build_repeated_plan(replace(BASE_JOB, seed=seed), recipes, repeats))


def wait_for_run(run):
    while run.is_running:
        time.sleep(0.05)
    return run


def test_worker_results_match_in_process_results():
    jobs = build_jobs(["sdl", "hybrid", "boosting"], repeats=1)
    run = wait_for_run(BackgroundRun(jobs).start_jobs())
    assert run.is_finished
    for job in jobs:
        assert run.results[job].scores["rmse"].mean == pytest.approx(job.compute_result().scores["rmse"].mean, rel=1e-9)


def test_input_error_stops_run_and_sets_error_message():
    run = wait_for_run(BackgroundRun([replace(BASE_JOB, recipe=Recipe("tt", rank=(1, 1, 1)))]).start_jobs())
    assert "(K_D, K_B), got (1, 1, 1)" in run.error_message


def list_worker_processes():
    return [child for child in psutil.Process().children() if "LokyProcess" in " ".join(child.cmdline())]


def test_killed_worker_is_reported_and_run_can_be_retried():
    jobs = build_jobs(["learned"], repeats=20, seed=500)
    run = BackgroundRun(jobs).start_jobs()
    while not run.results:
        time.sleep(0.01)
    (original_workers := list_worker_processes())[0].kill()
    assert "stopped unexpectedly" in wait_for_run(run).error_message
    assert wait_for_run(BackgroundRun(jobs).start_jobs()).is_finished
    assert not [child for child in original_workers if child.is_running() and child.status() != "zombie"]


def test_cancelled_run_submits_no_more_jobs():
    run = BackgroundRun(build_jobs(["learned"], repeats=200, seed=600)).start_jobs()
    run.cancel_jobs()
    run._thread.join()
    assert len(run.results) < 20


def test_run_over_concurrency_limit_is_rejected(monkeypatch):
    monkeypatch.setattr(background, "_run_semaphore", threading.BoundedSemaphore(0))
    assert "busy" in wait_for_run(BackgroundRun([BASE_JOB]).start_jobs()).error_message


def test_worker_exits_with_server_when_parent_pid_is_constant():
    """On Windows, ``os.getppid()`` is unchanged after the parent exits."""
    script = """
import os, sys
from polydomain_pages.execution import worker
os.getppid = lambda: int(sys.argv[1])
print(flush=True)
worker.monitor_server(int(sys.argv[1]))
sys.exit(1)
"""
    with (
        subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as server,
        subprocess.Popen([sys.executable, "-c", script, str(server.pid)], stdout=subprocess.PIPE) as worker,
    ):
        worker.stdout.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            worker.wait(1)
        server.kill()
        assert worker.wait() == 0


def test_new_run_starts_with_cached_results():
    jobs = build_jobs(["sdl"], repeats=3, seed=700)
    wait_for_run(BackgroundRun(jobs[:2]).start_jobs())
    assert list(BackgroundRun(jobs).results) == jobs[:2]


@pytest.mark.parametrize(
    ("fits_trees", "expected_groups"),
    [
        (True, [["sdl"], ["learned"]] * 2 + [["hybrid", "boosting"]] * 2),
        (False, [["sdl"], ["learned", "hybrid"]] * 2 + [["boosting"]] * 2),
    ],
)
def test_hybrid_runs_in_one_worker_with_the_slowest_fit_that_it_reuses(monkeypatch, fits_trees, expected_groups):
    monkeypatch.setattr("polydomain_pages.execution.fit_job.should_fit_trees", lambda _: fits_trees)
    groups = background._group_jobs(build_jobs(["sdl", "learned", "hybrid", "boosting"], repeats=2))
    assert [[job.recipe.method for job in group] for group in groups] == expected_groups
