"""Prediction intervals, against their nominal coverage on simulated data."""

import numpy as np
import pytest

from polydomain import InputError, MultiDomainClassifier, MultiDomainRegressor, load_model
from polydomain.persistence.model_file import model_bytes
from polydomain.uncertainty.covariance import ScoreCovariance
from support.mixed_model import expand_rows, make_store_data, solve_dense_ridge
from support.multi_domain import FACTORS, make_crossed_data

pytestmark = pytest.mark.filterwarnings("ignore::polydomain.InputWarning", "ignore::polydomain.UndeterminedWarning")


def test_score_variances_of_known_and_new_combinations_match_dense_posterior():
    X, y = make_crossed_data()
    is_known = ((X["site"] != "south") | (X["shift"] != "day")).to_numpy()
    model = MultiDomainRegressor(FACTORS).fit(X[is_known], y[is_known]).model_
    expanded = expand_rows(model, X)
    _, root = solve_dense_ridge(expanded[is_known], y[is_known])
    domains = list(zip(X["site"], X["shift"], strict=True))
    variances = ScoreCovariance(model).compute_score_variances(model.features.encode(X), np.arange(len(X)), domains)
    np.testing.assert_allclose(variances, np.square(expanded @ root).sum(axis=1), rtol=1e-5)


@pytest.mark.parametrize("loss", ["squared", "poisson"])
def test_intervals_cover_known_and_new_domains(loss):
    coverages, widths = [], []
    for seed in range(8):
        X, y = make_store_data(store_count=80, rows_per_store=16, seed=seed)
        y = np.random.default_rng(seed).poisson(50 * np.exp(y / 8)) if loss == "poisson" else y
        is_new, is_even = (X["store"] >= 20).to_numpy(), X.index % 2 == 0
        estimator = MultiDomainRegressor(["store"], loss=loss).fit(X[~is_new & is_even], y[~is_new & is_even])
        lower, upper = estimator.predict_interval(X, level=0.8).T
        subsets = ~is_new & ~is_even, is_new
        coverages.append([((lower <= y) & (y <= upper))[rows].mean() for rows in subsets])
        widths.append([(upper - lower)[rows].mean() for rows in subsets])
    np.testing.assert_allclose(np.mean(coverages, axis=0), 0.8, atol=0.04)
    assert all(new > known for known, new in widths)


def test_targets_of_different_size_get_their_own_intervals_which_survive_saving():
    X, y = make_store_data()
    noise = np.random.default_rng(1).normal(size=len(y))
    Y = np.column_stack([3 + y / 100, 1e6 + 1e4 * (y + 3 * noise)])
    estimator = MultiDomainRegressor(["store"]).fit(X[::2], Y[::2])
    intervals = estimator.predict_interval(X[1::2])
    assert intervals.shape == (300, 2, 2)
    is_covered = (intervals[..., 0] <= Y[1::2]) & (Y[1::2] <= intervals[..., 1])
    np.testing.assert_allclose(is_covered.mean(axis=0), 0.9, atol=0.06)
    np.testing.assert_array_equal(load_model(model_bytes(estimator)).predict_interval(X[1::2]), intervals)


def test_two_classes_get_an_interval_for_the_probability():
    X, y = make_store_data()
    estimator = MultiDomainClassifier(["store"]).fit(X, y > 0)
    lower, upper = estimator.predict_interval(X).T
    probabilities = estimator.predict_proba(X)[:, 1]
    assert ((lower > 0) & (lower < probabilities) & (probabilities < upper) & (upper < 1)).all()


def test_invalid_requests_name_their_cause():
    X, y = make_store_data(store_count=3)
    with pytest.raises(InputError, match=r"level must be .* got 90"):
        MultiDomainRegressor(["store"]).fit(X, y).predict_interval(X, level=90)
    with pytest.raises(InputError, match="method='learned'"):
        MultiDomainRegressor(["store"], "sdl").fit(X, y).predict_interval(X)
    with pytest.raises(InputError, match="two classes"):
        MultiDomainClassifier(["store"]).fit(X, np.digitize(y, [-1, 1])).predict_interval(X)
