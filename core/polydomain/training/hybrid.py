"""Fitting of ``hybrid``: one weight between ``learned`` and the boosted trees, from held-out scores of both.

The trees are fitted to the target, and not to held-out residuals. A leave-one-out residual depends on the other targets
of its domain, so trees that split on the domain would recover the target from it.
"""

import math
from collections.abc import Callable

import numpy as np
import torch

from polydomain.methods import Recipe
from polydomain.models.hybrid import HybridModel, convert_tree_scores
from polydomain.models.tensor import TensorModel
from polydomain.objective.risks import compute_effective_sample_size
from polydomain.preprocessing.targets import NumericTargetEncoder
from polydomain.tasks import Task
from polydomain.training.boosting import fit_boosting
from polydomain.training.curve_selection import prepare_training_set
from polydomain.training.held_out_scores import compute_held_out_scores
from polydomain.training.training_set import TrainingSet

MAX_FEATURE_COLUMNS = 200
"""With more feature columns than this, such as pixels or words, ``hybrid`` is ``learned`` and fits no trees."""
_WEIGHT_GRID = np.linspace(0, 1, 41)
_PRIOR_RATE = 6.0
"""The prior of the tree weight is exponential with this rate, so on few rows the linear part predominates."""
_MIN_WEIGHT = 0.02
"""Below this weight the trees are dropped."""
_ERROR_QUANTILES = np.linspace(0.84, 0.96, 7)
"""Intervals depend on the tail of the residuals. The ratio of RMSEs misses that where the trees change their shape."""

LinearFitter = Callable[[TrainingSet], TensorModel]


def should_fit_trees(task: Task) -> bool:
    """Return whether ``hybrid`` fits trees to ``task``."""
    return task.frame.shape[1] - len(task.factors) <= MAX_FEATURE_COLUMNS


def fit_hybrid(training: TrainingSet, recipe: Recipe, fit_linear_model: LinearFitter) -> HybridModel:
    """Blend the result of ``fit_linear_model`` with the trees, by their scores on the trees' validation rows."""
    linear_model = fit_linear_model(training)
    if not should_fit_trees(training.task) or not (tree_fit := fit_boosting(training, recipe)).validation_masks:
        return HybridModel(linear_model)
    rows = np.flatnonzero(np.any(tree_fit.validation_masks, axis=0))
    if linear_model.posterior:
        linear_scores = compute_held_out_scores(training, linear_model)[rows]
    else:
        linear_scores = _refit_folds(training, fit_linear_model, tree_fit.validation_masks)[rows]
    differences = convert_tree_scores(training.target, tree_fit.held_out_scores[rows]) - linear_scores
    targets, row_weights = torch.tensor(training.targets[rows].T), training.row_weights[rows]

    def evaluate_blend(tree_weight: float) -> tuple[float, np.ndarray]:
        """Return the mean loss and the (C, n) residuals, which are the gradient of the loss."""
        scores = torch.tensor((linear_scores + tree_weight * differences).T)
        losses, residuals = training.loss.compute_losses(scores, targets)
        return np.average(losses.sum(dim=0).numpy(), weights=row_weights).clip(1e-30, 1e30), residuals.numpy()

    losses = np.array([evaluate_blend(weight)[0] for weight in _WEIGHT_GRID])
    row_count = compute_effective_sample_size(row_weights)
    tree_weight = _estimate_tree_weight(losses, row_count, training.task.family.has_probabilities)
    if tree_weight < _MIN_WEIGHT:
        return HybridModel(linear_model)
    blend_error, linear_error = (
        np.quantile(np.abs(evaluate_blend(weight)[1]), _ERROR_QUANTILES).mean() for weight in (tree_weight, 0)
    )
    error_ratio = float(blend_error / linear_error) if 0 < linear_error < math.inf else 1.0
    return HybridModel(linear_model, tree_fit.model, tree_weight, error_ratio)


def _estimate_tree_weight(losses: np.ndarray, row_count: float, is_log_likelihood: bool) -> float:
    """Return the posterior mean of the tree weight, given the mean loss of ``row_count`` rows on ``_WEIGHT_GRID``.

    The minimiser would jump between 0 and 1 on a small table. Unless the loss ``is_log_likelihood``, it has an unknown
    dispersion, which is profiled out.
    """
    log_posterior = -row_count * (losses if is_log_likelihood else np.log(losses) / 2) - _PRIOR_RATE * _WEIGHT_GRID
    return float(np.average(_WEIGHT_GRID, weights=np.exp(log_posterior - log_posterior.max())))


def _refit_folds(training: TrainingSet, fit_linear_model: LinearFitter, masks: list[np.ndarray]) -> np.ndarray:
    """Return (N, C) scores that hold, for the rows of each of ``masks``, those of a fit to the other rows."""
    scores = np.zeros_like(training.targets)
    for mask in masks:
        model = fit_linear_model(prepare_training_set(training.task.subset(~mask), training.seed))
        codes, domains = training.codes[mask], training.domains
        scores[mask] = model.compute_scores(model.features.encode(training.task.frame[mask]), codes, domains)
        if isinstance(model.target, NumericTargetEncoder) and isinstance(training.target, NumericTargetEncoder):
            (fold_factor, fold_offset), (factor, offset) = (  # the fold has its own target scaling
                target.family.compute_score_scaling(target.centre, target.scale)
                for target in (
                    model.target.select_domains(domains, codes),
                    training.target.select_domains(domains, codes),
                )
            )
            scores[mask] = (fold_factor * scores[mask] + fold_offset - offset) / np.where(factor > 0, factor, 1)
    return scores
