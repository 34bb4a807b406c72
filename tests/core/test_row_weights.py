"""``sample_weight`` and ``exposure``, against repeated rows and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.linear_model import LinearRegression, PoissonRegressor
from sklearn.model_selection import cross_val_predict

from polydomain import InputError, InputWarning, MultiDomainClassifier, MultiDomainRegressor, load_model, save_model
from polydomain.evaluation.trial import Trial
from polydomain.evaluation.trivial_baseline import run_trivial_baseline
from polydomain.tasks import Task
from support.multi_domain import make_crossed_data, make_estimator, predict_scores

METHOD_KEYS = ["sdl", "tt", "mtfl", "learned", "dummies", "boosting", "hybrid"]


@pytest.mark.filterwarnings("ignore:.*is blank")
@pytest.mark.parametrize("width", [3, 60], ids=["moments", "rows"])
def test_integer_weights_equal_repeated_rows(width):
    X, y = make_crossed_data(rows=120, width=width)
    X, y = X.assign(kind=np.arange(120) % 3).astype({"kind": str}), y + 1000 * (X["site"] == "east")
    X.loc[::7, "x0"] = np.nan
    weights = np.random.default_rng(0).integers(4, size=120)
    model = make_estimator("regression", "sdl", penalty=1e-3, curves=False)
    expected = model.fit(X.loc[X.index.repeat(weights)], y.repeat(weights)).predict(X)
    np.testing.assert_allclose(model.fit(X, y, sample_weight=weights).predict(X), expected, atol=1e-3)


def test_weighted_fit_is_weighted_least_squares():
    X, y = make_crossed_data()
    X, weights = X.filter(like="x"), np.random.default_rng(0).exponential(size=len(y))
    model = MultiDomainRegressor(method="aggregation", penalty=0, curves=False).fit(X, y, sample_weight=weights)
    np.testing.assert_allclose(model.predict(X), LinearRegression().fit(X, y, weights).predict(X), atol=1e-7)


@pytest.mark.parametrize("kind", ["regression", "multiclass"])
@pytest.mark.parametrize("method", ["feda", "learned"])
def test_rows_with_zero_weight_are_ignored(kind, method):
    X, y = make_crossed_data(kind, rows=120)
    is_used = (X["site"] != "south").to_numpy() & (np.arange(120) % 5 > 0)
    model = make_estimator(kind, method)
    expected = predict_scores(model.fit(X[is_used], y[is_used]), X[is_used])
    model.fit(X, y, sample_weight=7 * is_used)
    assert len(model.domains_) == 4
    np.testing.assert_allclose(predict_scores(model, X[is_used]), expected, atol=1e-4)


@pytest.mark.parametrize("parameters", [*({"method": key} for key in METHOD_KEYS), {"hidden": (4,)}], ids=str)
def test_every_method_follows_the_heavier_rows(parameters):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.uniform(-1, 1, 240), "site": np.arange(240) % 2})
    is_heavy = rng.random(240) < 0.5
    y = np.where(is_heavy, X["x"], -X["x"])
    model = MultiDomainRegressor(["site"], **parameters).fit(X, y, sample_weight=np.where(is_heavy, 100, 1))
    assert model.score(X, X["x"]) > 0.85


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -1, 1, 1], "negative in .*2"),
        ([1, 1, np.nan, np.inf], "missing"),
        ([1, 1], r"shape \(2,\), expected \(4,\)"),
        (list("abcd"), "must hold numbers"),
        ([0, 0, 0, 0], "zero"),
    ],
)
def test_invalid_weights_raise(weights, message):
    with pytest.raises(InputError, match=message):
        MultiDomainRegressor().fit(np.eye(4), np.arange(4), sample_weight=weights)


def test_weights_are_routed_through_cross_validation():
    X, y = np.zeros((20, 1)), np.arange(20) % 2
    with config_context(enable_metadata_routing=True):
        model = MultiDomainRegressor(method="aggregation").set_fit_request(sample_weight=True)
        np.testing.assert_allclose(cross_val_predict(model, X, y, cv=2, params={"sample_weight": 1 + 2 * y}), 0.75)


def make_claims(row_count=400, seed=0):
    """Return X with the exposure "years", the counts, and their expected values."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {"x": rng.normal(size=row_count), "site": np.arange(row_count) % 4, "years": rng.lognormal(2, 1, row_count)}
    )
    expected = (X["years"] * np.exp(0.3 * X["x"] + 0.3 * X["site"])).to_numpy()
    return X, rng.poisson(expected), expected


