"""Define two-view jobs as hashable values, so that they can be cached and sent to worker processes."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from polydomain.errors import InputError
from polydomain.evaluation.summaries import Summary
from polydomain.evaluation.trial import Trial
from polydomain.multiview.evaluation import TwoViewEvaluation, TwoViewResult
from polydomain.multiview.methods import MULTIVIEW, TwoViewConfig
from polydomain.tasks import Task
from polydomain_datasets.pixels import extract_images, get_pixel_columns
from polydomain_datasets.two_views import VIEW_SETS
from polydomain_pages.analyses import job_plans
from polydomain_pages.cache import cache_until_deleted
from polydomain_pages.execution.split_cache import CachedSplit
from polydomain_pages.scenario.data_config import DataConfig
from polydomain_pages.scenario.page_options.two_views import COLUMN_GROUPS_KEY
from polydomain_pages.scenario.scenario import Scenario

type TwoViewPlan = dict[str, list[TwoViewJob]]
"""The jobs of each method, by display name."""


@dataclass(frozen=True)
class ViewPair:
    """A dataset and the two views of its rows to match."""

    source: str | DataConfig
    """A key of ``VIEW_SETS``, or a dataset whose columns the user has put in two groups."""
    views: tuple[tuple[str, ...], tuple[str, ...]]
    """Two tuples: each has one view name if ``source`` is a key, and otherwise column names."""

    @classmethod
    def from_scenario(cls, scenario: Scenario) -> ViewPair:
        """Use the selected views, replacing missing or unknown ones with defaults."""
        options = scenario.views
        if options.dataset_key == COLUMN_GROUPS_KEY:
            return cls(scenario.data_config, _resolve_column_groups(scenario))
        names = list(VIEW_SETS[options.dataset_key].views)
        first = options.first_view if options.first_view in names else names[0]
        names.remove(first)
        second = options.second_view if options.second_view in names else names[0]
        return cls(options.dataset_key, ((first,), (second,)))

    @property
    def task(self) -> Task:
        """The task whose frame holds the columns of both views."""
        return VIEW_SETS[self.source].load() if isinstance(self.source, str) else self.source.task

    @property
    def columns(self) -> list[tuple[str, ...]]:
        """The columns of each view."""
        if isinstance(self.source, str):
            return [VIEW_SETS[self.source].columns(name) for (name,) in self.views]
        return list(self.views)

    @property
    def names(self) -> list[str]:
        """The display name of each view."""
        return [view[0] + (f" + {len(view) - 1} more" if len(view) > 1 else "") for view in self.views]

    def load_images(self, row_indices: np.ndarray) -> np.ndarray | None:
        """Return the image of each of ``row_indices``, or ``None`` if the dataset has no images."""
        if isinstance(self.source, str):
            load = VIEW_SETS[self.source].load_images
            return load()[row_indices] if load else None
        shape = self.source.dataset.image_shape
        frame = self.task.frame
        if shape and set(get_pixel_columns(shape)) <= set(frame.columns):
            return extract_images(frame.iloc[row_indices], shape)
        return None


def _resolve_column_groups(scenario: Scenario) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the columns of both views, ignoring selected names that the data lacks.

    An empty group defaults to the features that are not in the other group. If both are empty, the features are split
    in half.
    """
    task = scenario.data_config.task
    options = scenario.views
    columns = task.frame.columns
    features = [name for name in columns if name not in task.factors]
    first = tuple(name for name in options.first_columns if name in columns)
    second = tuple(name for name in options.second_columns if name in columns and name not in first)
    if not first:
        first = (
            tuple(name for name in features if name not in second) if second else tuple(features[: len(features) // 2])
        )
    second = second or tuple(name for name in features if name not in first)
    if not (first and second):
        raise InputError("Two views need two groups of columns. Leave at least one column for each.")
    return first, second


@dataclass(frozen=True)
class TwoViewJob:
    """A job that evaluates one two-view method on one split."""

    view_pair: ViewPair
    train_fraction: float
    seed: int
    config: TwoViewConfig
    leading_train_rows: int = 0
    """If nonzero, train on this many leading rows, as a published split does, and ignore ``train_fraction``."""

    @classmethod
    def from_scenario(cls, scenario: Scenario) -> TwoViewJob:
        """Use the method and the views selected on the Two views page."""
        view_pair = ViewPair.from_scenario(scenario)
        options = scenario.views
        train_fraction = scenario.train_fraction if options.dataset_key == COLUMN_GROUPS_KEY else options.train_fraction
        return cls(view_pair, train_fraction, scenario.seed, options.build_config(view_pair.task.classify))

    @property
    def data_config(self) -> DataConfig | None:
        """The data that the job reads; ``None`` for one of ``VIEW_SETS``."""
        return None if isinstance(self.view_pair.source, str) else self.view_pair.source

    @property
    def batch_key(self) -> Hashable:
        """The values that determine the split."""
        return self.view_pair, self.train_fraction, self.seed, self.leading_train_rows

    def compute_evaluation(self) -> TwoViewEvaluation:
        """Return the fitted shared embedding with the embedded test rows, from the cache if possible."""
        cached_split = _get_cached_split(
            self.data_config, self.view_pair, self.train_fraction, self.seed, self.leading_train_rows
        )
        return cached_split.compute_result(
            TwoViewEvaluation.from_trial, tuple(map(tuple, self.view_pair.columns)), self.config
        )

    def compute_result(self) -> TwoViewResult:
        """Return the scores of ``compute_evaluation``, without the model."""
        return self.compute_evaluation().result

    def build_comparison_plan(self, repeats: int) -> TwoViewPlan:
        """Return a plan for this job's method and, with default hyperparameters, every other applicable method."""
        has_classes = self.view_pair.task.classify
        configs = {
            method_spec.name: TwoViewConfig(key)
            for key, method_spec in MULTIVIEW.items()
            if has_classes or not method_spec.is_supervised
        }
        configs[self.config.method_spec.name] = self.config
        jobs = {name: replace(self, config=config) for name, config in configs.items()}
        return job_plans.repeat_over_splits(jobs, repeats)


@cache_until_deleted(maxsize=4)
def _get_cached_split(
    _: DataConfig | None, view_pair: ViewPair, train_fraction: float, seed: int, leading_train_rows: int
) -> CachedSplit[Trial]:
    """Return the split. The unused first argument lets the cache evict it when an uploaded file is deleted."""
    task = view_pair.task
    if not leading_train_rows:
        return CachedSplit(Trial.split(task, train_fraction, seed))
    train_mask = np.arange(len(task.y)) < leading_train_rows
    return CachedSplit(Trial(task, train_mask, ~train_mask, seed))


def rank_methods(plan: TwoViewPlan, job_results: Mapping[Any, Any], metric: str) -> dict[str, Summary]:
    """Return each method's summary of ``metric`` over its finished splits, best first."""
    return job_plans.rank_methods(job_plans.gather_results(plan, job_results), metric)
