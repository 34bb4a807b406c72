"""Compare the engine with scikit-learn and tensorly-torch, on one thread, from the DataFrame to the fitted model.

    python benchmarks/peers.py [NAME ...]

Each NAME selects the benchmarks with that prefix, such as "squared" or "log/office". Both libraries get the same
training rows and minimise the same objective. The peer runs in every viable configuration, and the table shows the
fastest one that ends within 1% of polydomain's objective.
"""

import math
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import MultiTaskLasso
from sklearn.preprocessing import scale

from measures import time_functions
from peers_linear import ExpandedProblem, SolverConfig, generate_solver_configs
from peers_tensor import LEARNING_RATES, MAX_STEPS, iterate_adam_steps
from polydomain import MultiDomainRegressor
from polydomain.descriptors.matrix import Matrix
from polydomain.estimators import estimator_for
from polydomain.evaluation.metrics import PredictionSet
from polydomain.evaluation.trial import Outcome, Trial
from polydomain.evaluation.zero_shot import run_zero_shot
from polydomain.methods import Recipe
from polydomain.models.tensor import TensorModel
from polydomain.preprocessing.splits import assign_folds
from polydomain.tasks import Task
from polydomain.training.tensor import fit_tensor_model
from polydomain.training.training_set import MIN_VALIDATION_ROWS
from polydomain_datasets.catalogue import CATALOGUE
from polydomain_pages.execution.job import use_one_thread
from tables import generate_task

OBJECTIVE_TOLERANCE_RATIO = 1.01


@dataclass(frozen=True)
class Measurement:
    """One library's result. ``objective`` is NaN where each library selects its own penalty."""

    milliseconds: float
    objective: float
    error: float
    configuration: str = ""


Comparison = tuple[Measurement, Measurement]
"""(polydomain, peer)."""


def select_fastest[T](
    candidates: Iterable[T], run: Callable[[T], Any], objective: Callable[[Any], float], reference_objective: float
) -> T:
    """Return the fastest candidate whose objective is within tolerance of ``reference_objective``.

    If there is none, return the candidate with the lowest objective.
    """
    results = {}
    for candidate in candidates:
        started = time.perf_counter()
        with suppress(TypeError):  # Ridge raises it if a sparse system is singular in float32
            result = run(candidate)
            results[candidate] = time.perf_counter() - started, objective(result)
    return min(
        results,
        key=lambda candidate: (
            max(results[candidate][1], OBJECTIVE_TOLERANCE_RATIO * reference_objective),
            results[candidate][0],
        ),
    )


def fit_estimator(task: Task, recipe: Recipe) -> TensorModel:
    """Fit ``recipe`` through the public estimator, and return its model."""
    return estimator_for(task, recipe, seed=0).fit(task.frame, task.y).model_  # type: ignore[return-value]


def compute_test_error(trial: Trial, model: TensorModel, tensor: np.ndarray) -> float:
    """Return the default test score of ``model`` with its generator replaced by ``tensor``."""
    model = replace(model, tensor=tensor)
    scores = model.compute_scores(model.features.encode(trial.test.frame), *trial.test.domains)
    return Outcome(trial, model, PredictionSet(trial.test.y, model.target.predict(scores), scores)).score.mean


def fix_penalty(trial: Trial, recipe: Recipe) -> Recipe:
    """Return ``recipe`` with the penalty that cross-validation selects."""
    return replace(recipe, penalty=fit_tensor_model(trial.training, recipe).settings.penalty)


def select_solver_config(task: Task, model: TensorModel) -> SolverConfig:
    """Return the configuration in which scikit-learn solves the problem of ``model`` fastest."""
    problem = ExpandedProblem(task, model)
    configs = generate_solver_configs(problem.training, problem.Z)
    return select_fastest(configs, problem.fit, problem.compute_objective, problem.compute_objective(model.tensor))


def _build_measurement(
    trial: Trial, model: TensorModel, milliseconds: float, tensor: np.ndarray, config: object = ""
) -> Measurement:
    objective = ExpandedProblem(trial.training.task, model).compute_objective(tensor)
    return Measurement(milliseconds, objective, compute_test_error(trial, model, tensor), str(config))


def compare_single_fit(trial: Trial, method: str) -> Comparison:
    """Time one convex fit at a fixed penalty."""
    task = trial.training.task
    recipe = fix_penalty(trial, Recipe(method, rank="full"))
    config = select_solver_config(task, model := fit_estimator(task, recipe))
    (milliseconds, _), peer_result = time_functions(
        lambda: fit_estimator(task, recipe),
        lambda: ExpandedProblem(replace(task), model).fit(config),  # a copy of the task has nothing cached
    )
    return (
        _build_measurement(trial, model, milliseconds, model.tensor),
        _build_measurement(trial, model, *peer_result, config),
    )


