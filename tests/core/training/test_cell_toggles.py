"""The estimated effect of toggling a cell of Z, against tuned refits."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

from polydomain.descriptors.matrix import Matrix
from polydomain.methods import Recipe
from polydomain.tasks import Task
from polydomain.training.cell_toggles import ToggleEvaluator
from polydomain.training.tensor import fit_tensor_model
from polydomain.training.training_set import TrainingSet

DOMAINS = [(name,) for name in "abcde"]
"""Domains a and b have one weight vector, c and d another, and e has no rows."""
MISASSIGNED_Z = Matrix.of(["first", "second", "unused"], DOMAINS, [[1, 1, 1, 0, 0], [0, 0, 1, 1, 1], [0, 0, 0, 0, 0]])


def make_training(loss):
    rng = np.random.default_rng(0)
    codes = np.repeat(range(4), 40)
    X = rng.normal(size=(len(codes), 4))
    scores = (X * np.array([[1, -1, 0.5, 0], [-0.5, 1, 0, 1]])[codes // 2]).sum(axis=1)
    y = scores + rng.normal(scale=0.5, size=len(codes))
    frame = pd.DataFrame(X, columns=list("wxyz")).assign(site=np.array(list("abcd"))[codes])
    return TrainingSet(Task(frame, y > 0 if loss == "log" else y, ("site",), loss == "log", loss), seed=0)


@pytest.mark.parametrize(
    ("loss", "method"), [("squared", "parametrised"), ("log", "parametrised"), ("squared", "mtfl")]
)
def test_estimates_agree_with_tuned_refits(loss, method):
    training, Z = make_training(loss), MISASSIGNED_Z
    recipe = Recipe(method, descriptor=Z, rank="full")
    model = fit_tensor_model(training, recipe)
    evaluator = ToggleEvaluator(training, recipe, model, Z)
    cells = list(product(range(3), range(4)))
    estimates, actual = [], []
    for row, column in cells:
        values = Z.values.copy()
        values[row, column] = 1 - values[row, column]
        refit = fit_tensor_model(training, replace(recipe, descriptor=Matrix.of(Z.rows, Z.domains, values)))
        actual.append(refit.settings.score / model.settings.score - 1)
        estimates.append(evaluator.compute_loss_change(row, DOMAINS[column]))

    assert cells[np.argmin(estimates)] in {(0, 2), (0, 3)}  # either toggle gives c and d the same descriptor
    assert spearmanr(estimates, actual).statistic > 0.9
    np.testing.assert_allclose(estimates, actual, atol=0.05, rtol=0.1)
    assert evaluator.compute_loss_change(0, DOMAINS[4]) == 0
