"""Spline bases that let a linear model bend along a numeric feature."""

from dataclasses import dataclass, replace

import numpy as np

DEGREE = 3
KNOT_COUNT = 10
MIN_DISTINCT_VALUES = 4


@dataclass(frozen=True)
class Curve:
    """J cubic splines of one numeric feature, which are constant beyond its training range.

    On the training rows they are orthogonal to each other, to the constant and to the feature. Their order is from the
    smoothest to the roughest, and their amplitudes make a ridge on their weights a second-difference penalty.
    """

    feature_index: int
    """An index into ``FeatureEncoder.numeric_columns``."""
    knots: np.ndarray
    """Increasing values of the feature, shape (K,)."""
    coefficients: np.ndarray
    """B-spline coefficients, shape (K + 2, J)."""

    @classmethod
    def from_values(cls, feature_index: int, values: np.ndarray) -> Curve | None:
        """Return splines of total variance 1, or None if ``values`` has too few distinct ones."""
        distinct_values, counts = np.unique(values, return_counts=True)
        if len(distinct_values) < MIN_DISTINCT_VALUES:
            return None
        knots = np.quantile(distinct_values, np.linspace(0, 1, min(KNOT_COUNT, len(distinct_values))))
        size = len(knots) + DEGREE - 1
        root_weights = np.sqrt(counts / len(values))[:, None]
        basis = cls(feature_index, knots, np.eye(size)).evaluate_basis(distinct_values) * root_weights
        basis = np.linalg.qr(basis, mode="r")  # the same inner products, in at most K + 2 rows
        lines = np.column_stack([np.ones(size), _compute_abscissae((knots - knots[0]) / np.ptp(knots))])
        # Differences are taken along the knots' ranks, so that a curve can bend most where values are densest.
        slopes = np.diff(np.eye(size), axis=0) / np.diff(_compute_abscissae(np.arange(len(knots))))[:, None]
        coefficients = np.linalg.pinv(np.diff(slopes, axis=0))
        coefficients -= lines @ np.linalg.lstsq(basis @ lines, basis @ coefficients)[0]
        _, amplitudes, rotation = np.linalg.svd(basis @ coefficients, full_matrices=False)
        width = (amplitudes > 1e-4 * amplitudes[0]).sum()
        coefficients = coefficients @ rotation[:width].T / np.linalg.norm(amplitudes[:width])
        return cls(feature_index, knots, coefficients * np.where(coefficients[-1] < 0, -1, 1))

    @property
    def width(self) -> int:
        """J, the number of design columns."""
        return self.coefficients.shape[1]

    def evaluate_basis(self, values: np.ndarray) -> np.ndarray:
        """Return the splines at ``values``, shape (N, J)."""
        from scipy.interpolate import BSpline  # slow to import, and the file readers import this module

        spline = BSpline.construct_fast(np.pad(self.knots, DEGREE, "edge"), self.coefficients.copy(), DEGREE)
        return spline(values.clip(self.knots[0], self.knots[-1]))

    def truncate_basis(self, width: int) -> Curve:
        """Return this curve with only its ``width`` smoothest splines."""
        return replace(self, coefficients=self.coefficients[:, :width])

    def scale_basis(self, factor: float) -> Curve:
        """Return this curve with its splines multiplied by ``factor``."""
        return replace(self, coefficients=self.coefficients * factor)


def _compute_abscissae(knots: np.ndarray) -> np.ndarray:
    """Return the B-spline coefficients of the identity function (the Greville abscissae), shape (K + 2,)."""
    return np.convolve(np.pad(knots, DEGREE - 1, "edge"), np.ones(DEGREE) / DEGREE, "valid")
