"""Evaluation metrics. Each returns a score and every row's first-order influence, for confidence intervals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit, log_softmax, softmax

from polydomain.formatting import format_number
from polydomain.tasks import Task

RARE_CLASS_RATIO = 0.4
"""A class is rare below this multiple of the mean class size: 20% of the rows if there are two classes."""

ScoreWithInfluence = tuple[float, np.ndarray]
"""A score and each row's influence, shape (N,): approximately the score minus the score without that row."""


@dataclass(frozen=True)
class PredictionSet:
    """True targets, predictions and model scores of test rows. ``classes`` is None in regression."""

    y_true: np.ndarray
    predictions: np.ndarray
    scores: np.ndarray
    classes: np.ndarray | None = None
    target_stds: np.ndarray | None = None
    """For stacked targets, the standard deviation of each row's target, shape (N,)."""

    def select_rows(self, rows: np.ndarray) -> PredictionSet:
        """Return the subset ``rows``, a boolean mask or an array of indices."""
        stds = None if self.target_stds is None else self.target_stds[rows]
        return PredictionSet(self.y_true[rows], self.predictions[rows], self.scores[rows], self.classes, stds)

    @property
    def residuals(self) -> np.ndarray:
        """Predictions minus true targets, shape (N, C)."""
        return (self.predictions - self.y_true).reshape(len(self.y_true), -1)


@dataclass(frozen=True)
class Metric:
    """An evaluation metric. ``score_function`` returns NaN where the score is undefined."""

    name: str
    description: str
    score_function: Callable[[PredictionSet], ScoreWithInfluence]
    classify: bool
    higher_is_better: bool = False
    is_percentage: bool = False
    has_target_units: bool = False
    is_row_error: bool = False
    """Whether the score is an average per-row error, which text may describe as a miss or an error rate."""
    requires_probabilities: bool = False
    requires_stacked_targets: bool = False
    decimals: int | None = None
    """The number of decimals to display. By default it depends on the value's magnitude."""

    def is_better(self, score: float, baseline_score: float) -> bool:
        """Return whether ``score`` is strictly better than ``baseline_score``."""
        return score > baseline_score if self.higher_is_better else score < baseline_score

    def format_value(self, value: float) -> str:
        """Format ``value`` as a percentage, or with ``decimals`` decimals, by default up to three.

        A small value in the target's units gets two significant digits, so that it is not shown as zero.
        """
        if self.is_percentage:
            return f"{value:.1%}"
        size = abs(value)
        if self.has_target_units and 0 < size < 0.01:
            return format_number(value, digits=2)
        decimals = self.decimals or (0 if size >= 1000 else 1 if size >= 10 else 2 if size >= 1 else 3)
        return format_number(value, decimals=decimals)


def _compute_mean(losses: np.ndarray) -> ScoreWithInfluence:
    mean = losses.mean()
    return float(mean), (losses - mean) / len(losses)


def _compute_balanced_error(rows: PredictionSet) -> ScoreWithInfluence:
    _, classes, counts = np.unique(rows.y_true, return_inverse=True, return_counts=True)
    is_error = rows.predictions != rows.y_true
    error_rates = np.bincount(classes, is_error) / counts
    return float(error_rates.mean()), (is_error - error_rates[classes]) / (counts[classes] * len(counts))


def _compute_placements(values: np.ndarray, reference_values: np.ndarray) -> np.ndarray:
    """Return the fraction of ``reference_values`` below each of ``values``, with ties counted as one half."""
    reference = np.sort(reference_values)
    return (reference.searchsorted(values, "left") + reference.searchsorted(values, "right")) / (2 * len(reference))


def _compute_auc(rows: PredictionSet) -> ScoreWithInfluence:
    """Return the macro-averaged one-vs-rest AUC, with influences from DeLong's placement values."""
    assert rows.classes is not None
    scores = rows.scores if rows.scores.shape[1] == 1 else log_softmax(rows.scores, axis=1)
    areas, influence = [], np.zeros(len(scores))
    for name, column in zip(rows.classes[-scores.shape[1] :], scores.T, strict=True):
        is_positive = rows.y_true == name
        if is_positive.any() and not is_positive.all():
            area, positive_influence = _compute_mean(_compute_placements(column[is_positive], column[~is_positive]))
            influence[is_positive] += positive_influence
            influence[~is_positive] -= _compute_mean(_compute_placements(column[~is_positive], column[is_positive]))[1]
            areas.append(area)
    return (float(np.mean(areas)), influence / len(areas)) if areas else (np.nan, influence)


def _compute_brier_score(rows: PredictionSet) -> ScoreWithInfluence:
    """Return half the squared distance between the class probabilities and the true class's indicator vector.

    A class that is absent from ``rows.classes`` has probability zero.
    """
    assert rows.classes is not None
    scores = rows.scores
    probabilities = expit(np.hstack([-scores, scores])) if scores.shape[1] == 1 else softmax(scores, axis=1)
    is_true_class = rows.y_true[:, None] == rows.classes
    return _compute_mean((np.square(probabilities - is_true_class).sum(axis=1) + ~is_true_class.any(axis=1)) / 2)


