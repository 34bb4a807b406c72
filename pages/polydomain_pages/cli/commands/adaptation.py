"""The ``polydomain adapt`` command."""

import json
import math
from argparse import Namespace

from polydomain.errors import InputError
from polydomain_pages.analyses.adaptation.jobs import ALL_OTHER_DOMAINS, AdaptationComparison, resolve_group_name
from polydomain_pages.analyses.adaptation.results import (
    AdaptationRanking,
    RankingEntry,
    format_shift_diagnostics,
    get_method_name,
)
from polydomain_pages.cli.arguments import build_data_config, run_command_jobs
from polydomain_pages.cli.output import format_markdown_table
from polydomain_pages.scenario.page_options.adaptation import ZERO_SHOT, AdaptationOptions


def _build_comparison(options: Namespace) -> AdaptationComparison:
    """Return the comparison. Invalid options raise ``InputError`` here, whereas the Adapt page uses a default."""
    data_config = build_data_config(options)
    source, target = (
        resolve_group_name(data_config.task, text) if text not in (None, ALL_OTHER_DOMAINS) else text or ""
        for text in (options.source_domain, options.target_domain)
    )
    target_labels_per_class = (
        AdaptationOptions.target_labels_per_class if options.labelled_per_class is None else options.labelled_per_class
    )
    methods = tuple(options.methods or ())
    adaptation_options = AdaptationOptions(
        source,
        target,
        target_labels_per_class,
        options.source_per_class or 0,
        options.per_domain,
        options.classifier,
        methods,
    )
    comparison = AdaptationComparison(data_config, adaptation_options, options.seed, options.repeats)
    if source not in ("", comparison.source_name) or target not in ("", comparison.target_name):
        raise InputError("The source and the target must be different domains.")
    for key in methods:
        if key not in (*comparison.applicable_methods, "sgf"):
            requirement = (
                "other domains whose factors describe the target" if key == ZERO_SHOT else "labelled target rows"
            )
            raise InputError(f"{get_method_name(key)} needs {requirement}.")
    return comparison


def _serialise_entry(entry: RankingEntry) -> dict[str, object]:
    """Return the ``--json`` form of ``entry``. The score is an error rate, so a negative difference is a gain."""
    return {
        "method": entry.method_key,
        "mean": entry.error_summary.mean,
        "std": entry.error_summary.std,
        "splits": entry.error_summary.means,
        "accuracy": entry.accuracy,
        "baseline": entry.baseline_key,
        "uses": entry.target_data_used,
        "difference": -entry.gain.mean or 0.0,  # avoids -0.0
        "margin": entry.gain.margin if math.isfinite(entry.gain.margin) else None,
        "worse_than_nothing": entry.outcome_label == "worse",
    }


def run_adapt(options: Namespace) -> None:
    """Diagnose the shift from one domain to another, and rank the methods."""
    comparison = _build_comparison(options)
    ranking = AdaptationRanking(comparison, run_command_jobs(comparison.jobs, options))
    diagnostics = comparison.diagnose_shift()
    first_split = comparison.first_split
    shift_summary = format_shift_diagnostics(diagnostics, comparison)
    findings = (
        [ranking.verdict, *ranking.details] if options.repeats > 1 else ["One draw gives no interval or verdict."]
    )
    findings += [*ranking.notes, ranking.protocol_text]
    if not options.json:
        title = f"{comparison.data_config.dataset.title}: from {comparison.source_name} to {comparison.target_name}"
        shift_details = f"{shift_summary} MMD {diagnostics.mmd:.2f} (p = {diagnostics.p_value:.3f})."
        print(title, shift_details, format_markdown_table(ranking.build_table()), "\n".join(findings), sep="\n\n")
        return
    report = {
        "metric": comparison.metric_key,
        "rows": int((first_split.source_mask | first_split.target_mask).sum()),
        "domains": len(comparison.sampling_config.source) + len(comparison.sampling_config.target),
        "source": comparison.source_name,
        "target": comparison.target_name,
        "shift": {name: getattr(diagnostics, name) for name in ("mmd", "p_value", "separability", "imbalance")},
        "results": [_serialise_entry(entry) for entry in ranking.entries.values()],
        "trivial": {"method": "trivial", "mean": 1 - ranking.trivial_accuracy, "accuracy": ranking.trivial_accuracy},
        "findings": [shift_summary, *findings],
    }
    print(json.dumps(report, indent=2))
