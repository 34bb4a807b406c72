"""The section on predicting domains that gave no training rows. Its scores are those of the Zero-shot page."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from polydomain.methods import MULTI_DOMAIN_METHODS
from polydomain_pages.analyses import job_plans, zero_shot
from polydomain_pages.analyses.comparison import build_domain_table
from polydomain_pages.analyses.coverage import Coverage, CoverageJob, build_coverage_jobs, select_interval_job
from polydomain_pages.execution.job import Job
from polydomain_pages.figures.bar_chart import Bar
from polydomain_pages.reports import charts
from polydomain_pages.reports.content import ReportContext, Section
from polydomain_pages.text import gains, headlines, phrases, plain_names


def list_jobs(context: ReportContext) -> list[Job]:
    """Return the jobs that hold out each domain, and those that hold out the user's selection."""
    plans = zero_shot.build_plan(context.scenario), zero_shot.build_held_out_plan(context.scenario)
    return [*(job for plan in plans for job in job_plans.order_jobs(plan)), *_list_coverage_jobs(context)]


def _list_coverage_jobs(context: ReportContext) -> list[CoverageJob]:
    fit_jobs = zero_shot.build_plan(context.scenario).get(job_plans.ZERO_SHOT_NAME, [])
    return build_coverage_jobs(list(map(select_interval_job, fit_jobs)))


def _add_coverage(section: Section, context: ReportContext, job_results: Mapping[Any, Any]) -> Section:
    """Append the intervals of the held-out domains and their coverage, or why there are none."""
    if not (jobs := _list_coverage_jobs(context)):
        return section
    coverage = Coverage.from_parts([job_results[job] for job in jobs])
    name = plain_names.describe_method(jobs[0].fit_job.recipe.method, context.scenario.data_config).phrase
    tables = {} if coverage.table.empty else {coverage.get_caption(name, "group"): coverage.format_table("Group")}
    findings = [*section.findings, coverage.format_summary(name, "group")]
    return replace(section, findings=findings, tables={**section.tables, **tables})


def summarise_results(context: ReportContext, job_results: Mapping[Any, Any]) -> zero_shot.ZeroShotResult | None:
    """Return the result of holding out each domain; None if there is only one domain."""
    plan = zero_shot.build_plan(context.scenario)
    return zero_shot.ZeroShotResult(plan, job_plans.ZERO_SHOT_NAME, job_results) if plan else None


def _format_held_out_score(context: ReportContext, job_results: Mapping[Any, Any], direct_phrase: str) -> str:
    if not (plan := zero_shot.build_held_out_plan(context.scenario)):
        return ""
    data_config = context.scenario.data_config
    means = {
        direct_phrase if name == job_plans.DIRECT_NAME else name: job_results[job].scores[data_config.metric_key].mean
        for name, (job,) in plan.items()
    }
    return headlines.format_held_out_score(plan[job_plans.ZERO_SHOT_NAME][0].held_out, means, data_config)


def build_sections(context: ReportContext, job_results: Mapping[Any, Any]) -> list[Section]:
    """Return the section, unless there is only one domain."""
    if not (result := summarise_results(context, job_results)):
        return []
    data_config = result.data_config
    metric = data_config.metric
    domain_kind = phrases.format_domain_kind(data_config)
    names = {spec.name: plain_names.describe_method(key, data_config) for key, spec in MULTI_DOMAIN_METHODS.items()}
    names[job_plans.DIRECT_NAME] = direct = plain_names.describe_method("aggregation", data_config)
    names[job_plans.ZERO_SHOT_NAME] = context.recommendation.result.plain_names[job_plans.USER_MODEL_NAME]
    trivial_phrase = f"the overall {'average' if data_config.unit else 'class frequencies'}"
    names[zero_shot.get_trivial_baseline_name(data_config)] = plain_names.PlainName(trivial_phrase, "")
    means = dict(sorted(result.means.items(), key=lambda item: item[1], reverse=metric.higher_is_better))
    best_name = next(iter(means))
    other_scores = [
        f"{gains.format_score(mean, metric)} with {names[name].phrase}"
        for name, mean in means.items()
        if name != best_name
    ]
    undetermined_domains = result.undetermined_domains
    findings = [
        f"For a new {domain_kind} with no rows of its own, the {plain_names.describe_metric(metric)} is about "
        f"{gains.format_score(means[best_name], metric, data_config.unit)}.",
        f"That is with {names[best_name].phrase}, against {phrases.join_with_and(other_scores)}.",
        _format_held_out_score(context, job_results, direct.phrase),
        "The other groups say nothing about what is special to "
        f"{gains.format_domains(undetermined_domains, data_config.factors)}, so only what they have in common is used."
        if undetermined_domains
        else "",
    ]
    footnote = (
        f"Each group was predicted by models that had seen none of its rows, and {result.base_job.train_fraction:.0%} "
        "of the other groups' rows. The errors come from one split, so small differences could be chance."
    )
    bars = [
        Bar(names[name].label, mean, charts.PRIMARY if name == best_name else charts.SECONDARY)
        for name, mean in means.items()
    ]
    chart = charts.build_score_chart(
        "Each approach, scored on groups that it had not seen", bars, metric, data_config.unit
    )
    section = _add_coverage(Section("New groups", findings, footnotes=[footnote]), context, job_results)
    return [section.with_chart(chart, [*findings[:3], footnote])]


def build_tables(context: ReportContext, job_results: Mapping[Any, Any]) -> dict[str, pd.DataFrame]:
    """Return each held-out domain's scores."""
    result = summarise_results(context, job_results)
    return {"zero-shot": build_domain_table(result.summaries)} if result else {}
