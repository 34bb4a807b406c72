"""Effects and curves with their intervals, against least squares and known functions."""

import numpy as np
import pandas as pd
import pytest

from polydomain import MultiDomainRegressor
from support.mixed_model import make_store_data


def test_strong_effects_and_their_intervals_match_least_squares():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"site": np.arange(900) % 3, "price": rng.normal(50, 10, 900), "deal": rng.choice(["a", "b"], 900)}
    )
    y = 20.0 * X["site"] - 2 * X["price"] + 30 * (X["deal"] == "b") + 5 * rng.normal(size=900)
    effects = MultiDomainRegressor(["site"], curves=False).fit(X, y).compute_effects().set_index(["name", "level"])

    is_deal = (X["deal"] == "b").to_numpy()
    design = np.column_stack([np.eye(3)[X["site"]], X["price"], is_deal])
    weights, (squares,), *_ = np.linalg.lstsq(design, y)
    covariance = np.linalg.inv(design.T @ design) * squares / 895
    contrasts = {
        ("site", "2"): [-1 / 3, -1 / 3, 2 / 3, 0, 0],
        ("price", ""): [0, 0, 0, 1, 0],
        ("deal", "b"): [0, 0, 0, 0, 1 - is_deal.mean()],
    }
    for key, contrast in contrasts.items():
        error = np.sqrt(contrast @ covariance @ contrast)
        assert effects.loc[key, "effect"] == pytest.approx(weights @ contrast, abs=error / 4)
        assert effects.loc[key, "upper"] - effects.loc[key, "lower"] == pytest.approx(2 * 1.645 * error, rel=0.05)
    assert not effects["flag"].any()


def test_attributes_get_effects_in_their_own_units():
    X, y = make_store_data(store_count=40, intercept_std=0.3)
    stores = pd.DataFrame({"store": range(40), "area": 100.0 + 5 * np.arange(40), "kind": ["mall", "street"] * 20})
    y = y + (0.1 * stores["area"] + 4 * (stores["kind"] == "mall")).to_numpy()[X["store"]]
    estimator = MultiDomainRegressor(["store"], attributes=stores).fit(X, y)
    effects = estimator.compute_effects().set_index(["name", "level"])["effect"]
    np.testing.assert_allclose(effects[[("area", ""), ("kind", "mall"), ("kind", "street")]], [0.1, 2, -2], rtol=0.1)


def test_nested_and_confounded_columns_are_flagged():
    X, y = make_store_data(store_count=12)
    X = X.assign(region=X["store"] // 4, area=X["store"] % 5, day=X.index % 2)
    X["manager"] = "m" + X["region"].astype(str)
    effects = MultiDomainRegressor(["store", "region", "manager", "day"]).fit(X, y).compute_effects()
    assert dict(zip(effects["name"], effects["flag"], strict=True)) == {
        "store": "nested in 'region'; nested in 'manager'",
        "region": "contains 'store'; confounded with 'manager'",
        "manager": "contains 'store'; confounded with 'region'",
        "day": "",
        "x": "",
        "area": "constant within each 'store'",
    }


def test_bands_cover_each_domains_true_curve():
    coverages = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame({"store": np.arange(600) % 4, "x": rng.uniform(0, 6, 600)})
        y = X["store"] + 2 * np.sin(X["x"]) + rng.normal(size=600)
        curves = MultiDomainRegressor(["store"]).fit(X, y).compute_curves("x")
        truth = curves["domain"].astype(int) + 2 * np.sin(curves["value"])
        coverages.append(truth.between(curves["lower"], curves["upper"]).mean())
        assert (curves["upper"] - curves["lower"]).median() < 0.7
    assert 0.85 < np.mean(coverages) < 0.99
