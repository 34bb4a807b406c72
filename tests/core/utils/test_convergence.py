import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.exceptions import ConvergenceWarning

from polydomain import TwoViewModel
from polydomain.adaptation import classifiers as adaptation_classifiers
from polydomain.methods import METHODS
from polydomain.multiview import classifiers as multiview_classifiers
from polydomain.solvers import optimisers
from polydomain.solvers.hessian import Hessian
from polydomain.solvers.ridge import FINAL_CRITERIA
from polydomain.solvers.row_partition import RowPartition
from polydomain.training import fixed_effects, tensor
from polydomain.tuning import evidence
from polydomain.utils.convergence import Status
from support.adaptation import fit_and_score, make_blobs
from support.multi_domain import KINDS, make_crossed_data, make_estimator, predict_scores
from support.multiview import make_two_view_classification

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

CURVATURES = torch.tensor([1.0, 3.0, 10.0], dtype=torch.float64)
START = torch.ones(3, dtype=torch.float64)
MINIMISERS = {
    "lbfgs": lambda objective, steps: optimisers.minimise_lbfgs(objective, START, lambda _: START, 1e-9, steps),
    "proximal_gradient": lambda objective, steps: optimisers.minimise_proximal(
        objective, lambda _: 0.0, lambda x, _: x, START, lambda _: START, 1e-9, steps
    ),
    "rprop": lambda objective, steps: optimisers.minimise_rprop(lambda x: (*objective(x), x), START, 0.3, 1e-3, steps),
    "adam": lambda objective, steps: optimisers.minimise_adam(objective, START, 0.1, steps),
}


def evaluate_quadratic(x):
    return float(CURVATURES @ x.square()) / 2 + 1e-3, CURVATURES * x


@pytest.mark.parametrize("minimise", MINIMISERS.values(), ids=MINIMISERS)
def test_status_reports_why_the_minimiser_stopped(minimise):
    solution, status = minimise(evaluate_quadratic, 500)
    assert status is Status.CONVERGED
    assert solution.abs().max() < 0.1
    assert minimise(evaluate_quadratic, 2).status is Status.STEP_LIMIT
    assert minimise(lambda x: (math.nan, x * math.nan), 500).status is Status.NON_FINITE


def test_negligible_progress_at_step_limit_is_nearly_converged():
    curvatures = torch.logspace(0, 4, 100, dtype=torch.float64)
    ones = torch.ones_like(curvatures)

    def get_final_status(offset):
        def evaluate_objective(x):
            return float(curvatures @ x.square()) / 2 + offset, curvatures * x

        return optimisers.minimise_lbfgs(evaluate_objective, ones, lambda _: ones, 1e-14, 30).status

    assert get_final_status(1e7) is Status.NEARLY_CONVERGED
    assert get_final_status(0) is Status.STEP_LIMIT


def test_indefinite_preconditioner_reports_no_descent():
    assert optimisers.minimise_lbfgs(evaluate_quadratic, START, lambda _: -START, 1e-9, 10).status is Status.NO_DESCENT


def test_failed_cholesky_raises():
    indefinite = torch.tensor([[[0.0, 1.0], [1.0, 0.0]]])
    with pytest.raises(torch.linalg.LinAlgError, match="Cholesky"):
        Hessian(indefinite, RowPartition(torch.ones(1, 1)), torch.full((1, 2), 1e-3))


def test_failed_cholesky_falls_back_to_the_diagonal_preconditioner(monkeypatch):
    X, y = make_crossed_data()
    expected = make_estimator("regression", "feda", penalty=0.01).fit(X, y).predict(X)
    monkeypatch.setattr(torch.linalg, "cholesky_ex", lambda systems: (systems * math.nan, torch.ones(1)))
    np.testing.assert_allclose(
        make_estimator("regression", "feda", penalty=0.01).fit(X, y).predict(X), expected, atol=1e-4
    )


@pytest.mark.parametrize("method", ["feda", "learned", "mtfl", "dummies"])
def test_final_fit_at_step_limit_warns_once(method, monkeypatch):
    for module in (tensor, fixed_effects, evidence):
        monkeypatch.setattr(module, "FINAL_CRITERIA", replace(FINAL_CRITERIA, max_steps=1))
    with pytest.warns(ConvergenceWarning, match="step limit") as records:
        make_estimator("multiclass", method).fit(*make_crossed_data("multiclass"))
    assert len(records) == 1


def test_adaptation_fit_at_step_limit_warns_once(monkeypatch):
    monkeypatch.setattr(adaptation_classifiers, "_MAX_STEPS", 1)
    with pytest.warns(ConvergenceWarning, match="step limit") as records:
        fit_and_score(make_blobs(0, 60, np.eye(3)), make_blobs(1, 60, np.eye(3)), "source-only", penalty="auto")
    assert len(records) == 1


def test_two_view_fit_at_step_limit_warns_once(monkeypatch):
    monkeypatch.setattr(
        multiview_classifiers, "minimise_lbfgs", lambda *arguments: optimisers.minimise_lbfgs(*arguments[:-1], 1)
    )
    X, views, y = make_two_view_classification()
    with pytest.warns(ConvergenceWarning, match="step limit") as records:
        TwoViewModel(views, "svm-2k").fit(X, y)
    assert len(records) == 1


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("method", METHODS)
def test_ordinary_fit_does_not_warn(kind, method):
    X, y = make_crossed_data(kind)
    assert np.isfinite(predict_scores(make_estimator(kind, method).fit(X, y), X)).all()
