"""Two linear classifiers, one per view, trained jointly with a penalty on their disagreement."""

import numpy as np
import torch
from scipy.linalg import block_diag
from torch import Tensor

from polydomain.families import HINGE, Family
from polydomain.multiview.scatter_matrices import ScatterMatrices
from polydomain.objective.losses import LOSSES
from polydomain.solvers.optimisers import minimise_lbfgs
from polydomain.utils.convergence import warn_unless_converged

EPSILON = 0.1
"""The largest difference between the two views' scores that is not penalised."""
_INTERCEPT_PENALTY_FRACTION = 1e-3
"""The fraction of ``penalty`` applied to intercepts, which keeps them finite for a class without rows."""


def fit_coupled_classifiers(
    data: ScatterMatrices, family: Family, penalty: float, coupling: float, stop_early: bool = False
) -> list[np.ndarray]:
    """Return each view's weights W_i, shape (D_i + 1, C) with the intercepts last, that minimise

        sum_i [ mean loss(f_i, y) + penalty / 2 |W_i|² ] + coupling * mean sum_c max(0, |f_1c - f_2c| - EPSILON)

    where f_i = W_i' x_i are the scores of view i. The hinge loss is one-vs-rest.
    """
    evaluate_loss = LOSSES[family].compute_losses
    evaluate_hinge = LOSSES[HINGE].compute_losses
    class_indicators = torch.from_numpy(data.class_indicators.T.astype(float))
    y = family.encode_classes(class_indicators)
    designs = [torch.from_numpy(np.column_stack([X, np.ones(data.row_count)])) for X in data.views]
    column_counts = [design.shape[1] for design in designs]
    ridge = (
        np.concatenate(
            [np.append(np.ones(column_count - 1), _INTERCEPT_PENALTY_FRACTION) for column_count in column_counts]
        )
        * penalty
    )
    ridges = torch.from_numpy(ridge)
    one = torch.ones((), dtype=y.dtype)

    def evaluate_objective(x: Tensor) -> tuple[float, Tensor]:
        W = x.view(len(y), -1)
        scores = torch.stack(
            [view_weights @ design.T for view_weights, design in zip(W.split(column_counts, 1), designs, strict=True)]
        )
        values, score_gradients = evaluate_loss(scores, y)
        total = values.sum()
        if coupling:
            score_difference = scores[0] - scores[1]
            disagreement_losses, coupling_gradient = evaluate_hinge(1 + EPSILON - score_difference.abs(), one)
            total += coupling * disagreement_losses.sum()
            coupling_gradient *= coupling * score_difference.sign()
            score_gradients[0] -= coupling_gradient
            score_gradients[1] += coupling_gradient
        gradient = torch.hstack(
            [score_gradient @ design for score_gradient, design in zip(score_gradients, designs, strict=True)]
        )
        value = total / data.row_count + (ridges * W.square()).sum() / 2
        return value.item(), gradient.div_(data.row_count).addcmul_(ridges, W).flatten()

    inverse_hessian = torch.cholesky_inverse(
        torch.linalg.cholesky(torch.from_numpy(_approximate_hessian(data, family, coupling, ridge)))
    )

    def precondition_gradient(gradient: Tensor) -> Tensor:
        return (gradient.view(len(y), -1) @ inverse_hessian).flatten()

    start = torch.zeros(len(y) * sum(column_counts), dtype=y.dtype)
    tolerance, max_steps = (1e-4, 60) if stop_early else (1e-9, 1000)
    solution, status = minimise_lbfgs(evaluate_objective, start, lambda _: precondition_gradient, tolerance, max_steps)
    if not stop_early:
        warn_unless_converged(status, "The two-view classifier")
    return [view_weights.T.numpy() for view_weights in solution.view(len(y), -1).split(column_counts, 1)]


def _approximate_hessian(data: ScatterMatrices, family: Family, coupling: float, ridge: np.ndarray) -> np.ndarray:
    """Return the Hessian for one class, assuming equal loss curvature in every row. It is only a preconditioner."""
    loss_curvature = 0.5 / data.class_count if family.has_probabilities else 0.5
    coupling_curvature = 2 * coupling
    first, second = (block_diag(total, 1) * (loss_curvature + coupling_curvature) for total in data.total)
    cross_block = -coupling_curvature * block_diag(data.cross, 1)
    return np.block([[first, cross_block], [cross_block.T, second]]) + np.diag(ridge)
