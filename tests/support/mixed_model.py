"""Data from a known mixed model, and the dense Gaussian algebra that checks the engine's eliminations."""

import numpy as np
import pandas as pd

from polydomain.domains import find_domains


def make_store_data(store_count=30, rows_per_store=20, intercept_std=2.0, slope_std=0.5, seed=0):
    """Return X and y = intercept[store] + (1 + slope[store]) * x + standard normal noise."""
    rng = np.random.default_rng(seed)
    stores = np.repeat(np.arange(store_count), rows_per_store)
    intercepts, slopes = rng.normal(0, [[intercept_std], [slope_std]], (2, store_count))
    X = pd.DataFrame({"store": stores, "x": rng.normal(size=len(stores))})
    return X, intercepts[stores] + (1 + slopes[stores]) * X["x"].to_numpy() + rng.normal(size=len(stores))


def expand_rows(model, X):
    """Return ``kron(z, x)`` for the rows of X, times each weight's prior standard deviation; shape (N, B * E)."""
    codes, domains = find_domains(X, model.factors)
    variances = model.posterior.variances[[model.group_names.index(group) for group in model.row_groups]]
    expanded = model.descriptor(domains).T[codes, :, None] * model.features.encode(X)[:, None] * np.sqrt(variances)
    return expanded.reshape(len(X), -1)


def solve_dense_ridge(expanded, y):
    """Return the weights that minimise ``|y - expanded @ w|^2 + |w|^2``, and the inverse Hessian's square root."""
    orthogonal, triangle = np.linalg.qr(np.vstack([expanded, np.eye(expanded.shape[1])]))
    root = np.linalg.inv(triangle)
    return root @ (orthogonal[: len(y)].T @ y), root
