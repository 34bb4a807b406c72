"""Tuning and fitting of the ``dummies`` reference model: pooled regression with an indicator per factor level.

Indicators are constant within a domain, so they only shift its intercept. The training set's risks are therefore
reused without extra design columns, and the cost does not grow with the number of levels times N.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
import torch
from torch import Tensor

from polydomain.methods import Recipe
from polydomain.models.base import find_omitted_factors, get_level_codes
from polydomain.models.fixed_effects import FixedEffectsModel
from polydomain.objective.risks import Risk
from polydomain.solvers.factorised import Solver
from polydomain.solvers.ridge import FINAL_CRITERIA, VALIDATION_CRITERIA
from polydomain.training.training_set import TrainingSet
from polydomain.tuning.search import get_initial_hyperparameters, select_hyperparameters
from polydomain.utils.convergence import warn_unless_converged

_Term = Callable[[Tensor], tuple[float, Tensor]]


class _PooledRisk:
    """A ``Risk`` of one pooled model, shape (F, 1, C, E + L), whose last L weights are for (M, L) ``indicators``."""

    def __init__(self, risk: Risk, indicators: np.ndarray) -> None:
        F, _, C, E = risk.shape
        self.risk = risk
        self.indicators = torch.as_tensor(indicators, dtype=risk.dtype)
        self.shape = (F, 1, C, indicators.shape[1] + E)
        self.dtype = risk.dtype
        self.is_smooth = risk.is_smooth
        self.effective_validation_count = risk.effective_validation_count
        self.rows_per_pass = risk.rows_per_pass * E**2 // self.shape[3] ** 2

    def _expand_weights(self, weights: Tensor) -> Tensor:
        """Convert pooled ``weights`` to the (F, M, C, E) weights of each domain."""
        E = self.risk.shape[3]
        domain_weights = weights[..., :E].expand(self.risk.shape).clone()
        domain_weights[..., -1] += (weights[:, 0, :, E:] @ self.indicators.T).mT
        return domain_weights

    def _evaluate_term(self, term: _Term, weights: Tensor) -> tuple[float, Tensor]:
        """Evaluate ``term`` on the domain weights, and map its gradient back to the pooled ``weights``."""
        value, gradient = term(self._expand_weights(weights))
        return value, torch.cat([gradient.sum(dim=1), gradient[..., -1].mT @ self.indicators], dim=-1)[:, None]

    def __call__(self, weights: Tensor) -> tuple[float, Tensor]:
        return self._evaluate_term(self.risk, weights)

    def compute_validation_risk(self, weights: Tensor) -> tuple[float, Tensor]:
        return self._evaluate_term(self.risk.compute_validation_risk, weights)

    def compute_validation_terms(self, weights: Tensor) -> Tensor:
        return self.risk.compute_validation_terms(self._expand_weights(weights))

    def build_quadratic_term(self, weights: Tensor) -> _Term:
        term = self.risk.build_quadratic_term(self._expand_weights(weights))
        return lambda direction: self._evaluate_term(term, direction)

    def compute_curvature(self, weights: Tensor, diagonal: bool) -> Tensor:
        G = self.risk.compute_curvature(self._expand_weights(weights), diagonal)
        A = self.indicators
        if diagonal:
            return torch.cat([G.sum(dim=0), G[:, -1] @ A.square()])[None]
        indicator_block = A.T @ (G[:, -1, -1:] * A)
        cross_block = A.T @ G[:, -1]
        indicator_rows = torch.cat([cross_block, indicator_block], dim=1)
        feature_rows = torch.cat([G.sum(dim=0), cross_block.T], dim=1)
        return torch.cat([feature_rows, indicator_rows])[None]


def _solve_fixed_effects(
    training: TrainingSet, recipe: Recipe, level_codes: np.ndarray
) -> tuple[np.ndarray, list[np.ndarray], float]:
    """Return the (C, D + 1) weights, the score offsets, and the penalty.

    ``level_codes`` has shape (M, factors). The offsets are a (levels, C) array per factor, then one of shape (A, C) if
    there are attributes. Each array has a ridge of its own.
    """
    column_blocks = [
        (codes[:, None] == np.arange(codes.max() + 1)) & (not is_omitted)
        for codes, is_omitted in zip(level_codes.T, find_omitted_factors(training.task, recipe), strict=True)
    ]
    if attributes := training.task.attribute_encoder:
        column_blocks.append(attributes(training.domains).T)
    block_sizes = [block.shape[1] for block in column_blocks]
    indicators = np.hstack([np.zeros((len(level_codes), 0)), *column_blocks])
    is_tuning = recipe.penalty == "auto" and training.shape[0] > 1
    use_pca = training.should_use_pca(is_tuning)
    recipe = Recipe("aggregation", penalty=recipe.penalty)

    @cache
    def get_solver(use_folds: bool) -> Solver:
        risk = _PooledRisk(training.get_risk(use_folds, use_pca), indicators)
        criteria = VALIDATION_CRITERIA if use_folds else FINAL_CRITERIA
        Z, blocks = np.ones((1, 1)), (1, *block_sizes)
        return Solver(risk, Z, recipe.method_spec, training.row_precision, criteria, training.intercept_prior, blocks)

    if is_tuning:
        penalty = select_hyperparameters(recipe, lambda _: get_solver(use_folds=True))[0].penalty
        get_solver(use_folds=False).set_warm_start(get_solver(use_folds=True).get_warm_start(penalty))
    else:
        penalty = get_initial_hyperparameters(recipe, lambda _: get_solver(use_folds=False)).penalty
    get_solver(use_folds=False).tune_intercept_ridges(penalty, ())
    tensor, status = get_solver(use_folds=False).solve_ridge(penalty)
    warn_unless_converged(status, "The pooled model with factors as features")
    weights, *offsets = tensor[0, 0].double().T.split([tensor.shape[3] - sum(block_sizes), *block_sizes])
    for level_offsets in offsets[: level_codes.shape[1]]:  # centre them, so that an unseen level is the average level
        weights[-1] += level_offsets.mean(dim=0)
        level_offsets -= level_offsets.mean(dim=0)
    weights = weights.T
    if use_pca:
        weights = training.principal_components.to_feature_weights(weights)
    return weights.numpy(), [block.numpy() for block in offsets], penalty


def fit_fixed_effects(training: TrainingSet, recipe: Recipe) -> FixedEffectsModel:
    """Tune and fit the pooled model."""
    domains = tuple(training.domains)
    attributes = training.task.attribute_encoder
    weights, offsets, penalty = _solve_fixed_effects(training, recipe, get_level_codes(domains, domains))
    attribute_weights = offsets.pop() if attributes else None
    return FixedEffectsModel(
        training.features,
        training.target,
        training.task.factors,
        domains,
        {"penalty": penalty},
        weights,
        offsets,
        attribute_weights,
        attributes=attributes,
    )
