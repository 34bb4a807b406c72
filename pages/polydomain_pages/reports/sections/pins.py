"""A section for each pinned scenario."""

from collections.abc import Mapping
from typing import Any

from polydomain_pages.analyses.recommendation import ModelGain
from polydomain_pages.reports import charts
from polydomain_pages.reports.content import ReportContext, Section
from polydomain_pages.text.gains import format_outcome


def build_sections(context: ReportContext, job_results: Mapping[Any, Any]) -> list[Section]:
    """Compare each pin with the recommended model, or with that model's reference if the pin is recommended."""
    recommendation = context.recommendation
    result = recommendation.result
    sections = []
    for number, name in enumerate(context.scenario.named_pins, start=1):
        is_recommended = name == recommendation.name
        model_gain = recommendation.gain if is_recommended else ModelGain(result, name, recommendation.name)
        findings = [
            format_outcome(result.plain_names[name].label, model_gain.overall, model_gain.reference_phrase),
            model_gain.scores_text,
            *model_gain.loser_texts,
        ]
        sections.append(
            Section(f"Scenario {number}", findings).with_chart(charts.build_domain_gain_chart(model_gain), findings)
        )
    return sections
