"""What a ``learned`` model keeps of its training rows, for intervals and for adding rows."""

from dataclasses import dataclass

import numpy as np

MAX_WIDTH = 300
"""The most design columns of a model with a posterior."""
NO_POSTERIOR_MESSAGE = (
    "This model has no posterior, which intervals, effects and added rows need. Fit it with method='learned' or "
    f"'hybrid', on fewer than {MAX_WIDTH} encoded features, without the hinge loss, hidden, plain or components."
)


@dataclass(frozen=True)
class Posterior:
    """A Gaussian posterior of the generator T for the unscaled Z. Its negative log density times the dispersion is

        sum over domains of (w' curvature w / 2 - linear_term' w)  +  sum(T ** 2 / variances) / 2,      w = T' z

    The G groups are those of ``TensorModel.row_groups``, in order of first occurrence.
    """

    curvature: np.ndarray
    """Each domain's ``X' X`` under the working weights, shape (M, E, E)."""
    linear_term: np.ndarray
    """Each domain's ``y' X`` for the working targets, shape (M, C, E)."""
    variances: np.ndarray
    """The prior variance of a weight over the dispersion, shape (G, E); 0 for a weight that is not fitted."""
    group_degrees: np.ndarray
    """The degrees of freedom behind each group's variance of the intercepts, shape (G,)."""
    dispersion: np.ndarray
    """Shape (C,)."""
    residual_quantiles: np.ndarray
    """Evenly spaced order statistics of the absolute studentised held-out residuals, (n, C); none for classes."""
    design_effect: float = 1.0
    """The number of training rows that count as one independent row."""
    mean_weight: float = 1.0
    """The training rows' mean weight, which the terms above take as 1."""
