"""The ridge on the intercepts, chosen by marginal likelihood from a pilot fit whose intercepts are almost free.

Each pilot intercept is treated as an independent observation ``u ~ N(b, noise / curvature)`` of a true value
``b ~ N(0, noise / ridge)``. The likelihood of the ridge then has a closed form, so it needs no folds.
"""

from dataclasses import dataclass

import numpy as np

from polydomain.objective.losses import Loss

MIN_ROWS_PER_INTERCEPT = 1.5
"""With fewer rows, free intercepts absorb the residuals, so the ridge stays at one row's loss curvature."""
_RIDGE_GRID = np.logspace(-9, 3, 49)
"""The candidates, as multiples of one row's loss curvature."""
_MIN_SHRINKAGE = 0.01
"""A ridge that shrinks the intercepts by less gains nothing, so the intercepts stay free.

Even a small ridge moves part of a large intercept to any feature that is constant in the domain's training rows.
"""


@dataclass(frozen=True)
class InterceptPrior:
    """The zero-mean Gaussian prior on the intercepts of a fit to ``row_count`` rows."""

    loss: Loss
    row_count: int

    @property
    def pilot_ratio(self) -> float:
        """The pilot fit's ridge, as a multiple of one row's loss curvature.

        It is larger under a non-quadratic loss, where a domain with one class or no counts has no finite optimum.
        """
        return _RIDGE_GRID[0] if self.loss.is_quadratic else 1e-2

    def is_identified(self, intercept_count: int) -> bool:
        """Return whether the rows can separate the noise from the variance of ``intercept_count`` intercepts."""
        return self.row_count >= MIN_ROWS_PER_INTERCEPT * intercept_count

    def estimate_noise(self, objective: float, intercept_count: int) -> float:
        """Return the dispersion divided by ``row_count``, from the pilot's ``objective`` without its intercept term.

        Twice the penalised risk is the maximum-likelihood dispersion, even if the features interpolate the rows.
        """
        if not self.loss.has_dispersion:
            return 1 / self.row_count
        return max(2 * objective, 1e-30) / (self.row_count - intercept_count)

    def estimate_ridge(self, intercepts: np.ndarray, curvature: np.ndarray, noise: float, row_ridge: float) -> float:
        """Return the most likely ridge for K pilot ``intercepts``, shape (folds, K, C), with ``curvature`` (K,).

        ``row_ridge`` is one row's loss curvature.
        """
        is_observed = curvature > 0
        curvature = curvature[is_observed]
        pilot_shrinkage = curvature / (curvature + self.pilot_ratio * row_ridge)
        squares = np.square(intercepts[:, is_observed]).mean(axis=(0, 2)) / np.square(pilot_shrinkage)
        ridges = row_ridge * _RIDGE_GRID
        variances = noise * (1 / ridges[:, None] + 1 / curvature)
        ridge = float(ridges[(np.log(variances) + squares / variances).sum(axis=1).argmin()])
        is_effective = (ridge / (ridge + curvature)).sum() > _MIN_SHRINKAGE * len(curvature)
        return ridge if is_effective else min(ridge, self.pilot_ratio * row_ridge)
