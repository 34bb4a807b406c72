"""Principal component analysis of the training features. For wide data (D > N) it reduces a fit to N dimensions."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

Eigensolver = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""Maps a symmetric matrix to its ascending eigenvalues and their eigenvectors as columns."""


def compute_principal_components(
    X: np.ndarray,
    max_count: int | None = None,
    *,
    rtol: float = 1e-10,
    atol: float = 0.0,
    eigensolver: Eigensolver = np.linalg.eigh,
) -> tuple[np.ndarray, np.ndarray]:
    """PCA of the centred N x D rows ``X``, through the smaller of ``X'X`` and ``X X'``.

    Returns that matrix's R leading eigenvalues, descending, and their eigenvectors: the D x R axes or, if D > N, the
    N x R coordinates scaled to unit norm. Eigenvalues up to ``atol``, or up to ``rtol`` times the largest, are
    dropped, so R may be 0.
    """
    is_wide = X.shape[1] > len(X)
    eigenvalues, eigenvectors = eigensolver(X @ X.T if is_wide else X.T @ X)
    indices = np.flatnonzero(eigenvalues > max(rtol * eigenvalues[-1], atol))[::-1][:max_count]
    return eigenvalues[indices], eigenvectors[:, indices]


@dataclass(frozen=True)
class PrincipalComponents:
    """The training rows projected onto R principal axes, in order of increasing variance."""

    design: np.ndarray
    """The rows' coordinates, then ones for the intercept, shape (R + 1, N)."""
    basis_factors: tuple[Tensor, ...]
    """Factors of the D x R axes, last factor first: (V,), or (U / s, X') if D > N, which avoids forming V."""

    @classmethod
    def from_features(cls, X: np.ndarray, max_count: int | None) -> PrincipalComponents:
        """Project the centred ``X = U diag(s) V'``, shape (N, D), onto at most ``max_count`` axes (None or 0: all)."""
        eigenvalues, eigenvectors = compute_principal_components(X, max_count or None)
        singular_values = np.sqrt(eigenvalues[::-1])
        eigenvectors = eigenvectors[:, ::-1].copy(order="F")
        if not len(singular_values):
            coordinates = X[:, :1]
            basis_factors = [np.eye(X.shape[1], 1)]
        elif X.shape[1] > len(X):
            coordinates = eigenvectors * singular_values
            basis_factors = [eigenvectors / singular_values, X.T]
        else:
            coordinates = X @ eigenvectors
            basis_factors = [eigenvectors]
        design = np.ascontiguousarray(np.vstack([coordinates.T, np.ones(len(X))]))
        return cls(design, tuple(map(torch.from_numpy, basis_factors)))

    def to_feature_weights(self, weights: Tensor) -> Tensor:
        """Map ``weights`` (..., R + 1) on the axes to weights (..., D + 1) on the features. The intercept is last."""
        coefficients = weights[..., :-1]
        for factor in self.basis_factors:
            coefficients = coefficients @ factor.T
        return torch.cat([coefficients, weights[..., -1:]], dim=-1)
