"""Jobs that fit one method on one train/test split."""

from collections.abc import Hashable
from dataclasses import Field, dataclass, replace
from typing import Any, ClassVar, Protocol

from polydomain.domains import Domain
from polydomain.evaluation.summaries import FitResult
from polydomain.evaluation.trial import Outcome, Trial
from polydomain.evaluation.trivial_baseline import run_trivial_baseline
from polydomain.evaluation.zero_shot import run_zero_shot
from polydomain.methods import Recipe
from polydomain.models.tensor import TensorModel
from polydomain.tasks import Task
from polydomain.training.hybrid import should_fit_trees
from polydomain_pages.cache import cache_until_deleted
from polydomain_pages.execution.job import Job
from polydomain_pages.execution.split_cache import CachedSplit
from polydomain_pages.scenario.data_config import DataConfig
from polydomain_pages.scenario.scenario import Scenario


class SplitJob(Job, Protocol):
    """A dataclass job that scores one method on the split drawn with ``seed``. Every method family has one."""

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]

    @property
    def seed(self) -> int:
        """The seed of the split."""

    def compute_result(self) -> FitResult:
        """Fit the method and return its scores."""


@dataclass(frozen=True)
class FitJob:
    """A fit of one multi-domain recipe on one split."""

    data_config: DataConfig
    train_fraction: float
    seed: int
    recipe: Recipe
    held_out: tuple[Domain, ...] = ()
    fold_count: int = Task.folds

    @classmethod
    def from_scenario(cls, scenario: Scenario, recipe: Recipe | None = None) -> FitJob:
        """Return the job for the split of ``scenario``. ``recipe`` defaults to ``scenario.recipe``."""
        return cls(scenario.data_config, scenario.train_fraction, scenario.seed, recipe or scenario.recipe)

    def with_held_out(self, *domains: Domain) -> FitJob:
        """Return a copy that holds ``domains`` out of training."""
        return replace(self, held_out=domains)

    @property
    def batch_key(self) -> Hashable:
        """The fields that determine the training rows and their folds."""
        return self.data_config, self.train_fraction, self.seed, self.fold_count, self.held_out

    @property
    def shared_fit(self) -> str | None:
        """The method whose fit takes most of this job's time, if another job on the split can reuse that fit."""
        if self.recipe.method == "hybrid":
            return "boosting" if should_fit_trees(self.data_config.task) else "learned"
        return self.recipe.method if self.recipe.method in ("learned", "boosting") else None

    def get_trial(self) -> Trial:
        """Return the cached split, in which no domain is held out."""
        return _get_split(self.data_config, self.train_fraction, self.seed, self.fold_count).split

    def compute_outcome(self) -> Outcome:
        """Return the fitted model and its predictions, from the cache where possible."""
        cached_split = _get_split(self.data_config, self.train_fraction, self.seed, self.fold_count)
        if self.held_out:
            return cached_split.compute_result(run_zero_shot, self.recipe, self.held_out)
        return cached_split.compute_result(Trial.run, self.recipe)

    def train_model(self) -> TensorModel:
        """Return the fitted tensor model. ``recipe`` must not be a reference method."""
        model = self.compute_outcome().model.tensor_model
        assert model is not None
        return model

    def compute_result(self) -> FitResult:
        """Fit the recipe and return its scores."""
        return FitResult.from_outcome(self.compute_outcome())


@dataclass(frozen=True)
class TrivialBaselineJob(FitJob):
    """A fit of the trivial baseline on one split. ``recipe`` is not used."""

    @classmethod
    def from_fit_job(cls, job: FitJob) -> TrivialBaselineJob:
        """Return the job for the split of ``job``."""
        return cls(job.data_config, job.train_fraction, job.seed, Recipe(), job.held_out, job.fold_count)

    def compute_outcome(self) -> Outcome:
        cached_split = _get_split(self.data_config, self.train_fraction, self.seed, self.fold_count)
        return cached_split.compute_result(run_trivial_baseline, self.held_out)


@cache_until_deleted(maxsize=4)
def _get_split(data_config: DataConfig, train_fraction: float, seed: int, fold_count: int) -> CachedSplit[Trial]:
    task = replace(data_config.task, folds=fold_count)
    return CachedSplit(Trial.split(task, train_fraction, seed, data_config.metric_key))


@dataclass(frozen=True)
class DerivedJob:
    """The base of a job that builds on ``fit_job``. It runs in the same batch, and so reuses its fit."""

    fit_job: FitJob

    @property
    def data_config(self) -> DataConfig:
        """The data of ``fit_job``."""
        return self.fit_job.data_config

    @property
    def batch_key(self) -> Hashable:
        """That of ``fit_job``."""
        return self.fit_job.batch_key
