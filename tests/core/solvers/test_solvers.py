"""Each objective, checked against an independent solver or known true weights."""

from dataclasses import replace
from functools import partial

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.svm import LinearSVC

from polydomain import Linear, MultiDomainRegressor
from polydomain.evaluation.trial import Trial
from polydomain.families import HINGE
from polydomain.inspection import compute_weight_structure
from polydomain.methods import Recipe
from polydomain.objective.losses import LOSSES
from polydomain.training.tensor import fit_tensor_model
from polydomain_datasets.catalogue import CATALOGUE
from support.multi_domain import expand_features, make_crossed_data, make_estimator

PENALTY = 0.05
DOMAINS = [(site, shift) for site in ("east", "north", "south") for shift in ("day", "night")]
EDITED_Z = pd.DataFrame(
    [
        [2, 0, 0, 0, 0, 0],
        [-1, 0, 0, 0, 0, 0],
        [0, 0, 0.5, 0, 0, 0],
        [1, -1, 0.3, 1, 2, 1],
        [0, 1, 1, 0, 0, 1],
    ],
    columns=pd.MultiIndex.from_tuples(DOMAINS),
)
RIDGE_METHODS = pytest.mark.parametrize(
    ("method", "descriptor"),
    [("sdl", None), ("aggregation", None), ("feda", None), ("parametrised", None), ("feda", EDITED_Z)],
    ids=["sdl", "aggregation", "feda", "parametrised", "edited"],
)

SiteRegressor = partial(MultiDomainRegressor, ["site"], curves=False)


def fit_and_expand(kind, method, descriptor, loss="auto", **shape):
    X, y = make_crossed_data(kind, **shape)
    model = make_estimator(kind, method, descriptor=descriptor, penalty=PENALTY, rank="full", loss=loss).fit(X, y)
    expanded_features, z, weights, intercept_ridge = expand_features(model, X)
    return model, X, y, np.hstack([expanded_features, z * np.sqrt(PENALTY / intercept_ridge)]), weights


@RIDGE_METHODS
@pytest.mark.parametrize(
    ("row_count", "width"), [(240, 4), (60, 20), (40, 300), (500, 400)], ids=["moments", "rows", "dual", "wide"]
)
def test_squared_loss_is_ridge_on_expanded_features(method, descriptor, row_count, width):
    model, X, y, expanded, weights = fit_and_expand("regression", method, descriptor, rows=row_count, width=width)
    reference = Ridge(PENALTY, fit_intercept=False).fit(expanded, y - y.mean(), sample_weight=weights)
    tolerance = 1e-7 if row_count < 500 else 1e-3  # the widest case does not use the exact Hessian
    np.testing.assert_allclose(model.predict(X), reference.predict(expanded) + y.mean(), atol=tolerance * y.std())


@RIDGE_METHODS
@pytest.mark.parametrize("kind", ["binary", "multiclass"])
def test_log_loss_is_logistic_regression_on_expanded_features(kind, method, descriptor):
    model, X, y, expanded, weights = fit_and_expand(kind, method, descriptor)
    reference = LogisticRegression(C=1 / PENALTY, fit_intercept=False, tol=1e-12, solver="newton-cholesky")
    reference.fit(expanded, y, sample_weight=weights)
    np.testing.assert_allclose(model.predict_proba(X), reference.predict_proba(expanded), atol=1e-5)


def test_float32_fit_matches_logistic_regression():
    model, X, y, expanded, weights = fit_and_expand("multiclass", "feda", None, rows=1200, width=300)
    reference = LogisticRegression(C=1 / PENALTY, fit_intercept=False, tol=1e-9, max_iter=2000)
    reference.fit(expanded, y, sample_weight=weights)
    np.testing.assert_allclose(model.predict_proba(X), reference.predict_proba(expanded), atol=3e-3)


@RIDGE_METHODS
def test_poisson_loss_is_poisson_regression_on_expanded_features(method, descriptor):
    model, X, y, expanded, weights = fit_and_expand("counts", method, descriptor, "poisson")
    reference = PoissonRegressor(alpha=PENALTY, fit_intercept=False, tol=1e-12, solver="newton-cholesky")
    reference.fit(expanded, y / y.mean(), sample_weight=weights)
    np.testing.assert_allclose(model.predict(X), reference.predict(expanded) * y.mean(), rtol=1e-5)


