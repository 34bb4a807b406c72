"""The survey's evaluation protocol: label a few rows per class, and score on the remaining target rows."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from polydomain.adaptation.methods import AdaptationConfig
from polydomain.adaptation.training import AdaptationTable, AdaptedModel, PreparedData
from polydomain.descriptors.encodings import Encoding
from polydomain.descriptors.linear_algebra import find_determined_columns
from polydomain.domains import Domain, compute_indices_within_groups
from polydomain.errors import InputError
from polydomain.evaluation.metrics import METRICS, PredictionSet
from polydomain.evaluation.summaries import FitResult
from polydomain.evaluation.trial import Score, Trial
from polydomain.methods import Recipe
from polydomain.objective.risks import compute_effective_sample_size
from polydomain.preprocessing.splits import sample_train_mask
from polydomain.tasks import Task
from polydomain.utils.locking import compute_once, locked_cached_property

ZERO_SHOT_RECIPE = Recipe("parametrised", rank="full", zero_shot=True)


@dataclass(frozen=True)
class SamplingConfig:
    """The source and target domains, and the number of labelled rows per class in each."""

    source: tuple[Domain, ...]
    target: tuple[Domain, ...]
    labelled_per_class: int = 3
    source_per_class: int | None = None
    """``None`` labels every source row."""
    per_domain: bool = False
    """Whether the source and the target are standardised separately."""

    def __post_init__(self) -> None:
        if not self.source or not self.target or set(self.source) & set(self.target):
            raise InputError("The source and the target must be different domains.")

    def is_target_determined(self, task: Task) -> bool:
        """Return whether the other domains determine the target's descriptors, as zero-shot prediction requires."""
        other_domains = tuple(domain for domain in task.domains[1] if domain not in self.target)
        encoding = Encoding(ZERO_SHOT_RECIPE.method_spec.encoding, task.factors, other_domains, task.bases)
        levels = {pair for domain in other_domains for pair in enumerate(domain)}
        has_known_levels = all(levels.issuperset(enumerate(domain)) for domain in self.target)
        return has_known_levels and bool(find_determined_columns(encoding(other_domains), encoding(self.target)).all())


