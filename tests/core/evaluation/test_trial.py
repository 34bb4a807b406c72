import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

from polydomain.evaluation.trial import Trial
from polydomain.methods import Recipe
from polydomain.preprocessing.splits import assign_folds, sample_train_mask
from polydomain.tasks import Task
from support.multi_domain import FACTORS, make_crossed_data, make_estimator


@pytest.mark.parametrize("seed", range(20))
def test_splits_are_nested_and_keep_every_domain_on_both_sides(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 60, size=rng.integers(1, 9))
    domains = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    classes = rng.integers(3, size=len(domains))
    train_fractions = np.sort(rng.uniform(0.01, 0.99, 2))
    task = Task(pd.DataFrame({"site": domains}), classes, ("site",), True, "log")
    small_mask, large_mask = (sample_train_mask(task, train_fraction, seed) for train_fraction in train_fractions)
    assert (large_mask | ~small_mask).all()
    train_counts = np.bincount(domains, large_mask)
    assert (np.abs(train_counts - train_fractions[1] * sizes) <= 1).all()
    assert (np.bincount(domains, small_mask) >= 1).all()
    assert ((train_counts < sizes) | (sizes == 1)).all()
    fold_counts = pd.crosstab([domains, classes], assign_folds(task, seed)).reindex(columns=range(5), fill_value=0)
    assert (fold_counts.max(axis=1) - fold_counts.min(axis=1) <= 1).all()


def test_mean_score_weights_domains_equally():
    task = Task(pd.DataFrame({"site": list("abaaab")}), np.array([0, 0, 1, 1, -1, 5]), ("site",), False, "squared")
    train_mask = np.arange(6) < 2
    result = Trial(task, train_mask, ~train_mask, 0).run(Recipe("aggregation")).score
    assert (result.per_domain, result.mean) == ({("a",): 1, ("b",): 5}, 3)
    assert result.pooled == pytest.approx(7**0.5)


def test_trial_predictions_match_estimator():
    X, y = make_crossed_data("counts")
    trial = Trial.split(Task(X, y, tuple(FACTORS), False, "poisson"), 0.5, seed=3)
    model = make_estimator("counts", "tt", random_state=3).fit(X[trial.train_mask], y[trial.train_mask])
    np.testing.assert_allclose(trial.run(Recipe("tt")).predictions, model.predict(X[trial.test_mask]))


@pytest.mark.parametrize("method", ["feda", "mtfl", "tnmtl"])
@pytest.mark.parametrize("noise", [0.5, 8])
def test_selected_penalty_is_near_best_test_score(method, noise):
    X, y = make_crossed_data(rows=4000, width=15, noise=noise)
    trial = Trial.split(Task(X, y, tuple(FACTORS), False, "squared"), 0.1, 0)
    best = min(trial.run(Recipe(method, penalty=penalty)).score.mean for penalty in np.logspace(-5, 1, 13))
    assert trial.run(Recipe(method)).score.mean < 1.03 * best


@pytest.mark.parametrize("nested", [True, False], ids=["each in one domain", "across domains"])
def test_groups_stay_together_in_splits_and_folds(nested):
    X, y = make_crossed_data(rows=400)
    groups = np.random.default_rng(0).integers(20, size=400).astype(str)
    groups = (groups + X["site"]).to_numpy() if nested else groups
    trial = Trial.split(Task(X, y, ("site",), False, "squared", groups=groups), 0.5, 1)
    assert not set(groups[trial.train_mask]) & set(groups[trial.test_mask])
    assert len(set(groups[trial.train_mask])) == pytest.approx(len(set(groups)) / 2, abs=1)
    assert len(trial.training.domains) == 3
    folds = pd.Series(assign_folds(trial.training.task, 0))
    assert (folds.groupby(groups[trial.train_mask]).nunique() == 1).all()


@pytest.mark.parametrize("seed", range(5))
def test_time_split_trains_only_on_earlier_rows(seed):
    X, y = make_crossed_data(rows=400)
    days = np.random.default_rng(0).integers(50, size=400)
    trial = Trial.split(Task(X, y, ("site",), False, "squared", times=days), 0.4, seed)
    assert days[trial.train_mask].max() < days[trial.test_mask].min()
    assert len(set(days[trial.train_mask])) == 20


def test_principal_components_are_fitted_on_training_rows():
    X, y = make_crossed_data(width=10)
    trial = Trial.split(Task(X, y, tuple(FACTORS), False, "squared", components=3), 0.5, 0)
    axes = PCA(3).fit(scale(X[trial.train_mask].drop(columns=FACTORS))).components_
    W = trial.run(Recipe("sdl")).model.tensor[:, 0, :-1]
    assert np.linalg.matrix_rank(W, tol=1e-8) == 3
    np.testing.assert_allclose(W @ axes.T @ axes, W, atol=1e-8)
