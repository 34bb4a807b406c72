"""Measure the time and memory of default fits, selection included, as one dimension of the table grows tenfold.

    python benchmarks/scaling.py [NAME ...]

Each NAME selects the cases with that prefix, such as "domains". Each case runs on one thread, in a fresh process.
Memory is the peak RSS increase over all fits, excluding the table itself.
"""

import sys
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from typing import Any

from measures import measure_added_memory
from polydomain.estimators import estimator_for
from polydomain.methods import MULTI_DOMAIN_METHODS, Recipe
from polydomain.tasks import Task
from polydomain_pages.execution.job import use_one_thread
from tables import generate_task

METHODS = ("sdl", "aggregation", "learned", "dummies", "parametrised")

CASES: dict[str, tuple[Any, ...]] = {
    "usual: 20,000 rows, 20 features, 5 × 4 domains": (20_000, 20, (5, 4)),
    "rows: 200,000": (200_000, 20, (5, 4)),
    "rows: 2,000,000": (2_000_000, 20, (5, 4)),
    "features: 200": (20_000, 200, (5, 4)),
    "domains: 50 × 4": (20_000, 20, (50, 4)),
    "domains: 500 × 4": (20_000, 20, (500, 4)),
    "domains: 2,000 of one factor": (20_000, 20, (2000,)),
    "both: 2,000,000 rows in 2,000 domains": (2_000_000, 20, (2000,)),
    "classes, usual: 20,000 rows, 20 features, 5 × 4 domains": (20_000, 20, (5, 4), "log", 2),
    "classes, rows: 200,000": (200_000, 20, (5, 4), "log", 2),
    "classes, features: 200": (20_000, 200, (5, 4), "log", 2),
    "classes, domains: 2,000 of one factor": (20_000, 20, (2000,), "log", 2),
}


def _time_fit(task: Task, method: str) -> float:
    started = time.perf_counter()
    estimator_for(replace(task, curves=True), Recipe(method), seed=0).fit(task.frame, task.y)
    return time.perf_counter() - started


def _time_all_methods(task: Task) -> list[float]:
    return [_time_fit(task, method) for method in METHODS]


def measure_case(name: str) -> str:
    """Return the Markdown table row of the case ``name``."""
    use_one_thread()
    _time_all_methods(generate_task(200, 3, (2, 2), *CASES[name][3:]))  # warm-up
    task = generate_task(*CASES[name])
    added, seconds = measure_added_memory(partial(_time_all_methods, task))
    sizes = [f"{size / 2**20:,.0f} MB" for size in (task.frame.memory_usage().sum(), added)]
    return f"| {' | '.join([name, *sizes, *(f'{duration:.2f} s' for duration in seconds)])} |"


def main(names: Sequence[str]) -> None:
    """Run and print the cases whose names start with one of ``names``, or all if ``names`` is empty."""
    print(
        f"| Table | Its size | Memory added | {' | '.join(MULTI_DOMAIN_METHODS[method].name for method in METHODS)} |"
    )
    print("|---|" + "--:|" * (2 + len(METHODS)))
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for line in pool.map(measure_case, [name for name in CASES if name.startswith(tuple(names) or "")]):
            print(line, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
