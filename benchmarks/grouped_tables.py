"""Test error and fit time of ``learned``, ``hybrid`` and ``boosting`` against peers, on real grouped tables.

python benchmarks/grouped_tables.py [--tables NAME ...] [--methods KEY ...] [--peers NAME ...] [--train-rows N]

The peers need ``pip install lightgbm``, and ``Rscript`` with mgcv and lme4; by default the installed ones run. The
error is the pooled RMSE or log loss. Every fit has one thread, and its time includes its tuning.
"""

import argparse
import shutil
import subprocess
import sys
import time
from importlib.util import find_spec

import numpy as np
import pandas as pd
from scipy.special import log_softmax

from peers_grouped import R_PEERS, run_lightgbm, run_r_peer
from polydomain import Recipe, estimator_for
from polydomain.preprocessing.splits import sample_train_mask
from polydomain.tasks import Task
from polydomain_pages.execution.job import use_one_thread
from r_tables import TABLES, load_task

METHODS = ("learned", "hybrid", "boosting")
PEERS = ("lightgbm", *R_PEERS)
SPEED_PEERS = ("lightgbm", "bam")


def run_model(name: str, train: Task, test_frame: pd.DataFrame, seed: int) -> tuple[float, np.ndarray] | None:
    """Return the seconds of fitting the method or peer ``name`` and its test scores; None if it does not apply."""
    if name == "lightgbm":
        return run_lightgbm(train, test_frame, seed)
    if name in R_PEERS:
        return run_r_peer(name, train, test_frame)
    started = time.perf_counter()
    estimator = estimator_for(train, Recipe(name), seed).fit(train.frame, train.y)
    seconds = time.perf_counter() - started
    scored = estimator.score_rows(test_frame)
    return seconds, scored.scores if train.classify else scored.predictions


def compute_error(test: Task, scores: np.ndarray) -> float:
    """Return the RMSE of the predictions ``scores``, or the log loss of the log odds ``scores``."""
    if not test.classify:
        return float(np.sqrt(np.mean(np.square(scores - test.y))))
    scores = scores.reshape(len(scores), -1)
    log_probabilities = log_softmax(np.hstack([0 * scores, scores]) if scores.shape[1] == 1 else scores, axis=1)
    return float(-log_probabilities[np.arange(len(scores)), test.class_codes].mean())


def measure_table(table_name: str, names: list[str], train_rows: int, seed: int) -> list[dict[str, object]]:
    """Return a record for each model in ``names``, on one split that trains on at most half of each domain."""
    task = load_task(TABLES[table_name])
    train_mask = sample_train_mask(task, min(0.5, train_rows / len(task.y)), seed)
    train, test = task.subset(train_mask), task.subset(~train_mask)
    records: list[dict[str, object]] = []
    for name in names:
        try:
            result = run_model(name, train, test.frame, seed)
        except subprocess.SubprocessError as error:
            print(f"{name} failed on {table_name}: {error}", file=sys.stderr)
            continue
        if result:
            key = {"table": table_name, "rows": len(train.y), "model": name}
            records.append(key | {"seconds": result[0], "error": compute_error(test, result[1])})
    return records


def print_ratios(title: str, values: pd.DataFrame, peers: list[str]) -> None:
    """Print each column of ``values`` over the lowest of the columns ``peers``, with the mean and maximum."""
    ratios = values.div(values[peers].min(axis=1), axis=0)
    summary = pd.DataFrame({"geometric mean": np.exp(np.log(ratios).mean()), "maximum": ratios.max()}).T
    table = pd.concat([ratios.droplevel("rows"), summary])
    print(f"\n{title}\n{table.to_string(float_format='{:.3f}'.format, na_rep='')}")


def main() -> None:
    installed_peers = [*(PEERS[:1] if find_spec("lightgbm") else ()), *(R_PEERS if shutil.which("Rscript") else ())]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=installed_peers)
    parser.add_argument("--train-rows", type=int, default=3000, help="the most training rows (default 3000)")
    parser.add_argument("--seeds", type=int, default=2, help="the number of splits (default 2)")
    options = parser.parse_args()
    names = [*options.methods, *options.peers]
    use_one_thread()
    measure_table("sleepstudy", [name for name in names if name not in R_PEERS], 100, 0)  # to import before timing
    records = pd.DataFrame(
        record
        for table_name in options.tables
        for seed in range(options.seeds)
        for record in measure_table(table_name, names, options.train_rows, seed)
    )
    errors, seconds = (
        records.pivot_table(column, ["table", "rows"], "model").reindex(columns=names)
        for column in ("error", "seconds")
    )
    print(f"Test error\n{errors.to_string(float_format='{:.4g}'.format, na_rep='')}")
    print(f"\nFit seconds\n{seconds.to_string(float_format='{:.2f}'.format, na_rep='')}")
    if options.peers:
        print_ratios("Error over the best peer's", errors, options.peers)
    if speed_peers := [name for name in options.peers if name in SPEED_PEERS]:
        print_ratios(f"Fit time over the fastest of {', '.join(speed_peers)}", seconds, speed_peers)


if __name__ == "__main__":
    main()