@pytest.mark.parametrize("method", ["sdl", "feda", "parametrised"])
def test_smoothed_hinge_matches_svm_objective_within_one_percent(method):
    model, X, y, expanded, weights = fit_and_expand("binary", method, None, "hinge")
    reference = LinearSVC(loss="hinge", C=1 / PENALTY, fit_intercept=False, tol=1e-8, max_iter=10**7)
    reference.fit(expanded, y, sample_weight=weights)
    actual = np.linalg.lstsq(expanded, model.decision_function(X))[0]

    def compute_objective(w):
        return weights @ np.maximum(0, 1 - np.where(y == "yes", 1, -1) * (expanded @ w)) + PENALTY / 2 * w @ w

    assert compute_objective(actual) == pytest.approx(compute_objective(reference.coef_[0]), rel=0.01)


@pytest.mark.parametrize("descriptor", [None, "distributed+constant"])
@pytest.mark.parametrize("kind", ["regression", "binary"])
@pytest.mark.parametrize(("method", "norm"), [("mtfl", lambda W: cp.sum(cp.norm(W, axis=0))), ("tnmtl", cp.normNuc)])
def test_norm_penalties_match_cvxpy_optimum(method, norm, kind, descriptor):
    X, y = make_crossed_data(kind, rows=120, width=5)
    model = make_estimator(kind, method, descriptor=descriptor, penalty=PENALTY).fit(X, y)
    expanded_features, z, weights, intercept_ridge = expand_features(model, X)
    W, b = cp.Variable((z.shape[1], 5)), cp.Variable(z.shape[1])
    scores = expanded_features @ cp.vec(W, order="C") + z @ b
    if kind == "regression":
        losses = cp.square(scores - (y - y.mean()) / y.std()) / 2
    else:
        losses = cp.logistic(cp.multiply(np.where(y == "yes", -1, 1), scores))
    objective = weights @ losses + PENALTY * norm(W) + intercept_ridge / 2 * cp.sum_squares(b)
    optimum = cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL)
    W.value, b.value = model.components_["W"][:, 0], model.model_.tensor[:, 0, -1]
    assert objective.value == pytest.approx(optimum, rel=1e-6)


def make_multi_site_data(weights, rows_per_site, seed=0, noise=0.3):
    """Return X and y with ``rows_per_site`` rows for each of M sites. ``weights`` is (D, M) or (D, C, M)."""
    rng = np.random.default_rng(seed)
    site = np.repeat(np.arange(weights.shape[-1]), rows_per_site)
    x = rng.normal(size=(len(site), len(weights)))
    y = np.einsum("nd,d...n->n...", x, weights[..., site])
    return pd.DataFrame(x).add_prefix("x").assign(site=site), y + noise * rng.normal(size=y.shape)


def compute_relative_error(model, true_weights):
    estimated = np.stack([model.weights(site).to_numpy()[:-1] for site in range(true_weights.shape[-1])], axis=-1)
    return np.linalg.norm(estimated.reshape(true_weights.shape) - true_weights) / np.linalg.norm(true_weights)


@pytest.mark.parametrize("method", ["multi-domain-1", "gomtl", "tnmtl"])
def test_low_rank_weights_are_recovered(method):
    rng = np.random.default_rng(1)
    true_weights = rng.normal(size=(20, 2)) @ rng.normal(size=(2, 16))
    X, y = make_multi_site_data(true_weights, rows_per_site=20)
    model = SiteRegressor(method).fit(X, y)
    assert (
        compute_relative_error(model, true_weights)
        < compute_relative_error(SiteRegressor("sdl").fit(X, y), true_weights) / 3
    )
    singular_values = compute_weight_structure(model.model_).singular_values
    assert singular_values[2] < 0.05 * singular_values[1]
    assert (singular_values == 0).any()


