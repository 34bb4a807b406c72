"""A mixed model's scores for its own training rows, each as if that row had been held out."""

import numpy as np
import torch

from polydomain.domains import split_rows_by_group
from polydomain.models.tensor import TensorModel
from polydomain.preprocessing.splits import sample_stratified_rows
from polydomain.training.training_set import TrainingSet
from polydomain.training.variance_search import has_dependent_rows, solve_fold_weights
from polydomain.uncertainty.covariance import ScoreCovariance, factorise_posterior

_MAX_CALIBRATION_ROWS = 20_000
_MAX_QUANTILES = 1000


def compute_held_out_scores(training: TrainingSet, model: TensorModel) -> np.ndarray:
    """Return the (N, C) scores of the rows of ``training`` under ``model``'s variances, without each row's target.

    Independent rows are left out one at a time, in closed form. With groups or times, their fold is left out.
    """
    return _hold_out_rows(training, model, np.arange(training.shape[0]))[0]


def compute_residual_quantiles(training: TrainingSet, model: TensorModel) -> np.ndarray:
    """Return ``Posterior.residual_quantiles`` for a numeric target."""
    rows = sample_stratified_rows(training.codes, _MAX_CALIBRATION_ROWS, seed=0)
    scores, variances = _hold_out_rows(training, model, rows)
    residuals, slopes = _compute_derivatives(training, scores, rows)
    deviations = np.sqrt(slopes / training.row_weights[rows, None] + slopes**2 * variances[:, None])
    probabilities = np.arange(1, (count := min(len(rows), _MAX_QUANTILES)) + 1) / (count + 1)
    return np.quantile(np.abs(residuals) / deviations, probabilities, axis=0, method="weibull")


def _compute_derivatives(training: TrainingSet, scores: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the first and second derivatives of the loss of ``rows`` by their ``scores``; both (n, C)."""
    if (family := training.task.family).requires_counts:  # as for predictions, since the link is exponential
        scores = scores.clip(-100, family.compute_max_score(np.ones(1), training.targets.max(axis=0)))
    arguments = torch.tensor(scores.T), torch.tensor(training.targets[rows].T)
    return training.loss.compute_losses(*arguments)[1].numpy().T, training.loss.compute_curvature(*arguments).numpy().T


def _hold_out_rows(training: TrainingSet, model: TensorModel, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the held-out scores (n, C) of ``rows``, and their variances (n,) over the dispersion."""
    covariance = ScoreCovariance(model)
    design, codes = training.features.build_design(training.raw_features, rows), training.codes[rows]
    scores = model.compute_scores(design, codes, model.domains)
    variances = covariance.compute_score_variances(design, codes, model.domains)
    gradients, curvatures = _compute_derivatives(training, scores, rows)
    weights = training.row_weights[rows] / covariance.posterior.design_effect
    # Removing a row is a rank-one change of the Hessian (Sherman and Morrison), followed by one Newton step.
    variances /= (1 - weights * curvatures.mean(axis=1) * variances).clip(min=1e-9)
    scores += (weights * variances)[:, None] * gradients
    if has_dependent_rows(training):
        fold_risk = training.get_risk(use_folds=True, use_pca=False)
        row_count = training.shape[0] / covariance.posterior.design_effect
        mean_curvature = covariance.posterior.curvature / row_count
        hessian = factorise_posterior(mean_curvature, covariance.Z, covariance.variances * row_count)
        fold_weights = solve_fold_weights(fold_risk, covariance.Z, hessian).flatten(0, 1).double().numpy()
        cells = training.folds[rows] * len(model.domains) + codes
        # A large table's risk holds only the first folds. The other rows keep the scores from above.
        for indices, cell_weights in zip(split_rows_by_group(cells, len(fold_weights)), fold_weights, strict=False):
            scores[indices] = design[indices] @ cell_weights.T
    return scores, variances
