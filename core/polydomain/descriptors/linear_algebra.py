"""Linear algebra on a descriptor matrix Z: shared rows, column space and domain similarity."""

import numpy as np


def find_shared_rows(Z: np.ndarray) -> np.ndarray:
    """Return the mask of the rows of ``Z`` that have the same non-zero value in every column, shape (B,)."""
    return (Z[:, :1] == Z).all(axis=1) & (Z[:, 0] != 0)


def compute_sharing_scales(Z: np.ndarray, sharing: float) -> np.ndarray:
    """Return RMTL's row scales, shape (B,): ``sqrt(sharing)`` for shared rows, ``sqrt(1 - sharing)`` for others.

    Scaling a row of Z by s is equivalent to dividing its ridge penalty by s². All scales are 1 unless ``Z`` has both
    kinds of row.
    """
    is_shared = find_shared_rows(Z)
    if is_shared.all() or not is_shared.any():
        return np.ones(len(Z))
    return np.sqrt(np.where(is_shared, sharing, 1 - sharing))


def compute_column_basis(Z: np.ndarray) -> np.ndarray:
    """Return an orthonormal basis of the column space of ``Z``, shape (B, rank), with at least one column."""
    basis, singular_values, _ = np.linalg.svd(Z, full_matrices=False)
    return basis[:, : max(1, (singular_values > 1e-9 * singular_values[0]).sum())]


def find_domain_specific_rows(Z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns that hold the only non-zero entry of some row, and the first such row for each."""
    is_nonzero = Z != 0
    specific_rows = np.flatnonzero(np.count_nonzero(is_nonzero, axis=1) == 1)
    columns, first_indices = np.unique(is_nonzero[specific_rows].argmax(axis=1), return_index=True)
    return columns, specific_rows[first_indices]


def find_determined_columns(training_Z: np.ndarray, query_Z: np.ndarray) -> np.ndarray:
    """Return the mask of the columns of ``query_Z`` that are non-zero and in the column space of ``training_Z``."""
    specific_columns, specific_rows = find_domain_specific_rows(training_Z)
    # A domain-specific row fixes its column's coefficient, so only the other columns need an SVD.
    coefficients = query_Z[specific_rows] / training_Z[specific_rows, specific_columns, None]
    residuals = query_Z - training_Z[:, specific_columns] @ coefficients
    if (other_columns := np.delete(training_Z, specific_columns, axis=1)).any():
        basis = compute_column_basis(other_columns)
        residuals -= basis @ (basis.T @ residuals)
    return np.linalg.norm(residuals, axis=0) < 1e-6 * np.linalg.norm(query_Z, axis=0)


def compute_cosine_similarity(Z: np.ndarray) -> np.ndarray:
    """Return the cosines between columns of ``Z``, shape (M, M): under ridge, the prior correlation of weights."""
    norms = np.linalg.norm(Z, axis=0)
    unit_columns = Z / np.where(norms > 0, norms, 1)
    return unit_columns.T @ unit_columns
