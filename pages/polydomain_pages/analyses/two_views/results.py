"""Format two-view results as sentences and tables. All strings are plain text, not escaped for markup."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from polydomain.evaluation.metrics import METRICS
from polydomain.evaluation.summaries import FitResult, Summary
from polydomain.multiview.evaluation import QUERY_DIRECTIONS, TwoViewResult
from polydomain.multiview.retrieval import MAX_GALLERY_SIZE
from polydomain_datasets.two_views import VIEW_SETS
from polydomain_pages.analyses import job_plans
from polydomain_pages.analyses.two_views.jobs import TwoViewJob, TwoViewPlan, ViewPair
from polydomain_pages.text import caveats, model_descriptions, phrases, protocols, verdicts


def format_summary(job: TwoViewJob, result: TwoViewResult) -> list[str]:
    """Return a headline followed by two sentences of detail."""
    name = job.config.method_spec.name
    first, second = job.view_pair.names
    axes = slice(None if result.class_axes else 1)  # class score axes are unordered, so average over all of them
    test_correlation = result.correlations[axes].mean()
    train_correlation = result.training_correlations[axes].mean()
    subject = "The views' class scores correlate" if result.class_axes else "The first axis correlates"
    correlation_text = f"{subject} {test_correlation:.2f} on test rows ({train_correlation:.2f} on training rows)."
    scores = result.scores
    chance_scores = result.chance_levels
    precision_text = (
        f"Mean average precision is {scores['map'].mean:.3f}, against {chance_scores['map']:.3f} by chance."
    )
    if not result.is_significant:
        row_count_text = phrases.format_count(result.test_row_count, "test row")
        noise_text = f"On {row_count_text}, chance alone gives about ±{result.correlation_threshold:.2f}."
        return [f"{name} finds no clear link between “{first}” and “{second}”.", correlation_text, noise_text]
    if "first" not in scores:
        headline = (
            f"{name} links “{first}” and “{second}”: they correlate {test_correlation:.2f} on rows it has not seen."
        )
        return [headline, f"On training rows it was {train_correlation:.2f}.", precision_text]
    headline = (
        f"{name} links “{first}” and “{second}”: search one with the other, and the best match is of the right "
        f"class {scores['first'].mean:.0%} of the time (by chance, {chance_scores['first']:.0%})."
    )
    return [headline, precision_text, correlation_text]


def format_notes(result: TwoViewResult) -> list[str]:
    """Return the fit's warnings, and one about classes without training rows."""
    return [*result.notes, *caveats.format_unlearnable_notes(result.unseen_classes)]


def format_retrieval_score(view_pair: ViewPair, result: TwoViewResult, view_index: int) -> str:
    """Describe the mean average precision of queries from the view ``view_index`` (0 or 1)."""
    relevant = "rows of the query's class" if "first" in result.scores else "the query's own row"
    gallery_size = min(result.test_row_count, MAX_GALLERY_SIZE)
    precision = result.scores["map"].per_domain[QUERY_DIRECTIONS[view_index]]
    return (
        f"Searching {gallery_size:,} test rows' “{view_pair.names[1 - view_index]}” for {relevant}: mean "
        f"average precision {precision:.3f}."
    )


def format_classification_score(view_pair: ViewPair, result: TwoViewResult, view_index: int) -> str:
    """Describe the accuracy on the view ``view_index`` (0 or 1), beside that of the majority class."""
    accuracy = result.scores["accuracy"].per_domain[QUERY_DIRECTIONS[view_index]]
    training_views = "both views" if result.class_axes else f"“{view_pair.names[1 - view_index]}”"
    return (
        f"Taught on {training_views} and asked with “{view_pair.names[view_index]}”, it is right on "
        f"{accuracy:.1%} of test rows. Always naming the largest class gives {result.chance_levels['accuracy']:.1%}."
    )


def format_verdict(job: TwoViewJob, summaries: Mapping[str, Summary], metric: str) -> str:
    """Describe how the method of ``job`` compares with the other methods in ``summaries``."""
    primary_method = job.config.method_spec.name
    return verdicts.format_verdict(
        primary_method,
        job_plans.compute_differences(summaries, primary_method, job.train_fraction),
        TWO_VIEW_METRICS[metric],
    )


def _format_hyperparameters(result: FitResult) -> str:
    return model_descriptions.format_hyperparameters(result.selected_hyperparameters)


def build_table(view_pair: ViewPair, plan: TwoViewPlan, job_results: Mapping[Any, Any]) -> pd.DataFrame:
    """Return one row of formatted scores per method, overall and by query view, by descending mAP."""
    results_by_method = job_plans.gather_results(plan, job_results)
    rows = []
    for name in job_plans.rank_methods(results_by_method, "map"):
        method_results = results_by_method[name]
        cells = {"Method": name}
        for metric, title in (("map", "mAP"), ("accuracy", "Accuracy")):
            if metric in method_results[0].scores:
                summary = Summary.from_results(method_results, metric)
                format_score = TWO_VIEW_METRICS[metric].format_value
                std_text = f" ± {format_score(summary.std)}" if len(method_results) > 1 else ""
                cells[title] = format_score(summary.mean) + std_text
                for direction, view_name in zip(QUERY_DIRECTIONS, view_pair.names, strict=True):
                    cells[f"{title} from {view_name}"] = format_score(summary.per_domain[direction])
        rows.append(cells | {"Hyperparameters on the first split": _format_hyperparameters(method_results[0])})
    return pd.DataFrame(rows)


def format_protocol(job: TwoViewJob, result: TwoViewResult) -> str:
    """Describe the data, the split and the selected hyperparameters of one fit."""
    source = job.view_pair.source
    if isinstance(source, str):
        data_text = f"{VIEW_SETS[source].title} ({VIEW_SETS[source].attribution})"
        split_text = "split at random"
    else:
        data_text = source.dataset.provenance
        split_text = protocols.describe_split_strategy(source)
    return (
        f"{data_text}. Trained on {result.train_row_count:,} rows and scored on {result.test_row_count:,} others, "
        f"{split_text}, seed {job.seed}. {job.config.method_spec.name} used {_format_hyperparameters(result)}. "
        "Every method chooses its automatic hyperparameters on folds of the training rows."
    )


TWO_VIEW_METRICS = {
    "map": replace(
        METRICS["auc"],
        name="Mean average precision",
        description="Each test row ranks all test rows by their other view. At every relevant row in its ranking, the "
        "share of relevant rows so far is noted, and all these are averaged. 1 is perfect.",
        is_percentage=False,
    ),
    "accuracy": replace(
        METRICS["error"],
        name="Accuracy from one view",
        description="The share of test rows given the right class from one view: by their nearest training rows of "
        "the other view, or by the classifiers of SCM and SVM-2K.",
        higher_is_better=True,
        is_row_error=False,
    ),
}
"""Names and number formats only: ``TwoViewEvaluation`` computes the scores, not these metrics' functions."""
