"""Sentences that state a score beside those of its baselines."""

from collections.abc import Mapping, Sequence

import numpy as np

from polydomain.domains import Domain
from polydomain.evaluation.confidence_intervals import Difference
from polydomain.evaluation.metrics import Metric
from polydomain.formatting import format_number, format_percent
from polydomain_pages.scenario.data_config import DataConfig
from polydomain_pages.text.phrases import describe_domains, join_with_and

_MIN_MULTIPLE = 3
_MAX_MULTIPLE = 1000


def format_relative_error(error: float, baseline_error: float, baseline_name: str) -> str:
    """Describe ``error`` relative to ``baseline_error``, as in "12% less than SDL".

    A relative difference of at most 0.5% is reported as about the same, and a large ratio as a multiple.
    """
    if abs(error - baseline_error) <= 0.005 * baseline_error:
        return f"about the same as {baseline_name}"
    if not baseline_error:
        return f"more than {baseline_name}"
    ratio = error / baseline_error
    if ratio >= _MIN_MULTIPLE:
        multiple = f"over {_MAX_MULTIPLE:,}" if ratio > _MAX_MULTIPLE else format_number(ratio, 2)
        return f"{multiple} times as much as {baseline_name}"
    return f"{format_percent(abs(ratio - 1))} {'less' if error < baseline_error else 'more'} than {baseline_name}"


def format_error(value: float, metric: Metric, unit: str, mention_mean: bool = True) -> str:
    """Describe an error in ``unit``, an error rate or another score, as the predicate of a sentence.

    ``mention_mean`` qualifies an error rate as a mean over domains, which differs from the fraction of all rows.
    """
    if not metric.is_row_error:
        return f"scores {metric.format_value(value)} ({metric.name})"
    if unit:
        return f"misses by {metric.format_value(value)} {unit}"
    return f"has {metric.format_value(value)} error{' on average over domains' if mention_mean else ''}"


def format_headline(
    score: float,
    baseline_scores: Mapping[str, float],
    metric: Metric,
    unit: str,
    subject: str = "Your model",
    mention_mean: bool = True,
) -> str:
    """Compare ``score`` with ``baseline_scores`` in a sentence that begins with ``subject``. See ``format_error``."""
    if not metric.is_row_error:
        comparison_text = join_with_and(
            [f"{metric.format_value(baseline_score)} for {name}" for name, baseline_score in baseline_scores.items()]
        )
        return f"{subject} {format_error(score, metric, unit)}, against {comparison_text}."
    comparison_text = join_with_and(
        [format_relative_error(score, baseline_score, name) for name, baseline_score in baseline_scores.items()]
    )
    return f"{subject} {format_error(score, metric, unit, mention_mean)}, {comparison_text}."


def format_held_out_score(domains: Sequence[Domain], means: Mapping[str, float], data_config: DataConfig) -> str:
    """Describe the score on held-out ``domains``. ``means`` holds the model's score first, then Direct's."""
    names = describe_domains(domains, data_config.factors) if len(domains) < 3 else f"these {len(domains)} domains"
    (_, score), *baseline_scores = means.items()
    if np.isnan(score):
        rows = "test rows of two classes in" if data_config.metric_key == "auc" else "test rows of"
        return f"There are no {rows} {names}, so the generated model cannot be scored."
    return format_headline(
        score,
        dict(baseline_scores),
        data_config.metric,
        data_config.unit,
        f"Never having seen {names}, the model",
        mention_mean=len(domains) > 1,
    )


def format_zero_shot_summary(
    primary_method: str, means: Mapping[str, float], gains: Sequence[float], metric: Metric, unit: str
) -> str:
    """Describe a zero-shot result. ``gains`` holds each domain's relative gain over Direct."""
    baseline_scores = {name: mean for name, mean in means.items() if name != primary_method}
    loss_count = sum(gain < -0.005 for gain in gains)
    count_text = f"It loses to Direct in {loss_count or 'none'} of the {len(gains)} domains."
    if min(gains, default=0) > 0.005:
        count_text = f"It beats Direct in all {len(gains)} domains."
    headline = format_headline(
        means[primary_method],
        baseline_scores,
        metric,
        unit,
        f"On average over domains, {primary_method}",
        mention_mean=False,
    )
    return f"{headline} {count_text}"


def format_interval(difference: Difference, metric: Metric) -> str:
    """Format ``difference`` as a signed mean ± its margin."""
    sign = "+" if difference.mean > 0 else ""
    return f"{sign}{metric.format_value(difference.mean)} ± {metric.format_value(difference.margin)}"
