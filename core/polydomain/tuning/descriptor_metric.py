"""Learning a descriptor metric: the matrix A that minimises the validation loss of ridge with descriptors A Z.

A tensor factorisation's U_B can express domain similarity only by dropping whole directions of z, and it overfits
because it is fitted to the training rows. A scales each direction continuously, and is chosen by cross-validation.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from polydomain.descriptors.linear_algebra import compute_column_basis
from polydomain.objective.risks import Risk
from polydomain.solvers.intercepts import InterceptPrior
from polydomain.solvers.optimisers import compute_vjp, minimise_rprop
from polydomain.solvers.ridge import VALIDATION_CRITERIA, RidgeSolver, generate_weights
from polydomain.utils.convergence import warn_unless_converged

MAX_DESCRIPTOR_RANK = 10
"""Above this rank of Z, A has too many entries to estimate by cross-validation."""
_PRIOR_STD = 3.0
"""The standard deviation of the Gaussian prior on each search coordinate of log(A)."""
_LOG_MATRIX_SCALE = 0.125
"""The change in an entry of log(A) per unit of its search coordinate. For log(penalty), it is 1."""
_MAX_STEPS = 12


@dataclass(frozen=True)
class DescriptorMetric:
    """The (B, B) matrix A, the penalty tuned with it, and the (F, B, C, E) fold generators for A Z."""

    matrix: np.ndarray
    penalty: float
    fold_tensors: Tensor


def learn_descriptor_metric(
    risk: Risk, Z: np.ndarray, row_precision: float, intercept_prior: InterceptPrior
) -> DescriptorMetric | None:
    """Learn A and the penalty on the folds of ``risk``. Return None unless 1 < rank(Z) <= MAX_DESCRIPTOR_RANK."""
    if np.linalg.matrix_rank(Z[:, : 4 * MAX_DESCRIPTOR_RANK]) > MAX_DESCRIPTOR_RANK:  # saves decomposing a large Z
        return None
    basis = torch.from_numpy(compute_column_basis(Z))
    if not 1 < (R := basis.shape[1]) <= MAX_DESCRIPTOR_RANK:
        return None
    reduced_Z = basis.T @ torch.tensor(Z)
    F, _, C, E = risk.shape
    row_ridge = row_precision * float(reduced_Z.square().sum(dim=0).mean())
    solution = adjoint = torch.zeros(F, R, C, E, dtype=risk.dtype)  # warm starts, stored for reduced_Z without A

    def evaluate_objective(x: Tensor) -> tuple[float, Tensor, DescriptorMetric]:
        """Return the negative log posterior, its gradient and the metric at ``x``.

        ``x[0]`` is the log of the penalty relative to its default, and ``x[1:]`` parametrises the (R, R) log(A).
        """
        nonlocal solution, adjoint
        with torch.enable_grad():
            log_matrix = (x := x.detach().requires_grad_())[1:].view(R, R)
            A = torch.linalg.matrix_exp(_LOG_MATRIX_SCALE / 2 * (log_matrix + log_matrix.T))
            A = A * reduced_Z.norm() / (A @ reduced_Z).norm()
            inverse = torch.linalg.inv(A)
            ridges = torch.stack([(E - 1) * x[0].exp(), x.new_tensor(intercept_prior.pilot_ratio)]) * row_ridge
            penalty_matrices = ridges[:, None, None] * (inverse @ inverse)
            negative_log_prior = log_matrix.square().sum() / (2 * _PRIOR_STD**2)
        transform = A.detach().to(risk.dtype)
        inverse_transform = inverse.detach().to(risk.dtype)
        solver = RidgeSolver(risk, transform @ reduced_Z.to(risk.dtype), VALIDATION_CRITERIA)
        ridge = ridges.detach().to(risk.dtype).repeat_interleave(torch.tensor([E - 1, 1]))
        loss, transformed_solution, adjoint = solver.solve_with_adjoint(
            ridge, generate_weights(inverse_transform, solution), generate_weights(inverse_transform, adjoint)
        )
        solution = generate_weights(transform, transformed_solution)
        adjoint = generate_weights(transform, adjoint)
        negative_log_likelihood, loss_derivative = solver.compute_negative_log_likelihood(loss)
        outer_products = [
            torch.einsum("face,fbce->ab", adjoint[..., part], solution[..., part])
            for part in (slice(-1), slice(-1, None))  # coefficients, intercepts
        ]
        likelihood_gradient = compute_vjp(x, penalty_matrices, -loss_derivative * torch.stack(outer_products))
        gradient = likelihood_gradient + compute_vjp(x, negative_log_prior, torch.ones(()))
        matrix = torch.eye(len(Z)) + basis @ (A.detach() - torch.eye(R)) @ basis.T
        fold_tensors = generate_weights(basis.T.to(risk.dtype), transformed_solution)
        metric = DescriptorMetric(matrix.numpy(), ridges[0].item(), fold_tensors)
        return negative_log_likelihood + negative_log_prior.item(), gradient, metric

    metric, status = minimise_rprop(
        evaluate_objective,
        torch.zeros(1 + R * R, dtype=torch.float64),
        step_size=1.0,
        tolerance=max(0.1, 1e-3 * risk.effective_validation_count),
        max_steps=_MAX_STEPS,
    )
    warn_unless_converged(status, "The search for the descriptor metric", allow_step_limit=True)
    return metric
