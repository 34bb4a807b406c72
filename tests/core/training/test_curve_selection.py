"""Spline features, and their selection."""

import numpy as np
import pandas as pd
import pytest

from polydomain import MultiDomainRegressor
from polydomain.preprocessing.curves import Curve
from support.mixed_model import make_store_data

pytestmark = pytest.mark.filterwarnings("ignore::polydomain.InputWarning")


@pytest.mark.parametrize("seed", range(4))
def test_splines_are_orthogonal_to_lines_and_constant_beyond_the_range(seed):
    values = np.round(1e6 * seed + np.random.default_rng(seed).lognormal(0, 1 + seed, 300), seed)
    curve = Curve.from_values(0, values)
    basis = curve.evaluate_basis(values)
    columns = np.column_stack([np.ones(300), (values - values.mean()) / values.std(), basis])
    gram = columns.T @ columns / 300
    np.testing.assert_allclose(gram, np.diag(gram.diagonal()), atol=1e-6)
    assert gram.trace() == pytest.approx(3)
    beyond = curve.evaluate_basis(np.array([values.min() - 5, values.max() + 5]))
    np.testing.assert_array_equal(beyond, basis[[values.argmin(), values.argmax()]])


@pytest.mark.parametrize("method", ["learned", "sdl", "aggregation", "dummies", "parametrised"])
def test_every_method_gets_the_curve_unless_curves_is_false(method):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"store": np.arange(1200) % 3, "x": rng.uniform(-2, 2, 1200), "flag": rng.integers(2, size=1200)})
    mean = 3 * np.cos(2 * X["x"].to_numpy()) + X["flag"].to_numpy()
    y = mean + rng.normal(size=1200)
    curved, straight = (MultiDomainRegressor(["store"], method, curves=value).fit(X, y) for value in ("auto", False))
    assert (curved.predict(X) - mean).std() < 0.2 < 1.5 < (straight.predict(X) - mean).std()
    assert straight.model_.features.names == ["x", "flag"]


@pytest.mark.parametrize("method", ["learned", "sdl"])
def test_straight_effects_mostly_get_no_curve_and_lose_no_accuracy(method):
    error_ratios, curve_counts = [], []
    for seed in range(12):
        X, y = make_store_data(6, 40, seed=seed)
        models = [MultiDomainRegressor(["store"], method, curves=value).fit(X[::2], y[::2]) for value in (True, False)]
        error_ratios.append(np.divide(*((model.predict(X[1::2]) - y[1::2]).std() for model in models)))
        curve_counts.append(len(models[0].model_.features.curves))
    assert np.mean(curve_counts) < 0.5
    assert np.mean(error_ratios) < 1.015


def test_curve_is_kept_when_two_features_are_nearly_equal():
    X, y = make_store_data(store_count=4, rows_per_store=100)
    X["price"], bend = (3 * X["x"]).round(2), 2 * np.abs(X["x"].to_numpy())
    assert (MultiDomainRegressor(["store"]).fit(X, y + bend).predict(X) - y - bend).std() < 1.1


def test_time_gets_no_curve():
    days = np.arange(300)
    X = pd.DataFrame({"date": pd.to_datetime(days, unit="D"), "day": days, "heat": np.cos(days)})
    y = np.sin(days / 20) + X["heat"] ** 2 + np.random.default_rng(0).normal(0, 0.1, 300)

    def list_curved_features(columns, times):
        features = MultiDomainRegressor().fit(X[columns], y, times=times).model_.features
        return [features.numeric_columns[curve.feature_index] for curve in features.curves]

    assert list_curved_features(["day", "heat"], None) == ["day", "heat"]
    assert list_curved_features(["day", "heat"], days) == list_curved_features(["date", "heat"], None) == ["heat"]


def test_each_domain_gets_its_own_curve():
    X, y = make_store_data(store_count=8, rows_per_store=100)
    bends = 2 * (-1) ** X["store"].to_numpy() * np.abs(X["x"].to_numpy())  # they cancel in the pooled data
    X.loc[0, "x"] = np.nan
    errors = MultiDomainRegressor(["store"]).fit(X[::2], (y + bends)[::2]).predict(X[1::2]) - (y + bends)[1::2]
    assert errors.std() < 1.2
