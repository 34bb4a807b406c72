"""Learning a coefficient scale and an intercept scale for each of the G groups of Z's rows (the ``learned`` method).

Multiplying a row by s is equivalent to dividing its ridge by s^2, so the search runs over log variances.
It follows the gradient of the validation loss, which costs one linear solve for any G.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from polydomain.descriptors.linear_algebra import find_domain_specific_rows
from polydomain.models.hyperparameters import Hyperparameters
from polydomain.objective.risks import Risk
from polydomain.solvers.optimisers import SolverResult, compute_vjp, minimise_rprop
from polydomain.solvers.ridge import VALIDATION_CRITERIA, RidgeSolver, generate_weights

_GROUP_PRIOR_STD = 2.0
"""The prior standard deviation of a group's log variance, relative to the mean over groups."""
_INTERCEPT_PRIOR_STD = 4.0
"""The prior standard deviation of the intercepts' mean log variance."""
_MIN_VARIANCE_FRACTIONS = [[3e-4], [1e-2]]
"""Lower bounds on a group's initial variance fraction: for coefficients, then for the fewer, noisier intercepts."""
_MAX_STEPS = 20
_LOG_PENALTY_DECREMENTS = [1.5 * step for step in range(8)]
"""The decrements of log(penalty) that a line search tries before Rprop starts."""


@dataclass(frozen=True)
class GroupScales:
    """The scales and the fold solutions at one search point."""

    hyperparameters: Hyperparameters
    coefficient_scales: np.ndarray
    """The scale of each row of Z for the coefficients, shape (B,)."""
    intercept_scales: np.ndarray
    """The scale of each row of Z for the intercepts, shape (B,)."""
    fold_tensors: Tensor
    """The (F, B, C, E) generators for the rows of Z multiplied by ``coefficient_scales``."""


def learn_group_scales(
    risk: Risk,
    Z: np.ndarray,
    groups: Sequence[str],
    domain_sizes: np.ndarray,
    row_precision: float,
    penalty: float | None,
) -> tuple[SolverResult[GroupScales], tuple[Hyperparameters, ...]]:
    """Learn the scales on the folds of ``risk``; return the best point and the search history.

    ``groups`` names the group of each row of Z, and ``domain_sizes`` holds each domain's row count if the risk weights
    domains equally, or else ones. The penalty is tuned too if ``penalty`` is None.
    """
    objective = _ScaleObjective(risk, Z, groups, domain_sizes, row_precision, penalty)
    result = minimise_rprop(
        objective, objective.prior_mean, step_size=1.0, tolerance=objective.tolerance, max_steps=_MAX_STEPS
    )
    return result, tuple(objective.search_history)


