import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import RobustScaler
from sklearn.utils.estimator_checks import estimator_checks_generator

from polydomain import METHODS, Cyclic, InputError, MultiDomainClassifier, MultiDomainRegressor, Smooth
from polydomain.estimators import build_fitted_estimator, estimator_for
from polydomain.evaluation.trial import Trial
from polydomain.methods import Recipe
from polydomain.tasks import Task
from support.multi_domain import FACTORS, KINDS, make_crossed_data, make_estimator, predict_scores

CHECKED_ESTIMATORS = [
    MultiDomainRegressor(),
    MultiDomainClassifier(),
    MultiDomainRegressor(method="mtfl", loss="poisson"),
    MultiDomainClassifier(method="tucker", loss="hinge", penalty=0.01),
]
INAPPLICABLE_CHECK = "check_sample_weight_equivalence_on_dense_data"
"""A weight is not a repetition of its row here: tuning depends on the row count."""


@pytest.mark.parametrize(
    ("estimator", "check"),
    [
        pytest.param(instance, check, id=f"{index}-{check.func.__name__}")
        for index, estimator in enumerate(CHECKED_ESTIMATORS)
        for instance, check in estimator_checks_generator(estimator)
        if check.func.__name__ != INAPPLICABLE_CHECK
    ],
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("method", [key for key in METHODS if key != "aggregation"])
@pytest.mark.parametrize("kind", KINDS)
def test_every_method_beats_aggregation_where_domains_differ(kind, method):
    X, y = make_crossed_data(kind, rows=1000)
    method_score, aggregation_score = (
        make_estimator(kind, key).fit(X[:300], y[:300]).score(X[300:], y[300:]) for key in (method, "aggregation")
    )
    assert method_score > aggregation_score + 0.02


@pytest.mark.parametrize("loss", ["hinge", "squared"])
@pytest.mark.parametrize("kind", ["binary", "multiclass"])
def test_margin_losses_classify_without_predict_proba(kind, loss):
    X, y = make_crossed_data(kind, rows=600)
    model = make_estimator(kind, loss=loss).fit(X[:400], y[:400])
    assert model.score(X[400:], y[400:]) > 0.8
    assert not hasattr(model, "predict_proba")


def test_factors_work_in_pipeline_grid_search_and_cross_val_predict():
    X, y = make_crossed_data()
    scaler = make_column_transformer(
        (RobustScaler(), ["x0", "x1"]), remainder="passthrough", verbose_feature_names_out=False
    )
    pipeline = make_pipeline(scaler.set_output(transform="pandas"), MultiDomainRegressor(FACTORS))
    search = GridSearchCV(pipeline, {"multidomainregressor__method": ["aggregation", "feda"]}, cv=3).fit(X, y)
    assert search.best_params_ == {"multidomainregressor__method": "feda"}
    assert r2_score(y, cross_val_predict(search.best_estimator_, X, y)) > 0.95


def test_array_input_accepts_factor_indices():
    X, y = make_crossed_data()
    expected = MultiDomainRegressor(FACTORS).fit(X, y).predict(X)
    np.testing.assert_allclose(MultiDomainRegressor([4, -1]).fit(X.to_numpy(), y).predict(X.to_numpy()), expected)


@pytest.mark.parametrize(("method", "parameters"), [("rmtl", {}), ("gomtl", {"penalty": 0.01}), ("tucker", {})])
def test_fit_is_reproducible_across_threads_and_pickling(method, parameters):
    X, y = make_crossed_data("multiclass", rows=120)
    model = make_estimator("multiclass", method, random_state=7, **parameters).fit(X, y)
    with ThreadPoolExecutor(3) as pool:
        others = list(pool.map(lambda _: clone(model).fit(X, y), range(3)))
    for other in [*others, pickle.loads(pickle.dumps(model))]:
        np.testing.assert_array_equal(other.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("kind", KINDS)
def test_weights_reproduce_scores(kind):
    X, y = make_crossed_data(kind)
    X = X.assign(x0=100 + 7 * X["x0"], colour=np.where(X["x1"] > 0, "red", "blue"))
    model = make_estimator(kind).fit(X, y)
    rows = X[(X["site"] == "north") & (X["shift"] == "night")]
    weights = model.weights({"shift": "night", "site": "north"})
    design = pd.get_dummies(rows.drop(columns=FACTORS), prefix_sep=": ").assign(intercept=1)
    scores = (design.astype(float) @ weights).to_numpy().squeeze()
    np.testing.assert_allclose(np.exp(scores) if kind == "counts" else scores, predict_scores(model, rows), atol=1e-9)
    pd.testing.assert_frame_equal(model.weights(z={"site: north": 1, "shift: night": 1, "shared": 1}), weights)
    pd.testing.assert_frame_equal(model.weights(z=model.descriptor_["north · night"].to_numpy()), weights)


def test_unseen_combination_is_predicted_zero_shot():
    X, y = make_crossed_data(rows=600)
    held_out_mask = (X["site"] == "south") & (X["shift"] == "night")
    zero_shot, direct = (
        make_estimator("regression", key).fit(X[~held_out_mask], y[~held_out_mask])
        for key in ("parametrised", "aggregation")
    )
    assert zero_shot.score(X[held_out_mask], y[held_out_mask]) > 0.9 > direct.score(X[held_out_mask], y[held_out_mask])


@pytest.mark.parametrize("basis", [Cyclic(12), Smooth(6)])
def test_basis_interpolates_weights_for_unseen_value(basis):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=600), "month": rng.choice([1, 2, 4, 5, 6, 7, 8, 9, 10, 11, 12], 600)})
    model = MultiDomainRegressor(["month"], bases={"month": basis}).fit(X, X["x"] * np.sin(X["month"] * np.pi / 6))
    assert model.weights(3).loc["x"].item() == pytest.approx(1, abs=0.1)


