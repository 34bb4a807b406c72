from types import SimpleNamespace

import pytest

from polydomain_pages.execution import split_cache


@pytest.fixture
def cached_split():
    return split_cache.CachedSplit(SimpleNamespace(task=SimpleNamespace(y=[0, 1])))


def test_result_is_cached_by_function_and_arguments(cached_split):
    def fit_model(split, rank):
        return [split, rank]

    first = cached_split.compute_result(fit_model, 1)
    assert cached_split.compute_result(fit_model, 2) == [cached_split.split, 2]
    assert cached_split.compute_result(fit_model, 1) is first
    assert cached_split.compute_result(lambda split, rank: rank, 1) == 1


def test_failed_fit_releases_lock(cached_split):
    with pytest.raises(ZeroDivisionError):
        cached_split.compute_result(lambda split: 1 / 0)
    assert not split_cache._FIT_LOCK.locked()
