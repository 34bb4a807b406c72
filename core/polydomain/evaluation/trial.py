"""A train/test split on which recipes are fitted and scored, all with the same rows and folds."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from polydomain.domains import Domain, split_rows_by_group
from polydomain.errors import InputError, require_choice
from polydomain.evaluation.metrics import METRICS, PredictionSet, compute_confusion_matrix, get_metric_keys
from polydomain.methods import Recipe
from polydomain.models.base import FittedModel
from polydomain.preprocessing.splits import sample_train_mask, split_by_time
from polydomain.preprocessing.targets import ClassTargetEncoder
from polydomain.tasks import Task
from polydomain.training.curve_selection import prepare_training_set
from polydomain.training.dispatch import fit_model
from polydomain.training.training_set import TrainingSet
from polydomain.utils.locking import locked_cached_property

BLOCK_COUNT = 48
"""A task's rows are assigned to this many blocks, the same in every split, to estimate sampling variance."""


@dataclass(frozen=True)
class Score:
    """One metric on one split, for the domains where it is defined."""

    per_domain: dict[Domain, float]
    pooled: float
    influence: np.ndarray = field(repr=False, compare=False)
    """The influence of each block's test rows on each domain's score, shape (domains, partitions, BLOCK_COUNT)."""

    @classmethod
    def from_parts(cls, parts: Sequence[Score], domains: Sequence[Domain]) -> Score:
        """Merge the scores of separate fits on disjoint subsets of ``domains``, in the order of ``domains``.

        ``pooled`` is NaN, as no model scored all rows.
        """
        values = {domain: value for part in parts for domain, value in part.per_domain.items()}
        row_indices = {domain: index for index, domain in enumerate(values)}
        per_domain = {domain: values[domain] for domain in domains if domain in values}
        influence = np.vstack([part.influence for part in parts])
        return cls(per_domain, np.nan, influence[[row_indices[domain] for domain in per_domain]])

    @property
    def mean(self) -> float:
        """The unweighted mean of ``per_domain``, as in Eq. 1."""
        return self.compute_mean(self.per_domain)

    def compute_mean(self, domains: Collection[Domain]) -> float:
        """Return the unweighted mean score over ``domains``; NaN if there are none."""
        return float(np.mean([self.per_domain[domain] for domain in domains])) if domains else np.nan


@dataclass(frozen=True)
class Outcome:
    """A fitted model and its predictions for a trial's test rows."""

    trial: Trial
    model: FittedModel
    prediction_set: PredictionSet

    @property
    def predictions(self) -> np.ndarray:
        """One prediction per test row."""
        return self.prediction_set.predictions

    @locked_cached_property
    def score(self) -> Score:
        """The score for ``trial.metric_key``. Rows of a class unseen in training count as errors."""
        return self.measure(self.trial.metric_key)

    def measure(self, metric: str) -> Score:
        """Return the score for ``metric``, one of ``trial.metric_keys``."""
        require_choice("metric", metric, self.trial.metric_keys)
        return self.trial.score_predictions(self.prediction_set, metric)

    def compute_confusion_matrix(self, rows: np.ndarray | slice = slice(None)) -> pd.DataFrame:
        """Return counts by true class (rows) and predicted class (columns), over the subset ``rows`` of test rows."""
        class_names = np.unique(self.trial.task.y)
        true_codes = class_names.searchsorted(self.prediction_set.y_true[rows])
        predicted_codes = class_names.searchsorted(self.predictions[rows])
        return compute_confusion_matrix(true_codes, predicted_codes, class_names)


