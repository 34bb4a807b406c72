"""Choosing the prior variances of the generator T by marginal likelihood (the evidence).

    y ~ loss(x' T' z) with dispersion s,      T[b, e] ~ Normal(0, s * v[group of b, block of e])

The evidence is exact for the squared loss, and Laplace's approximation for the others. At its maximum, each component's
sum of ``T ** 2 / (s * v)`` equals its effective degrees of freedom (MacKay, 1992; Wood and Fasiolo, 2017).
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from polydomain.descriptors.encodings import SHARED
from polydomain.objective.losses import Loss
from polydomain.objective.risks import Risk
from polydomain.solvers.hessian import INACTIVE_RIDGE, Hessian
from polydomain.solvers.optimisers import SolverResult
from polydomain.solvers.ridge import FINAL_CRITERIA, RidgeSolver, StoppingCriteria, generate_weights
from polydomain.tuning.variance_layout import Block, BlockKind, VarianceLayout
from polydomain.utils.convergence import Status

LogVariances = Mapping[tuple[str, Block], float]
"""By group and block: the logarithm of the variance that the component adds to a score, over the dispersion."""

_POOLING_STD = 2.0
"""The prior standard deviation of a log variance around the mean of its group's blocks of the same kind."""
_INTERCEPT_PRIOR_COUNT = 0.5
"""Added to the intercepts' sum of squares, which keeps the variance of a few levels off zero (Chung et al., 2013)."""
_INITIAL_VARIANCE = 10.0
"""Of a group's blocks of one kind together. The search converges much faster from above than from below."""
_TOLERANCE = 0.05
"""The search ends when a step is predicted to raise the log evidence by less than this."""
_MAX_FINAL_RISE = 0.1
_MAX_STEPS = 40
_MAX_LOG_STEP = 3.0
_MAX_STEP_FACTOR = 4.0
_CURVATURE_STEPS = (1, 2, 4, 7, 11, 17, 25)
"""The steps that recompute the curvature of a loss that is not quadratic."""


@dataclass(frozen=True)
class EvidenceFit:
    """The posterior mode under one set of variances. G groups and K blocks are in the order of ``layout``."""

    layout: VarianceLayout
    row_count: float
    log_variances: np.ndarray
    """Shape (G, K), as in ``LogVariances``."""
    tensor: Tensor
    """The generator, shape (1, B, C, E)."""
    hessian: Hessian
    status: Status
    dispersion: float
    log_evidence: float
    """Up to a constant that depends only on the targets."""
    degrees_of_freedom: np.ndarray
    """The effective number of weights of each component, shape (G, K)."""
    squares: np.ndarray
    """The sum of each component's squared weights over their prior variance, shape (G, K)."""
    gains: np.ndarray
    """About how far the log evidence would fall without each component, shape (G, K)."""

    @property
    def named_variances(self) -> LogVariances:
        """``log_variances`` of the fitted components, by name."""
        layout = self.layout
        return {
            (layout.group_names[group], layout.columns.blocks[block]): self.log_variances[group, block]
            for group, block in np.argwhere(layout.active_components)
        }