class _ScaleObjective:
    """The negative log posterior of a (2, G) point: log variances of the coefficients, then of the intercepts."""

    def __init__(
        self,
        risk: Risk,
        Z: np.ndarray,
        groups: Sequence[str],
        domain_sizes: np.ndarray,
        row_precision: float,
        penalty: float | None,
    ) -> None:
        self.solver = RidgeSolver(risk, torch.tensor(Z, dtype=risk.dtype), VALIDATION_CRITERIA)
        self.row_precision = row_precision
        self.penalty = penalty
        self.group_names = list(dict.fromkeys(groups))
        self.group_indices = torch.tensor([self.group_names.index(name) for name in groups])
        self.membership = membership = torch.nn.functional.one_hot(self.group_indices).double().T  # (G, B)
        squares = torch.from_numpy(np.square(Z) + 1e-300)
        self.log_squared_norms = (membership @ squares.mean(dim=1)).log() * bool(Z.any())  # 0 for an all-zero Z
        # Eq. 1 weighs all domains alike, so under one ridge the small ones would be shrunk no more than the
        # large. Within a group, a row's ridge is therefore divided by the mean size of the domains that use it.
        log_domain_sizes = (squares.sum(dim=1) / (squares @ torch.from_numpy(1 / domain_sizes))).log()
        group_means = membership @ log_domain_sizes / membership.sum(dim=1)
        self.log_domain_sizes = log_domain_sizes - group_means[self.group_indices]
        self.tolerance = max(0.1, 2.5e-4 * risk.effective_validation_count)
        self.search_history: list[Hyperparameters] = []
        self.tensor = self.adjoint = torch.zeros(self.solver.shape, dtype=risk.dtype)
        self.prior_mean = self._estimate_prior_mean(torch.from_numpy(Z))

    def _estimate_prior_mean(self, descriptors: Tensor) -> Tensor:
        """Return the mean of the prior, which is also the initial point of the search.

        With many rows, the validation loss is almost flat in the scales. The variance components of an initial
        fit's weights still identify them.
        """
        uniform_point = torch.zeros(2, len(self.group_names), dtype=torch.float64).log_softmax(dim=1)
        Z = self.solver.Z
        self.tensor = self._solve_ridge(uniform_point)
        fractions = _estimate_variance_fractions(
            generate_weights(Z, self.tensor).double().mean(dim=0), descriptors, self.membership.bool()
        )
        initial_point = fractions.clamp(min=torch.tensor(_MIN_VARIANCE_FRACTIONS)).log().log_softmax(dim=1)
        best_point, best_value = initial_point, math.inf
        for decrement in _LOG_PENALTY_DECREMENTS if self.penalty is None else ():
            x = initial_point + torch.tensor([[decrement], [0]])
            tensor = self._solve_ridge(x)
            loss, _ = self.solver.risk.compute_validation_risk(generate_weights(Z, tensor))
            value, _ = self.solver.compute_negative_log_likelihood(loss)
            if not value < best_value - 2 * self.tolerance:
                break
            best_point, best_value = x, value
            self.tensor = tensor
        return best_point

    def _solve_ridge(self, x: Tensor) -> Tensor:
        """Return the fold generators at the point ``x``, warm-started at ``self.tensor``."""
        *_, ridges = self._decode_point(x)
        return self.solver.minimise_objective(self._expand_ridges(ridges), self.tensor).solution

    def __call__(self, x: Tensor) -> tuple[float, Tensor, GroupScales]:
        """Return the negative log posterior at ``x``, its gradient, and the corresponding scales."""
        with torch.enable_grad():
            penalty, group_scales, row_scales, ridges = self._decode_point(x := x.detach().requires_grad_())
            mean_offsets = (x - self.prior_mean).mean(dim=1, keepdim=True)
            deviations = (x - self.prior_mean - mean_offsets) / _GROUP_PRIOR_STD
            negative_log_prior = (deviations.square().sum() + (mean_offsets[1, 0] / _INTERCEPT_PRIOR_STD) ** 2) / 2
        loss, self.tensor, self.adjoint = self.solver.solve_with_adjoint(
            self._expand_ridges(ridges.detach()), self.tensor, self.adjoint
        )
        negative_log_likelihood, loss_derivative = self.solver.compute_negative_log_likelihood(loss)
        elementwise_gradient = (self.adjoint * self.tensor).sum(dim=(0, 2)).double() * -loss_derivative
        ridge_gradient = torch.stack([elementwise_gradient[:, :-1].sum(dim=1), elementwise_gradient[:, -1]])
        gradient = compute_vjp(x, ridges, ridge_gradient) + compute_vjp(x, negative_log_prior, torch.ones(()))

        coefficient_scales, intercept_scales = (
            dict(zip(self.group_names, scales, strict=True)) for scales in group_scales.tolist()
        )
        self.search_history.append(
            Hyperparameters(penalty.item(), score=loss, scales=coefficient_scales, intercept_scales=intercept_scales)
        )
        row_scales = row_scales.detach()
        point = GroupScales(
            self.search_history[-1],
            row_scales[0].numpy(),
            row_scales[1].numpy(),
            self.tensor / row_scales[0, :, None, None],
        )
        return negative_log_likelihood + negative_log_prior.item(), gradient, point

    def _decode_point(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Return the penalty, the (2, G) group scales, the (2, B) row scales and the (2, B) ridges at ``x``."""
        log_total_variance = x[0].logsumexp(dim=0)
        default_ridge = self.row_precision * max(self.solver.shape[3] - 1, 1)
        penalty = default_ridge * (-log_total_variance).exp() if self.penalty is None else x.new_tensor(self.penalty)
        group_scales = ((torch.stack([x[0] - log_total_variance, x[1]]) - self.log_squared_norms) / 2).exp()
        row_scales = group_scales[:, self.group_indices] * (self.log_domain_sizes / 2).exp()
        ridges = torch.stack([penalty, x.new_tensor(self.row_precision)])[:, None] / row_scales.square()
        return penalty, group_scales, row_scales, ridges

    def _expand_ridges(self, ridges: Tensor) -> Tensor:
        """Expand the (2, B) coefficient and intercept ridges to shape (B, 1, E)."""
        coefficient_ridges, intercept_ridges = ridges.to(self.solver.risk.dtype)[..., None, None]
        return torch.cat([coefficient_ridges.expand(-1, 1, self.solver.shape[3] - 1), intercept_ridges], dim=-1)


def _estimate_variance_fractions(weights: Tensor, Z: Tensor, membership: Tensor) -> Tensor:
    """Return each group's fraction of the variance of the (M, C, E) ``weights``, shape (2, G).

    Row 0 is for the coefficients and row 1 for the intercepts. The estimate is a sequential analysis of variance
    from the coarsest group to the finest (Henderson's method).
    """
    order = membership.sum(dim=1).argsort(stable=True).tolist()
    group_rows = [
        Z[row_mask] / Z[row_mask].square().sum(dim=0).mean().sqrt().clamp(min=1e-300) for row_mask in membership
    ]
    M = len(weights)
    flat_weights = weights.flatten(1)

    def compute_sums_of_squares(basis: Tensor | None) -> Tensor:
        """Return the sums of squares of the coefficients, the intercepts and each group's rows, shape (2 + G,).

        They are first projected on the rows of ``basis``, shape (K, M), unless it is None.
        """
        by_weight, *by_group = (
            (values if basis is None else basis @ values).square().sum(dim=0)
            for values in (flat_weights, *(rows.T for rows in group_rows))
        )
        by_feature = by_weight.view(weights.shape[1:]).sum(dim=0)
        return torch.stack([by_feature[:-1].sum(), by_feature[-1], *(values.sum() for values in by_group)])

    explained_basis = weights.new_zeros(0, M)
    sums_by_group = {}
    for group in order:
        # A group with a specific row for every domain spans all M dimensions, so it needs no eigendecomposition.
        if len(explained_basis) < M == len(find_domain_specific_rows(group_rows[group].numpy())[0]):
            residual_sums = compute_sums_of_squares(None) - compute_sums_of_squares(explained_basis)
            sums_by_group[group] = residual_sums.clamp(min=0)
            break
        residual_rows = group_rows[group] - group_rows[group] @ explained_basis.T @ explained_basis
        eigenvalues, eigenvectors = torch.linalg.eigh(residual_rows @ residual_rows.T)
        if (nonzero_mask := eigenvalues > 1e-9).any():
            directions = (eigenvectors[:, nonzero_mask] / eigenvalues[nonzero_mask].sqrt()).T @ residual_rows
            explained_basis = torch.cat([explained_basis, directions])
            sums_by_group[group] = compute_sums_of_squares(directions)

    variances = weights.new_full((2, len(membership)), math.nan)
    for group, sums in reversed(sums_by_group.items()):
        # Subtract the contribution of the finer groups, but keep at least a tenth, so that no variance becomes zero.
        squares, group_contributions = sums[:2], sums[2:]
        corrected_squares = (squares - variances.nan_to_num() @ group_contributions).clamp(min=squares / 10)
        variances[:, group] = corrected_squares / group_contributions[group]
    return (variances / variances.nansum(dim=1, keepdim=True)).nan_to_num(1 / len(membership))
