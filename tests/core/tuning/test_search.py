"""The learned descriptor metric, rank grids, and unregularised training (``plain=True``)."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import torch

from polydomain import METHODS, InputError
from polydomain.descriptors.linear_algebra import compute_cosine_similarity
from polydomain.evaluation.trial import Trial
from polydomain.methods import Recipe
from polydomain.objective.factorisations import FACTORISATIONS
from polydomain.solvers.factorised import Solver
from polydomain.solvers.optimisers import minimise_adam
from polydomain.tasks import Task
from support.multi_domain import KINDS, make_crossed_data, make_estimator

TENSOR_METHODS = ["cp", "tucker", "tt"]


def make_paired_sites_trial():
    """Four sites with three outputs each. Sites 0 and 1 nearly agree, and so do 2 and 3."""
    rng = np.random.default_rng(0)
    weights = rng.normal(size=(2, 30, 3))[[0, 0, 1, 1]] + 0.15 * rng.normal(size=(4, 30, 3))
    site, x = np.repeat(np.arange(4), 200), rng.normal(size=(800, 30))
    y = np.einsum("nd,ndc->nc", x, weights[site]) + rng.normal(size=(800, 3))
    return Trial.split(Task(pd.DataFrame(x).assign(site=site), y, ("site",), False, "squared"), 0.15, 0)


@pytest.fixture(scope="module")
def trial():
    return make_paired_sites_trial()


@pytest.mark.parametrize("method", TENSOR_METHODS)
def test_metric_recovers_domain_similarity(trial, method):
    outcome = trial.run(Recipe(method, rank="full"))
    cosines = compute_cosine_similarity(outcome.model.describe_domains(outcome.model.domains))
    assert min(cosines[0, 1], cosines[2, 3]) > 0.8 > 0.5 > np.abs(cosines[:2, 2:]).max()
    assert outcome.score.mean < 0.85 * trial.run(Recipe("feda")).score.mean


def test_explicit_z_or_penalty_disables_metric_learning(trial):
    assert trial.run(Recipe("tt", "one-hot")).model.mixing is None
    assert trial.run(Recipe("tt", penalty=0.01)).model.mixing is None


def test_cached_metric_does_not_change_predictions(trial):
    trial.run(Recipe("cp"))
    np.testing.assert_array_equal(
        trial.run(Recipe("tt")).predictions, make_paired_sites_trial().run(Recipe("tt")).predictions
    )


@pytest.mark.parametrize("plain", [False, True])
def test_rank_grid_records_every_point_and_selects_best(trial, plain):
    grid = ((2, 16, 64), (1, 2))
    model = trial.run(Recipe("tt", rank_grid=grid, plain=plain)).model
    scores = {candidate.grid_point: candidate.score for candidate in model.trials if candidate.grid_point}
    assert list(scores) == list(product(*grid))
    assert scores[16, 2] == scores[64, 2]
    assert model.settings.grid_point == min(scores, key=scores.get) == (16, 2)
    assert model.settings.ranks == (6, 2)


def test_grid_points_with_equal_clipped_ranks_are_fitted_once(trial, monkeypatch):
    fitted_ranks, solve = [], Solver.minimise_objective
    monkeypatch.setattr(
        Solver, "minimise_objective", lambda *arguments: fitted_ranks.append(arguments[2]) or solve(*arguments)
    )
    trial.run(Recipe("cp", penalty=0.01, rank_grid=((2, 64, 256),)))
    assert sorted(fitted_ranks[:-1]) == [(2,), (12,)]


@pytest.mark.parametrize(
    ("grid", "message"), [(((2,),), r"\(K_D, K_B\)"), (((0,), (1,)), "positive integers"), ((2, 4), "tuple")]
)
def test_invalid_rank_grid_raises(trial, grid, message):
    with pytest.raises(InputError, match=message):
        trial.run(Recipe("tt", rank_grid=grid))


def test_adam_matches_torch():
    target = torch.tensor([3.0, -2.0], dtype=torch.float64)
    x = torch.zeros_like(target, requires_grad=True)
    reference = torch.optim.Adam([x], 0.05)
    schedule = torch.optim.lr_scheduler.LinearLR(reference, 1, 0, 30)
    for _ in range(30):
        x.grad = (x - target).detach()
        reference.step()
        schedule.step()
    actual = minimise_adam(lambda x: (1.0, x - target), torch.zeros_like(target), 0.05, 30).solution
    torch.testing.assert_close(actual, x.detach())


@pytest.mark.parametrize("method", METHODS)
def test_plain_has_zero_penalty_and_preserves_global_rng_state(method):
    X, y = make_crossed_data("multiclass", rows=90)
    rng_state = torch.get_rng_state()
    model = make_estimator("multiclass", method, plain=True, rank=2).fit(X, y)
    assert torch.equal(rng_state, torch.get_rng_state())
    assert model.penalty_ == 0
    assert model.score(X, y) > 0.5
    composed = FACTORISATIONS[METHODS[method].factorisation].compose_tensor(
        list(map(torch.tensor, model.components_.values()))
    )
    np.testing.assert_allclose(composed, model.model_.tensor[..., :-1], atol=1e-9)


@pytest.mark.parametrize("method", ["sdl", "tucker"])
@pytest.mark.parametrize("kind", KINDS)
def test_plain_step_budget_suffices_for_easy_problem(kind, method):
    X, y = make_crossed_data(kind, rows=1500)
    plain_score, tuned_score = (
        make_estimator(kind, method, plain=plain, rank="full").fit(X[:1000], y[:1000]).score(X[1000:], y[1000:])
        for plain in (True, False)
    )
    assert plain_score > tuned_score - 0.05


def test_plain_initialisation_depends_on_seed():
    X, y = make_crossed_data(rows=60)
    first, repeated, other = (
        make_estimator("regression", "cp", plain=True, rank=2, random_state=seed).fit(X, y).predict(X)
        for seed in (1, 1, 2)
    )
    np.testing.assert_array_equal(first, repeated)
    assert not np.allclose(first, other)
