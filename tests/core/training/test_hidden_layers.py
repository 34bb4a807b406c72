"""Hidden layers in the engine, and the CNN example."""

import runpy
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from polydomain import InputError
from polydomain.evaluation.trial import Trial
from polydomain.evaluation.zero_shot import DIRECT, run_zero_shot
from polydomain.methods import Recipe
from polydomain.networks import from_model, inputs
from polydomain.persistence.model_file import load_model, model_bytes
from polydomain.tasks import Task
from support.multi_domain import FACTORS, make_crossed_data, make_estimator

HELD_OUT = [("south", "night")]


def make_nonlinear_task(row_count=900):
    """Return a task in which each level adds a multiple of |x0| or |x1| to y. The noise has std 0.1."""
    X, _ = make_crossed_data(rows=row_count, width=2)
    site_weights = X["site"].map({"east": 1, "north": -1, "south": 2})
    shift_weights = X["shift"].map({"day": -1, "night": 1.5})
    y = (
        site_weights * X["x0"].abs()
        + shift_weights * X["x1"].abs()
        + np.random.default_rng(1).normal(0, 0.1, row_count)
    )
    return Task(X, y.to_numpy(), tuple(FACTORS), False, "squared")


def make_small_trial(kind, loss, **task_options):
    X, y = make_crossed_data(kind, 200)
    return Trial.split(Task(X, y, tuple(FACTORS), kind in ("binary", "multiclass"), loss, **task_options), 0.6, 0)


@pytest.mark.parametrize("method", ["parametrised", "learned"])
def test_hidden_layers_fit_nonlinear_target_and_transfer_zero_shot(method):
    trial, recipe = Trial.split(make_nonlinear_task(), 0.7, 0), Recipe(method, hidden=(16,))
    assert trial.run(recipe).score.mean < 0.2
    zero_shot = run_zero_shot(trial, recipe, HELD_OUT).score.mean
    for baseline in (replace(recipe, hidden=()), replace(DIRECT, hidden=(16,))):
        assert zero_shot < run_zero_shot(trial, baseline, HELD_OUT).score.mean / 2


def test_estimator_predicts_zero_shot_and_round_trips_through_model_file():
    task = make_nonlinear_task(400)
    X, y, held_out_mask = task.frame, task.y, task.rows_in(HELD_OUT)
    model = make_estimator("regression", hidden=(16, 8)).fit(X[~held_out_mask], y[~held_out_mask])
    assert model.score(X[held_out_mask], y[held_out_mask]) > 0.8
    np.testing.assert_array_equal(load_model(model_bytes(model)).predict(X), model.predict(X))
    with pytest.raises(InputError, match="no weights per feature"):
        model.weights(HELD_OUT[0])


@pytest.mark.parametrize("row_count", [1, 2, 12])
def test_tiny_training_set_gives_finite_predictions(row_count):
    X, y = make_crossed_data(rows=row_count, width=50)
    assert np.isfinite(make_estimator("regression", "feda", hidden=(4,)).fit(X.assign(x0=1), y).predict(X)).all()


@pytest.mark.parametrize(
    ("recipe", "kind", "loss", "task_options"),
    [
        (Recipe("learned"), "counts", "poisson", {}),
        (Recipe("rmtl"), "binary", "hinge", {"components": 3}),
        (Recipe("mtfl"), "regression", "squared", {"times": np.arange(200)}),
        (Recipe("tnmtl"), "binary", "log", {}),
        (Recipe("gomtl", rank=3), "regression", "squared", {}),
        (Recipe("cp", rank=9, plain=True), "multiclass", "log", {}),
        (Recipe("tucker"), "multiclass", "log", {}),
        (Recipe("tt", penalty=0.01), "multiclass", "squared", {}),
    ],
    ids=lambda value: getattr(value, "method", ""),
)
def test_each_method_trains_and_converts_to_torch_network(recipe, kind, loss, task_options):
    trial = make_small_trial(kind, loss, **task_options)
    outcome = trial.run(replace(recipe, hidden=(12, 8)))
    model, y = outcome.model, trial.test.y
    assert model.hidden_sizes == (12, 8)
    baseline_error = 1 - pd.Series(y).value_counts(normalize=True).max() if trial.task.classify else y.std()
    assert outcome.score.pooled < 0.85 * baseline_error
    scores = from_model(model)(*inputs(model, trial.test.frame)).detach()
    np.testing.assert_allclose(scores, outcome.prediction_set.scores, atol=1e-9)


def test_fit_depends_only_on_seed_and_training_rows():
    task = make_nonlinear_task(200)
    trial = Trial.split(task, 0.5, 3)
    noisy = replace(task, y=np.where(trial.test_mask, 99, task.y))

    def compute_predictions(task, seed=3):
        return Trial(task, trial.train_mask, trial.test_mask, seed).run(Recipe("feda", hidden=(4,))).predictions

    rng_state, expected = torch.get_rng_state(), compute_predictions(task)
    with ThreadPoolExecutor(2) as pool:
        for actual in pool.map(compute_predictions, [task, noisy]):
            np.testing.assert_array_equal(actual, expected)
    assert not np.array_equal(compute_predictions(task, 4), expected)
    assert torch.equal(torch.get_rng_state(), rng_state)


def test_cross_validation_prevents_overfitting_noise():
    X, _ = make_crossed_data(rows=400, width=20)
    trial = Trial.split(Task(X, np.random.default_rng(5).normal(size=400), tuple(FACTORS), False, "squared"), 0.3, 0)
    tuned, plain = (trial.run(Recipe("feda", hidden=(32,), plain=plain)) for plain in (False, True))
    assert tuned.score.pooled < 1.1 * trial.test.y.std() < plain.score.pooled
    assert tuned.model.settings.score == min(candidate.score for candidate in tuned.model.trials)


def test_random_initialisation_does_not_affect_undetermined_domain():
    trial = Trial.split(make_nonlinear_task(200), 0.5, 0)
    outcome = run_zero_shot(trial, Recipe("multi-domain-1", hidden=(4,)), HELD_OUT)
    np.testing.assert_allclose(outcome.predictions, outcome.trial.training.task.y.mean())
    assert "do not determine" in outcome.model.get_prediction_warning(HELD_OUT)


@pytest.mark.parametrize("hidden", [32, (0,), (2.5,), "32", None])
def test_invalid_hidden_sizes_raise(hidden):
    with pytest.raises(InputError, match="such as"):
        Recipe(hidden=hidden)


def test_hidden_sizes_exceeding_memory_raise():
    with pytest.raises(InputError, match="GB of memory"):
        make_small_trial("regression", "squared").run(Recipe("feda", hidden=(10**6, 10**6)))


def test_cnn_example_classifies_held_out_domains():
    example = runpy.run_path(str(Path(__file__).parents[3] / "docs" / "examples" / "cnn_zero_shot.py"))
    errors = example["compare_encodings"](rounds=1, epochs=6)
    assert list(errors.index) == ["-40 · plain", "0 · faint", "40 · cluttered"]
    assert list(errors) == ["Zero-shot", "Direct"]
    assert (errors.mean() < 0.35).all()  # the chance error rate is 0.9
    assert not errors["Zero-shot"].equals(errors["Direct"])
