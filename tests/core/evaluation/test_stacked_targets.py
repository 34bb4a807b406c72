"""Targets of very different size are fitted and judged on their own scales."""

import numpy as np
import pandas as pd
import pytest

from polydomain.evaluation.metrics import select_comparison_metric
from polydomain.evaluation.trial import Trial
from polydomain.methods import Recipe
from polydomain.tasks import Task
from polydomain_datasets.stacking import stack_targets


def make_trial(revenue_unit):
    rng = np.random.default_rng(0)
    x, store, noise = rng.normal(size=240), np.arange(240) % 4, rng.normal(size=(2, 240))
    table = pd.DataFrame({"x": x, "store": store})
    table["price"] = 3 + 0.3 * x + 0.2 * store + 0.02 * noise[0]
    table["revenue"] = revenue_unit * (10 - x + noise[1])
    frame = stack_targets(table, ["price", "revenue"])
    y, groups = frame.pop("target").to_numpy(), frame.pop("row").to_numpy()
    return Trial.split(Task(frame, y, ("task", "store"), False, "squared", groups=groups), 0.5, 0)


@pytest.mark.parametrize("method", ["sdl", "learned"])
def test_default_score_does_not_depend_on_the_unit_of_a_target(method):
    trial = make_trial(1e5)
    outcome = trial.run(Recipe(method))
    assert select_comparison_metric(trial.task) == trial.metric_keys[0] == "scaled-rmse"
    assert outcome.score.mean == pytest.approx(make_trial(1).run(Recipe(method)).score.mean, rel=1e-4)
    rmse = outcome.measure("rmse").per_domain
    price_std = trial.task.y[trial.task.frame["task"] == "price"].std(ddof=1)
    assert outcome.score.per_domain["price", "0"] == pytest.approx(rmse["price", "0"] / price_std)
    assert rmse["price", "0"] < 0.06
    assert rmse["revenue", "0"] < 1.4e5