def _compute_rmse(rows: PredictionSet) -> ScoreWithInfluence:
    mean, influence = _compute_mean(np.square(rows.residuals).mean(axis=1))
    return mean**0.5, influence / (2 * mean**0.5 or 1)


def _compute_scaled_rmse(rows: PredictionSet) -> ScoreWithInfluence:
    assert rows.target_stds is not None
    return _compute_rmse(
        replace(rows, y_true=rows.y_true / rows.target_stds, predictions=rows.predictions / rows.target_stds)
    )


def _compute_r2(rows: PredictionSet) -> ScoreWithInfluence:
    y_true = rows.y_true.reshape(len(rows.y_true), -1)
    error, error_influence = _compute_mean(np.square(rows.residuals).mean(axis=1))
    variance, variance_influence = _compute_mean(np.square(y_true - y_true.mean(axis=0)).mean(axis=1))
    if not variance:
        return np.nan, variance_influence
    return 1 - error / variance, (error * variance_influence / variance - error_influence) / variance


METRICS = {
    "scaled-rmse": Metric(
        "Scaled RMSE",
        "RMSE in standard deviations of each target, so that targets of any size count equally. Lower is better.",
        _compute_scaled_rmse,
        classify=False,
        requires_stacked_targets=True,
        decimals=3,
    ),
    "rmse": Metric(
        "RMSE",
        "Root mean squared error: the typical miss. Lower is better.",
        _compute_rmse,
        classify=False,
        has_target_units=True,
        is_row_error=True,
    ),
    "mae": Metric(
        "MAE",
        "Mean absolute error: the average miss. Lower is better.",
        lambda rows: _compute_mean(np.abs(rows.residuals).mean(axis=1)),
        classify=False,
        has_target_units=True,
        is_row_error=True,
    ),
    "r2": Metric(
        "R²",
        "The share of a domain's variation that is explained. Higher is better.",
        _compute_r2,
        classify=False,
        higher_is_better=True,
    ),
    "error": Metric(
        "Error",
        "The share of a domain's rows given the wrong class. Lower is better.",
        lambda rows: _compute_mean(rows.predictions != rows.y_true),
        classify=True,
        is_percentage=True,
        is_row_error=True,
    ),
    "balanced-error": Metric(
        "Balanced error",
        "The error of each class, averaged, so that rare classes count in full. Lower is better.",
        _compute_balanced_error,
        classify=True,
        is_percentage=True,
    ),
    "auc": Metric(
        "AUC",
        "How often a row of a class outscores one of another. Higher is better.",
        _compute_auc,
        classify=True,
        higher_is_better=True,
    ),
    "brier": Metric(
        "Brier score",
        "The mean squared miss of the predicted chances. Unlike the error, it tells models apart when a class is rare. "
        "Lower is better.",
        _compute_brier_score,
        classify=True,
        requires_probabilities=True,
        decimals=4,
    ),
}


def compute_confusion_matrix(
    true_codes: np.ndarray, predicted_codes: np.ndarray, class_names: Sequence[object] | np.ndarray
) -> pd.DataFrame:
    """Return counts by true class (rows) and predicted class (columns). The codes index ``class_names``."""
    counts = np.bincount(true_codes * len(class_names) + predicted_codes, minlength=len(class_names) ** 2)
    return pd.DataFrame(counts.reshape(len(class_names), -1), class_names, class_names)


def get_metric_keys(classify: bool, has_probabilities: bool = False, is_stacked: bool = False) -> list[str]:
    """Return the keys of the classification or regression metrics, the default first.

    Metrics of class probabilities are included only if ``has_probabilities``, and those of stacked targets only if
    ``is_stacked``.
    """
    return [
        key
        for key, metric in METRICS.items()
        if metric.classify == classify
        and (has_probabilities or not metric.requires_probabilities)
        and (is_stacked or not metric.requires_stacked_targets)
    ]


def has_rare_class(class_codes: np.ndarray) -> bool:
    """Return whether a class in ``class_codes`` has fewer rows than ``RARE_CLASS_RATIO`` times the mean class size."""
    class_sizes = np.bincount(class_codes)
    class_sizes = class_sizes[class_sizes > 0]
    return bool(class_sizes.min() < RARE_CLASS_RATIO * class_sizes.mean())


def select_comparison_metric(task: Task) -> str:
    """Return the key of the default metric for comparing methods on ``task``.

    With a rare class, most models predict the majority class and have the same error rate. The metric is then the
    Brier score, which is a proper scoring rule, or AUC if the loss gives no probabilities.
    """
    if not has_rare_class(task.class_codes):
        return get_metric_keys(task.classify, is_stacked=task.target_factor is not None)[0]
    return "brier" if task.family.has_probabilities else "auc"