def test_exposure_is_a_weighted_poisson_rate():
    X, y, _ = make_claims()
    model = MultiDomainRegressor(method="aggregation", exposure="years", penalty=0, curves=False).fit(X, y)
    features = X[["x", "site"]]
    reference = PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-10).fit(features, y / X["years"], X["years"])
    np.testing.assert_allclose(model.predict(X), reference.predict(features) * X["years"], rtol=1e-4)
    assert list(model.weights().index) == ["x", "site", "intercept"]


@pytest.mark.parametrize("method", METHOD_KEYS)
def test_every_method_predicts_counts_from_exposure_after_saving(method, tmp_path):
    X, y, expected = make_claims()
    save_model(MultiDomainRegressor(["site"], method, exposure="years").fit(X, y), tmp_path / "model")
    model = load_model(tmp_path / "model")
    assert model.exposure == "years"
    assert np.median(np.abs(model.predict(X) / expected - 1)) < 0.1
    np.testing.assert_allclose(model.predict(X.assign(years=3 * X["years"])), 3 * model.predict(X))


def test_intervals_and_updates_allow_for_exposure():
    X, y, _ = make_claims()
    new_X, new_y, expected = make_claims(2000, seed=1)
    model = MultiDomainRegressor(["site"], exposure="years").fit(X, y)
    lower, upper = model.predict_interval(new_X).T
    is_covered = (lower <= new_y) & (new_y <= upper)
    for rows in (new_X["years"] < 4, new_X["years"] > 15):
        assert 0.84 < is_covered[rows].mean() < 0.96
    with pytest.warns(InputWarning, match="new level"):
        model.add_rows(new_X.assign(site=9), np.round(2 * new_X["years"] * np.exp(0.3 * new_X["x"])))
    assert model.predict(new_X.assign(site=9, x=0, years=10))[0] == pytest.approx(20, rel=0.03)
    np.testing.assert_allclose(model.predict(new_X), expected, rtol=0.2)


def test_trivial_baseline_predicts_the_domain_rate_times_exposure():
    X, y, _ = make_claims()
    trial = Trial.split(Task(X, y, ("site",), False, "poisson", exposure="years"), 0.5, 0)
    sums = X.assign(y=y)[trial.train_mask].groupby("site").sum()
    expected = trial.test.frame["site"].map(sums["y"] / sums["years"]) * trial.test.frame["years"]
    np.testing.assert_allclose(run_trivial_baseline(trial).predictions, expected)


def test_invalid_exposure_raises():
    X, y, _ = make_claims(40)
    cases = [
        (MultiDomainRegressor(exposure="years", loss="squared"), X, "loss='poisson'"),
        (MultiDomainClassifier(exposure="years"), X, "loss='poisson'"),
        (MultiDomainRegressor(exposure="days"), X, "No column is named 'days'"),
        (MultiDomainRegressor(["years"], exposure="years"), X, "both the exposure and a factor"),
        (MultiDomainRegressor(exposure="years"), X.assign(years=-1), "negative"),
        (MultiDomainRegressor(exposure="years"), X.assign(years=X["site"]), "exposure is 0, but the count is not"),
    ]
    for model, frame, message in cases:
        with pytest.raises(InputError, match=message):
            model.fit(frame, y)
    model = MultiDomainRegressor(method="aggregation", exposure="years").fit(X, y)
    with pytest.raises(InputError, match=r"lacks columns.*'years'"):
        model.predict(X.drop(columns="years"))
