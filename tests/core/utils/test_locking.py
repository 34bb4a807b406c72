import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from polydomain.adaptation.evaluation import AdaptationSplit, SamplingConfig
from polydomain.adaptation.methods import AdaptationConfig
from polydomain.evaluation.trial import Trial
from polydomain.methods import Recipe
from polydomain.tasks import Task
from polydomain.training import tensor
from polydomain.utils.locking import compute_once, locked_cached_property
from support.multi_domain import FACTORS, make_crossed_data


def map_concurrently(function, arguments):
    barrier = threading.Barrier(len(arguments))

    def call_after_barrier(argument):
        barrier.wait(timeout=30)
        return function(argument)

    with ThreadPoolExecutor(len(arguments)) as executor:
        return list(executor.map(call_after_barrier, arguments))


def build_task(kind, width=4):
    classify = kind != "regression"
    return Task(*make_crossed_data(kind, width=width), tuple(FACTORS), classify, "log" if classify else "squared")


def test_property_is_computed_once_across_threads():
    class Owner:
        @locked_cached_property
        def value(self):
            time.sleep(0.05)
            return object()

    owner = Owner()
    assert len(set(map_concurrently(lambda _: owner.value, range(4)))) == 1


def test_different_keys_do_not_block_each_other():
    cache, barrier = {}, threading.Barrier(2)
    indices = map_concurrently(lambda key: compute_once(cache, key, lambda: barrier.wait(timeout=30)), "ab")
    assert sorted(indices) == [0, 1]


def test_failed_computation_is_retried():
    cache = {}
    with pytest.raises(ZeroDivisionError):
        compute_once(cache, "key", lambda: 1 / 0)
    assert compute_once(cache, "key", lambda: 1) == 1


def test_initialised_task_can_be_pickled():
    task = build_task("regression")
    expected = task.levels
    assert pickle.loads(pickle.dumps(task)).levels == expected


@pytest.mark.parametrize(("kind", "width"), [("regression", 4), ("binary", 60)])
def test_concurrent_fits_on_one_trial_equal_sequential_fits(kind, width, monkeypatch):
    recipes = [*map(Recipe, ["tt", "cp", "tucker", "learned", "feda", "dummies"]), Recipe("feda", hidden=(4,))]
    expected = [Trial.split(build_task(kind, width), 0.5, 0).run(recipe).prediction_set.scores for recipe in recipes]
    learn_metric, calls = tensor.learn_descriptor_metric, []
    monkeypatch.setattr(
        tensor, "learn_descriptor_metric", lambda *arguments: calls.append(1) or learn_metric(*arguments)
    )
    outcomes = map_concurrently(Trial.split(build_task(kind, width), 0.5, 0).run, recipes)
    for outcome, scores in zip(outcomes, expected, strict=True):
        np.testing.assert_array_equal(outcome.prediction_set.scores, scores)
    assert len({id(outcome.model.features) for outcome in outcomes}) == 1
    assert len(calls) == 1


def test_concurrent_fits_on_one_adaptation_split_equal_sequential_fits():
    def build_split():
        return AdaptationSplit(build_task("multiclass"), SamplingConfig((("east", "day"),), (("north", "day"),)), 0)

    configs = [
        AdaptationConfig(key, "auto") for key in ("source-only", "naive", "coral", "gfk", "kmm", "adapted-gmm", "feda")
    ]
    frame = build_split().table.frame
    for config, actual in zip(configs, map_concurrently(build_split().fit, configs), strict=True):
        np.testing.assert_array_equal(actual.compute_scores(frame), build_split().fit(config).compute_scores(frame))
