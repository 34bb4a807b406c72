"""The commands ``compare``, ``zero-shot``, ``reproduce`` and ``datasets``."""

import json
import math
from argparse import Namespace
from collections.abc import Mapping
from itertools import chain
from typing import Any

import pandas as pd

from polydomain.domains import label
from polydomain.errors import InputError, require_choice
from polydomain.evaluation.confidence_intervals import CONFIDENCE
from polydomain.evaluation.metrics import METRICS
from polydomain.evaluation.summaries import Summary
from polydomain.evaluation.zero_shot import DIRECT
from polydomain_datasets.catalogue import CATALOGUE
from polydomain_pages.analyses import job_plans
from polydomain_pages.analyses.comparison import Comparison, ComparisonResult
from polydomain_pages.analyses.coverage import CLASS_COVERAGE_TEXT, Coverage, build_coverage_jobs
from polydomain_pages.analyses.recommendation import Recommendation
from polydomain_pages.analyses.zero_shot import ZeroShotResult, add_trivial_baseline
from polydomain_pages.cli import arguments
from polydomain_pages.cli.arguments import build_data_config, run_command_jobs
from polydomain_pages.cli.output import format_markdown_table
from polydomain_pages.execution.fit_job import FitJob, TrivialBaselineJob
from polydomain_pages.experiments.base import ExperimentOptions
from polydomain_pages.experiments.files import render_csv, render_html
from polydomain_pages.experiments.registry import EXPERIMENTS
from polydomain_pages.scenario.scenario import DEFAULT_RECIPE
from polydomain_pages.text import headlines, verdicts
from polydomain_pages.text.intervals import LEVEL

_TRIVIAL_KEY = "trivial"


def _get_method_key(job: FitJob) -> str:
    """Return the key of the method in JSON output. ``DIRECT`` equals Aggregation's recipe, so identity decides."""
    if isinstance(job, TrivialBaselineJob):
        return _TRIVIAL_KEY
    return "direct" if job.recipe is DIRECT else job.recipe.method


def _build_base_job(options: Namespace) -> tuple[FitJob, str]:
    """Return the job for the first split, and the validated key of the metric."""
    data_config = build_data_config(options)
    require_choice("metric", metric := options.metric or data_config.metric_key, data_config.metric_keys)
    return FitJob(data_config, options.train_share, options.seed, DEFAULT_RECIPE), metric


