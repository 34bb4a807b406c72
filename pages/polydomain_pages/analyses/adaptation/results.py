"""Rank adaptation methods and describe the ranking, for the Adapt page, the command line and the report."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from polydomain.adaptation.methods import ADAPTATION, BASELINE, TARGET_LABELS, UNLABELLED_TARGET_ROWS, AdaptationConfig
from polydomain.adaptation.shift_diagnostics import ShiftDiagnostics
from polydomain.errors import format_list
from polydomain.evaluation.confidence_intervals import CONFIDENCE, Difference, compute_difference
from polydomain.evaluation.summaries import Summary
from polydomain.evaluation.trial import Score
from polydomain_pages.analyses import job_plans
from polydomain_pages.analyses.adaptation.jobs import EXTRA_BASELINES, SOURCE_ONLY, AdaptationComparison
from polydomain_pages.scenario.page_options.adaptation import ZERO_SHOT
from polydomain_pages.text import phrases, protocols

ZERO_SHOT_FAMILY = "From the factors"
MIN_TEST_ROWS = 30
"""With fewer test rows, the verdict carries a warning: the intervals rely on a normal approximation."""
_TARGET_DATA_LABELS = {
    (): "none",
    (TARGET_LABELS,): "labels",
    (UNLABELLED_TARGET_ROWS,): "unlabelled rows",
    (TARGET_LABELS, UNLABELLED_TARGET_ROWS): "both",
}


def get_method_name(method_key: str) -> str:
    """Return the display name of an adaptation method, of an extra baseline or of zero-shot."""
    if method_key in EXTRA_BASELINES:
        return f"{ADAPTATION[SOURCE_ONLY].name}, {EXTRA_BASELINES[method_key]}"
    return job_plans.ZERO_SHOT_NAME if method_key == ZERO_SHOT else ADAPTATION[method_key].name


@dataclass(frozen=True)
class RankingEntry:
    """One method's result in an ``AdaptationRanking``."""

    method_key: str
    error_summary: Summary
    margin: float
    """The half-width of the confidence interval of its accuracy."""
    gain: Difference
    """Its accuracy minus that of the entry ``baseline_key``."""
    baseline_key: str
    """The key of the source-only baseline with the same kind of classifier."""
    target_data_used: tuple[str, ...]

    @property
    def name(self) -> str:
        """The method's display name."""
        return get_method_name(self.method_key)

    @property
    def is_source_only(self) -> bool:
        """Whether the entry is a source-only baseline."""
        return self.method_key == self.baseline_key

    @property
    def family(self) -> str:
        """The method's category in the domain adaptation survey."""
        if self.is_source_only:
            return BASELINE
        return ZERO_SHOT_FAMILY if self.method_key == ZERO_SHOT else ADAPTATION[self.method_key].family

    @property
    def accuracy(self) -> float:
        """The mean accuracy, or balanced accuracy, on the target's test rows."""
        return 1 - self.error_summary.mean

    @property
    def target_data_label(self) -> str:
        """The display text of ``target_data_used``."""
        return _TARGET_DATA_LABELS[self.target_data_used]

    @property
    def outcome_label(self) -> str:
        """The sign and significance of ``gain``, as display text; empty for a source-only baseline."""
        if abs(self.gain.mean) < 5e-4:
            return "" if self.is_source_only else "the same"
        return ("better" if self.gain.mean > 0 else "worse") + ("" if self.gain.is_significant else ", not clear")


