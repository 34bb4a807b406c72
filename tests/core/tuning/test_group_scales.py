"""Learned group scales, on synthetic tasks with known variance components."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import Ridge

from polydomain import Cyclic, MultiDomainRegressor, UndeterminedWarning
from polydomain.descriptors.encodings import Encoding
from polydomain.descriptors.matrix import Matrix
from polydomain.descriptors.row_groups import MAX_CUSTOM_GROUPS, assign_domain_folds, assign_row_groups
from polydomain.evaluation.trial import Trial
from polydomain.methods import METHODS, Recipe
from polydomain.solvers.ridge import FINAL_CRITERIA, RidgeSolver
from polydomain.tasks import Task
from polydomain.training.tensor import fit_tensor_model
from polydomain.training.training_set import TrainingSet
from polydomain.tuning import variance_layout
from support.multi_domain import FACTORS, expand_features, make_crossed_data, make_estimator

LOSSES = [
    ("regression", "squared"),
    ("counts", "poisson"),
    ("binary", "log"),
    ("multiclass", "log"),
    ("binary", "hinge"),
]


def make_synthetic_task(kind="regression", loss="squared", *, rows_per_domain=60, offsets=0.0, seed=0, **weight_stds):
    """Return a task with 4 sites x 3 shifts and ``rows_per_domain`` rows in each.

    ``weight_stds`` gives the std of each weight component: "shared", "site", "shift" or "own" (domain-specific).
    """
    rng = np.random.default_rng(seed)
    shape = (8, 3 if kind == "multiclass" else 1)
    site, shift = np.repeat(list(product(range(4), range(3))), rows_per_domain, axis=0).T
    levels = {"shared": 0 * site, "site": site, "shift": shift, "own": 3 * site + shift}
    weights = sum(std * rng.normal(size=(12, *shape))[levels[name]] for name, std in weight_stds.items())
    x = rng.normal(size=(len(site), shape[0]))
    scores = np.einsum("nd,ndc->nc", x, weights) + offsets * (site[:, None] - 1.5)
    noisy = scores + rng.normal(size=scores.shape)
    y = {
        "regression": lambda: noisy[:, 0],
        "counts": lambda: rng.poisson(8 * np.exp(scores[:, 0] / 5)),
        "binary": lambda: noisy[:, 0] > 0,
        "multiclass": lambda: noisy.argmax(axis=1),
    }[kind]()
    frame = pd.DataFrame(x).add_prefix("x").assign(site=site, shift=shift)
    return Task(frame, y, tuple(FACTORS), kind in ("binary", "multiclass"), loss)


@pytest.fixture
def without_evidence(monkeypatch):
    """Make every table too costly for the marginal likelihood, so that estimators choose the scales on folds."""
    monkeypatch.setattr(variance_layout, "MAX_COST", 0)


def fit_recipe(task, **recipe_fields):
    return fit_tensor_model(TrainingSet(task, 0), Recipe(**recipe_fields))


@pytest.mark.parametrize(("kind", "loss"), LOSSES)
@pytest.mark.parametrize("group", ["shared", "site", "shift", "own"])
def test_true_variance_component_gets_dominant_scale(kind, loss, group):
    scales = fit_recipe(make_synthetic_task(kind, loss, **{group: 1})).settings.scales
    assert set(scales) == {"shared", "site", "shift", "own"}
    assert sum(np.square(list(scales.values()))) == pytest.approx(1)
    # The mean of a few levels is itself a shared part, so only the finer and the unrelated groups must vanish.
    inactive_groups = set(scales) - {group, "shared"} - ({"site", "shift"} if group == "own" else set())
    assert scales[group] > 0.5
    assert all(scales[name] < scales[group] / 3 for name in inactive_groups)


def test_scales_are_identified_with_many_rows():
    scales = fit_recipe(make_synthetic_task(rows_per_domain=2000, shared=2, site=1, own=0.1)).settings.scales
    assert scales["shared"] > scales["site"] > 4 * scales["own"]
    assert scales["site"] > 4 * scales["shift"]


def test_intercept_scales_are_independent_of_coefficient_scales():
    settings = fit_recipe(make_synthetic_task(rows_per_domain=300, shared=1, offsets=2)).settings
    assert settings.scales["site"] < settings.scales["shared"] / 4
    assert settings.intercept_scales["site"] > 4 * max(settings.intercept_scales[name] for name in ("shift", "own"))


@pytest.mark.parametrize(("kind", "loss"), LOSSES)
@pytest.mark.parametrize(("group", "baseline_method"), [("shared", "aggregation"), ("own", "sdl")])
def test_learned_matches_best_baseline(kind, loss, group, baseline_method):
    trial = Trial.split(make_synthetic_task(kind, loss, rows_per_domain=400, **{group: 1}), 0.1, 0)
    assert trial.run(Recipe()).score.mean < 1.05 * trial.run(Recipe(baseline_method)).score.mean


def test_learned_matches_fixed_effects_on_offsets_and_beats_baselines_on_partial_sharing():
    offset_trial = Trial.split(make_synthetic_task(rows_per_domain=200, shared=1, offsets=1), 0.1, 0)
    assert offset_trial.run(Recipe()).score.mean < 1.02 * offset_trial.run(Recipe("dummies")).score.mean
    partial_sharing_trial = Trial.split(make_synthetic_task(rows_per_domain=200, shared=1, site=0.5), 0.1, 0)
    baseline_scores = [
        partial_sharing_trial.run(Recipe(method)).score.mean for method in ("sdl", "aggregation", "dummies", "feda")
    ]
    assert partial_sharing_trial.run(Recipe()).score.mean < 0.95 * min(baseline_scores)


def test_intercepts_do_not_overfit_with_many_small_domains():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=3000), "site": np.repeat(np.arange(150), 20)})
    trial = Trial.split(Task(X, X["x"].to_numpy() + rng.normal(size=3000), ("site",), False, "squared"), 0.15, 0)
    learned, pooled, feda = (trial.run(Recipe(method)).score.mean for method in ("learned", "aggregation", "feda"))
    assert learned < 1.01 * pooled
    assert feda < 1.03 * pooled


@pytest.mark.parametrize("penalty", ["auto", 0.05])
@pytest.mark.usefixtures("without_evidence")
def test_learned_model_is_ridge_on_scaled_expanded_features(penalty):
    X, y = make_crossed_data()
    model = make_estimator("regression", "learned", penalty=penalty).fit(X, y)
    assert penalty in ("auto", model.penalty_)
    expanded_features, z, weights, _ = expand_features(model, X)
    scales, groups = model.model_.row_scales, model.model_.row_groups
    intercept_scales = scales * [model.intercept_scales_[group] / model.scales_[group] for group in groups]
    expanded = np.hstack(
        [expanded_features * np.repeat(scales, 4), z * intercept_scales * np.sqrt(model.penalty_ * len(X))]
    )
    reference = Ridge(model.penalty_, fit_intercept=False).fit(expanded, y - y.mean(), sample_weight=weights)
    np.testing.assert_allclose(model.predict(X), reference.predict(expanded) + y.mean(), atol=1e-6 * y.std())


@pytest.mark.parametrize(
    ("kind", "loss", "rows_per_domain"), [*((*pair, 8) for pair in LOSSES[:4]), ("regression", "squared", 20)]
)
def test_adjoint_gradient_matches_finite_difference(kind, loss, rows_per_domain):
    training = TrainingSet(make_synthetic_task(kind, loss, rows_per_domain=rows_per_domain, shared=1, own=0.3), 0)
    Z = Encoding("one-hot+constant", tuple(FACTORS), tuple(training.domains))(training.domains)
    solver = RidgeSolver(training.get_risk(True, False, balance_domains=True), torch.tensor(Z), FINAL_CRITERIA)
    zeros = torch.zeros(solver.shape, dtype=torch.float64)
    (loss_below, *_), (_, tensor, adjoint), (loss_above, *_) = (
        solver.solve_with_adjoint(torch.full((9,), ridge, dtype=torch.float64), zeros, zeros)
        for ridge in (0.199, 0.2, 0.201)
    )
    assert -float((adjoint * tensor).sum()) == pytest.approx((loss_above - loss_below) / 0.002, rel=0.2)


def test_validation_score_is_comparable_across_methods_and_recorded():
    training = TrainingSet(make_synthetic_task(shared=1), 0)
    learned, pooled = fit_tensor_model(training, Recipe()), fit_tensor_model(training, Recipe("aggregation"))
    assert learned.settings.score == pytest.approx(pooled.settings.score, rel=0.02)
    assert learned.settings.score in [trial.score for trial in learned.trials]
    assert pooled.settings.scales == pooled.settings.intercept_scales == {}


def test_grouped_folds_prevent_leakage_from_duplicate_rows():
    task = make_synthetic_task(rows_per_domain=6, shared=0.3)
    duplicate_indices = np.repeat(np.arange(len(task.y)), 5)
    duplicated_task = replace(task, frame=task.frame.iloc[duplicate_indices], y=task.y[duplicate_indices])
    grouped, ungrouped = (
        fit_recipe(replace(duplicated_task, groups=duplicate_indices)).settings,
        fit_recipe(duplicated_task).settings,
    )
    assert grouped.score > 10 * ungrouped.score
    assert grouped.scales["own"] ** 2 / grouped.penalty < ungrouped.scales["own"] ** 2 / ungrouped.penalty / 100


def test_default_z_has_no_duplicate_groups():
    X, y = make_crossed_data()
    assert list(MultiDomainRegressor(["site"]).fit(X, y).scales_) == ["site", "shared"]
    assert list(MultiDomainRegressor().fit(X, y).scales_) == ["shared"]
    months = pd.DataFrame({"month": np.arange(240) % 12, "x": X["x0"]})
    model = MultiDomainRegressor(["month"], bases={"month": Cyclic(12)}).fit(months, y)
    assert list(model.scales_) == ["month", "own", "shared"]
    renamed = MultiDomainRegressor(["own", "shift"]).fit(X.rename(columns={"site": "own"}), y)
    assert list(renamed.scales_) == ["own (factor)", "shift", "own", "shared"]


def test_custom_z_rows_are_grouped_by_pattern_and_name():
    rows = {
        "all": [2, 2, 2],
        "site: a": [1, 0, 0],
        "extra": [0, 3, 0],
        "size: big": [1, 1, 0],
        "size: small": [0, 1, 1],
        "height": [1, 2, 3],
    }
    domains = [("a",), ("b",), ("c",)]
    groups = assign_row_groups(Matrix.of(list(rows), domains, list(rows.values())), ["site"])
    assert groups == ("shared", "site", "own", "size", "size", "height")
    large_z = Matrix.of(list(map(str, range(40))), domains, np.random.default_rng(0).normal(size=(40, 3)))
    assert len(set(assign_row_groups(large_z, ["site"]))) == MAX_CUSTOM_GROUPS + 1


def test_learned_z_is_reusable_as_descriptor():
    trial = Trial.split(make_synthetic_task(shared=1, site=0.5), 0.5, 0)
    original = trial.run(Recipe())
    model = original.model
    Z = Matrix.of(model.descriptor.rows, model.domains, model.describe_domains(model.domains))
    for method in ("learned", "feda"):
        assert trial.run(Recipe(method, Z)).score.mean == pytest.approx(original.score.mean, rel=0.02)


def test_single_training_level_gives_same_predictions_for_new_level():
    X, y = make_crossed_data()
    model = MultiDomainRegressor(["site"]).fit(X.assign(site="east"), y)
    with pytest.warns(UndeterminedWarning, match="west"):
        np.testing.assert_allclose(model.predict(X.assign(site="west")), model.predict(X.assign(site="east")))


def test_new_combination_is_determined_and_new_level_is_not():
    model = Trial.split(make_synthetic_task(site=1), 0.5, 0).hold_out_domains([("0", "0")]).run(Recipe()).model
    assert model.get_determined_mask([("0", "0"), ("0", "1"), ("9", "0")]).tolist() == [True, True, False]


def test_domain_folds_hold_out_only_determined_domains():
    def assign_folds(domain_labels):
        domains = tuple(tuple(label) for label in domain_labels.split())
        return assign_domain_folds(Encoding("distributed+constant", tuple(FACTORS), domains)(domains), 8, 0)

    assert sorted(assign_folds("ax ay bx by cx")[:4]) == [0, 1, 2, 3]
    assert assign_folds("ax ay bx by cx")[4] == -1
    assert assign_folds("ax ay bx") is None


@pytest.mark.parametrize(("kind", "loss"), [LOSSES[0], LOSSES[2]])
def test_zero_shot_uses_transferable_factors_and_otherwise_shrinks_to_pooled_model(kind, loss):
    def score_relative_to_direct(**weight_stds):
        trial = Trial.split(make_synthetic_task(kind, loss, rows_per_domain=200, **weight_stds), 0.5, 0)
        recipes = Recipe(zero_shot=True), Recipe("parametrised", rank="full"), Recipe("aggregation")
        held_out_trials = [trial.hold_out_domains([domain]) for domain in trial.task.grid[::2]]
        scores = np.mean(
            [[held_out_trial.run(recipe).score.mean for recipe in recipes] for held_out_trial in held_out_trials],
            axis=0,
        )
        return scores[:2] / scores[2]

    assert score_relative_to_direct(shared=1, site=1, shift=1)[0] < 0.6
    learned, additive = score_relative_to_direct(shared=1, own=1)
    assert learned - 1 < 0.6 * (additive - 1)


@pytest.mark.usefixtures("without_evidence")
def test_zero_shot_model_is_fitted_and_used_only_for_missing_domains():
    X, y = make_crossed_data(rows=600)
    assert MultiDomainRegressor(FACTORS).fit(X, y).zero_shot_model_ is None
    held_out_mask = ((X["site"] == "south") & (X["shift"] == "night")).to_numpy()
    model = MultiDomainRegressor(FACTORS).fit(X[~held_out_mask], y[~held_out_mask])
    assert model.score(X[held_out_mask], y[held_out_mask]) > 0.95
    trial = Trial(Task(X, y, tuple(FACTORS), False, "squared"), ~held_out_mask, np.ones(len(y), dtype=bool), 0)
    expected = np.where(held_out_mask, trial.run(Recipe(zero_shot=True)).predictions, trial.run(Recipe()).predictions)
    np.testing.assert_allclose(model.predict(X), expected)
    weights = model.weights(("south", "night"))[0]
    np.testing.assert_allclose(X[held_out_mask].assign(intercept=1)[weights.index] @ weights, expected[held_out_mask])


@pytest.mark.parametrize("recipe_fields", [{"zero_shot": True}, {"method": "tt", "plain": True}], ids=str)
def test_held_out_labels_do_not_affect_fit(recipe_fields):
    task = make_synthetic_task(rows_per_domain=20, shared=1, site=1)
    trial = Trial.split(task, 0.5, 0).hold_out_domains([("0", "0")])
    corrupted = replace(task, y=np.where(trial.train_mask, task.y, np.random.default_rng(1).normal(size=len(task.y))))
    clean, noisy = (
        held_out_trial.run(Recipe(**recipe_fields)).model
        for held_out_trial in (trial, Trial(corrupted, trial.train_mask, trial.test_mask, 0))
    )
    assert clean.settings == noisy.settings
    np.testing.assert_array_equal(clean.tensor, noisy.tensor)


def test_learned_is_default_method():
    assert Recipe().method_spec is METHODS[MultiDomainRegressor().method] is METHODS["learned"]