def compare_refit(trial: Trial, method: str) -> Comparison:
    """Time the fit after one cell of Z has changed. Both libraries reuse their encoded rows."""
    recipe = fix_penalty(trial, Recipe(method, rank="full"))
    before = fit_tensor_model(trial.training, recipe)
    cells = before.descriptor(before.domains)
    cells[0, -1] = 0.5
    edited = replace(recipe, descriptor=Matrix.of(before.descriptor.rows, before.domains, cells))
    model = fit_tensor_model(trial.training, edited)
    config = select_solver_config(trial.training.task, model)
    problem = ExpandedProblem(trial.training.task, model)
    (milliseconds, _), peer_result = time_functions(
        lambda: fit_tensor_model(trial.training, edited), lambda: problem.fit(config)
    )
    return (
        _build_measurement(trial, model, milliseconds, model.tensor),
        _build_measurement(trial, model, *peer_result, config),
    )


def _run_grid_search(task: Task, model: TensorModel, config: SolverConfig) -> np.ndarray:
    """Run GridSearchCV with the penalties and folds of ``model``, and return the generator."""
    folds = assign_folds(task, seed=0)
    fold_count = task.folds if task.loss == "squared" else math.ceil(MIN_VALIDATION_ROWS * task.folds / len(folds))
    splits = [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in range(task.folds)[:fold_count]]
    return ExpandedProblem(task, model).search_penalties(
        config, [hyperparameters.penalty for hyperparameters in model.trials], splits
    )


def compare_selection(trial: Trial, method: str) -> Comparison:
    """Time a fit with every hyperparameter set to "auto"."""
    task = trial.training.task
    config = select_solver_config(task, model := fit_estimator(task, Recipe(method)))
    (milliseconds, _), (peer_milliseconds, tensor) = time_functions(
        lambda: fit_estimator(task, Recipe(method)), lambda: _run_grid_search(replace(task), model, config)
    )
    return (
        Measurement(milliseconds, math.nan, compute_test_error(trial, model, model.tensor)),
        Measurement(
            peer_milliseconds,
            math.nan,
            compute_test_error(trial, model, tensor),
            f"{len(model.trials)} penalties; {config}",
        ),
    )


def compare_leave_one_out(trial: Trial, recipe: Recipe, step: int) -> Comparison:
    """Hold out and predict every ``step``-th domain in turn. Times are per domain."""
    domains = trial.task.domains[1][::step]

    def run_polydomain() -> list[Outcome]:
        uncached_trial = Trial(replace(trial.task), trial.train_mask, trial.test_mask, trial.seed)
        return [run_zero_shot(uncached_trial, recipe, [domain]) for domain in domains]

    def run_peer(outcome: Outcome) -> float:
        held_out_trial = Trial(trial.task, outcome.trial.train_mask, outcome.trial.test_mask, trial.seed)
        model = outcome.model
        assert isinstance(model, TensorModel)
        task = trial.task.subset(held_out_trial.train_mask)
        return compute_test_error(
            held_out_trial,
            model,
            _run_grid_search(task, model, config) if model.trials else ExpandedProblem(task, model).fit(config),
        )

    outcomes = run_polydomain()
    config = select_solver_config(outcomes[0].trial.training.task, outcomes[0].model)  # type: ignore[arg-type]
    (milliseconds, _), (peer_milliseconds, errors) = time_functions(
        run_polydomain, lambda: list(map(run_peer, outcomes))
    )
    return (
        Measurement(
            milliseconds / len(domains), math.nan, float(np.mean([outcome.score.mean for outcome in outcomes]))
        ),
        Measurement(peer_milliseconds / len(domains), math.nan, float(np.mean(errors)), str(config)),
    )