class EvidenceSearch:
    """The variances of ``layout`` for one risk, whose rows must weigh equally.

    ``row_count`` is the number of independent rows. ``dispersion_range`` bounds the estimate of the dispersion.
    """

    def __init__(
        self,
        risk: Risk,
        layout: VarianceLayout,
        row_count: float,
        dispersion_range: tuple[float, float],
        loss: Loss,
    ) -> None:
        self.risk = risk
        self.layout = layout
        self.row_count = row_count
        self.is_quadratic = loss.is_quadratic
        C = risk.shape[2]
        self.free_output_count = C - 1 if loss.uses_softmax and C > 1 else C
        """A softmax ignores the mean of its C scores, so all its curvature lies in the other C - 1 directions."""
        tolerance = 1e-3 / row_count
        Z = torch.tensor(layout.Z, dtype=risk.dtype)
        self.solver = RidgeSolver(risk, Z, StoppingCriteria(tolerance, tolerance, max_steps=30))
        self.tensor = torch.zeros(self.solver.shape, dtype=risk.dtype)
        self.curvature = self._compute_curvature()
        feature_squares = self.curvature.diagonal(dim1=1, dim2=2).sum(dim=0).numpy()
        block_norms = np.bincount(layout.columns.indices, feature_squares / feature_squares[-1])
        self._norms = layout.group_norms[:, None] * np.where(block_norms > 0, block_norms, 1)
        is_intercept = layout.columns.kinds == BlockKind.INTERCEPT
        self._has_flat_prior = (np.array(layout.group_names)[:, None] == SHARED) & is_intercept
        self._prior_counts = _INTERCEPT_PRIOR_COUNT * (np.bincount(layout.group_indices)[:, None] > 1) * is_intercept
        # Above the upper bounds, the rounding errors of a row's curvature would outweigh its ridge.
        max_variance = torch.finfo(risk.dtype).eps ** -0.7 / row_count
        self._min_log_variance = math.log(1e-4 / row_count)
        self._max_log_variances = np.log(max_variance * np.bincount(layout.group_indices))[:, None]
        # On exact data a smaller dispersion would drive all variances to their bounds, and so hide their proportions.
        min_dispersion, max_dispersion = dispersion_range
        self.dispersion_range = max(min_dispersion, min(1 / max_variance, 1e-6)), max_dispersion

    def maximise_evidence(self, initial_variances: LogVariances) -> EvidenceFit:
        """Iterate from ``initial_variances``, with defaults for the components that it lacks."""
        columns = self.layout.columns
        defaults = np.log(_INITIAL_VARIANCE / np.bincount(columns.kinds)[columns.kinds])
        log_variances = np.array(
            [
                [initial_variances.get((name, block), defaults[index]) for index, block in enumerate(columns.blocks)]
                for name in self.layout.group_names
            ]
        )
        factors, previous_step = np.ones_like(log_variances), np.zeros_like(log_variances)
        for step_index in range(_MAX_STEPS):
            if step_index in _CURVATURE_STEPS and not self.is_quadratic:
                self.curvature = self._compute_curvature()
            fit = self._solve_mode(log_variances)
            step, precision = self._compute_step(fit)
            # The evidence is flat where a variance is far too small, so a rising one never counts as converged.
            is_converged = (precision * step**2).sum() < _TOLERANCE and step.max() < _MAX_FINAL_RISE
            if is_converged and (self.is_quadratic or step_index > 1):
                break
            # A component's steps grow while they keep their direction, since plain steps approach zero very slowly.
            factors = np.where(step * previous_step > 0, 1.6 * factors, 1).clip(max=_MAX_STEP_FACTOR)
            log_variances = fit.log_variances + (factors * step).clip(-_MAX_LOG_STEP, _MAX_LOG_STEP)
            previous_step = step
        return fit

    def refine_mode(self, log_variances: np.ndarray) -> EvidenceFit:
        """Return the posterior mode under ``log_variances`` (G, K) to the precision of a final fit."""
        self.solver.criteria = FINAL_CRITERIA
        self._min_log_variance = math.log(1e-15)  # a given penalty may be far beyond the search's range
        if not self.is_quadratic:
            self.curvature = self._compute_curvature()
        return self._solve_mode(log_variances)

    def _solve_mode(self, log_variances: np.ndarray) -> EvidenceFit:
        """Return the posterior mode under ``log_variances`` (G, K), starting from the previous one."""
        layout, C = self.layout, self.free_output_count
        log_variances = np.where(self._has_flat_prior, np.inf, log_variances).clip(
            self._min_log_variance, self._max_log_variances
        )
        ridges = layout.expand_components(self._norms * np.exp(-log_variances) / self.row_count)
        ridge = torch.from_numpy(np.where(layout.active_mask, ridges, INACTIVE_RIDGE))
        hessian = Hessian(self.curvature, layout.partition, ridge)
        self.tensor, status = minimise_with_hessian(self.solver, hessian, self.tensor)

        penalties = (self.tensor.double().square().sum(dim=(0, 2)) * ridge).numpy() * self.row_count
        deviance = 2 * self.row_count * self.risk(generate_weights(self.solver.Z, self.tensor))[0] + penalties.sum()
        residual_count = C * max(self.row_count - self._has_flat_prior.sum(), 1)
        dispersion = float(np.clip(deviance / residual_count, *self.dispersion_range))
        log_evidence = (
            -(deviance / dispersion + residual_count * math.log(dispersion) + C * hessian.log_determinant) / 2
        )
        # Each weight's posterior variance, as a fraction of its prior variance.
        fractions = np.where(layout.active_mask, (hessian.compute_inverse_diagonal() * ridge).numpy(), 1).clip(1e-30, 1)
        squares = penalties / dispersion
        return EvidenceFit(
            layout=layout,
            row_count=self.row_count,
            log_variances=log_variances,
            tensor=self.tensor,
            hessian=hessian,
            status=status,
            dispersion=dispersion,
            log_evidence=log_evidence,
            degrees_of_freedom=layout.sum_by_component(C * (1 - fractions)),
            squares=layout.sum_by_component(squares),
            gains=layout.sum_by_component(squares / fractions + C * np.log(fractions)) / 2,
        )

    def _compute_curvature(self) -> Tensor:
        curvature = self.risk.compute_curvature(generate_weights(self.solver.Z, self.tensor), diagonal=False).double()
        return curvature * (self.risk.shape[2] / self.free_output_count)

    def _compute_step(self, fit: EvidenceFit) -> tuple[np.ndarray, np.ndarray]:
        """Return the step of the log variances, and the curvature of the log evidence along it; both (G, K)."""
        is_free = (fit.degrees_of_freedom > 1e-12) & ~self._has_flat_prior
        degrees = np.where(is_free, fit.degrees_of_freedom, 1)
        # Alone, a log variance would move by `step`, and `precision * step` is the gradient of the log evidence.
        step = np.log((np.where(is_free, fit.squares + self._prior_counts, 1) / degrees).clip(min=1e-6))
        precision = is_free * degrees / 2 * np.divide(np.expm1(step), step, out=np.ones_like(step), where=step != 0)
        target = fit.log_variances + step
        reliability = precision / (precision + _POOLING_STD**-2)
        same_kind = self.layout.columns.kinds[:, None] == self.layout.columns.kinds
        pooled = (reliability * target) @ same_kind / (reliability @ same_kind + 1e-300)
        target = (pooled + reliability * (target - pooled)).clip(self._min_log_variance, self._max_log_variances)
        return is_free * (target - fit.log_variances), precision


def minimise_with_hessian(solver: RidgeSolver, hessian: Hessian, initial_tensor: Tensor) -> SolverResult[Tensor]:
    """Run ``solver`` under the ridge of the float64 ``hessian``, which is also its preconditioner."""
    dtype = solver.risk.dtype
    return solver.minimise_objective(
        hessian.ridge[:, None].to(dtype),
        initial_tensor,
        lambda gradient: hessian.apply_inverse(gradient.view(solver.shape).double()).flatten().to(dtype),
    )
