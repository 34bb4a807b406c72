"""The optional report section on domain adaptation. It contains scores and class frequencies, but no data rows."""

from collections.abc import Mapping
from typing import Any

from polydomain_pages.analyses.adaptation.jobs import SOURCE_ONLY, AdaptationComparison
from polydomain_pages.analyses.adaptation.results import AdaptationRanking, format_shift_diagnostics
from polydomain_pages.execution.job import Job
from polydomain_pages.figures import adaptation
from polydomain_pages.figures.bar_chart import MAX_LABELLED_BARS, Bar, BarChart
from polydomain_pages.reports import charts
from polydomain_pages.reports.content import ReportContext, Section


def list_jobs(context: ReportContext) -> list[Job]:
    """Return the jobs that the section needs, which are those of the Adapt page."""
    return list(AdaptationComparison.from_scenario(context.scenario).jobs)


def build_sections(context: ReportContext, job_results: Mapping[Any, Any]) -> list[Section]:
    """Return the section with the shift diagnostics and the ranking of methods."""
    comparison = AdaptationComparison.from_scenario(context.scenario)
    ranking = AdaptationRanking(comparison, job_results)
    diagnostics = comparison.diagnose_shift()
    section = Section(
        f"Can a model of {comparison.source_name} be adapted to {comparison.target_name}?",
        [ranking.verdict, *ranking.details, format_shift_diagnostics(diagnostics, comparison)],
        {
            "Each method's accuracy in the target, and its gain over doing nothing": adaptation.plot_ranking(ranking),
            "Each class's share of the two domains": adaptation.plot_class_balance(diagnostics),
        },
        {"The ranking": ranking.build_table()},
        [*ranking.notes, ranking.protocol_text],
    )
    bars = [
        Bar(entry.name, entry.accuracy, charts.SECONDARY if key == SOURCE_ONLY else charts.PRIMARY)
        for rank, (key, entry) in enumerate(ranking.entries.items(), start=1)
        if rank < MAX_LABELLED_BARS or key == SOURCE_ONLY
    ]
    chart = BarChart("The best methods, and doing nothing", f"Accuracy in {comparison.target_name}", bars, True)
    return [section.with_slide(chart, [ranking.verdict, *ranking.details])]