def _to_json_number(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _serialise_recommendation(recommendation: Recommendation, keys: Mapping[str, str]) -> dict[str, object]:
    """Return the JSON object of ``recommendation``. ``keys`` maps display names to method keys."""
    model_gain = recommendation.gain
    return {
        "method": keys[recommendation.name],
        "reference": keys[model_gain.reference],
        "gain": _to_json_number(model_gain.overall.mean),
        "margin": _to_json_number(model_gain.overall.margin),
        "losers": list(map(label, model_gain.clear_losers)),
        "findings": recommendation.findings,
    }


def _serialise_coverage(coverage: Coverage) -> dict[str, object]:
    return {"level": LEVEL, "coverage": coverage.fraction, "per_domain": coverage.by_domain.to_dict("index")}


def _format_coverage_table(method_name: str, coverage: Coverage) -> str:
    return f"{coverage.get_caption(method_name)}\n\n{format_markdown_table(coverage.format_table())}"


def _print_results(
    options: Namespace,
    base_job: FitJob,
    metric_key: str,
    plan: job_plans.JobPlan,
    summaries: Mapping[str, Summary],
    primary_method: str,
    findings: list[str],
    recommendation: Recommendation | None = None,
    coverages: Mapping[str, Coverage] | None = None,
) -> None:
    """Print the scores, the paired differences of ``primary_method`` and the findings, as text or as JSON.

    ``recommendation`` comes first. A verdict precedes the findings if there are several splits.
    """
    task = base_job.data_config.task
    metric_spec = METRICS[metric_key]
    differences = job_plans.compute_differences(summaries, primary_method, base_job.train_fraction)
    if differences and options.repeats > 1:
        verdict = (
            recommendation.result.verdict
            if recommendation
            else verdicts.format_verdict(primary_method, differences, metric_spec)
        )
        findings = [verdict, *findings] if verdict else findings
    if options.json:
        keys = {name: _get_method_key(jobs[0]) for name, jobs in plan.items()}
        entries: list[dict[str, Any]] = [
            {
                "method": keys[name],
                "mean": _to_json_number(summary.mean),
                "std": _to_json_number(summary.std),
                "pooled": _to_json_number(summary.pooled),
                "splits": list(map(_to_json_number, summary.means)),
                "per_domain": {label(domain): value for domain, value in summary.per_domain.items()},
                **(
                    {
                        "difference": _to_json_number(differences[name].mean),
                        "margin": _to_json_number(differences[name].margin),
                    }
                    if name in differences
                    else {}
                ),
                **({"intervals": _serialise_coverage(coverages[name])} if coverages and name in coverages else {}),
            }
            for name, summary in summaries.items()
        ]
        metadata = {
            "metric": metric_key,
            "rows": len(task.y),
            "domains": len(task.domains[1]),
            "subject": keys[primary_method],
        }
        # "results" lists only the requested methods, so the trivial baseline has a key of its own.
        trivial = {_TRIVIAL_KEY: entries.pop()} if entries[-1]["method"] == _TRIVIAL_KEY else {}
        advice = {"recommendation": _serialise_recommendation(recommendation, keys)} if recommendation else {}
        print(json.dumps(advice | metadata | {"results": entries, **trivial, "findings": findings}, indent=2))
        return
    table = pd.DataFrame(
        {
            "Method": list(summaries),
            metric_spec.name: [metric_spec.format_value(summary.mean) for summary in summaries.values()],
        }
    )
    if options.repeats > 1:
        table["Spread"] = [metric_spec.format_value(summary.std) for summary in summaries.values()]
        gains = verdicts.compute_gains_over_subject(differences, metric_spec)
        table[f"Gain over {primary_method} ({CONFIDENCE:.0%})"] = [
            headlines.format_interval(gains[name], metric_spec) if name in gains else "" for name in summaries
        ]
    if math.isfinite(summaries[primary_method].pooled):
        table["Pooled"] = [metric_spec.format_value(summary.pooled) for summary in summaries.values()]
    if recommendation:
        print(*recommendation.findings, f"In the table, it is “{recommendation.name}”.\n", sep="\n")
    print(
        f"{base_job.data_config.dataset.title}: {len(task.y):,} rows in {len(task.domains[1])} domains",
        format_markdown_table(table),
        *(_format_coverage_table(name, coverage) for name, coverage in (coverages or {}).items()),
        "\n".join(findings),
        sep="\n\n",
    )


def run_compare(options: Namespace) -> None:
    """Score the methods over repeated splits, and print the comparison."""
    base_job, metric_key = _build_base_job(options)
    recipes = job_plans.get_default_recipes(options.methods)
    primary_method = arguments.select_primary_method(options.methods)
    comparison = Comparison(base_job, recipes, options.repeats, primary_method, metric_key)
    result = ComparisonResult(comparison, run_command_jobs(comparison.jobs, options))
    findings = []
    if options.repeats > 1 and (negative_transfer_text := result.negative_transfer_text):
        findings.append(negative_transfer_text)
    findings += [*result.notes, result.protocol_text]
    _print_results(
        options,
        base_job,
        metric_key,
        comparison.plan,
        result.summaries,
        primary_method,
        findings,
        Recommendation(result),
    )


def run_zero_shot(options: Namespace) -> None:
    """Score the methods with each domain held out once per split, and print the comparison."""
    base_job, metric_key = _build_base_job(options)
    recipes = job_plans.get_default_recipes(options.methods)
    plan = add_trivial_baseline(job_plans.build_zero_shot_plan(base_job, recipes, options.repeats))
    primary_method = arguments.select_primary_method(options.methods)
    coverage_jobs = {name: build_coverage_jobs(plan[name]) for name in recipes}
    job_results = run_command_jobs([*job_plans.order_jobs(plan), *chain(*coverage_jobs.values())], options)
    coverages = {
        name: Coverage.from_parts([job_results[job] for job in jobs]) for name, jobs in coverage_jobs.items() if jobs
    }
    measured = {name: coverage for name, coverage in coverages.items() if not coverage.table.empty}
    coverage_texts = [coverage.format_summary(name) for name, coverage in measured.items()] or [
        coverages[primary_method].missing_reason if coverages else CLASS_COVERAGE_TEXT
    ]
    result = ZeroShotResult(plan, primary_method, job_results)
    findings = [result.headline, *result.notes, result.holdout_text, result.protocol_text, *coverage_texts]
    summaries = job_plans.summarise_held_out_scores(plan, job_results, metric_key)
    _print_results(options, base_job, metric_key, plan, summaries, primary_method, findings, coverages=measured)


def run_reproduce(options: Namespace) -> None:
    """Run an experiment, print its tables and claims, and save HTML and CSV. Without a name, list the experiments."""
    if options.name is None:
        rows = [(key, experiment.title) for key, experiment in EXPERIMENTS.items()]
        print(format_markdown_table(pd.DataFrame(rows, columns=["NAME", "Experiment"])))
        return
    require_choice("experiment", options.name, EXPERIMENTS)
    experiment = EXPERIMENTS[options.name]
    parts = experiment.build_parts(
        ExperimentOptions(options.repeats, options.seed, options.images and str(options.images.resolve()))
    )
    if not (parts := [part for part in parts if (options.part or "").lower() in part.title.lower()]):
        raise InputError(f"No part of '{options.name}' has '{options.part}' in its title.")
    try:
        options.out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write to {options.out}: {error.strerror}.") from error
    print(f"# {experiment.title}\n\n{experiment.description}")
    part_results = {}
    for part in parts:
        print(f"\n## {part.title}\n", flush=True)
        try:
            part_results[part.title] = part_result = part.summarise_results(run_command_jobs(part.jobs, options))
        except InputError as error:  # one part's data may be missing while the others' are available
            print(f"Not run. {error}")
        else:
            print(
                format_markdown_table(part_result.table),
                "\n".join(f"- {claim}" for claim in part_result.claims),
                sep="\n\n",
                flush=True,
            )
    if not part_results:
        raise InputError("No part of the experiment could be run.")
    stem = options.out / options.name
    stem.with_suffix(".html").write_bytes(render_html(experiment, part_results))
    stem.with_suffix(".csv").write_bytes(render_csv(part_results))
    print(f"\nSaved {stem}.html and {stem}.csv")


def run_datasets(options: Namespace) -> None:
    """Print the catalogue."""
    rows = [
        (
            key,
            dataset.title,
            ", ".join(dataset.targets),
            ", ".join(dataset.factors),
            dataset.provenance,
            "yes" if dataset.available() else dataset.distribution,
        )
        for key, dataset in CATALOGUE.items()
    ]
    table = pd.DataFrame(rows, columns=["SOURCE", "Title", "Targets", "Factors", "Nature", "At hand"])
    print(format_markdown_table(table))
