"""The optional report section on two-view methods."""

from collections.abc import Mapping
from typing import Any

from polydomain_pages.analyses import job_plans
from polydomain_pages.analyses.two_views import results
from polydomain_pages.analyses.two_views.jobs import TwoViewJob, rank_methods
from polydomain_pages.execution.job import Job
from polydomain_pages.figures import two_views
from polydomain_pages.figures.bar_chart import Bar, BarChart
from polydomain_pages.reports import charts
from polydomain_pages.reports.content import ReportContext, Section


def list_jobs(context: ReportContext) -> list[Job]:
    """Return a job for every method on every split of the Two views page."""
    plan = TwoViewJob.from_scenario(context.scenario).build_comparison_plan(context.scenario.views.repeats)
    return list(job_plans.interleave_splits(plan))


def build_sections(context: ReportContext, job_results: Mapping[Any, Any]) -> list[Section]:
    """Return the page's summary and ranking. The embedding and the examples are omitted, because they reveal rows."""
    scenario = context.scenario
    job = TwoViewJob.from_scenario(scenario)
    plan = job.build_comparison_plan(scenario.views.repeats)
    result = job_results[job]
    summaries = rank_methods(plan, job_results, "map")
    verdict = f"Over {scenario.views.repeats} splits, {results.format_verdict(job, summaries, 'map')}"
    section = Section(
        "Two views",
        [*results.format_summary(job, result), verdict],
        {
            "Retrieval across the views, by method": two_views.plot_ranking(
                summaries, "map", result.chance_levels["map"]
            ),
            "The correlation between the views along each axis": two_views.plot_correlations(result),
        },
        {"Each method's scores, by the view that asks": results.build_table(job.view_pair, plan, job_results)},
        [*results.format_notes(result), results.format_protocol(job, result)],
    )
    bars = [
        Bar(name, summary.mean, charts.PRIMARY if name == job.config.method_spec.name else charts.SECONDARY)
        for name, summary in summaries.items()
    ]
    chart = BarChart("Retrieval across the views, by method", "Mean average precision (higher is better)", bars)
    return [section.with_slide(chart, section.findings)]
