import gc
import weakref

from polydomain_datasets.own import sample_csv, suggest
from polydomain_pages import cache as cache_module
from polydomain_pages.execution.fit_job import FitJob
from polydomain_pages.scenario.data_config import DataConfig
from polydomain_pages.scenario.scenario import Scenario
from polydomain_pages.scenario.user_data import DataSource, UserData


def test_deleting_file_frees_derived_objects(tmp_path):
    (path := tmp_path / "upload").write_bytes(sample_csv())
    source = DataSource(str(path), "sample.csv")
    scenario = Scenario(DataConfig.from_user_data(UserData(source, suggest(source.table))), 0.5)
    references = [
        weakref.ref(value)
        for value in (
            source.table,
            scenario.data_config.task,
            FitJob.from_scenario(scenario).compute_outcome(),
            scenario.z,
        )
    ]
    gc.collect()
    assert all(reference() is not None for reference in references)
    path.unlink()
    cache_module.evict_stale_entries()
    gc.collect()
    assert [reference() for reference in references] == [None] * 4


def test_cache_evicts_least_recently_used_over_max_weight():
    cache = cache_module.Cache(5)
    for key, weight in (("a", 2), ("b", 2), ("a", 1), ("c", 3)):
        cache.store_value(key, None, key, weight)
    assert [cache.get_value(key) for key in "abc"] == ["a", None, "c"]


def test_stale_entry_eviction_preserves_lru_order():
    cache = cache_module.Cache(2)
    for key in "ab":
        cache.store_value(key, None, key)
    cache.get_value("a")
    cache.evict_stale_entries()
    cache.store_value("c", None, "c")
    assert [cache.get_value(key) for key in "abc"] == ["a", None, "c"]


def test_value_over_capacity_is_returned_but_not_stored():
    cache = cache_module.Cache(2)
    for key in "ab":
        cache.store_value(key, None, key)
    assert cache.store_value("b", None, "large", weight=3) == "large"
    assert [cache.get_value(key) for key in "ab"] == ["a", None]