@pytest.mark.parametrize(("method", "rank"), [("cp", 2), ("tucker", (2, 2, 2)), ("tt", (2, 2))])
def test_low_rank_tensor_is_recovered(method, rank):
    rng = np.random.default_rng(2)
    true_weights = np.einsum("dk,ck,mk->dcm", *(rng.normal(size=(size, 2)) for size in (15, 3, 10)))
    X, y = make_multi_site_data(true_weights, rows_per_site=15, noise=0.1)
    model = SiteRegressor(method, descriptor="one-hot", rank=rank).fit(X, y)
    assert compute_relative_error(model, true_weights) < 0.05
    assert compute_relative_error(SiteRegressor("sdl").fit(X, y), true_weights) > 0.15


def test_mtfl_zeroes_exactly_the_irrelevant_features():
    true_weights = np.zeros((12, 8))
    true_weights[:3] = np.random.default_rng(3).normal(size=(3, 8))
    model = SiteRegressor("mtfl", penalty=0.05).fit(*make_multi_site_data(true_weights, rows_per_site=40))
    assert np.flatnonzero(compute_weight_structure(model.model_).feature_norms).tolist() == [0, 1, 2]


def test_gomtl_recovers_task_groups():
    rng = np.random.default_rng(4)
    groups = np.repeat(np.arange(3), 4)
    true_weights = rng.normal(size=(15, 3))[:, groups] * rng.uniform(0.7, 1.3, size=12)
    model = SiteRegressor("gomtl", rank=3, penalty=0.02).fit(*make_multi_site_data(true_weights, rows_per_site=40))
    Q = model.components_["Q"][:, 0]
    assignments = np.abs(Q).argmax(axis=0)
    assert ((assignments[:, None] == assignments) == (groups[:, None] == groups)).all()
    assert (Q == 0).mean() > 0.3


def test_rank_constrained_fit_has_lower_objective_than_truncated_svd():
    X, y = make_crossed_data(rows=90, width=8)
    low_rank, full_rank = (
        make_estimator("regression", "multi-domain-1", penalty=1e-3, rank=rank).fit(X, y) for rank in (2, "full")
    )
    expanded_features, z, weights, intercept_ridge = expand_features(low_rank, X)

    def compute_objective(W, b):
        residuals = expanded_features @ W.ravel() + z @ b - (y - y.mean()) / y.std()
        return weights @ residuals**2 + 1e-3 * (W**2).sum() + intercept_ridge * b @ b

    U, S, Vh = np.linalg.svd(full_rank.model_.tensor[:, 0, :-1], full_matrices=False)
    truncated = compute_objective(U[:, :2] * S[:2] @ Vh[:2], full_rank.model_.tensor[:, 0, -1])
    assert compute_objective(low_rank.model_.tensor[:, 0, :-1], low_rank.model_.tensor[:, 0, -1]) < 0.9 * truncated


def test_linear_basis_extrapolates_with_one_row_per_domain():
    rng = np.random.default_rng(5)
    X = pd.DataFrame({"x": rng.normal(size=300), "angle": rng.uniform(0, 90, 300)})
    model = MultiDomainRegressor(["angle"], bases={"angle": Linear()}).fit(X, X["x"] * X["angle"])
    assert model.weights(120).loc["x"].item() == pytest.approx(120, rel=0.01)


def test_float32_hinge_fit_reaches_the_float64_objective(monkeypatch):
    """The final fit starts from the pilot's solution, where a loose tolerance would stop it at once."""

    def load_training_set():
        return Trial.split(CATALOGUE["junction"].task(), 0.5, seed=0).training

    def compute_objective():
        training = load_training_set()
        model = fit_tensor_model(training, Recipe("parametrised", penalty=penalty, rank="full"))
        scores = model.compute_scores(training.design, training.codes, training.domains)
        losses = training.loss.compute_losses(torch.tensor(scores.T), torch.tensor(training.targets.T))[0].numpy()
        ridge_term = penalty * np.square(model.tensor[..., :-1]).sum()
        ridge_term += model.settings.intercept_penalty * np.square(model.tensor[..., -1]).sum()
        return (losses @ training.compute_risk_weights(balance_domains=True)).sum() + ridge_term / 2

    penalty = fit_tensor_model(load_training_set(), Recipe("parametrised", rank="full")).settings.penalty
    float32_objective = compute_objective()
    monkeypatch.setitem(LOSSES, HINGE, replace(LOSSES[HINGE], float32_threshold=10**9))
    assert float32_objective == pytest.approx(compute_objective(), rel=1e-3)
