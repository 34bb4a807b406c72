"""The confidence interval of the sum of a short time series whose autocorrelation is unknown."""

from functools import cache

import numpy as np
from scipy.fft import dct
from scipy.optimize import brentq
from scipy.special import softmax, stdtr, stdtrit

_MAX_FREQUENCIES = 12
"""Higher frequencies mostly hold the rows' independent noise, which says little about slow drift."""
_AUTOCORRELATIONS = np.sin(np.linspace(0, np.arcsin(0.98), 20))
"""Equally probable lag-1 autocorrelations under Jeffreys' prior, which is uniform in their arcsine."""


def compute_serial_margin(residuals: np.ndarray, confidence: float) -> float:
    """Return the half-width of the interval of a series' sum, given its centred values ``residuals`` in time order.

    The lowest cosine frequencies are modelled as those of an AR(1) process. Each autocorrelation gives a t distribution
    for the sum. These are mixed by their posterior probability, since a few dozen values cannot identify a single one.
    Leading and trailing zeros are periods without test rows. The result is 0 if fewer than two periods remain.
    """
    residuals = np.trim_zeros(residuals.astype(float))
    if len(residuals) < 2:
        return 0.0
    variances = _compute_cosine_variances(len(residuals))
    frequency_count = variances.shape[1] - 1
    coefficients = dct(residuals, norm="ortho")[1 : frequency_count + 1]
    if not coefficients.any():
        return 0.0
    scales = (coefficients**2 / variances[:, 1:]).mean(axis=1)
    posterior = softmax(-(np.log(variances[:, 1:]).sum(axis=1) + frequency_count * np.log(scales)) / 2)
    standard_errors = np.sqrt(len(residuals) * variances[:, 0] * scales)
    quantile = (1 + confidence) / 2
    upper_bound = 2 * stdtrit(frequency_count, quantile) * standard_errors.max()

    def compute_excess_probability(fraction: float) -> float:
        return posterior @ stdtr(frequency_count, fraction * upper_bound / standard_errors) - quantile

    return float(upper_bound * brentq(compute_excess_probability, 0, 1))


@cache
def _compute_cosine_variances(length: int) -> np.ndarray:
    """Return the variances of an AR(1) series' cosine coefficients, shape (autocorrelations, 1 + frequencies)."""
    basis = dct(np.eye(length), norm="ortho", axis=0)[: _MAX_FREQUENCIES + 1]
    lags = np.abs(np.subtract.outer(np.arange(length), np.arange(length)))
    return (basis @ _AUTOCORRELATIONS[:, None, None] ** lags * basis).sum(axis=2)