class AdaptationRanking:
    """The methods by descending accuracy, on the ``split_count`` splits that every method has finished."""

    def __init__(self, comparison: AdaptationComparison, job_results: Mapping[Any, Any]) -> None:
        self.comparison = comparison
        self._train_fraction = comparison.first_split.labelled_fraction
        results_by_method = job_plans.gather_results(comparison.jobs_by_method, job_results)
        self.split_count = min(len(results_by_method.get(key, ())) for key in comparison.jobs_by_method)
        self.fit_results = {
            key: method_results[: self.split_count]
            for key, method_results in results_by_method.items()
            if self.split_count
        }
        error_summaries = job_plans.rank_methods(self.fit_results, comparison.metric_key, lambda error: 1 - error)
        self.entries = {key: self._build_entry(key, error_summaries) for key in error_summaries}
        self.is_balanced = comparison.metric_key == "balanced-error"
        self.score_name = "Balanced accuracy" if self.is_balanced else "Accuracy"
        self.trivial_accuracy = 1 - comparison.first_split.evaluate_majority_class().scores[comparison.metric_key].mean

    def _build_entry(self, method_key: str, error_summaries: Mapping[str, Summary]) -> RankingEntry:
        error_summary = error_summaries[method_key]
        baseline_key = self.comparison.get_baseline_key(method_key)
        # The difference from a constant error of zero has the margin of the error itself.
        zero_error_summary = Summary(
            [Score({(): 0.0}, 0.0, np.zeros_like(split.influence)) for split in error_summary.splits]
        )
        has_labels = self.comparison.first_split.target_labelled_mask.any()
        target_inputs = () if method_key not in ADAPTATION else AdaptationConfig(method_key).target_inputs
        target_data_used = tuple(kind for kind in target_inputs if kind != TARGET_LABELS or has_labels)
        margin = compute_difference(error_summary, zero_error_summary, self._train_fraction).margin
        gain = compute_difference(error_summaries[baseline_key], error_summary, self._train_fraction)
        return RankingEntry(method_key, error_summary, margin, gain, baseline_key, target_data_used)

    def _is_significantly_better(self, candidate: RankingEntry, baseline: RankingEntry) -> bool:
        """Test the accuracy difference with a Bonferroni correction, as ``candidate`` is selected from all entries."""
        gain = compute_difference(
            baseline.error_summary,
            candidate.error_summary,
            self._train_fraction,
            1 - (1 - CONFIDENCE) / sum(not entry.is_source_only for entry in self.entries.values()),
        )
        return gain.is_significant and gain.mean > 0

    @property
    def _test_row_count(self) -> int:
        return min(result.test_row_count for result in self.fit_results[SOURCE_ONLY])

    @property
    def verdict(self) -> str:
        """Whether any method is significantly better than doing nothing, and a warning on few test rows."""
        if self._test_row_count >= MIN_TEST_ROWS:
            return self._format_outcome()
        return f"Too few test rows ({self._test_row_count}) for a reliable verdict. {self._format_outcome()}"

    def _format_outcome(self) -> str:
        """Name the best method that significantly beats both its own baseline and that of the selected classifier."""
        target = self.comparison.target_name
        quantity = "balanced accuracy" if self.is_balanced else "right"
        others = [entry for entry in self.entries.values() if not entry.is_source_only]
        for entry in others:
            baselines = [self.entries[key] for key in (entry.baseline_key, SOURCE_ONLY)]
            if all(self._is_significantly_better(entry, baseline) for baseline in baselines):
                return (
                    f"{entry.name} clearly beats doing nothing in {target}: {entry.accuracy:.1%} {quantity}, against "
                    f"{max(baseline.accuracy for baseline in baselines):.1%}.{self._format_trivial_warning(entry)}"
                )
        prefix = "No method clearly beats doing nothing, which" if others else "Doing nothing"
        best_baseline = next(entry for entry in self.entries.values() if entry.is_source_only)
        return (
            f"{prefix} gets {best_baseline.accuracy:.1%} {quantity} in {target}."
            f"{self._format_trivial_warning(best_baseline)}"
        )

    def _format_trivial_warning(self, entry: RankingEntry) -> str:
        if entry.accuracy - entry.margin > self.trivial_accuracy:
            return ""
        return f" That is not clearly better than always naming the most common class: {self.trivial_accuracy:.1%}."

    @property
    def details(self) -> list[str]:
        """Sentences on the best adaptation against the best baseline, the best unsupervised method, and losses."""
        entries = list(self.entries.values())
        sentences = []
        if entries[0].method_key == ZERO_SHOT:
            sentences.append("Zero-shot sees no target row, but learns from all other domains.")
        adaptation_entries = [entry for entry in entries if entry.family not in (BASELINE, ZERO_SHOT_FAMILY)]
        baseline_entries = [entry for entry in entries if entry.family == BASELINE and not entry.is_source_only]
        comparable_entries = [entry for entry in adaptation_entries if entry.baseline_key == SOURCE_ONLY]
        if comparable_entries and baseline_entries:
            best, baseline = comparable_entries[0], baseline_entries[0]
            qualifier = "" if best is adaptation_entries[0] else " with the selected classifier"
            verb = "clearly beats" if self._is_significantly_better(best, baseline) else "does not clearly beat"
            sentences.append(
                f"The best adaptation{qualifier}, {best.name} ({best.accuracy:.1%}), {verb} simply training with "
                f"the labels ({baseline.name}, {baseline.accuracy:.1%})."
            )
        if unsupervised := [entry for entry in adaptation_entries if TARGET_LABELS not in entry.target_data_used]:
            sentences.append(f"Best without labels: {unsupervised[0].name} ({unsupervised[0].accuracy:.1%}).")
        if worse_names := [entry.name for entry in reversed(entries) if entry.outcome_label == "worse"]:
            sentences.append(f"Clearly worse than doing nothing: {format_list(worse_names, 2)}.")
        return sentences

    @property
    def notes(self) -> list[str]:
        """Warnings about fewer than ``MIN_TEST_ROWS`` test rows, and target classes that the source lacks."""
        notes = []
        if (row_count := self._test_row_count) < MIN_TEST_ROWS:
            notes.append(
                f"A draw scores only {phrases.format_count(row_count, 'row')} of {self.comparison.target_name}, so one "
                f"row moves an accuracy by {100 / row_count:.0f} points, and the intervals may be too narrow."
            )
        if missing_classes := self.fit_results[SOURCE_ONLY][0].unseen_classes:
            notes.append(
                f"The source has no class {format_list(missing_classes)}: without target labels it counts as errors."
            )
        return notes

    @property
    def protocol_text(self) -> str:
        """A description of the evaluation protocol, and of any approximations that the methods made."""
        comparison = self.comparison
        split = comparison.first_split
        data_config = comparison.data_config
        sentences = [
            f"{data_config.dataset.provenance}.",
            f"Each of {phrases.format_count(self.split_count, 'draw')} labels {split.source_labelled_mask.sum():,} "
            f"rows of {comparison.source_name} and {split.target_labelled_mask.sum():,} of {comparison.target_name}, "
            f"and scores {split.test_mask.sum():,} others there, {protocols.describe_split_strategy(data_config)}.",
            "Methods that use unlabelled rows see the scored rows, without their labels.",
            "Penalties are cross-validated on labelled rows, for the baselines too.",
            f"Always naming the most common class of the first draw's scored rows gets {self.trivial_accuracy:.1%}.",
        ]
        if self.is_balanced:
            sentences.append("A class is rare, so the score is balanced accuracy: each class's accuracy, averaged.")
        if self.entries.keys() & EXTRA_BASELINES.keys():
            sentences.append("Each gain is over doing nothing with the method's own kind of classifier.")
        if not data_config.task.classify:
            sentences.append(f"These methods are classifiers, so {data_config.target} is split at its median.")
        if comparison.options.standardise_per_domain:
            sentences.append("Each side is standardised by its own rows, so even doing nothing is adapted that far.")
        if ZERO_SHOT in self.entries:
            sentences.append("Zero-shot learns from all other domains, each labelled like the source.")
        notes_per_method: list[Any] = [
            method_results[0].selected_hyperparameters["notes"] for method_results in self.fit_results.values()
        ]
        return " ".join([*sentences, *dict.fromkeys(note for notes in notes_per_method for note in notes)])

    def build_table(self) -> pd.DataFrame:
        """Return one row of formatted results per method, in the layout of the survey's Table 1."""
        return pd.DataFrame(
            {
                "Method": entry.name,
                "Family": entry.family,
                "Target data used": entry.target_data_label,
                f"{self.score_name} (%)": _format_percentage_points(entry.accuracy, entry.margin),
                "Gain (points)": ""
                if entry.is_source_only
                else _format_percentage_points(entry.gain.mean, entry.gain.margin, "+"),
                "Against doing nothing": entry.outcome_label,
            }
            for entry in self.entries.values()
        )


def _format_percentage_points(value: float, margin: float, sign: str = "") -> str:
    return f"{100 * value:{sign}.1f}" + (f" ± {100 * margin:.1f}" if np.isfinite(margin) else "")


def format_shift_diagnostics(diagnostics: ShiftDiagnostics, comparison: AdaptationComparison) -> str:
    """Describe the shift in the features and in the class frequencies between the source and the target."""
    pair = f"{comparison.source_name} and {comparison.target_name}"
    if diagnostics.p_value <= 1 - CONFIDENCE:
        feature_text = (
            f"The features of {pair} differ: a classifier tells the two apart {diagnostics.separability:.0%} of the "
            "time, where 50% is chance."
        )
    else:
        feature_text = f"The features of {pair} show no clear difference."
    frequency_differences = diagnostics.class_frequencies["target"] - diagnostics.class_frequencies["source"]
    if diagnostics.imbalance < 0.1:
        return f"{feature_text} The classes are about equally common in both."
    class_name = frequency_differences.idxmax()
    source_frequency, target_frequency = diagnostics.class_frequencies.loc[[class_name]].iloc[0]
    return (
        f"{feature_text} The class “{class_name}” is {source_frequency:.0%} of the source and "
        f"{target_frequency:.0%} of the target."
    )
