"""Common representations by feature selection (feature subset) or feature augmentation (SCL)."""

import math

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import ridge_regression

from polydomain.adaptation.classifiers import LinearProblem, fit_in_common_space
from polydomain.adaptation.data import AdaptationData
from polydomain.adaptation.geometry import compute_subspace_basis
from polydomain.adaptation.mappings import AdaptationResult, Affine, FeatureAugmentation
from polydomain.adaptation.methods import AdaptationConfig

_ROUND_COUNT = 3
_MAX_PIVOTS = 100
_SCL_COMPONENTS = 25


def fit_feature_subset(data: AdaptationData, config: AdaptationConfig) -> AdaptationResult:
    """Minimise log loss + ridge + strength * sum_k d_k |w_k|, the original's soft form of Eqs. 15 to 18.

    A feature k is a (class, column) pair, and d_k is the squared difference between its expectations in the source and,
    under the current model, in the target. The model and d are updated alternately, three times. The sampling variance
    is subtracted from d_k, and the result is scaled by N / class frequency, so that the default ``strength`` does not
    depend on the table's size.
    """
    targets = data.encode_one_hot(data.y)
    problem = LinearProblem(data.stack_labelled(), targets)
    penalty = problem.select_penalty(config.penalty, data.seed)
    model = problem.fit(penalty)
    squared_differences = []
    source = data.source.labelled - problem.feature_mean
    target = data.target.all_rows - problem.feature_mean
    source_means, source_variances = _compute_feature_expectations(source, targets[: len(source)])
    scale = config["strength"] * len(targets) / targets.mean(axis=0)[:, None]
    for _ in range(_ROUND_COUNT):
        target_means, target_variances = _compute_feature_expectations(
            target, softmax(model(data.target.all_rows), axis=1)
        )
        squared_differences.append(
            (np.square(target_means - source_means) - source_variances - target_variances).clip(min=0)
        )
        model = problem.fit_sparse(penalty, scale * np.mean(squared_differences, axis=0))
    return AdaptationResult.from_classifier(model, kept=np.abs(model.matrix).sum(axis=1) > 0)


def _compute_feature_expectations(X: np.ndarray, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean of ``P(class | x) * x`` over rows and the variance of that mean, both of shape (C, D)."""
    means = probabilities.T @ X / len(X)
    return means, (probabilities.T @ np.square(X) / len(X) - np.square(means)) / len(X)


def fit_scl(data: AdaptationData, config: AdaptationConfig) -> AdaptationResult:
    """Append x θ to the features, where θ holds the leading left singular vectors of the pivot predictors.

    Each pivot feature is predicted from the non-pivot features on both domains' rows. Pivots may be continuous, so the
    predictors are ridge regressions, where the original classifies whether a word occurs. The appended features are
    scaled to ``strength`` times the Frobenius norm of the centred original features.
    """
    X = np.vstack([data.source.all_rows, data.target.all_rows])
    X -= X.mean(axis=0)
    pivots = _select_pivots(data)
    theta = np.zeros((X.shape[1], 1))
    if (non_pivots := np.setdiff1d(np.arange(X.shape[1]), pivots)).size:
        predictors = np.zeros((len(pivots), X.shape[1]))
        predictors[:, non_pivots] = ridge_regression(
            X[:, non_pivots], X[:, pivots], alpha=X.shape[1], check_input=False
        )
        if predictors.any():
            theta = compute_subspace_basis(predictors, config["components"] or _SCL_COMPONENTS, centre=False)
    scale = config["strength"] * np.linalg.norm(X) / (np.linalg.norm(X @ theta) or 1)
    mapping = FeatureAugmentation(Affine(scale * theta))
    return fit_in_common_space(data, config, mapping, mapping, pivots=pivots)


def _select_pivots(data: AdaptationData) -> np.ndarray:
    """Return the indices of the best quarter of the features, at most ``_MAX_PIVOTS``.

    Features rank higher if they separate the source classes and have similar variances in both domains.
    """
    X = data.source.labelled
    class_indicators = data.encode_one_hot(data.source.y)
    class_sums = class_indicators.T @ (X - X.mean(axis=0))
    class_sizes = class_indicators.sum(axis=0).clip(min=1)
    between_class_ratio = (np.square(class_sums) / class_sizes[:, None]).sum(axis=0) / (X.var(axis=0) + 1e-12)
    variances = np.stack([data.source.all_rows.var(axis=0), data.target.all_rows.var(axis=0)])
    pivot_scores = between_class_ratio * variances.min(axis=0) / (variances.max(axis=0) + 1e-12)
    return np.argsort(-pivot_scores.round(6), kind="stable")[: min(math.ceil(X.shape[1] / 4), _MAX_PIVOTS)]
