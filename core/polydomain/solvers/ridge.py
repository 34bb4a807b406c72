"""The convex problem ``min risk(Z' T) + sum(ridge * T ** 2) / 2`` over a dense generator T.

T has shape (F, B, C, E): F folds, B rows of Z, C outputs, and E = D + 1 for the features and the intercept.
``ridge`` broadcasts to (B, 1, E), so it may differ by row of Z and by feature.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from polydomain.objective.risks import Risk
from polydomain.solvers.hessian import Hessian
from polydomain.solvers.optimisers import Objective, Preconditioner, SolverResult, minimise_lbfgs
from polydomain.solvers.row_partition import RowPartition
from polydomain.solvers.sparse_matrix import SparseMatrix


@dataclass(frozen=True)
class StoppingCriteria:
    """Tolerances on the relative decrease of the objective, and a step limit."""

    tolerance: float
    exact_tolerance: float
    """The tolerance with the exact Hessian, where further digits cost almost nothing."""
    max_steps: int


VALIDATION_CRITERIA = StoppingCriteria(tolerance=1e-4, exact_tolerance=1e-4, max_steps=60)
FINAL_CRITERIA = StoppingCriteria(tolerance=1e-9, exact_tolerance=1e-13, max_steps=1000)
_HINGE_FLOAT32_TOLERANCE = 1e-6
"""A float32 fit with the hinge loss converges slowly below this. Above it, a warm start can stop far too early."""


def generate_weights(Z: Tensor | SparseMatrix, tensor: Tensor) -> Tensor:
    """Apply Eq. 8 to each column of Z (B, M): map a (F, B, C, E) generator to (F, M, C, E) weights."""
    if isinstance(Z, Tensor) and Z.numel() <= tensor.numel():
        return (Z.T @ tensor.flatten(2)).unflatten(2, tensor.shape[2:])
    rows = tensor.transpose(0, 1)  # with many domains, read Z once and not once per fold
    return (Z.T @ rows.flatten(1)).unflatten(1, rows.shape[1:]).transpose(0, 1).contiguous()


def compute_generator_curvature(Z: Tensor | SparseMatrix, curvature: Tensor) -> Tensor:
    """Map the (M, E) Hessian diagonal with respect to the domain weights to the (B, E) one for the generator."""
    return generate_weights(Z.square().T, curvature[None, :, None])[0, :, 0]


def compute_ridge_objective(
    risk: Callable[[Tensor], tuple[float, Tensor]], Z: Tensor | SparseMatrix, ridge: Tensor, tensor: Tensor
) -> tuple[float, Tensor]:
    """Return ``risk(Z' tensor) + sum(ridge * tensor ** 2) / 2`` and its gradient with respect to ``tensor``."""
    value, gradient = risk(generate_weights(Z, tensor))
    penalty_gradient = tensor * ridge
    penalty_value = float(penalty_gradient.flatten() @ tensor.flatten()) / 2
    return value + penalty_value, penalty_gradient.add_(generate_weights(Z.T, gradient))


class RidgeSolver:
    """Solves the ridge problem for one (B, M) Z and one risk by preconditioned L-BFGS."""

    def __init__(self, risk: Risk, Z: Tensor, criteria: StoppingCriteria) -> None:
        self.risk = risk
        self.criteria = criteria
        self._partition = RowPartition(Z)
        sparse_matrix = self._partition.sparse_matrix
        self.Z: Tensor | SparseMatrix = SparseMatrix(sparse_matrix) if Z.numel() > 20 * sparse_matrix.nnz + 2000 else Z
        """Z in sparse or dense form, whichever multiplies faster."""
        self.mean_squared_norm = float(np.square(sparse_matrix.data, dtype=float).sum()) / Z.shape[1]
        F, _, C, E = risk.shape
        self.shape = (F, len(Z), C, E)
        self._uses_exact_hessian = self._partition.should_use_exact_hessian(risk)

    def minimise_objective(
        self, ridge: Tensor, initial_tensor: Tensor, preconditioner: Preconditioner | None = None
    ) -> SolverResult[Tensor]:
        """Minimise from ``initial_tensor``. If ``preconditioner`` is None, one is built and refreshed periodically."""
        x, status = minimise_lbfgs(
            self._build_objective(self.risk, ridge),
            initial_tensor.flatten(),
            lambda x: (
                self.build_preconditioner(ridge, x.view(self.shape)) if preconditioner is None else preconditioner
            ),
            self.get_tolerance(self._uses_exact_hessian, 0 if self.risk.is_smooth else _HINGE_FLOAT32_TOLERANCE),
            self.criteria.max_steps,
        )
        return SolverResult(x.view(self.shape), status)

    def get_tolerance(self, uses_exact_hessian: bool, float32_tolerance: float) -> float:
        """Return the relative decrease at which L-BFGS stops. In float32 it is at least ``float32_tolerance``."""
        min_tolerance = float32_tolerance if self.risk.dtype == torch.float32 else 0
        return max(min_tolerance, self.criteria.exact_tolerance if uses_exact_hessian else self.criteria.tolerance)

    def solve_with_adjoint(
        self, ridge: Tensor, initial_tensor: Tensor, adjoint: Tensor
    ) -> tuple[float, Tensor, Tensor]:
        """Return (validation loss, solution, adjoint), warm-started at ``initial_tensor`` and ``adjoint``.

        The adjoint is the inverse Hessian times the gradient of the validation loss. By the implicit function theorem,
        ``-adjoint * solution`` is the derivative of the validation loss with respect to ``ridge``.
        Convergence statuses are discarded, since the calling search evaluates each point by its validation loss.
        """
        preconditioner = self.build_preconditioner(ridge, initial_tensor)
        tensor = self.minimise_objective(ridge, initial_tensor, preconditioner).solution
        weights = generate_weights(self.Z, tensor)
        loss, validation_gradient = self.risk.compute_validation_risk(weights)
        right_hand_side = generate_weights(self.Z.T, validation_gradient).flatten()
        quadratic_objective = self._build_objective(self.risk.build_quadratic_term(weights), ridge)

        def evaluate_adjoint_objective(x: Tensor) -> tuple[float, Tensor]:
            value, gradient = quadratic_objective(x)
            return value - float(x @ right_hand_side), gradient.sub_(right_hand_side)

        adjoint = minimise_lbfgs(
            evaluate_adjoint_objective, adjoint.flatten(), lambda _: preconditioner, tolerance=1e-2, max_steps=20
        ).solution
        return loss, tensor, adjoint.view(self.shape)

    def compute_negative_log_likelihood(self, loss: float) -> tuple[float, float]:
        """Return ``n / 2 * log(loss)`` and its derivative, where n is the effective validation sample size.

        This puts a validation loss on the scale of a negative log likelihood, so that a log prior can be added.
        """
        half_count = self.risk.effective_validation_count / 2
        loss = max(loss, 0) + 1e-12
        return half_count * math.log(loss), half_count / loss

    def clamp_ridge(self, ridge: Tensor) -> Tensor:
        """Bound ``ridge`` from below, so that a preconditioner does not amplify rounding errors."""
        min_ridge = 10 * torch.finfo(self.risk.dtype).eps ** 0.75 * self.mean_squared_norm
        return ridge.clamp(min=min_ridge or 1.0)

    def build_preconditioner(self, ridge: Tensor, tensor: Tensor) -> Preconditioner:
        """Return the inverse Hessian at ``tensor``, or a diagonal if that is too costly or Cholesky fails."""
        ridge = self.clamp_ridge(ridge).expand(self.shape[1], 1, -1)[:, 0]
        weights = generate_weights(self.Z, tensor)
        if self._uses_exact_hessian:
            with suppress(torch.linalg.LinAlgError):  # the solver's status reports whether the fallback converged
                hessian = Hessian(self.risk.compute_curvature(weights, diagonal=False), self._partition, ridge)
                return lambda gradient: hessian.apply_inverse(gradient.view(self.shape)).flatten()
        curvature = self.risk.compute_curvature(weights, diagonal=True)
        # The diagonal is proportional to the ridge across the rows of Z, with the data curvature down-weighted.
        # Steps then stay in the subspace that the data identify, which saves a third of them on wide data.
        diagonal = ridge * (1 + (compute_generator_curvature(self.Z, curvature) / ridge).mean(dim=0) / 10)
        return diagonal[:, None].expand(self.shape).flatten()

    def _build_objective(self, risk: Callable[[Tensor], tuple[float, Tensor]], ridge: Tensor) -> Objective:
        def evaluate_objective(x: Tensor) -> tuple[float, Tensor]:
            value, gradient = compute_ridge_objective(risk, self.Z, ridge, x.view(self.shape))
            return value, gradient.flatten()

        return evaluate_objective
