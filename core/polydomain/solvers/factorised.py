"""The solver for a method's weight generator, dense or factorised. Every method minimises

    risk(W z, b z)  +  penalty * R(W)  +  intercept_ridge / 2 * |b|^2

where R is half the squared norm of the composed W, or the sum of the method's penalties on its factors.
The intercepts b, shape (B, C), are generated from z like W. The generator stores them after W's D features.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from polydomain.descriptors.linear_algebra import compute_column_basis
from polydomain.methods import Method
from polydomain.objective.factorisations import FACTORISATIONS, Ranks, Shape
from polydomain.objective.penalties import PENALTIES
from polydomain.objective.risks import Risk
from polydomain.solvers.intercepts import InterceptPrior
from polydomain.solvers.optimisers import SolverResult, minimise_lbfgs, minimise_proximal
from polydomain.solvers.parameter_vector import ParameterVector, initialise_sparse_factors
from polydomain.solvers.ridge import (
    VALIDATION_CRITERIA,
    RidgeSolver,
    StoppingCriteria,
    compute_generator_curvature,
    compute_ridge_objective,
    generate_weights,
)
from polydomain.solvers.sparse_matrix import SparseMatrix
from polydomain.utils.convergence import Status

_HINGE_PILOT_CRITERIA = StoppingCriteria(tolerance=1e-6, exact_tolerance=1e-6, max_steps=300)
"""Under the hinge loss the intercepts converge last."""
_LOW_RANK_FLOAT32_TOLERANCE = 1e-5
"""A float32 fit with a rank constraint converges slowly below this."""


@dataclass(frozen=True)
class Solution:
    """The (F, B, C, E) generator, the convergence status, and the factors of W if they were optimised directly."""

    tensor: Tensor
    status: Status
    factors: list[Tensor] | None = None


class Solver:
    """Fits one method with one (B, M) Z on one risk. Each fit is warm-started from that of the nearest penalty."""

    def __init__(
        self,
        risk: Risk,
        Z: np.ndarray,
        method: Method,
        row_precision: float,
        criteria: StoppingCriteria,
        intercept_prior: InterceptPrior | None = None,
        intercept_blocks: Sequence[int] = (1,),
    ) -> None:
        """With ``intercept_prior``, the intercepts are almost free until ``tune_intercept_ridges`` is called.

        ``intercept_blocks`` gives the sizes of the blocks of trailing columns that are intercepts, each with one ridge.
        More than one column requires a dense method.
        """
        self.risk = risk
        self.method = method
        self.criteria = criteria
        self.factorisation = FACTORISATIONS[method.factorisation]
        self.Z = torch.as_tensor(Z, dtype=risk.dtype)
        self._ridge_solver = RidgeSolver(risk, self.Z, criteria)
        # Proportional to the mean of |z|^2, so that the fit is invariant to multiplying Z by a constant.
        self._row_ridge = row_precision * (self._ridge_solver.mean_squared_norm or 1.0)
        self._intercept_blocks = list(intercept_blocks)
        self._feature_count = risk.shape[3] - sum(intercept_blocks)
        self._intercept_count = min(self.Z.shape) + sum(intercept_blocks) - 1
        if intercept_prior and not intercept_prior.is_identified(self._intercept_count):
            intercept_prior = None
        self._intercept_prior = intercept_prior
        self.intercept_ridges = np.full(
            (1, sum(intercept_blocks)), self._row_ridge * (intercept_prior.pilot_ratio if intercept_prior else 1)
        )
        """The ridge of each intercept column, shape (1, columns); or, for a dense method, (B, columns)."""
        self.initial_tensor = torch.zeros(self._ridge_solver.shape, dtype=risk.dtype)
        self._ridge_cache: dict[float, SolverResult[Tensor]] = {}
        self._proximal_cache: dict[Ranks, dict[float, Solution]] = {}

    @cached_property
    def shape(self) -> Shape:
        """The effective (B, C, D) of W, where B is the rank of Z, or an upper bound on it for a large Z."""
        _, _, C, E = self.risk.shape
        B = min(self.Z.shape) if self._is_large else self.descriptor_basis.shape[1]
        return B, C, E - 1

    def is_rank_constrained(self, ranks: Ranks) -> bool:
        """Return whether ``ranks`` are below the full ranks."""
        return bool(ranks) and ranks != self.factorisation.get_full_ranks(self.shape)

    def minimise_objective(self, penalty: float, ranks: Ranks) -> Solution:
        """Minimise the method's objective by proximal gradient, L-BFGS on the factors, or dense ridge."""
        if self.method.penalties:
            return self._solve_proximal(penalty, ranks, self.criteria)
        if self.is_rank_constrained(ranks):
            return self._solve_low_rank(penalty, ranks)
        return Solution(*self.solve_ridge(penalty))

    def compute_validation_terms(self, solution: Solution) -> np.ndarray:
        """Return the terms of the validation risk of ``solution``, one per fold and domain."""
        weights = generate_weights(self._ridge_solver.Z, solution.tensor)
        return self.risk.compute_validation_terms(weights).double().numpy()

    def tune_intercept_ridges(self, penalty: float, ranks: Ranks) -> bool:
        """Set ``intercept_ridges`` from a pilot fit at ``penalty``, at most once. Return whether they were set."""
        prior, D = self._intercept_prior, self._feature_count
        if prior is None:
            return False
        pilot = self._solve_pilot(penalty, ranks)
        weights = generate_weights(self._ridge_solver.Z, pilot.tensor)
        norm = (
            self._compute_penalty(pilot.factors) if pilot.factors else float(pilot.tensor[..., :D].square().sum()) / 2
        )
        noise = prior.estimate_noise((self.risk(weights)[0] + penalty * norm) / len(weights), self._intercept_count)
        curvature = self.risk.compute_curvature(weights, diagonal=True)[:, D:].contiguous()
        curvature = compute_generator_curvature(self._ridge_solver.Z, curvature)
        ridges = [
            prior.estimate_ridge(
                intercepts.transpose(2, 3).flatten(1, 2).numpy(), block.flatten().numpy(), noise, self._row_ridge
            )
            for intercepts, block in zip(
                pilot.tensor[..., D:].double().split(self._intercept_blocks, dim=-1),
                curvature.double().split(self._intercept_blocks, dim=-1),
                strict=True,
            )
        ]
        self.intercept_ridges = np.repeat(ridges, self._intercept_blocks)[None]
        self._intercept_prior = None
        self.initial_tensor = self.get_warm_start(penalty) if self.method.penalties else pilot.tensor
        self._ridge_cache.clear()
        self._proximal_cache.clear()
        return True

    def estimate_initial_penalty(self, ranks: Ranks) -> float:
        """Return the initial value for the penalty search."""
        if not self.method.penalties:
            return self._default_ridge
        # Choose the penalty so that penalty * R(W) equals the ridge term at the default ridge solution.
        W = self.solve_ridge(self._default_ridge).solution[..., :-1]
        norm = self._compute_penalty(self._initialise_factors(W, ranks))
        return self._default_ridge * float(W.square().sum()) / norm / 2 if norm else self._default_ridge

    def solve_ridge(self, penalty: float) -> SolverResult[Tensor]:
        """Return the cached solution of the convex problem with a dense W and ridge ``penalty``."""
        if penalty not in self._ridge_cache:
            self._ridge_cache[penalty] = self._ridge_solver.minimise_objective(
                self._build_ridge(penalty), self.get_warm_start(penalty)
            )
        return self._ridge_cache[penalty]

    def set_warm_start(self, fold_tensors: Tensor) -> None:
        """Initialise the first ridge fit with the mean of ``fold_tensors``, shape (F, B, C, E), over folds."""
        self.initial_tensor = fold_tensors.mean(dim=0, keepdim=True).to(self.risk.dtype)

    def get_warm_start(self, penalty: float) -> Tensor:
        """Return the cached ridge solution nearest to ``penalty``, or ``initial_tensor`` if there is none."""
        if not self._ridge_cache:
            return self.initial_tensor
        return self._ridge_cache[_find_nearest_penalty(penalty, list(self._ridge_cache))].solution

    @property
    def _default_ridge(self) -> float:
        """D rows' loss curvature: as a prior, it gives the D features together the same variance as the noise."""
        return self._row_ridge * max(self._feature_count, 1)

    @property
    def _is_large(self) -> bool:
        """Whether Z is sparse and so large that orthogonalising its rows would cost more than it saves."""
        return isinstance(self._ridge_solver.Z, SparseMatrix) and min(self.Z.shape) > 200

    @cached_property
    def descriptor_basis(self) -> Tensor:
        """An orthonormal basis of the column space of Z, shape (B, rank of Z)."""
        return torch.tensor(compute_column_basis(self.Z.double().numpy()), dtype=self.risk.dtype)

    def _build_ridge(self, penalty: float) -> Tensor:
        """Return the L2 coefficients, shape (B or 1, 1, E): ``penalty`` for W, then ``intercept_ridges``."""
        ridge = torch.full((len(self.intercept_ridges), 1, self.risk.shape[3]), penalty, dtype=self.risk.dtype)
        ridge[:, 0, self._feature_count :] = torch.from_numpy(self.intercept_ridges)
        return ridge

    def _solve_pilot(self, penalty: float, ranks: Ranks) -> Solution:
        """Fit with almost free intercepts. That only selects their ridge on a coarse grid, so it needs few digits."""
        is_loose = self.risk.is_smooth or self.criteria == VALIDATION_CRITERIA
        criteria = VALIDATION_CRITERIA if is_loose else _HINGE_PILOT_CRITERIA
        if self.method.penalties:
            return self._solve_proximal(penalty, ranks, criteria)
        return Solution(*self._solve_ridge_with(criteria, penalty))

    def _solve_ridge_with(self, criteria: StoppingCriteria, penalty: float) -> SolverResult[Tensor]:
        """Like ``solve_ridge``, which caches the result only if ``criteria`` are this solver's."""
        if criteria == self.criteria:
            return self.solve_ridge(penalty)
        solver = RidgeSolver(self.risk, self.Z, criteria)
        return solver.minimise_objective(self._build_ridge(penalty), self.get_warm_start(penalty))

    def _solve_low_rank(self, penalty: float, ranks: Ranks) -> Solution:
        """Run L-BFGS on the factors, from the truncated SVD of the ridge solution, with Z's rows orthogonalised."""
        ridge = self._build_ridge(penalty)
        dense_tensor = self._solve_ridge_with(VALIDATION_CRITERIA, penalty).solution
        if self._is_large:
            Z = self._ridge_solver.Z
        else:
            Z = self.descriptor_basis.T @ self.Z
            dense_tensor = generate_weights(self.descriptor_basis, dense_tensor)
        parameters = ParameterVector(
            self.factorisation,
            self.factorisation.decompose_tensor(dense_tensor[..., :-1], ranks),
            dense_tensor[..., -1:],
        )
        x, status = minimise_lbfgs(
            lambda x: parameters.evaluate_objective(
                x, lambda tensor: compute_ridge_objective(self.risk, Z, ridge, tensor)
            ),
            parameters.initial_point,
            lambda x: self._compute_metric(parameters, x, Z, ridge),
            self._ridge_solver.get_tolerance(uses_exact_hessian=False, float32_tolerance=_LOW_RANK_FLOAT32_TOLERANCE),
            self.criteria.max_steps,
        )
        tensor = parameters.compose_generator(x)
        factors = parameters.split_vector(x)[:-1]
        if self._is_large:
            return Solution(tensor, status, factors)
        return Solution(
            generate_weights(self.descriptor_basis.T, tensor),
            status,
            self.factorisation.expand_factors(factors, "b", self.descriptor_basis),
        )

    def _solve_proximal(self, penalty: float, ranks: Ranks, criteria: StoppingCriteria) -> Solution:
        """Run proximal gradient descent with the method's penalties on the factors."""
        regularisers = [PENALTIES[name] for name in self.method.penalties]
        ridge = self._build_ridge(0)
        solutions = self._proximal_cache.setdefault(ranks, {})
        # A zero factor is a stationary point, so only a convex fit (no ranks) may warm-start from a larger penalty.
        if usable_penalties := [candidate for candidate in solutions if not ranks or candidate <= penalty]:
            start = solutions[_find_nearest_penalty(penalty, usable_penalties)]
        else:
            dense_tensor, status = self.solve_ridge(self._default_ridge)
            start = Solution(dense_tensor, status, self._initialise_factors(dense_tensor[..., :-1], ranks))
        parameters = ParameterVector(self.factorisation, start.factors or [], start.tensor[..., -1:])

        def apply_prox(x: Tensor, step_sizes: Tensor) -> Tensor:
            for regulariser, factor, step_size in zip(
                regularisers, parameters.split_vector(x), parameters.split_vector(step_sizes), strict=False
            ):
                factor.copy_(regulariser.apply_prox(factor, penalty * step_size))
            return x

        def build_metric(x: Tensor) -> Tensor:
            metric = self._compute_metric(parameters, x, self._ridge_solver.Z, ridge)
            for regulariser, part in zip(regularisers, parameters.split_vector(metric), strict=False):
                part += 0.01 * part.mean()
                if regulariser.tied_axes:
                    part.copy_(part.mean(dim=regulariser.tied_axes, keepdim=True))
            return metric

        x, status = minimise_proximal(
            lambda x: parameters.evaluate_objective(
                x, lambda tensor: compute_ridge_objective(self.risk, self._ridge_solver.Z, ridge, tensor)
            ),
            lambda x: penalty * self._compute_penalty(parameters.split_vector(x)[:-1]),
            apply_prox,
            parameters.initial_point,
            build_metric,
            10 * criteria.tolerance,
            2 * criteria.max_steps,
        )
        solutions[penalty] = Solution(parameters.compose_generator(x), status, parameters.split_vector(x)[:-1])
        return solutions[penalty]

    def _compute_penalty(self, factors: Sequence[Tensor]) -> float:
        names = self.method.penalties
        return sum(float(PENALTIES[name].compute_value(factor)) for name, factor in zip(names, factors, strict=True))

    def _initialise_factors(self, W: Tensor, ranks: Ranks) -> list[Tensor]:
        factors = self.factorisation.decompose_tensor(W, ranks)
        return initialise_sparse_factors(*factors) if ranks else factors

    def _compute_metric(
        self, parameters: ParameterVector, x: Tensor, Z: Tensor | SparseMatrix, ridge: Tensor
    ) -> Tensor:
        """Return the diagonal of the Gauss-Newton matrix at ``x``, by the chain rule with every term squared."""
        tensor = parameters.compose_generator(x)
        curvature = self.risk.compute_curvature(generate_weights(Z, tensor), diagonal=True)
        dense_diagonal = compute_generator_curvature(Z, curvature) + self._ridge_solver.clamp_ridge(ridge)[:, 0]
        dense_diagonal = dense_diagonal[:, None].expand_as(tensor)
        _, metric = parameters.evaluate_objective(x.square(), lambda _: (0.0, dense_diagonal))
        return metric + 1e-7 * metric.mean() + 1e-30


def _find_nearest_penalty(penalty: float, candidates: Sequence[float]) -> float:
    """Return the candidate nearest to ``penalty`` on a logarithmic scale."""
    return min(candidates, key=lambda candidate: abs(math.log((candidate + 1e-300) / (penalty + 1e-300))))