class Trial:
    """One split of a task into training rows and test rows, each encoded once.

    ``metric_key`` selects the metric of ``Outcome.score``, by default (scaled) RMSE or the error rate.
    """

    def __init__(
        self, task: Task, train_mask: np.ndarray, test_mask: np.ndarray, seed: int, metric_key: str | None = None
    ) -> None:
        if not train_mask.any():
            raise InputError("No rows are left to train on.")
        self.task = task
        self.train_mask = train_mask
        self.test_mask = test_mask
        self.seed = seed
        self.metric_key = metric_key or self.metric_keys[0]

    @classmethod
    def split(cls, task: Task, share: float, seed: int, metric_key: str | None = None) -> Trial:
        """Return a split that trains on the fraction ``share`` of each domain's rows and tests on the rest.

        If ``task.times`` is set, it trains on a window with that fraction of the timestamps and tests on later rows.
        """
        if task.times is not None:
            train_mask, test_mask = split_by_time(task.times, share, seed)
        else:
            train_mask = sample_train_mask(task, share, seed)
            test_mask = ~train_mask
        if not test_mask.any():
            raise InputError("No rows are left to test on: every domain has a single row or group.")
        return cls(task, train_mask, test_mask, seed, metric_key)

    def hold_out_domains(self, domains: Collection[Domain]) -> Trial:
        """Return a trial that excludes ``domains`` from training and preprocessing, and tests only on them."""
        held_out_mask = self.task.rows_in(domains)
        return Trial(
            self.task, self.train_mask & ~held_out_mask, self.test_mask & held_out_mask, self.seed, self.metric_key
        )

    @locked_cached_property
    def training(self) -> TrainingSet:
        """The prepared training rows."""
        return prepare_training_set(self.task.subset(self.train_mask), self.seed)

    @locked_cached_property
    def test(self) -> Task:
        """The test rows."""
        return self.task.subset(self.test_mask)

    @locked_cached_property
    def test_rows_by_domain(self) -> dict[Domain, np.ndarray]:
        """Each domain's row indices in ``test``."""
        codes, domains = self.test.domains
        return dict(zip(domains, split_rows_by_group(codes, len(domains)), strict=False)) if len(codes) else {}

    @locked_cached_property
    def test_blocks(self) -> np.ndarray:
        """Each test row's block index in each partition, shape (partitions, test rows).

        The first partition is random and keeps groups whole. If the rows have times, a second has time intervals.
        """
        task = self.task
        group_codes = (
            np.arange(len(task.y)) if task.groups is None else pd.factorize(task.groups, use_na_sentinel=False)[0]
        )
        partitions = [np.random.default_rng(0).permutation(group_codes.max() + 1)[group_codes] % BLOCK_COUNT]
        times = task.periods if task.times is None else task.times
        if times is not None:
            time_codes, timestamps = pd.factorize(times, sort=True)
            partitions.append(time_codes * min(BLOCK_COUNT, len(timestamps)) // len(timestamps))
        return np.array(partitions, dtype=np.uint8)[:, self.test_mask]

    def sum_block_influence(self, influence: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Sum the ``influence`` of the subset ``rows`` of test rows by block, shape (partitions, BLOCK_COUNT)."""
        return np.array([np.bincount(blocks[rows], influence, BLOCK_COUNT) for blocks in self.test_blocks], np.float32)

    def score_predictions(self, prediction_set: PredictionSet, metric: str) -> Score:
        """Return the score of ``prediction_set``, which has one entry per test row, for the key ``metric``."""
        score_function = METRICS[metric].score_function
        per_domain, influences = {}, []
        for domain, rows in self.test_rows_by_domain.items():
            value, influence = score_function(prediction_set.select_rows(rows))
            if not np.isnan(value):
                per_domain[domain] = value
                influences.append(self.sum_block_influence(influence, rows))
        pooled = score_function(prediction_set)[0] if self.test_mask.any() else np.nan
        shape = len(per_domain), len(self.test_blocks), BLOCK_COUNT
        return Score(per_domain, pooled, np.array(influences, dtype=np.float32).reshape(shape))

    @property
    def metric_keys(self) -> list[str]:
        """The keys of the metrics that apply to the task and its loss, the default first."""
        return get_metric_keys(
            self.task.classify, self.task.family.has_probabilities, self.task.target_factor is not None
        )

    @property
    def untested_domains(self) -> list[Domain]:
        """Domains with training rows but none to test on."""
        return [domain for domain in self.training.domains if domain not in self.test_rows_by_domain]

    @property
    def unseen_domains(self) -> list[Domain]:
        """Domains with test rows but none to train on."""
        training_domains = set(self.training.domains)
        return [domain for domain in self.test_rows_by_domain if domain not in training_domains]

    @property
    def unseen_classes(self) -> list[object]:
        """Classes of test rows that no training row has."""
        if not self.task.classify:
            return []
        return sorted(set(self.test.y.tolist()) - set(self.training.task.y.tolist()))

    @locked_cached_property
    def _test_design(self) -> np.ndarray:
        return self.training.features.encode(self.test.frame)

    @locked_cached_property
    def _test_target_stds(self) -> np.ndarray | None:
        """The unit of a stacked target's errors, by test row. It is taken from all rows, so every split shares it."""
        task = self.task
        if task.classify or task.target_factor is None:
            return None
        stds = pd.Series(task.y).groupby(task.frame[task.target_factor].to_numpy()).transform("std").to_numpy()
        return np.where(stds > 0, stds, 1)[self.test_mask]

    def run(self, recipe: Recipe) -> Outcome:
        """Fit on the training rows and predict the test rows."""
        return self.evaluate_model(fit_model(self.training, recipe))

    def evaluate_model(self, model: FittedModel) -> Outcome:
        """Predict the test rows with ``model``, which must have been fitted on ``training``."""
        if self.test_mask.any():
            scores = model.compute_scores(self._test_design, *self.test.domains)
        else:
            scores = np.zeros((0, self.training.targets.shape[1]))
        classes = model.target.names if isinstance(model.target, ClassTargetEncoder) else None
        domain_codes, domains = self.test.domains
        target = model.target.select_domains(domains, domain_codes)
        predictions = target.apply_exposure(target.predict(scores), self.test.frame)
        return Outcome(self, model, PredictionSet(self.test.y, predictions, scores, classes, self._test_target_stds))
