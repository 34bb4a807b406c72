from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from polydomain import MultiDomainClassifier, MultiDomainRegressor, Recipe
from polydomain.models.forest import MISSING_BIN, Forest
from polydomain.tasks import Task
from polydomain.training.boosting import fit_boosting
from polydomain.training.forest_export import export_forest
from polydomain.training.training_set import TrainingSet


@pytest.mark.parametrize("categorical_columns", [None, [1, 3]])
@pytest.mark.parametrize("class_count", [0, 2, 3])
def test_forest_scores_equal_scikit_learn(class_count, categorical_columns):
    rng = np.random.default_rng(class_count)
    bins = rng.choice(np.arange(1, 256), (600, 4)).astype(np.uint8)
    bins[:, [1, 3]] = rng.choice([2, 3, 7, 8, 40, 41, 100, 255], (600, 2))
    y = np.sin(bins / 9.0).sum(axis=1) + rng.normal(size=600)
    booster = HistGradientBoostingClassifier() if class_count else HistGradientBoostingRegressor()
    booster.set_params(max_iter=23, max_leaf_nodes=32, min_samples_leaf=2, categorical_features=categorical_columns)
    bins[:, 2:][y > 2] = MISSING_BIN  # the other columns have no missing value in training
    booster.fit(
        np.where(bins == MISSING_BIN, np.nan, bins), pd.qcut(y, class_count, labels=False) if class_count else y
    )

    new_bins = np.vstack([bins, rng.integers(256, size=(600, 4), dtype=np.uint8)])  # with unseen categories
    new_bins[rng.random(new_bins.shape) < 0.1] = MISSING_BIN
    X = np.where(new_bins == MISSING_BIN, np.nan, new_bins)
    stages = list(booster.staged_decision_function(X) if class_count else booster.staged_predict(X))
    early, late = (stages[index].reshape(len(X), -1) for index in (4, -1))
    forests = [export_forest(booster, 5), export_forest(booster, 23)]
    np.testing.assert_allclose(forests[0].compute_scores(new_bins), early, atol=1e-12)
    np.testing.assert_allclose(
        Forest.from_sum(forests, [0.25, 0.75]).compute_scores(new_bins), 0.25 * early + 0.75 * late, atol=1e-12
    )


def test_rows_count_by_their_weights_and_not_by_domain_size():
    frame = pd.DataFrame({"site": ["large"] * 96 + ["small"] * 4})
    task = Task(frame, np.r_[np.tile([0.0, 1.0], 48), np.ones(4)], ("site",), False, "squared")
    for weights, expected in [(None, 0.5), (1 + 3 * task.y, 0.8)]:
        training = TrainingSet(replace(task, weights=weights), 0)
        model = fit_boosting(training, Recipe("boosting")).model
        scores = model.compute_scores(training.design, training.codes, training.domains)
        assert model.target.predict(scores)[0] == pytest.approx(expected, abs=0.03)


def test_each_target_gets_its_own_trees():
    X = pd.DataFrame({"x": np.tile([0, 1, 2], 30)})
    y = np.column_stack([X["x"] == 1, np.full(90, 7), 100 * X["x"]])
    np.testing.assert_allclose(MultiDomainRegressor(method="boosting").fit(X, y).predict(X), y, atol=0.2)


def test_class_with_one_row_keeps_its_output():
    X = pd.DataFrame({"x": np.arange(41)})
    y = np.repeat(["a", "b", "c"], [20, 1, 20])
    model = MultiDomainClassifier(method="boosting").fit(X, y)
    assert model.predict_proba(X).shape == (41, 3)
    assert model.predict(X.iloc[[0, -1]]).tolist() == ["a", "c"]


@pytest.mark.parametrize("positive_count", [0, 1, 2])
def test_counts_that_are_zero_in_whole_folds_are_fitted(positive_count):
    X, y = pd.DataFrame({"x": np.arange(40) % 2}), np.arange(40) < positive_count
    model = MultiDomainRegressor(method="boosting", loss="poisson").fit(X, y)
    assert model.predict(X).mean() == pytest.approx(y.mean(), abs=0.02)