def test_edited_descriptor_attribute_is_valid_input():
    X, y = make_crossed_data()
    model = make_estimator("regression", "feda").fit(X, y)
    edited = make_estimator("regression", "feda", descriptor=model.descriptor_.drop("shared").iloc[:, ::-1]).fit(X, y)
    np.testing.assert_allclose(edited.predict(X), make_estimator("regression", "sdl").fit(X, y).predict(X))


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"factors": ["region"]}, "No column is named 'region'"),
        ({"factors": ["site", "site"]}, "listed twice"),
        ({"method": "magic"}, "Unknown method 'magic'.*sdl"),
        ({"loss": "hinge"}, "Unknown loss 'hinge'.*poisson"),
        ({"loss": "poisson"}, "needs counts"),
        ({"penalty": -1}, "penalty must be"),
        ({"penalty": float("nan")}, "penalty must be"),
        ({"folds": 1}, "folds must be"),
        ({"components": 0}, "components must be"),
        ({"rank": 0}, "rank must be"),
        ({"method": "tucker", "rank": (2, 2)}, r"rank must give positive integers for \(K_D, K_C, K_B\)"),
        ({"descriptor": "two-hot"}, "Unknown descriptor"),
        ({"descriptor": np.eye(6)}, "a DataFrame with a column per domain"),
        ({"descriptor": pd.DataFrame({"east · day": [1]})}, "no column for east · night"),
        ({"bases": {"site": Smooth()}}, "basis for 'site' needs numbers, but one level is 'east'"),
    ],
)
def test_invalid_parameter_raises_input_error(parameters, message):
    with pytest.raises(InputError, match=message):
        make_estimator("regression", **parameters).fit(*make_crossed_data())


def test_missing_column_and_feature_limit_errors_name_the_column():
    X, y = make_crossed_data()
    with pytest.raises(InputError, match=r"lacks columns.*'x1'"):
        make_estimator("regression").fit(X, y).predict(X.drop(columns="x1"))
    with pytest.raises(InputError, match="'id' alone has 20,001"):
        MultiDomainRegressor().fit(pd.DataFrame({"id": np.arange(20_001).astype(str)}), np.arange(20_001))


def test_methods_import_does_not_import_torch():
    code = "import sys, polydomain; assert polydomain.METHODS and 'torch' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(
    ("kind", "task_options", "recipe"),
    [
        ("regression", {"groups": np.arange(240) % 17, "folds": 3}, Recipe("learned")),
        ("counts", {"times": np.arange(240) // 3}, Recipe("rmtl")),
        ("multiclass", {"components": 2, "common_scale": True}, Recipe("tt", rank_grid=((1, 2), (2,)))),
        ("binary", {}, Recipe("dummies")),
        ("regression", {}, Recipe("learned", zero_shot=True)),
    ],
)
def test_estimator_reproduces_trial_fit_exactly(kind, task_options, recipe):
    X, y = make_crossed_data(kind)
    loss = {"regression": "squared", "counts": "poisson"}.get(kind, "log")
    trial = Trial.split(Task(X, y, tuple(FACTORS), loss == "log", loss, **task_options), 0.5, seed=3)
    trial = trial.hold_out_domains([("south", "night")]) if recipe.zero_shot else trial
    outcome = trial.run(recipe)
    task = trial.training.task
    scores = outcome.prediction_set.scores if task.classify else outcome.predictions
    for model in (
        clone(estimator_for(task, recipe, 3)).fit(task.frame, task.y, task.groups, task.times),
        build_fitted_estimator(trial.training, recipe),
        build_fitted_estimator(trial.training, recipe, outcome.model),
    ):
        np.testing.assert_array_equal(model.predict(trial.test.frame), outcome.predictions)
        np.testing.assert_array_equal(np.ravel(predict_scores(model, trial.test.frame)), np.ravel(scores))