def compare_tensor_network(trial: Trial, method: str, rank: Any) -> Comparison:
    """Time a factorised fit at a fixed rank and penalty.

    Adam uses its best learning rate, and stops once it is within tolerance of polydomain's objective.
    """
    task = trial.training.task
    recipe = Recipe(method, penalty=fix_penalty(trial, Recipe("feda")).penalty, rank=rank)
    model = fit_estimator(task, recipe)
    reference_objective = ExpandedProblem(task, model).compute_objective(model.tensor)

    def train_peer(rate: float) -> tuple[float, np.ndarray, int]:
        steps = islice(iterate_adam_steps(ExpandedProblem(replace(task), model), model, rate), MAX_STEPS)
        for count, (value, tensor) in enumerate(steps, start=1):
            if value <= OBJECTIVE_TOLERANCE_RATIO * reference_objective or count == MAX_STEPS:
                return value, tensor.double().numpy(), count
        raise AssertionError

    rate = select_fastest(LEARNING_RATES, train_peer, lambda result: result[0], reference_objective)
    (milliseconds, _), (peer_milliseconds, (_, tensor, steps)) = time_functions(
        lambda: fit_estimator(task, recipe), lambda: train_peer(rate)
    )
    config = f"{steps} steps at rate {rate}"
    return (
        _build_measurement(trial, model, milliseconds, model.tensor),
        _build_measurement(trial, model, peer_milliseconds, tensor, config),
    )


def compare_multi_task_lasso(row_count: int, feature_count: int, target_count: int) -> Comparison:
    """Time MTFL against ``MultiTaskLasso`` on targets that share their rows. One feature in ten is informative."""
    rng = np.random.default_rng(0)
    X = generate_task(2 * row_count, feature_count, (1,)).frame.iloc[:, :feature_count]
    Y = X.to_numpy()[:, ::10] @ rng.normal(size=(len(X.columns[::10]), target_count))
    Y = rng.normal(Y / Y.std())
    train = X[:row_count]
    test = X[row_count:]
    y, y_test = np.split(Y, 2)
    penalty = MultiDomainRegressor(method="mtfl").fit(train, y).penalty_

    def build_measurement(milliseconds: float, W: np.ndarray, config: str = "") -> Measurement:
        objective = (
            np.square(scale(train) @ W.T - scale(y)).sum() / (2 * row_count) + penalty * np.hypot.reduce(W).sum()
        )
        predictions = ((test - train.mean()) / train.std(ddof=0)).to_numpy() @ W.T * y.std(axis=0) + y.mean(axis=0)
        return Measurement(milliseconds, objective, np.sqrt(np.square(predictions - y_test).mean()), config)

    def fit_lasso(dtype: str) -> np.ndarray:
        inputs, outputs = (pd.DataFrame(values).to_numpy(dtype) for values in (train, y))
        inputs, outputs = ((values - values.mean(axis=0)) / values.std(axis=0) for values in (inputs, outputs))
        return MultiTaskLasso(penalty, fit_intercept=False, copy_X=False).fit(inputs, outputs).coef_

    def fit_mtfl() -> np.ndarray:
        return MultiDomainRegressor(method="mtfl", penalty=penalty).fit(train, y).components_["W"][0]

    dtype = select_fastest(
        ("float32", "float64"),
        fit_lasso,
        lambda W: build_measurement(0, W).objective,
        build_measurement(0, fit_mtfl()).objective,
    )
    result, peer_result = time_functions(fit_mtfl, lambda: fit_lasso(dtype))
    return build_measurement(*result), build_measurement(*peer_result, f"dense {dtype}")


def defer_catalogue_split(key: str, train_fraction: float = 0.5, **task_options: Any) -> Callable[[], Trial]:
    """Return a function that loads and splits the dataset ``key``."""
    return lambda: Trial.split(CATALOGUE[key].task(**task_options), train_fraction, seed=0)


