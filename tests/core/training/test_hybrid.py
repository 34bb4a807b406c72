import numpy as np
import pandas as pd
import pytest

from polydomain import InputError, MultiDomainClassifier, MultiDomainRegressor, Recipe, Trial, load_model
from polydomain.evaluation.summaries import FitResult
from polydomain.persistence.model_file import model_bytes, pack_file, unpack_file
from polydomain.tasks import Task
from polydomain.training import boosting, hybrid


def make_interaction_data(row_count, seed=0):
    """Return X and y, where y is a site offset plus a product of two features, which no additive model can fit."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.choice([-1.0, 1.0], (row_count, 2)), columns=["a", "b"])
    X["site"] = rng.choice(["north", "south", "east"], row_count)
    return X, (2 * X["a"] * X["b"] + (X["site"] == "north") + rng.normal(0, 0.5, row_count)).to_numpy()


@pytest.fixture(scope="module")
def regressors():
    X, y = make_interaction_data(400)
    return {method: MultiDomainRegressor(["site"], method).fit(X, y) for method in ("hybrid", "learned", "boosting")}


def test_prediction_is_the_weighted_mean_of_learned_and_boosting(regressors):
    X, y = make_interaction_data(2000, seed=1)
    weight = regressors["hybrid"].model_.tree_weight
    expected = (1 - weight) * regressors["learned"].predict(X) + weight * regressors["boosting"].predict(X)
    np.testing.assert_allclose(regressors["hybrid"].predict(X), expected, atol=1e-10)
    assert np.std(expected - y) < 0.55
    lower, upper = regressors["hybrid"].predict_interval(X).T
    assert np.mean((lower < y) & (y < upper)) == pytest.approx(0.9, abs=0.06)


@pytest.mark.filterwarnings("ignore")
def test_new_level_gets_the_linear_part_also_after_adding_rows_and_saving(regressors):
    X, y = make_interaction_data(20, seed=2)
    new_rows = X.assign(site="west")
    model, linear = (load_model(model_bytes(regressors[method])) for method in ("hybrid", "learned"))
    np.testing.assert_allclose(model.predict_interval(new_rows), linear.predict_interval(new_rows))
    model = load_model(model_bytes(model.add_rows(new_rows, y)))
    np.testing.assert_allclose(model.predict(new_rows), linear.add_rows(new_rows, y).predict(new_rows))
    np.testing.assert_allclose(model.predict(X), regressors["hybrid"].predict(X), atol=0.05)


@pytest.mark.parametrize(("key", "message"), [("tree_weight", "expected 0 to 1"), ("error_ratio", "expected 0 to")])
def test_negative_blend_value_in_file_raises(regressors, key, message):
    text, arrays = unpack_file(model_bytes(regressors["hybrid"]))
    with pytest.raises(InputError, match=message):
        load_model(pack_file(text.replace(f'"{key}": ', f'"{key}": -'), arrays))


@pytest.mark.parametrize("loss", ["log", "hinge"])
def test_classifier_learns_an_interaction(loss):
    X, y = make_interaction_data(400)
    model = MultiDomainClassifier(["site"], "hybrid", loss=loss).fit(X[:200], y[:200] > 0)
    assert model.score(X[200:], y[200:] > 0) > 0.95


def test_small_domains_with_a_linear_truth_give_the_trees_little_weight():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=240), "site": np.arange(240) % 60})
    y = 2 * X["x"] + rng.normal(size=60)[X["site"]] + rng.normal(size=240)
    assert MultiDomainRegressor(["site"], "hybrid").fit(X, y).model_.tree_weight < 0.35


def test_trees_get_no_credit_for_memorising_groups():
    rng = np.random.default_rng(0)
    groups = np.arange(60).repeat(5)
    X, y = pd.DataFrame(rng.normal(size=(60, 2))[groups]), rng.normal(size=60)[groups]
    model = MultiDomainRegressor(method="hybrid", curves=False)
    assert model.fit(X, y, groups=groups).model_.error_ratio > 0.9


def test_fold_refits_are_on_the_scale_of_the_training_set():
    X = pd.DataFrame({"x": np.arange(40.0)})
    training = Trial(Task(X, 100 + 3 * X["x"].to_numpy(), (), False, "squared"), *np.ones((2, 40), bool), 0).training
    mask = np.arange(40) < 15

    def fit_linear_model(fold):
        return Trial(fold.task, *np.ones((2, 25), bool), 0).run(Recipe("aggregation", penalty=0)).model

    scores = hybrid._refit_folds(training, fit_linear_model, [mask])
    np.testing.assert_allclose(scores[mask], training.targets[mask], atol=1e-4)


def test_comparison_reuses_both_fits_and_draws_no_conclusion_on_sharing():
    X, y = make_interaction_data(200)
    trial = Trial.split(Task(X, y, ("site",), False, "squared"), 0.5, 0)
    outcome = trial.run(Recipe("hybrid"))
    assert outcome.model.tensor_model is trial.run(Recipe("learned")).model
    assert outcome.model.trees is trial.run(Recipe("boosting")).model
    assert FitResult.from_outcome(outcome).coupling is None


def test_wide_table_fits_no_trees(monkeypatch):
    monkeypatch.delattr(boosting, "_search_trees")
    X = np.random.default_rng(0).normal(size=(20, hybrid.MAX_FEATURE_COLUMNS + 1))
    assert MultiDomainRegressor(method="hybrid").fit(X, X[:, 0]).model_.trees is None
