"""The opening section: the recommended model, its gain, and who loses."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from polydomain_pages.figures.bar_chart import Bar
from polydomain_pages.reports import charts
from polydomain_pages.reports.content import ReportContext, Section


def build_sections(context: ReportContext, job_results: Mapping[Any, Any]) -> list[Section]:
    """Return the section, with a chart of every model's score in which the recommended one is highlighted."""
    recommendation = context.recommendation
    result = recommendation.result
    data_config = result.data_config
    bars = [
        Bar(
            result.plain_names[name].label,
            summary.mean,
            charts.PRIMARY if name == recommendation.name else charts.SECONDARY,
        )
        for name, summary in result.ranked_summaries.items()
    ]
    chart = charts.build_score_chart(
        "Each approach, scored on rows that it had not seen", bars, result.metric, data_config.unit
    )
    is_simulated = data_config.dataset.is_simulated
    warnings = [
        "These data are simulated, and say nothing about real accuracy." if is_simulated else "",
        recommendation.usage_text if recommendation.model_in_use != recommendation.name else "",
    ]
    headline, *details = recommendation.findings
    findings = [headline, recommendation.explanation, *details, *warnings]
    return [Section("Recommendation", findings).with_chart(chart, findings)]


def build_tables(context: ReportContext, job_results: Mapping[Any, Any]) -> dict[str, pd.DataFrame]:
    """Return the comparison's scores, by method and by domain."""
    result = context.recommendation.result
    return {"comparison": result.build_table(), "domains": result.build_domain_table()}
