"""Format one model's gain over another, overall and by domain, for non-specialist readers.

A gain is a ``Difference`` whose sign is positive where the model is better, whatever the metric's direction.
"""

import math
from collections.abc import Mapping, Sequence

from polydomain.domains import Domain
from polydomain.evaluation.confidence_intervals import CONFIDENCE, Difference
from polydomain.evaluation.metrics import Metric
from polydomain.formatting import count_decimals, format_number, format_percent
from polydomain_pages.scenario.data_config import DataConfig
from polydomain_pages.text.phrases import describe_domain, format_count, format_domain_kind, join_with_and
from polydomain_pages.text.plain_names import describe_metric

_MAX_NAMED_DOMAINS = 4


def format_gain_unit(metric: Metric, unit: str) -> str:
    """Return the unit of a difference in ``metric``; empty if it has none."""
    return "percentage points" if metric.is_percentage else unit if metric.has_target_units else ""


def format_gain(gain: Difference, metric: Metric, unit: str) -> str:
    """Format ``gain`` and its interval, as in "a gain of 3.2 kg (95% interval: 1.1 to 5.3)"."""
    scale = 100 if metric.is_percentage else 1
    has_interval = math.isfinite(gain.margin)
    margin = scale * gain.margin if has_interval else 0
    largest_term = max(scale * abs(gain.mean), margin)
    # Show two digits of the margin, but from two to four of the gain.
    decimals = min(max(count_decimals(margin, 2), count_decimals(largest_term, 2)), count_decimals(largest_term, 4), 9)

    def format_size(value: float) -> str:
        return format_number(scale * abs(value), decimals=decimals)

    def format_signed(value: float) -> str:
        return f"a {'loss' if value < 0 else 'gain'} of {format_size(value)}"

    text = f"{format_signed(gain.mean)} {format_gain_unit(metric, unit)}".strip()
    if not has_interval:
        return f"{text} (one split gives no interval)"
    lower, upper = gain.mean - gain.margin, gain.mean + gain.margin
    if gain.is_significant:
        interval = " to ".join(map(format_size, sorted((lower, upper), key=abs)))
    else:
        interval = f"from {format_signed(lower)} to {format_signed(upper)}"
    return f"{text} ({CONFIDENCE:.0%} interval: {interval})"


def format_score(score: float, metric: Metric, unit: str = "") -> str:
    """Format ``score`` as a percentage, or to three digits and with ``unit`` if the metric is in the target's units."""
    if metric.is_percentage:
        return metric.format_value(score)
    text = format_number(score, decimals=min(count_decimals(score, 3), 9))
    return f"{text} {unit}".strip() if metric.has_target_units else text


def format_scores(
    scores: tuple[float, float], reference_phrase: str, gain: Difference, metric: Metric, data_config: DataConfig
) -> str:
    """Return a sentence with ``scores``, the mean over domains of a model and of its reference, and the ``gain``."""
    unit = data_config.unit
    return (
        f"For the average {format_domain_kind(data_config)}, the {describe_metric(metric)} is "
        f"{format_score(scores[0], metric, unit)}, against {format_score(scores[1], metric)} with {reference_phrase}: "
        f"{format_gain(gain, metric, unit)}."
    )


def format_advantage(gain: Difference, reference_score: float, reference_phrase: str, metric: Metric) -> str:
    """Return a clause for a significant ``gain``, as in "12% less error than one model for all"."""
    if metric.higher_is_better:
        return f"clearly better than {reference_phrase}"
    fraction = gain.mean / reference_score
    decimals = 0 if 0.02 <= fraction <= 0.99 else 1 if fraction >= 0.001 else 2
    return f"{format_percent(fraction, decimals)} less error than {reference_phrase}"


def format_domains(domains: list[Domain], factors: Sequence[str]) -> str:
    """Quote the first few of ``domains``, and count the others."""
    names = [f"“{describe_domain(domain, factors)}”" for domain in domains[:_MAX_NAMED_DOMAINS]]
    other_count = len(domains) - len(names)
    return join_with_and([*names, format_count(other_count, "other")] if other_count else names)


def format_losers(
    gains: Mapping[Domain, Difference], reference_phrase: str, metric: Metric, data_config: DataConfig
) -> tuple[str, str]:
    """Return a sentence on the domains with a significant loss, and one on all domains with a negative gain."""
    factors, domain_kind = data_config.factors, format_domain_kind(data_config)
    losers = sorted((domain for domain, gain in gains.items() if gain.mean < 0), key=lambda domain: gains[domain].mean)
    clear_losers = [domain for domain in losers if gains[domain].is_significant]
    if not losers:
        return f"No {domain_kind} does worse than with {reference_phrase}.", ""
    count_text = f"{len(losers):,} of the {len(gains):,} groups {'scores' if len(losers) == 1 else 'score'} worse"
    if not clear_losers:
        return (
            f"No {domain_kind} clearly does worse than with {reference_phrase}.",
            f"{count_text}, but that could be chance: {format_domains(losers, factors)}.",
        )
    return (
        f"{format_domains(clear_losers, factors)} clearly {'does' if len(clear_losers) == 1 else 'do'} worse than with "
        f"{reference_phrase}.",
        f"In all, {count_text}. {format_domains(clear_losers[:1], factors)} has "
        f"{format_gain(gains[clear_losers[0]], metric, data_config.unit)}.",
    )


def format_separate_model_winners(domains: list[Domain], factors: Sequence[str]) -> str:
    """Return a sentence on the ``domains`` that are significantly better off with SDL; empty if there are none."""
    if not domains:
        return ""
    predicate = "a model of its own" if len(domains) == 1 else "models of their own"
    return f"{format_domains(domains, factors)} would clearly do better with {predicate}."


def format_winner_count(gains: Mapping[Domain, Difference]) -> str:
    """Return a sentence that counts the domains with a positive gain, and those with a significant one."""
    winners = [gain for gain in gains.values() if gain.mean > 0]
    if not winners:
        return ""
    clear_count = sum(gain.is_significant for gain in winners)
    text = f"{len(winners):,} of the {len(gains):,} groups {'scores' if len(winners) == 1 else 'score'} better"
    if not clear_count:
        return f"{text}, though no single group has enough rows to be sure."
    return f"{text}, {clear_count:,} of them clearly." if len(winners) > 1 else f"{text}, and clearly so."


def format_outcome(subject: str, gain: Difference, reference_phrase: str) -> str:
    """Return a sentence on whether ``subject`` is significantly better or worse than the reference."""
    if not gain.is_significant:
        return f"{subject} shows no clear difference from {reference_phrase}."
    return f"{subject} does clearly {'better' if gain.mean > 0 else 'worse'} than {reference_phrase}."
