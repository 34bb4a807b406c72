from itertools import chain, product

import numpy as np
import pandas as pd
import pytest

from polydomain.evaluation.holdout_folds import build_holdout_folds
from polydomain.evaluation.trial import BLOCK_COUNT, Score


def make_grid(*level_counts):
    return list(product(*([str(level) for level in range(count)] for count in level_counts)))


def count_levels_by_fold(folds):
    """Return one table per factor, with a row per level and a column per fold."""
    fold_indices = np.repeat(np.arange(len(folds)), [len(fold) for fold in folds])
    return [pd.crosstab(np.array(levels), fold_indices).to_numpy() for levels in zip(*chain(*folds), strict=True)]


def test_24_domains_are_held_out_one_at_a_time():
    domains = make_grid(4, 6)
    assert build_holdout_folds(domains, seed=3) == [(domain,) for domain in domains]


@pytest.mark.parametrize("level_counts", [(25,), (5, 5), (12, 4), (11, 3), (30, 2), (2, 3, 7), (20, 20)], ids=str)
def test_folds_partition_full_grid_and_balance_levels(level_counts):
    domains = make_grid(*level_counts)
    folds = build_holdout_folds(domains, seed=0)
    assert len(folds) == 5
    assert sorted(chain(*folds)) == sorted(domains)
    assert np.ptp([len(fold) for fold in folds]) <= 2
    assert max(np.ptp(counts, axis=1).max() for counts in count_levels_by_fold(folds)) <= 2


@pytest.mark.parametrize("factor_count", [2, 3, 4])
@pytest.mark.parametrize("seed", range(4))
def test_every_training_set_contains_each_repeated_level_of_sparse_grid(factor_count, seed):
    level_codes = np.random.default_rng(seed).integers(25, size=(50, factor_count))
    domains = list(dict.fromkeys(tuple(map(str, row)) for row in level_codes))
    for counts in count_levels_by_fold(build_holdout_folds(domains, seed)):
        repeated_counts = counts[counts.sum(axis=1) > 1]
        assert (repeated_counts.max(axis=1) < repeated_counts.sum(axis=1)).all()


def test_seed_determines_folds():
    domains = make_grid(12, 4)
    assert build_holdout_folds(domains, 1) == build_holdout_folds(domains, 1)
    assert set(build_holdout_folds(domains, 1)).isdisjoint(build_holdout_folds(domains, 2))


def test_merged_score_follows_domain_order_and_skips_untested_domains():
    a, b, c, untested = make_grid(4)
    parts = [
        Score(values, 0.0, np.outer(list(values.values()), np.ones(BLOCK_COUNT)))
        for values in ({b: 2.0, c: 3.0}, {}, {a: 1.0})
    ]
    merged = Score.from_parts(parts, [a, untested, b, c])
    assert list(merged.per_domain.items()) == [(a, 1), (b, 2), (c, 3)]
    assert merged.influence[:, 0].tolist() == [1, 2, 3]
