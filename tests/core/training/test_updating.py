"""Adding rows to a fitted model."""

import numpy as np
import pytest

from polydomain import InputError, InputWarning, MultiDomainRegressor, load_model
from polydomain.persistence.model_file import model_bytes
from support.mixed_model import expand_rows, make_store_data, solve_dense_ridge
from support.multi_domain import make_crossed_data, make_estimator, predict_scores

pytestmark = pytest.mark.filterwarnings("ignore:.*outside its training range")


def test_saved_model_with_added_rows_equals_fit_to_all_rows_under_its_variances():
    X, y = make_store_data(store_count=12)
    y = y + np.sin(2 * X["x"].to_numpy())
    is_old = ((X["store"] < 11) & (X.index % 5 > 0)).to_numpy()
    estimator = load_model(model_bytes(MultiDomainRegressor(["store"]).fit(X[is_old], y[is_old])))
    assert estimator.model_.features.curves
    with pytest.warns(InputWarning, match="'11', not seen in training.*becomes a new level"):
        estimator.add_rows(X[~is_old][-5:], y[~is_old][-5:])
    estimator = load_model(model_bytes(estimator)).add_rows(X[~is_old][:-5], y[~is_old][:-5])

    expanded, centre = expand_rows(estimator.model_, X), y[is_old].mean()
    weights, _ = solve_dense_ridge(expanded, y - centre)
    np.testing.assert_allclose(estimator.predict(X), expanded @ weights + centre, atol=1e-5)
    assert estimator.domains_[-1] == "11"


@pytest.mark.parametrize("kind", ["counts", "binary", "multiclass"])
@pytest.mark.filterwarnings("ignore:.*becomes a new level")
def test_update_is_close_to_refit(kind):
    X, y = make_crossed_data(kind, rows=900, noise=1.5)
    is_old = (X["site"] != "south").to_numpy()
    updated = make_estimator(kind, "learned").fit(X[is_old], y[is_old]).add_rows(X[~is_old], y[~is_old])
    refitted = make_estimator(kind, "learned").fit(X, y)
    updated_scores, refitted_scores = (predict_scores(model, X[~is_old]).ravel() for model in (updated, refitted))
    assert np.corrcoef(updated_scores, refitted_scores)[0, 1] > 0.98


def test_refused_rows_leave_the_model_unchanged():
    X, y = make_crossed_data("binary")
    estimator = make_estimator("binary", "learned").fit(X, y)
    content = model_bytes(estimator)
    with pytest.raises(InputError, match="classes that the model lacks: maybe"):
        estimator.add_rows(X[:2], ["yes", "maybe"])
    assert load_model(content).predict_proba(X).tolist() == estimator.predict_proba(X).tolist()
    with pytest.raises(InputError, match="no posterior"):
        make_estimator("binary", "sdl").fit(X, y).add_rows(X, y)
