"""Estimate the false positive rate and the power of the paired confidence interval.

    python benchmarks/verdicts.py [--worlds 450]

--worlds is the number of independent samples for a false positive rate; power is estimated from a third as many. Under
the null hypothesis, two factors have equal effects, so a model that uses only the first has the same expected score as
one that uses only the second. The splits, scores and intervals are polydomain's. The two models are ridge regressions
in closed form, because the engine's overhead per fit would make the run several times longer.
"""

import argparse
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import stats

from polydomain.evaluation.confidence_intervals import CONFIDENCE, compute_difference
from polydomain.evaluation.metrics import PredictionSet
from polydomain.evaluation.summaries import Summary
from polydomain.evaluation.trial import Trial
from polydomain.preprocessing.duplicates import find_duplicate_groups
from polydomain.tasks import Task

REPEATS = 10
PENALTY = 0.1
EQUAL_STRENGTHS = (0.5, 0.5)
UNEQUAL_STRENGTHS = (0.7, 0.4)


@dataclass(frozen=True)
class Design:
    """A population of tables and their split. The rows of a cluster, a person or a day, share random effects."""

    name: str
    split: str = "rows"
    train_fraction: float = 0.5
    classify: bool = False
    cluster_count: int = 600
    cluster_size: int = 1
    autocorrelation: float | None = None
    """If set, the clusters are consecutive days, and their effects have this lag-1 autocorrelation."""
    copy_count: int = 1
    null_strengths: tuple[float, float] = EQUAL_STRENGTHS


DESIGNS = [
    *(Design("Independent rows", train_fraction=train_fraction) for train_fraction in (0.1, 0.5, 0.8)),
    *(Design("Two classes", train_fraction=train_fraction, classify=True) for train_fraction in (0.1, 0.5)),
    Design("No factor matters", null_strengths=(0.0, 0.0)),
    Design("60 people of 10 rows", "groups", cluster_count=60, cluster_size=10),
    Design("200 rows, each three times", cluster_count=200, copy_count=3),
    *(
        Design(name, split, cluster_count=40, cluster_size=30, autocorrelation=autocorrelation)
        for name, autocorrelation in (("40 independent days", 0.0), ("40 days, autocorrelation 0.7", 0.7))
        for split in ("time", "days", "rows")
    ),
]


def sample_task(design: Design, strengths: tuple[float, float], seed: int) -> Task:
    """Sample a table in which the factors "a" and "b" each change one coefficient, by ``strengths`` on average."""
    rng = np.random.default_rng(seed)
    row_count = design.cluster_count * design.cluster_size
    clusters = np.arange(row_count) // design.cluster_size
    a, b = rng.integers(2, size=(2, row_count))
    x = rng.normal(size=(row_count, 6))
    effects = 0.3 * rng.normal(size=(row_count, 2))  # row i is the random effect of cluster i on both strengths
    if autocorrelation := design.autocorrelation:
        for day in range(1, design.cluster_count):
            effects[day] = autocorrelation * effects[day - 1] + (1 - autocorrelation**2) ** 0.5 * effects[day]
    y = x[:, 0] + (strengths[0] + effects[clusters, 0]) * (2 * a - 1) * x[:, 1]
    y += (strengths[1] + effects[clusters, 1]) * (2 * b - 1) * x[:, 2] + rng.normal(size=row_count)
    task = Task(
        pd.DataFrame(x).assign(a=a, b=b),
        y > 0 if design.classify else y,
        ("a", "b"),
        design.classify,
        "log" if design.classify else "squared",
        groups=clusters if design.split in ("groups", "days") else None,
        times=clusters if design.split == "time" else None,
        periods=None if design.autocorrelation is None else clusters,
    )
    if design.copy_count > 1:
        task = task.subset(np.tile(np.arange(row_count), design.copy_count))
        task = replace(task, groups=find_duplicate_groups(task.frame.assign(y=task.y)))
    return task


def score_ridge_model(task: Task, trials: list[Trial], factor: str) -> Summary:
    """Fit a ridge model with shared weights and weights for the sign of ``factor`` in each trial, and score it."""
    features = np.column_stack([task.frame.drop(columns=list(task.factors)), np.ones(len(task.y))])
    X = np.hstack([features, features * (2 * task.frame[factor].to_numpy()[:, None] - 1)])
    targets = 2.0 * task.y - 1 if task.classify else task.y
    scores = []
    for trial in trials:
        X_train = X[trial.train_mask]
        gram = X_train.T @ X_train + PENALTY * len(X_train) * np.eye(X.shape[1])
        outputs = X[trial.test_mask] @ np.linalg.solve(gram, X_train.T @ targets[trial.train_mask])
        predictions = PredictionSet(trial.test.y, outputs > 0 if task.classify else outputs, outputs[:, None])
        scores.append(trial.score_predictions(predictions, "error" if task.classify else "rmse"))
    return Summary(scores)


def run_significance_tests(task: Task, train_fraction: float) -> list[bool]:
    """Return whether polydomain's interval, a paired t test and Nadeau and Bengio's test each find a difference."""
    trials = [Trial.split(task, train_fraction, seed) for seed in range(REPEATS)]
    first, second = (score_ridge_model(task, trials, factor) for factor in ("a", "b"))
    differences = np.subtract(first.means, second.means)
    scaled_std = stats.t.ppf((1 + CONFIDENCE) / 2, REPEATS - 1) * differences.std(ddof=1)
    margins = [scaled_std * (1 / REPEATS + overlap) ** 0.5 for overlap in (0, (1 - train_fraction) / train_fraction)]
    return [
        compute_difference(first, second, train_fraction).is_significant,
        *(abs(differences.mean()) > margin for margin in margins),
    ]


def compute_rejection_rates(
    design: Design, strengths: tuple[float, float], table_count: int, job_count: int = 1
) -> np.ndarray:
    """Return the fraction of ``table_count`` tables in which each of ``run_significance_tests`` finds a difference."""
    tasks = (sample_task(design, strengths, seed) for seed in range(table_count))
    return np.mean(
        Parallel(job_count)(delayed(run_significance_tests)(task, design.train_fraction) for task in tasks), axis=0
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--worlds", type=int, default=450)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    print("| Design | Split | Share | False winners | Power | Plain paired t | Nadeau and Bengio | Their power |")
    print("|---" * 3 + "|--:" * 5 + "|")
    for design in DESIGNS:
        false_rates = compute_rejection_rates(design, design.null_strengths, options.worlds, options.jobs)
        power_cells = ["", "", ""]
        if design.null_strengths == EQUAL_STRENGTHS:
            powers = compute_rejection_rates(design, UNEQUAL_STRENGTHS, -(-options.worlds // 3), options.jobs)
            power_cells = [f"{power:.0%}" for power in powers]
        false_cells = [f"{rate:.1%}" for rate in false_rates]
        cells = [design.name, design.split, f"{design.train_fraction:.0%}", false_cells[0], power_cells[0]]
        print("|", " | ".join([*cells, *false_cells[1:], power_cells[2]]), "|", flush=True)


if __name__ == "__main__":
    main()