class AdaptationSplit:
    """One random sample of labelled rows. Methods receive the test rows' features but not their labels.

    If the task splits by group or time, half of the target is the test set, and no labelled row belongs to a test group
    or is as late as a test row.
    """

    def __init__(self, task: Task, sampling_config: SamplingConfig, seed: int) -> None:
        self.task, self.sampling_config, self.seed = task, sampling_config, seed
        self.source_mask = task.rows_in(sampling_config.source)
        self.target_mask = task.rows_in(sampling_config.target)
        self._row_order = np.random.default_rng(seed).permutation(len(task.y))
        fixed_test_mask, self._eligible_mask = self._build_holdout_masks()
        self.source_labelled_mask = self._sample_per_stratum(
            self.source_mask & self._eligible_mask, task.class_codes, sampling_config.source_per_class
        )
        # Without a fixed test set, reserve one row per class so that every class is tested.
        self.target_labelled_mask = self._sample_per_stratum(
            self.target_mask & self._eligible_mask,
            task.class_codes,
            sampling_config.labelled_per_class,
            reserved_count=int(fixed_test_mask is None),
        )
        self.test_mask = self.target_mask & ~self.target_labelled_mask if fixed_test_mask is None else fixed_test_mask
        if not self.test_mask.any():
            raise InputError("The target has no rows left to score.")
        if not self.source_labelled_mask.any():
            raise InputError("No source row lies apart from the target's test rows under this split. Split by rows.")
        self._prepared_data_cache: dict[tuple[str, ...], PreparedData] = {}

    def _build_holdout_masks(self) -> tuple[np.ndarray | None, np.ndarray]:
        """Return the test mask (None without groups or times) and the mask of rows that may be labelled."""
        task = self.task
        if task.times is not None:
            time_codes = pd.factorize(task.times, sort=True)[0]
            later_mask = time_codes >= np.median(time_codes[self.target_mask])
            return self.target_mask & later_mask, ~later_mask
        if task.groups is not None:
            test_mask = self.target_mask & ~sample_train_mask(task, 0.5, self.seed)
            group_codes = pd.factorize(task.groups)[0]
            return test_mask, ~np.isin(group_codes, group_codes[test_mask])
        return None, np.ones(len(task.y), dtype=bool)

    def _sample_per_stratum(
        self, eligible_mask: np.ndarray, strata: np.ndarray, max_rows: int | None, reserved_count: int = 0
    ) -> np.ndarray:
        """Return a mask of up to ``max_rows`` eligible rows per stratum, leaving ``reserved_count`` unselected.

        For one seed the samples are nested: a larger ``max_rows`` selects a superset.
        """
        row_indices = self._row_order[eligible_mask[self._row_order]]
        selected_mask = np.zeros_like(eligible_mask)
        limits = (np.bincount(strata[row_indices]) - reserved_count).clip(
            max=len(row_indices) if max_rows is None else max_rows
        )
        selected_mask[row_indices] = compute_indices_within_groups(strata[row_indices]) < limits[strata[row_indices]]
        return selected_mask

    @locked_cached_property
    def table(self) -> AdaptationTable:
        """The features and labels that are available to methods."""
        task = self.task
        source_labelled = self.source_labelled_mask
        target_labelled = self.target_labelled_mask
        return AdaptationTable(
            task.frame.drop(columns=list(task.factors)),
            np.concatenate([task.y[source_labelled], task.y[target_labelled]]),
            np.flatnonzero(source_labelled),
            np.flatnonzero(self.source_mask & ~source_labelled),
            np.flatnonzero(target_labelled),
            np.flatnonzero(self.target_mask & ~target_labelled),
            self.sampling_config.per_domain,
            task.common_scale,
            self.seed,
        )

    @property
    def labelled_fraction(self) -> float:
        """The training fraction for confidence intervals: the larger labelled fraction of a partly labelled domain."""
        mask_pairs = (self.source_labelled_mask, self.source_mask), (self.target_labelled_mask, self.target_mask)
        return max(
            fraction
            for labelled_mask, domain_mask in mask_pairs
            if (fraction := labelled_mask.sum() / domain_mask.sum()) < 1
        )

    def get_prepared_data(self, target_inputs: tuple[str, ...]) -> PreparedData:
        """Return the encoded rows for ``target_inputs``, computing them on first use."""
        return compute_once(self._prepared_data_cache, target_inputs, lambda: self.table.prepare_data(target_inputs))

    def fit(self, config: AdaptationConfig) -> AdaptedModel:
        """Fit ``config`` to this split."""
        return self.get_prepared_data(config.target_inputs).fit(config)

    def evaluate_method(self, config: AdaptationConfig) -> FitResult:
        """Fit and score ``config``. Notes and effective sample size are stored as ``selected_hyperparameters``."""
        model = self.fit(config)
        weights = model.result.weights
        fit_details: dict[str, object] = {"notes": model.result.notes}
        if weights is not None:
            fit_details["effective rows"] = compute_effective_sample_size(weights)
        return self._build_result(model.predict(self._test_frame), model.classes, fit_details)

    def evaluate_zero_shot(self) -> FitResult:
        """Score a zero-shot model trained on all non-target domains, each with ``source_per_class`` labels."""
        task = self.task
        strata = task.domains[0] * (task.class_codes.max() + 1) + task.class_codes
        train_mask = self._sample_per_stratum(
            ~self.target_mask & self._eligible_mask, strata, self.sampling_config.source_per_class
        )
        outcome = Trial(task, train_mask, self.test_mask, self.seed).run(ZERO_SHOT_RECIPE)
        return self._build_result(outcome.predictions, task.y[train_mask], {"notes": ()})

    def evaluate_majority_class(self) -> FitResult:
        """Score the trivial baseline, which always predicts the most common class of the test rows."""
        y_true = self.task.y[self.test_mask]
        classes, class_sizes = np.unique(y_true, return_counts=True)
        return self._build_result(classes[np.full(len(y_true), class_sizes.argmax())], classes, {"notes": ()})

    @locked_cached_property
    def _test_frame(self) -> pd.DataFrame:
        return self.table.frame[self.test_mask]

    def _build_result(
        self, predictions: np.ndarray, train_classes: np.ndarray, fit_details: dict[str, object]
    ) -> FitResult:
        """Score ``predictions`` on the test rows, treating all target domains as one."""
        y_true = self.task.y[self.test_mask]
        train_mask = self.source_labelled_mask | self.target_labelled_mask
        trial = Trial(self.task, train_mask, self.test_mask, self.seed)
        prediction_set = PredictionSet(y_true, predictions, np.empty((len(y_true), 0)))
        scores = {}
        for metric_key in ("error", "balanced-error"):
            error, influence = METRICS[metric_key].score_function(prediction_set)
            scores[metric_key] = Score({(): error}, error, trial.sum_block_influence(influence)[None])
        unseen_classes = sorted(set(y_true.tolist()) - set(train_classes.tolist()))
        return FitResult(scores, int(train_mask.sum()), len(y_true), fit_details, None, [], unseen_classes)


def as_classes(task: Task, name: str) -> Task:
    """Binarise a numeric target at its median, because the adaptation methods are classifiers."""
    if task.classify:
        return task
    threshold = np.median(task.y)
    # If the median equals the maximum, use the next smaller value so that the upper class is not empty.
    threshold = threshold if (task.y > threshold).any() else task.y[task.y < threshold].max(initial=task.y.min())
    class_names = np.array([f"{name} up to {threshold:g}", f"{name} over {threshold:g}"], dtype=object)
    return replace(task, y=class_names[(task.y > threshold).astype(int)], classify=True, loss="log")
