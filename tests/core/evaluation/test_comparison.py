import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn import metrics
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler

import verdicts
from polydomain.evaluation.metrics import METRICS, PredictionSet
from polydomain.evaluation.trial import Trial
from polydomain.methods import Recipe
from polydomain.tasks import Task
from support.multi_domain import FACTORS, KINDS, make_crossed_data, make_estimator


def make_predictions(class_count):
    rng = np.random.default_rng(0)
    if not class_count:
        y_true = rng.normal(size=400)
        return PredictionSet(y_true, y_true + rng.normal(size=400), np.zeros((400, 1)))
    y_true = rng.integers(7, size=400).clip(max=class_count - 1)
    scores = rng.normal(size=(400, class_count)) + np.eye(class_count)[y_true]
    return PredictionSet(
        y_true, scores.argmax(axis=1), np.diff(scores).round(1) if class_count == 2 else scores, np.arange(class_count)
    )


REFERENCE_METRICS = [
    ("rmse", 0, lambda rows: metrics.root_mean_squared_error(rows.y_true, rows.predictions)),
    ("mae", 0, lambda rows: metrics.mean_absolute_error(rows.y_true, rows.predictions)),
    ("r2", 0, lambda rows: metrics.r2_score(rows.y_true, rows.predictions)),
    ("error", 3, lambda rows: metrics.zero_one_loss(rows.y_true, rows.predictions)),
    ("balanced-error", 3, lambda rows: 1 - metrics.balanced_accuracy_score(rows.y_true, rows.predictions)),
    ("auc", 2, lambda rows: metrics.roc_auc_score(rows.y_true, rows.scores[:, 0])),
    ("auc", 3, lambda rows: metrics.roc_auc_score(rows.y_true, softmax(rows.scores, axis=1), multi_class="ovr")),
    ("brier", 2, lambda rows: metrics.brier_score_loss(rows.y_true, expit(rows.scores[:, 0]))),
    ("brier", 3, lambda rows: metrics.brier_score_loss(rows.y_true, softmax(rows.scores, axis=1), scale_by_half=True)),
]


@pytest.mark.parametrize(("metric", "class_count", "reference_metric"), REFERENCE_METRICS)
def test_metrics_and_influences_match_scikit_learn(metric, class_count, reference_metric):
    rows = make_predictions(class_count)
    value, influence = METRICS[metric].score_function(rows)
    assert value == pytest.approx(reference_metric(rows))
    leave_one_out_scores = [reference_metric(rows.select_rows(np.delete(np.arange(400), row))) for row in range(20)]
    np.testing.assert_allclose(influence[:20], value - np.array(leave_one_out_scores), rtol=0.06, atol=1e-5)


def test_confusion_matrix_matches_scikit_learn():
    outcome = Trial.split(Task(*make_crossed_data("multiclass"), tuple(FACTORS), True, "log"), 0.3, 0).run(
        Recipe("feda")
    )
    np.testing.assert_array_equal(
        outcome.compute_confusion_matrix(), metrics.confusion_matrix(outcome.prediction_set.y_true, outcome.predictions)
    )


def test_significance_test_has_low_false_positive_rate_and_high_power():
    design = verdicts.Design("Independent rows")
    corrected, uncorrected, _ = verdicts.compute_rejection_rates(design, verdicts.EQUAL_STRENGTHS, 60)
    assert corrected <= 0.1 < 0.3 < uncorrected
    assert verdicts.compute_rejection_rates(design, verdicts.UNEQUAL_STRENGTHS, 15)[0] > 0.7


@pytest.mark.parametrize("kind", KINDS)
def test_boosting_beats_pooled_linear_model(kind):
    X, y = make_crossed_data(kind, rows=1600, width=2)
    boosting_score, linear_score = (
        make_estimator(kind, key).fit(X[:800], y[:800]).score(X[800:], y[800:]) for key in ("boosting", "dummies")
    )
    assert boosting_score > linear_score


@pytest.mark.parametrize("width", [3, 700])
def test_dummies_with_large_offsets_is_aggregation_with_free_indicators(width):
    X, y = make_crossed_data(width=width)
    y += 100 * (X["site"] == "east") - 50 * (X["shift"] == "day")
    dummies = make_estimator("regression", "dummies", penalty=0.05, curves=False).fit(X, y)
    features = StandardScaler().fit_transform(X.drop(columns=FACTORS))
    design = np.hstack([features, 1e3 * pd.get_dummies(X[FACTORS], dtype=float)])
    np.testing.assert_allclose(dummies.predict(X), Ridge(0.05 * len(X)).fit(design, y).predict(design), atol=0.02)


@pytest.mark.parametrize("method", ["dummies", "boosting"])
def test_reference_methods_use_factors(method):
    X, _ = make_crossed_data(rows=400)
    y = X["site"].map({"east": 5, "north": -5, "south": 0}) + (X["shift"] == "day")
    assert (make_estimator("regression", method).fit(X, y).predict(X) - y).std() < 0.1  # ignoring "shift" gives 0.5
