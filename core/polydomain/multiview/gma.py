"""Generalised multiview analysis (GMA): the generalised eigenproblem that solves PCA, LDA, CCA, GMLDA and GMMFA."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import cholesky, eigh, solve_triangular

_JITTER = 1e-10
"""Keeps B positive definite. It is absolute because the features are standardised."""
_EIGENVALUE_RTOL = 1e-9


def shrink_covariance(scatter: np.ndarray, shrinkage: float) -> np.ndarray:
    """Return ``(1 - shrinkage) * scatter + shrinkage * trace(scatter) / D * I``, with jitter on the diagonal."""
    shrunk = (1 - shrinkage) * scatter
    shrunk.flat[:: len(scatter) + 1] += shrinkage * scatter.trace() / len(scatter) + _JITTER
    return shrunk


def solve(
    A: Sequence[np.ndarray] | None, B: Sequence[np.ndarray], cross: np.ndarray | None, dimensions: int
) -> list[np.ndarray]:
    """Return each view's directions, shape (D_i, K), by descending objective. They maximise (survey Eqs. 38 and 39)

        w1' A1 w1 + w2' A2 w2 + 2 w1' cross w2    subject to    w1' B1 w1 + w2' B2 w2 = 1,

    where ``cross`` is alpha Z1 Z2', and mu and gamma are absorbed into A2 and B2. ``None`` means a zero matrix. K is
    less than ``dimensions`` if the objective is not positive in any further direction.

    With B_i = L_i L_i', this is a standard symmetric eigenproblem in L_i' w_i. Without ``A`` it is a singular value
    decomposition. Without ``cross`` it decouples by view, and the views' k-th directions are paired.
    """
    cholesky_factors = [cholesky(block, lower=True, check_finite=False) for block in B]

    def whiten_matrix(matrix: np.ndarray, left_view: int, right_view: int) -> np.ndarray:
        left_whitened = solve_triangular(cholesky_factors[left_view], matrix, lower=True, check_finite=False)
        return solve_triangular(cholesky_factors[right_view], left_whitened.T, lower=True, check_finite=False).T

    if A is None:
        assert cross is not None
        directions = _compute_singular_vectors(whiten_matrix(cross, 0, 1), dimensions)
    elif cross is None:
        directions = [
            compute_leading_eigenvectors(whiten_matrix(block, view, view), dimensions) for view, block in enumerate(A)
        ]
    else:
        cross_block = whiten_matrix(cross, 0, 1)
        joint = np.block([[whiten_matrix(A[0], 0, 0), cross_block], [cross_block.T, whiten_matrix(A[1], 1, 1)]])
        directions = np.split(compute_leading_eigenvectors(joint, dimensions), [len(cross_block)])
    axis_count = min(view_directions.shape[1] for view_directions in directions)
    return [
        solve_triangular(factor, view_directions[:, :axis_count], lower=True, trans="T", check_finite=False)
        for factor, view_directions in zip(cholesky_factors, directions, strict=True)
    ]


def compute_leading_eigenvectors(matrix: np.ndarray, max_count: int) -> np.ndarray:
    """Return up to ``max_count`` eigenvectors with positive eigenvalues, largest first, and always at least one."""
    size = len(matrix)
    eigenvalues, eigenvectors = eigh(matrix, subset_by_index=(max(size - max_count, 0), size - 1), check_finite=False)
    kept_count = max(np.count_nonzero(eigenvalues > _EIGENVALUE_RTOL * abs(eigenvalues[-1])), 1)
    return eigenvectors[:, ::-1][:, :kept_count]


def _compute_singular_vectors(matrix: np.ndarray, max_count: int) -> list[np.ndarray]:
    """Return the leading left and right singular vectors. The smaller Gram matrix is faster than a full SVD."""
    if len(matrix) > matrix.shape[1]:
        return _compute_singular_vectors(matrix.T, max_count)[::-1]
    left = compute_leading_eigenvectors(matrix @ matrix.T, max_count)
    right = matrix.T @ left
    return [left, right / np.linalg.norm(right, axis=0).clip(min=1e-150)]
