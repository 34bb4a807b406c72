"""Synthetic multi-domain data, and the feature expansion that lets reference libraries solve the same problem."""

import numpy as np
import pandas as pd

from polydomain import MultiDomainClassifier, MultiDomainRegressor

FACTORS = ["site", "shift"]
KINDS = ["regression", "counts", "binary", "multiclass"]


def make_crossed_data(kind="regression", rows=240, width=4, seed=0, noise=0.3):
    """Return X and y for 3 sites of unequal size x 2 shifts. True weights are shared + per-site + per-shift."""
    rng = np.random.default_rng(seed)
    site = rng.choice(3, rows, p=[0.5, 0.3, 0.2])
    shift = rng.integers(2, size=rows)
    x = rng.normal(size=(rows, width))
    level_weights = rng.normal(size=(6, width, 3 if kind == "multiclass" else 1))
    scores = np.einsum("nd,ndc->nc", x, level_weights[5] + level_weights[site] + level_weights[3 + shift])
    scores += noise * rng.normal(size=scores.shape)
    y = {
        "regression": lambda: scores[:, 0] + site,
        "counts": lambda: rng.poisson(5 * np.exp(scores[:, 0] / 5)),
        "binary": lambda: np.where(scores[:, 0] > 0, "yes", "no"),
        "multiclass": lambda: np.array(["a", "b", "c"])[scores.argmax(axis=1)],
    }[kind]()
    frame = pd.DataFrame(x).add_prefix("x")
    return frame.assign(site=np.array(["east", "north", "south"])[site], shift=np.array(["day", "night"])[shift]), y


def make_estimator(kind, method="parametrised", **parameters):
    """Return an estimator. The paper's methods get straight lines, as the reference libraries fit."""
    parameters.setdefault("factors", FACTORS)
    parameters.setdefault("curves", "auto" if method in ("learned", "hybrid") else False)
    if kind == "counts":
        parameters.setdefault("loss", "poisson")
    estimator_class = MultiDomainRegressor if kind in ("regression", "counts") else MultiDomainClassifier
    return estimator_class(method=method, **parameters)


def predict_scores(model, X):
    return model.decision_function(X) if hasattr(model, "classes_") else model.predict(X)


def expand_features(model, X):
    """Return ``kron(z, x)`` (N, B * D), z (N, B), Eq. 1's row weights and the model's intercept ridge.

    The arrays are computed with pandas and numpy only, independently of the engine.
    """
    labels = X["site"] + " · " + X["shift"]
    z = model.descriptor_[labels].to_numpy().T
    x = X.drop(columns=FACTORS).to_numpy()
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    weights = 1 / (labels.nunique() * labels.map(labels.value_counts()).to_numpy())
    intercept_ridge = model.model_.settings.intercept_penalty
    return np.einsum("nb,nd->nbd", z, x).reshape(len(X), -1), z, weights, intercept_ridge
