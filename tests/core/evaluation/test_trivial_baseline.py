import numpy as np
import pandas as pd
import pytest

from polydomain import InputError
from polydomain.evaluation.metrics import METRICS, PredictionSet, select_comparison_metric
from polydomain.evaluation.trial import Trial
from polydomain.evaluation.trivial_baseline import run_trivial_baseline
from polydomain.tasks import Task
from support.multi_domain import make_crossed_data


def make_trial(kind, loss):
    """Return a split in which the site "south" has no training rows, with each row's site."""
    X, y = make_crossed_data(kind)
    train_mask = (np.arange(len(y)) % 2 == 0) & (X["site"] != "south").to_numpy()
    task = Task(X, y, ("site",), kind in ("binary", "multiclass"), loss)
    return Trial(task, train_mask, ~train_mask, 0), X["site"]


def compute_training_means(values, sites, train_mask):
    """Return the training mean of ``values`` at each test row's site, or the overall one for an unseen site."""
    means = values[train_mask].groupby(sites[train_mask]).mean()
    return means.reindex(sites[~train_mask]).fillna(values[train_mask].mean()).to_numpy()


@pytest.mark.parametrize(("kind", "loss"), [("regression", "squared"), ("counts", "poisson")])
def test_predictions_are_training_means_by_domain(kind, loss):
    trial, sites = make_trial(kind, loss)
    expected = compute_training_means(pd.Series(trial.task.y), sites, trial.train_mask)
    np.testing.assert_allclose(run_trivial_baseline(trial).predictions, expected)


@pytest.mark.parametrize("kind", ["binary", "multiclass"])
def test_probabilities_are_training_frequencies_by_domain(kind):
    trial, sites = make_trial(kind, "log")
    expected = compute_training_means(pd.get_dummies(trial.task.y, dtype=float), sites, trial.train_mask)
    outcome = run_trivial_baseline(trial)
    np.testing.assert_allclose(outcome.model.target.predict_proba(outcome.prediction_set.scores), expected)


def test_brier_score_is_rejected_without_probabilities():
    with pytest.raises(InputError, match="Unknown metric 'brier'"):
        run_trivial_baseline(make_trial("binary", "hinge")[0]).measure("brier")


def test_brier_score_gives_unseen_class_zero_probability():
    rows = PredictionSet(np.array(["c"]), np.array(["a"]), np.zeros((1, 1)), np.array(["a", "b"]))
    assert METRICS["brier"].score_function(rows)[0] == pytest.approx((0.25 + 0.25 + 1) / 2)


@pytest.mark.parametrize(
    ("class_sizes", "loss", "expected"),
    [((94, 6), "log", "brier"), ((94, 6), "hinge", "auc"), ((70, 30), "log", "error"), ((10,) * 10, "log", "error")],
)
def test_default_metric_depends_on_class_balance(class_sizes, loss, expected):
    y = np.repeat(np.arange(len(class_sizes)), class_sizes)
    assert select_comparison_metric(Task(pd.DataFrame({"site": ["a"] * 100}), y, ("site",), True, loss)) == expected
