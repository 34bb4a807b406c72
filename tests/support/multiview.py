"""Two-view problems with known answers."""

import numpy as np
import pandas as pd

from polydomain.multiview.estimator import TwoViewModel


def make_table(first, second):
    """Return both views in one DataFrame, and the column names of each."""
    views = [[f"{name}{index}" for index in range(X.shape[1])] for name, X in (("a", first), ("b", second))]
    return pd.DataFrame(np.hstack([first, second]), columns=views[0] + views[1]), views


def make_two_view_classification(row_count=150, feature_counts=(6, 5), class_count=3, seed=0, signal=1.5):
    """Return X, views and y. Each view is a noisy linear mixture of the class and two shared latent variables."""
    generator = np.random.default_rng(seed)
    y = np.arange(row_count) % class_count
    shared = np.column_stack([signal * np.eye(class_count)[y], generator.normal(size=(row_count, 2))])
    first, second = (
        shared @ generator.normal(size=(class_count + 2, feature_count))
        + generator.normal(size=(row_count, feature_count))
        for feature_count in feature_counts
    )
    return *make_table(first, second), y


def standardise_views(X, views):
    return [((X[view] - X[view].mean()) / X[view].std(ddof=0)).to_numpy() for view in views]


def fit_on_first_half(method, X, views, y, **hyperparameters):
    """Return a model fitted to the first half of the rows, and the second half as test rows."""
    half = len(X) // 2
    return TwoViewModel(views, method, **hyperparameters).fit(X[:half], None if y is None else y[:half]), X[half:]


def assert_same_axes(actual, expected, tolerance=1e-6):
    """Assert that corresponding columns are equal up to sign, scale and offset."""
    assert actual.shape == expected.shape
    correlations = [abs(np.corrcoef(a, b)[0, 1]) for a, b in zip(actual.T, expected.T, strict=True)]
    np.testing.assert_allclose(correlations, 1, atol=tolerance)
