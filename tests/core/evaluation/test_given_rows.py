"""Test the curve of error against given rows, and the expected gains from further rows."""

import numpy as np
import pandas as pd
import pytest

from polydomain.evaluation.given_rows import draw_given_rows, find_sufficient_count, list_row_counts, score_given_rows
from polydomain.evaluation.trial import Trial
from polydomain.evaluation.zero_shot import run_zero_shot
from polydomain.methods import Recipe
from polydomain.tasks import Task
from polydomain.training.updating import add_model_domains, add_model_rows
from polydomain.uncertainty.covariance import ScoreCovariance
from polydomain.uncertainty.row_value import compute_expected_gains

HELD_OUT = [("0",)]


@pytest.fixture(scope="module")
def trial():
    """Noise of standard deviation 1. Store 0 has an offset of 6, and store 1 has a tenth of the others' rows."""
    rng = np.random.default_rng(0)
    store = np.repeat(np.arange(8), [60, 6, *[60] * 6])
    x = rng.normal(size=len(store))
    y = np.array([6, 1, -4, 3, -2, 0, 4, -3])[store] + 2 * x + rng.normal(size=len(store))
    return Trial.split(Task(pd.DataFrame({"store": store, "x": x}), y, ("store",), False, "squared"), 0.5, 0)


def test_given_rows_are_nested_training_rows_of_held_out_domains(trial):
    assert list_row_counts(trial, HELD_OUT) == [0, 1, 2, 5, 10, 20]
    held_out = [("0",), ("2",)]
    two, five = (draw_given_rows(trial, held_out, count, 0) for count in (2, 5))
    assert trial.task.frame["store"][five].tolist() == [0] * 5 + [2] * 5
    assert five[two].all()
    assert not (five & trial.test_mask).any()
    assert (five != draw_given_rows(trial, held_out, 5, 1)).any()


@pytest.mark.parametrize("method", ["learned", "feda"])
def test_error_falls_from_the_offset_to_the_noise(trial, method):
    zero_shot = run_zero_shot(trial, Recipe(method), HELD_OUT)
    one, twenty = (
        score_given_rows(zero_shot, Recipe(method), draw_given_rows(trial, HELD_OUT, count, 0)) for count in (1, 20)
    )
    assert zero_shot.score.mean == pytest.approx(6, abs=1)
    assert (twenty.shared, twenty.alone) == pytest.approx((1, 1), abs=0.3)
    assert np.isnan(one.alone)


def test_expected_gain_matches_the_variance_after_adding_rows(trial):
    outcome = run_zero_shot(trial, Recipe("learned"), HELD_OUT)
    model = add_model_domains(outcome.model, HELD_OUT)
    pooled = outcome.trial.training.task
    row_count = len(pooled.y)
    ranking = np.argsort(-compute_expected_gains(model, row_count, 5))
    assert [model.domains[index] for index in ranking[:2]] == [("0",), ("1",)]

    def compute_rmse(model):
        design, codes = model.features.encode(pooled.frame), np.zeros(row_count, dtype=int)
        return np.sqrt(1 + ScoreCovariance(model).compute_score_variances(design, codes, HELD_OUT).mean())

    updated = add_model_rows(model, pooled.frame.assign(store=0), pooled.y)
    expected = 1 - compute_rmse(updated) / compute_rmse(model)
    assert compute_expected_gains(model, row_count, row_count)[-1] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("errors", "expected"), [([9, 5, 1.5, 1], 2), ([9, 8, 7, 1], 5), ([9, 9.5, 9, 8.9], 0)])
def test_sufficient_count_gives_most_of_the_fall(errors, expected):
    assert find_sufficient_count([0, 1, 2, 5], errors) == expected
