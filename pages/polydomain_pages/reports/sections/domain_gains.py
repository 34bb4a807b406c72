"""The section on which domains gain and lose with the recommended model."""

from collections.abc import Mapping
from typing import Any

from polydomain_pages.reports import charts
from polydomain_pages.reports.content import ReportContext, Section
from polydomain_pages.text import gains


def build_sections(context: ReportContext, job_results: Mapping[Any, Any]) -> list[Section]:
    """Return the section. With many domains, the extremes get a labelled chart if any gain or loss is clear."""
    recommendation = context.recommendation
    model_gain = recommendation.gain
    if not model_gain.by_domain:
        return []
    findings = [
        *model_gain.loser_texts,
        gains.format_winner_count(model_gain.by_domain),
        recommendation.separate_model_text,
    ]
    section = Section(
        "Who gains and who loses",
        findings,
        footnotes=[
            "A gain or loss is clear when its interval, drawn as a line, misses zero. The intervals are "
            "widened for the number of groups, so that none is singled out by chance."
        ],
    )
    chart = charts.build_domain_gain_chart(model_gain)
    section = section.with_chart(chart, [*findings, *section.footnotes] if chart.has_labels else findings)
    if not chart.has_labels and any(gain.is_significant for gain in model_gain.by_domain.values()):
        extremes = charts.select_extremes(chart, "The {0} groups that gain most and the {0} that gain least")
        headline = f"“{chart.bars[0].label}” gains most, and “{chart.bars[-1].label}” least."
        section = section.with_chart(extremes, [headline, *section.footnotes])
    return [section]
