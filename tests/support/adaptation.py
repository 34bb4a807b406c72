"""Small synthetic source and target domains for the adaptation tests."""

import numpy as np
import pandas as pd

from polydomain.adaptation.data import AdaptationData, DomainData
from polydomain.adaptation.estimator import DomainAdaptationClassifier


def make_blobs(seed, row_count, centres, std=1.0, class_frequencies=None):
    """Return Gaussian rows around one centre per class, and their classes."""
    generator = np.random.default_rng(seed)
    centres = np.asarray(centres, dtype=float)
    y = (
        np.arange(row_count) % len(centres)
        if class_frequencies is None
        else generator.choice(len(centres), row_count, p=class_frequencies)
    )
    return centres[y] + std * generator.standard_normal((row_count, centres.shape[1])), y


def make_table(source, target, labelled_count=0):
    """Return X, y with only the first ``labelled_count`` target rows labelled, and the true class of every row."""
    X = pd.concat([pd.DataFrame(rows).add_prefix("x") for rows, _ in (source, target)], ignore_index=True)
    X["domain"] = np.repeat(["source", "target"], [len(source[1]), len(target[1])])
    y_true = pd.Series(np.concatenate([source[1], target[1]]))
    return X, y_true.astype(object).where(y_true.index < len(source[1]) + labelled_count), y_true


def fit_and_score(source, target, method, labelled_count=0, **hyperparameters):
    """Return a fitted model, with its accuracy on the unlabelled rows stored as ``accuracy``."""
    X, y, y_true = make_table(source, target, labelled_count)
    model = DomainAdaptationClassifier("domain", method, **{"scaling": "common"} | hyperparameters).fit(X, y)
    model.accuracy = model.score(X[y.isna()], y_true[y.isna()])
    return model


def make_adaptation_data(source, target, labelled_count=0):
    """Return the rows as ``AdaptationData``, without standardising them."""
    (X, y), (T, t) = source, target
    return AdaptationData(
        DomainData(X, y, X[:0]), DomainData(T[:labelled_count], t[:labelled_count], T[labelled_count:]), np.unique(y)
    )


def make_rotation(degrees, feature_count=2):
    """Return a matrix that rotates the first two columns by ``degrees``."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    matrix = np.eye(feature_count)
    matrix[:2, :2] = [[cos, sin], [-sin, cos]]
    return matrix
