"""``learned`` by marginal likelihood, against closed forms, dense algebra and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from polydomain import MultiDomainClassifier, MultiDomainRegressor
from polydomain.methods import Recipe
from polydomain.tasks import Task
from polydomain.training.dispatch import fit_model
from polydomain.training.held_out_scores import compute_held_out_scores
from polydomain.training.training_set import TrainingSet
from support.mixed_model import expand_rows, make_store_data, solve_dense_ridge
from support.multi_domain import FACTORS, make_crossed_data, make_estimator


def test_variance_components_match_analysis_of_variance():
    X, y = make_store_data(store_count=200, rows_per_store=6, slope_std=0)
    posterior = MultiDomainRegressor(["store"]).fit(X[["store"]], y).model_.posterior
    table = y.reshape(200, 6)
    within = table.var(axis=1, ddof=1).mean()
    between = table.mean(axis=1).var(ddof=1) - within / 6  # in a balanced design, these are the REML estimates
    assert posterior.variances[0, -1] == pytest.approx(between / within, rel=0.03)
    assert posterior.dispersion[0] * y.var() == pytest.approx(within, rel=0.03)


@pytest.mark.parametrize("penalty", ["auto", 0.05])
def test_regression_is_ridge_on_expanded_features(penalty):
    X, y = make_crossed_data()
    estimator = MultiDomainRegressor(FACTORS, penalty=penalty).fit(X, y)
    assert penalty in ("auto", estimator.penalty_)
    expanded = expand_rows(estimator.model_, X)
    weights, _ = solve_dense_ridge(expanded, y - y.mean())
    np.testing.assert_allclose(estimator.predict(X), expanded @ weights + y.mean(), atol=1e-6)


def test_given_penalty_scales_the_variances_of_the_slopes():
    X, y = make_crossed_data()
    weak, strong = (MultiDomainRegressor(FACTORS, penalty=value).fit(X, y).model_.posterior for value in (0.1, 1.0))
    np.testing.assert_allclose(weak.variances[0, :4], 10 * strong.variances[0, :4])


@pytest.mark.parametrize("kind", ["binary", "multiclass"])
def test_classification_is_logistic_regression_on_expanded_features(kind):
    X, y = make_crossed_data(kind, noise=2)
    estimator = MultiDomainClassifier(FACTORS).fit(X, y)
    slopes_and_offsets = expand_rows(estimator.model_, X)[:, :-1]  # the last column is the unpenalised intercept
    reference = LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(slopes_and_offsets, y)
    np.testing.assert_allclose(estimator.predict_proba(X), reference.predict_proba(slopes_and_offsets), atol=1e-3)


@pytest.mark.parametrize("kind", ["regression", "counts", "binary"])
def test_scales_do_not_depend_on_the_seed(kind):
    X, y = make_crossed_data(kind)
    first, second = (make_estimator(kind, "learned", random_state=seed).fit(X, y) for seed in (0, 1))
    assert first.scales_ == second.scales_


def test_large_offsets_do_not_distort_slopes():
    X, y = make_store_data(rows_per_store=24, intercept_std=1e4, slope_std=5)
    errors = MultiDomainRegressor(["store"]).fit(X[::2], y[::2]).predict(X[1::2]) - y[1::2]
    assert errors.std() < 1.2


@pytest.mark.filterwarnings("ignore::polydomain.InputWarning", "ignore::polydomain.UndeterminedWarning")
def test_feature_constant_within_stores_keeps_its_effect_for_new_stores():
    X, y = make_store_data(store_count=40, intercept_std=1)
    X["area"] = np.random.default_rng(1).uniform(0, 10, 40)[X["store"]]
    y = y + 3 * X["area"].to_numpy()
    is_new = (X["store"] >= 30).to_numpy()
    errors = MultiDomainRegressor(["store"]).fit(X[~is_new], y[~is_new]).predict(X[is_new]) - y[is_new]
    assert np.sqrt(np.mean(errors**2)) < 1.3 * np.sqrt(1 + 0.5**2 + 1)  # the error of the true population model


@pytest.mark.parametrize("is_declared", [True, False])
def test_copies_of_rows_are_not_memorised(is_declared):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(120, 6))).add_prefix("x").assign(store=np.arange(120) % 20)
    copies = np.repeat(np.arange(120), 8)
    X, y = frame.iloc[copies], rng.normal(size=120)[copies]
    assert MultiDomainRegressor(["store"]).fit(X, y, groups=copies if is_declared else None).score(X, y) < 0.25


def test_held_out_scores_match_refits():
    X, y = make_store_data(store_count=5, rows_per_store=6)
    training = TrainingSet(Task(X, y, ("store",), False, "squared"), 0)
    model = fit_model(training, Recipe())
    expanded, targets = expand_rows(model, X), training.targets[:, 0]
    expected = [
        expanded[row] @ solve_dense_ridge(np.delete(expanded, row, axis=0), np.delete(targets, row))[0]
        for row in range(len(y))
    ]
    np.testing.assert_allclose(compute_held_out_scores(training, model)[:, 0], expected, atol=1e-6)
