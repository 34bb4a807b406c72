"""Basis functions for numeric factors, which give a descriptor to values that were not seen in training.

A basis is called with the M ``values`` to encode and ``value_range``, the (minimum, maximum) training value. It returns
rows of Z by name, each of shape (M,).
"""

from dataclasses import dataclass

import numpy as np

from polydomain.errors import InputError

NamedRows = dict[str, np.ndarray]


def _normalise_values(values: np.ndarray, value_range: tuple[float, float]) -> np.ndarray:
    low, high = value_range
    return (values - low) / ((high - low) or 1)


@dataclass(frozen=True)
class Linear:
    """One row, linear in the value: -1 at the training minimum and 1 at the maximum, and extrapolated outside."""

    def __call__(self, values: np.ndarray, value_range: tuple[float, float]) -> NamedRows:
        return {"trend": 2 * _normalise_values(values, value_range) - 1}


@dataclass(frozen=True)
class Cyclic:
    """A Fourier basis for a periodic factor, such as ``Cyclic(12)`` for months."""

    period: float
    harmonics: int = 2

    def __post_init__(self) -> None:
        if not (self.period > 0 and self.harmonics >= 1):
            raise InputError(
                f"Cyclic needs period > 0 and harmonics >= 1, got period={self.period}, harmonics={self.harmonics}."
            )

    def __call__(self, values: np.ndarray, value_range: tuple[float, float]) -> NamedRows:
        angle = 2 * np.pi * values / self.period
        return {
            f"{wave.__name__} {k}": wave(k * angle).round(12)
            for k in range(1, self.harmonics + 1)
            for wave in (np.sin, np.cos)
        }


@dataclass(frozen=True)
class Smooth:
    """``bumps`` evenly spaced Gaussian kernels, normalised to sum to 1. Values are clipped to the training range."""

    bumps: int = 4

    def __post_init__(self) -> None:
        if self.bumps < 2:
            raise InputError(f"Smooth needs bumps >= 2, got {self.bumps}.")

    def __call__(self, values: np.ndarray, value_range: tuple[float, float]) -> NamedRows:
        position = _normalise_values(values, value_range).clip(0, 1) * (self.bumps - 1)
        kernel_values = np.exp(-((position - np.arange(self.bumps)[:, None]) ** 2))
        return {f"bump {k}": row for k, row in enumerate(kernel_values / kernel_values.sum(axis=0), start=1)}


Basis = Linear | Cyclic | Smooth