def defer_generated_split(train_row_count: int, *shape: Any) -> Callable[[], Trial]:
    """Return a function that generates and splits a task. ``shape`` holds further arguments of ``generate_task``."""
    return lambda: Trial.split(generate_task(train_row_count * 5 // 4, *shape), 0.8, seed=0)


def defer_comparison(
    load_trial: Callable[[], Trial], compare: Callable[..., Comparison], *arguments: Any
) -> Callable[[], Comparison]:
    """Return a function that runs ``compare``, so that only the selected benchmarks load their data."""
    return lambda: compare(load_trial(), *arguments)


_FLIGHTS = defer_catalogue_split("flights", 0.9)
_OFFICE = defer_catalogue_split("office-caltech")
_SCHOOL = defer_catalogue_split("school")

BENCHMARKS: dict[str, Callable[[], Comparison]] = {
    "squared/flights, FEDA": defer_comparison(_FLIGHTS, compare_single_fit, "feda"),
    "squared/flights, parametrised": defer_comparison(_FLIGHTS, compare_single_fit, "parametrised"),
    "squared/tall: 200,000 × 30, 6 × 4 domains": defer_comparison(
        defer_generated_split(200_000, 30, (6, 4)), compare_single_fit, "parametrised"
    ),
    "squared/few domains: 200,000 × 20, 3 domains": defer_comparison(
        defer_generated_split(200_000, 20, (3,)), compare_single_fit, "feda"
    ),
    "squared/many domains: 100,000 × 10, 1,000 domains": defer_comparison(
        defer_generated_split(100_000, 10, (1000,)), compare_single_fit, "feda"
    ),
    "edit/flights, FEDA": defer_comparison(_FLIGHTS, compare_refit, "feda"),
    "edit/flights, parametrised": defer_comparison(_FLIGHTS, compare_refit, "parametrised"),
    "log/office-caltech, FEDA": defer_comparison(_OFFICE, compare_single_fit, "feda"),
    "log/flights, FEDA": defer_comparison(defer_catalogue_split("flights", target="late"), compare_single_fit, "feda"),
    "log/wide: 500 × 5,000, 4 domains": defer_comparison(
        defer_generated_split(500, 5000, (4,), "log", 2), compare_single_fit, "feda"
    ),
    "log/many classes: 10,000 × 50, 40 classes": defer_comparison(
        defer_generated_split(10_000, 50, (5,), "log", 40), compare_single_fit, "feda"
    ),
    "log/many domains: 50,000 × 10, 500 domains": defer_comparison(
        defer_generated_split(50_000, 10, (500,), "log", 2), compare_single_fit, "feda"
    ),
    "hinge/junction, parametrised": defer_comparison(
        defer_catalogue_split("junction"), compare_single_fit, "parametrised"
    ),
    "hinge/tall: 50,000 × 20, 12 domains": defer_comparison(
        defer_generated_split(50_000, 20, (12,), "hinge", 2), compare_single_fit, "feda"
    ),
    "poisson/bike, parametrised": defer_comparison(
        defer_catalogue_split("bike", 0.9), compare_single_fit, "parametrised"
    ),
    "poisson/tall: 100,000 × 20, 12 domains": defer_comparison(
        defer_generated_split(100_000, 20, (12,), "poisson"), compare_single_fit, "feda"
    ),
    "tensor/CP, K = 20": defer_comparison(_OFFICE, compare_tensor_network, "cp", 20),
    "tensor/Tucker, ranks 18, 9, 2": defer_comparison(_OFFICE, compare_tensor_network, "tucker", (18, 9, 2)),
    "tensor/TT, ranks 18, 2": defer_comparison(_OFFICE, compare_tensor_network, "tt", (18, 2)),
    "mtfl/tall: 20,000 × 100, 20 targets": partial(compare_multi_task_lasso, 20_000, 100, 20),
    "mtfl/wide: 300 × 2,000, 20 targets": partial(compare_multi_task_lasso, 300, 2000, 20),
    "tuned/bike": defer_comparison(defer_catalogue_split("bike"), compare_selection, "feda"),
    "tuned/flights": defer_comparison(defer_catalogue_split("flights", 0.2), compare_selection, "feda"),
    "tuned/office-caltech": defer_comparison(_OFFICE, compare_selection, "feda"),
    "tuned/school": defer_comparison(_SCHOOL, compare_selection, "feda"),
    "held-out/school, tuned": defer_comparison(_SCHOOL, compare_leave_one_out, Recipe("feda"), 28),
    "held-out/school, FEDA at a given penalty": defer_comparison(
        _SCHOOL, compare_leave_one_out, Recipe("feda", penalty=1.0), 2
    ),
}
"""The benchmarks, by the name that the table shows."""


def main(names: Sequence[str]) -> None:
    """Run and print the benchmarks whose names start with one of ``names``, or all if ``names`` is empty."""
    use_one_thread()
    warnings.simplefilter("ignore")  # the objectives in the table show whether the peer converged
    print("| Work | Ours, ms | Peer, ms | Speed-up | Objectives | Test errors | Peer's configuration |")
    print("|---|--:|--:|--:|---|---|---|")
    for name, compare in BENCHMARKS.items():
        if name.startswith(tuple(names) or ""):
            candidate, peer = compare()
            speedup = peer.milliseconds / candidate.milliseconds
            times = f"{candidate.milliseconds:,.1f} | {peer.milliseconds:,.0f} | {speedup:.1f}×"
            objectives = "" if math.isnan(candidate.objective) else f"{candidate.objective:.6f}, {peer.objective:.6f}"
            errors = f"{candidate.error:#.4g}, {peer.error:#.4g}"
            print(f"| {name} | {times} | {objectives} | {errors} | {peer.configuration} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
