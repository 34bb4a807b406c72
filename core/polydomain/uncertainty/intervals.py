"""Prediction intervals of a mixed model."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from polydomain.domains import Domain
from polydomain.errors import InputError
from polydomain.models.tensor import TensorModel
from polydomain.preprocessing.targets import ClassTargetEncoder
from polydomain.uncertainty.covariance import ScoreCovariance, compute_critical_value


def compute_intervals(
    model: TensorModel,
    design: np.ndarray,
    codes: np.ndarray,
    domains: Sequence[Domain],
    scores: np.ndarray,
    level: float,
    row_weights: np.ndarray | float = 1.0,
    error_ratios: np.ndarray | float = 1.0,
) -> np.ndarray:
    """Return the bounds (N, C, 2) around the predictions of ``scores``, for rows encoded as for ``compute_scores``.

    They hold a new row's target with probability ``level``; with two classes, the probability of the second.
    The part that is due to noise and to the known weights is calibrated on held-out residuals. An unseen level adds
    its group's prior variance, under Student's t, since that variance was estimated from few levels.
    ``error_ratios`` scales the calibrated part, for rows whose ``scores`` come from a blend with ``model``.
    """
    covariance = ScoreCovariance(model)
    posterior, target = covariance.posterior, model.target.select_domains(domains, codes)
    critical_values = compute_critical_value(level, posterior.group_degrees)
    variances = covariance.compute_score_variances(design, codes, domains)[:, None]
    unseen_variances = covariance.compute_unseen_variances(design, codes, domains)
    unseen_widths = np.sqrt(np.outer(unseen_variances @ critical_values**2, posterior.dispersion))
    if isinstance(target, ClassTargetEncoder):
        if len(target.names) > 2 or not target.family.has_probabilities:
            raise InputError("Intervals for classes need two classes and loss='log'.")
        widths = np.hypot(compute_critical_value(level) * np.sqrt(variances), unseen_widths)
        return expit(np.stack([scores - widths, scores + widths], axis=-1))

    def predict_targets(shift: np.ndarray | float) -> np.ndarray:
        return target.predict(scores + shift).reshape(scores.shape)

    predictions = predict_targets(0)
    slopes = predictions / np.where(target.scale > 0, target.scale, 1) if target.family.requires_counts else 1
    noise_variances = slopes / np.reshape(row_weights, (-1, 1))
    known_widths = np.sqrt(noise_variances + slopes**2 * variances) * target.scale
    known_widths = (
        known_widths * np.reshape(error_ratios, (-1, 1)) * _get_residual_quantile(posterior.residual_quantiles, level)
    )
    lower = predictions - np.hypot(known_widths, predictions - predict_targets(-unseen_widths))
    upper = predictions + np.hypot(known_widths, predict_targets(unseen_widths) - predictions)
    return np.stack([lower.clip(min=0) if target.family.requires_counts else lower, upper], axis=-1)


def _get_residual_quantile(order_statistics: np.ndarray, level: float) -> np.ndarray:
    """Return the bound (C,) that a further residual stays below with probability ``level``.

    Beyond the largest of the (n, C) ``order_statistics``, the tail is that of Student's t.
    """
    count = len(order_statistics)
    bound = np.quantile(order_statistics, level, axis=0, method="weibull")
    if level <= count / (count + 1):
        return bound
    return np.maximum(bound, compute_critical_value(level, count - 1) * np.sqrt(np.mean(order_statistics**2, axis=0)))
