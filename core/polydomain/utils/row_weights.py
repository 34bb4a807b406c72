"""Validation of sample weights and of the exposure of counts."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from polydomain.errors import InputError, format_rows


def validate_weights(values: Any, name: str, row_count: int) -> np.ndarray:
    """Return ``values`` as ``row_count`` finite, non-negative floats. ``name`` is used in error messages."""
    try:
        weights = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers: {error}") from error
    if weights.shape != (row_count,):
        raise InputError(f"{name} has shape {weights.shape}, expected ({row_count},): one value per row.")
    if (is_invalid := ~np.isfinite(weights) | (weights < 0)).any():
        raise InputError(f"{name} is missing, infinite or negative in {format_rows(is_invalid)}.")
    return weights


def read_exposure(frame: pd.DataFrame, column: Hashable | None) -> np.ndarray:
    """Return each row's exposure from ``column``, shape (N,); ones if ``column`` is None."""
    if column is None:
        return np.ones(len(frame))
    return validate_weights(frame[column], f"The exposure {column!r}", len(frame))


def compute_rates(counts: np.ndarray, exposure: np.ndarray) -> np.ndarray:
    """Return ``counts``, shape (N,) or (N, C), per unit of ``exposure``. A row without exposure has rate 0."""
    exposure = exposure.reshape(-1, *[1] * (counts.ndim - 1))
    if (is_impossible := ((exposure == 0) & (counts != 0)).reshape(len(counts), -1).any(axis=1)).any():
        raise InputError(f"The exposure is 0, but the count is not, in {format_rows(is_impossible)}.")
    return counts / np.where(exposure > 0, exposure, 1)
