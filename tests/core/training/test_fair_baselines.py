"""The baselines against their scikit-learn counterparts, on designs that handicap a careless objective."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeCV
from sklearn.metrics import log_loss, root_mean_squared_error

from polydomain import METHODS, MultiDomainClassifier, MultiDomainRegressor
from polydomain.evaluation.trial import Trial
from polydomain.methods import Recipe
from polydomain.tasks import Task

TEST_ROWS = 40


def make_trial(sizes, offset_std=0.0, slope_std=0.0, feature_std=0.0, classify=False, seed=0):
    """Return a trial with ``sizes`` training rows per site and noise 1. Each std is that of a site effect."""
    rng = np.random.default_rng(seed)
    site = np.repeat(np.arange(len(sizes)), np.add(sizes, TEST_ROWS))
    x = rng.normal(size=(len(site), 3))
    slopes = 1 + slope_std * rng.normal(size=(len(sizes), 3))
    y = (x * slopes[site]).sum(axis=1) + offset_std * rng.normal(size=len(sizes))[site] + rng.normal(size=len(site))
    frame = pd.DataFrame(x + feature_std * rng.normal(size=slopes.shape)[site]).add_prefix("x").assign(site=site)
    test_mask = frame.groupby("site").cumcount().to_numpy() < TEST_ROWS
    task = Task(frame, y > 0 if classify else y, ("site",), classify, "log" if classify else "squared")
    return Trial(task, ~test_mask, test_mask, seed)


def predict_with_scikit_learn(trial, method, estimator):
    """Fit ``estimator`` per site for "sdl", or else pooled, with site indicators for "dummies"."""
    frame, y = trial.task.frame, trial.task.y
    X = pd.get_dummies(frame, columns=["site"]) if method == "dummies" else frame.drop(columns="site")
    predictions = np.empty(len(y))
    for rows in frame.groupby(frame["site"] * (method == "sdl")).indices.values():
        train_rows = rows[trial.train_mask[rows]]
        estimator.fit(X.iloc[train_rows], y[train_rows])
        is_classifier = trial.task.classify
        predictions[rows] = (
            estimator.predict_proba(X.iloc[rows])[:, 1] if is_classifier else estimator.predict(X.iloc[rows])
        )
    return predictions[trial.test_mask]


@pytest.mark.parametrize("seed", range(10))
def test_regression_baselines_are_not_clearly_worse_than_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(12, rng.choice([13, 40, 300]), size=10)
    trial = make_trial(sizes, *rng.choice([0, 1, 100], size=3), seed=seed)
    for method in ("sdl", "aggregation", "dummies"):
        reference_error = min(
            root_mean_squared_error(trial.test.y, predict_with_scikit_learn(trial, method, estimator))
            for estimator in (LinearRegression(), RidgeCV())
        )
        assert trial.run(Recipe(method)).score.pooled < 1.05 * reference_error, method


@pytest.mark.parametrize("seed", range(4))
def test_classification_baselines_are_not_clearly_worse_than_scikit_learn(seed):
    trial = make_trial([50, 50, 60, 80, 200], seed % 2, slope_std=0.5, feature_std=10 * (seed // 2), classify=True)
    for method in ("sdl", "aggregation", "dummies"):
        model = MultiDomainClassifier(["site"], method, curves=False).fit(
            trial.training.task.frame, trial.training.task.y
        )
        reference = predict_with_scikit_learn(trial, method, LogisticRegression(solver="newton-cholesky"))
        loss = log_loss(trial.test.y, model.predict_proba(trial.test.frame))
        assert loss < 1.05 * log_loss(trial.test.y, reference), method


@pytest.mark.parametrize("method", [key for key in METHODS if key != "aggregation"])
def test_large_offsets_do_not_handicap_a_method(method):
    trial = make_trial([12] * 30, offset_std=100, slope_std=5)
    assert trial.run(Recipe(method, rank="full")).score.mean < 1.35  # least squares per site is expected to give 1.23


def test_large_offsets_do_not_handicap_hidden_layers():
    with_offsets, without_offsets = (
        make_trial([40] * 6, std, slope_std=2).run(Recipe("sdl", hidden=(8,))).score.mean for std in (100, 0)
    )
    assert with_offsets < 1.1 * without_offsets


def test_selected_penalty_reproduces_the_fit():
    task = make_trial([12] * 10, offset_std=0.5, slope_std=1).training.task
    model = MultiDomainRegressor(["site"], "feda", curves=False).fit(task.frame, task.y)
    expected = model.predict(task.frame)
    model.set_params(penalty=model.penalty_).fit(task.frame, task.y)
    np.testing.assert_allclose(model.predict(task.frame), expected, atol=1e-6)


@pytest.mark.parametrize("method", ["aggregation", "rmtl", "dummies", "learned"])
def test_small_domains_do_not_waste_the_large_ones(method):
    trial = make_trial([1000] * 3 + [2] * 30)
    reference = predict_with_scikit_learn(trial, "aggregation", LinearRegression())
    assert trial.run(Recipe(method)).score.pooled < 1.03 * root_mean_squared_error(trial.test.y, reference)


@pytest.mark.parametrize("method", ["sdl", "feda"])
def test_low_penalty_does_not_move_the_intercept_to_an_unseen_level(method):
    trial = make_trial([40] * 12, offset_std=5, slope_std=1, feature_std=100)
    frame = trial.task.frame
    is_holiday = (frame.index % 20 == 0) & (trial.test_mask | (frame["site"] > 0))  # site 0 trains on no holiday
    task = Task(frame.assign(holiday=is_holiday), trial.task.y, ("site",), False, "squared")
    outcome = Trial(task, trial.train_mask, trial.test_mask, 0).run(Recipe(method))
    assert outcome.score.per_domain["0",] < 3
