from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, stats

from polydomain.evaluation.autocorrelation import compute_serial_margin
from polydomain.evaluation.confidence_intervals import compute_difference
from polydomain.evaluation.summaries import Summary
from polydomain.evaluation.trial import Score, Trial
from polydomain.tasks import Task


def sample_series(autocorrelation, length, count):
    covariance = linalg.toeplitz(autocorrelation ** np.arange(length))
    return np.random.default_rng(0).multivariate_normal(np.zeros(length), covariance, count)


@pytest.mark.parametrize("length", [16, 48])
def test_serial_margin_covers_the_sum_where_a_t_interval_does_not(length):
    series = sample_series(0.7, length, 500)
    margins = [compute_serial_margin(values - values.mean(), 0.95) for values in series]
    assert 0.01 < np.mean(np.abs(series.sum(axis=1)) > margins) <= 0.07
    assert np.mean(stats.ttest_1samp(series, 0, axis=1).pvalue < 0.05) > 0.3


def test_serial_margin_ignores_untested_periods():
    residuals = np.array([1.0, -2, 3, -2])
    assert compute_serial_margin(np.pad(residuals, (20, 24)), 0.95) == compute_serial_margin(residuals, 0.95) > 0
    assert compute_serial_margin(np.zeros(48), 0.95) == 0


@pytest.mark.parametrize("split", ["rows", "days", "time"])
def test_day_effects_rarely_give_a_false_winner(split):
    """The paired difference of each row is its day's effect plus noise, so no model needs to be fitted."""
    days = np.repeat(np.arange(40), 30)
    task = Task(pd.DataFrame(index=range(1200)), np.zeros(1200), (), False, "squared", periods=days)
    task = replace(task, groups=days if split == "days" else None, times=days if split == "time" else None)
    trials = [Trial.split(task, 0.5, seed) for seed in range(10)]

    def summarise_losses(losses):
        scores = []
        for trial in trials:
            values = losses[trial.test_mask]
            influence = trial.sum_block_influence((values - values.mean()) / len(values))
            scores.append(Score({(): values.mean()}, values.mean(), influence[None]))
        return Summary(scores)

    tables = sample_series(0.7, 40, 150)[:, days] + np.random.default_rng(1).normal(0, 2, (150, 1200))
    baseline = summarise_losses(np.zeros(1200))
    differences = [compute_difference(summarise_losses(losses), baseline, 0.5) for losses in tables]
    assert np.mean([difference.is_significant for difference in differences]) < 0.1
    assert np.mean([replace(difference, mean=difference.mean + 3).is_significant for difference in differences]) > 0.6
