"""The commands that write files: ``fit``, ``predict`` and ``report``."""

from argparse import Namespace
from dataclasses import replace

import pandas as pd

from polydomain.errors import InputError, require_choice
from polydomain.methods import Recipe
from polydomain.persistence.model_file import load_model
from polydomain.utils.files import write_file
from polydomain_datasets.catalogue import CATALOGUE
from polydomain_datasets.own import Reading, to_csv
from polydomain_pages.analyses import file_scoring, final_model
from polydomain_pages.analyses.comparison import Comparison, ComparisonResult
from polydomain_pages.analyses.recommendation import Recommendation
from polydomain_pages.cli import RECOMMENDED, arguments, output
from polydomain_pages.cli.inputs import build_attribute_source, build_source, read_bytes
from polydomain_pages.reports.report import Report
from polydomain_pages.scenario import file_format
from polydomain_pages.scenario.data_config import DataConfig
from polydomain_pages.scenario.scenario import Scenario
from polydomain_pages.text.intervals import explain_missing_interval


def _build_scenario(options: Namespace) -> Scenario:
    """Load the ``--scenario`` file, or else build a scenario from the data options."""
    if not options.scenario:
        if not options.source:
            raise InputError("Give a SOURCE, a --scenario, or both.")
        return Scenario(arguments.build_data_config(options), 0.5, options.seed or 0)
    if conflicting_options := [f"--{name}" for name in arguments.ROLE_OPTIONS if getattr(options, name)]:
        raise InputError(
            f"The scenario sets the columns, the loss and the split. Leave out {', '.join(conflicting_options)}."
        )
    saved = file_format.deserialise_scenario(read_bytes(options.scenario))
    if options.source and not saved.table and options.source != saved.query.get("data"):
        raise InputError(f"The scenario was made from the catalogue's '{saved.query.get('data')}'. Leave out SOURCE.")
    scenario, problems = saved.restore_scenario(build_source(options) if options.source and saved.table else None)
    if problems:
        raise InputError(" ".join(problems))
    if options.attributes:
        scenario = scenario.with_data_config(arguments.apply_attributes_option(scenario.data_config, options))
    scenario = replace(scenario, data_config=arguments.apply_curves_option(scenario.data_config, options))
    return scenario if options.seed is None else replace(scenario, seed=options.seed)


def _run_comparison(comparison: Comparison, options: Namespace) -> Recommendation:
    return Recommendation(ComparisonResult(comparison, arguments.run_command_jobs(comparison.jobs, options)))


def _select_recipe(scenario: Scenario, options: Namespace) -> Recipe:
    """Return the recipe that ``--method`` names, else the model of the ``--scenario`` file, else Learned."""
    comparison = Comparison.from_scenario(scenario)
    if options.method != RECOMMENDED:
        if options.method or not options.scenario:
            return Recipe(options.method) if options.method else Recipe()
        if comparison.chosen_model:
            return comparison.recipes[comparison.chosen_model]
    recommendation = _run_comparison(replace(comparison, chosen_model=None), options)
    print(*recommendation.findings, recommendation.usage_text, sep="\n")
    return comparison.recipes[recommendation.model_in_use]


def run_fit(options: Namespace) -> None:
    """Fit one method to all rows and save it."""
    scenario = _build_scenario(options)
    job = final_model.FinalModelJob(scenario.data_config, _select_recipe(scenario, options), scenario.seed)
    write_file(options.out, arguments.run_command_jobs([job], options)[job])
    task = job.data_config.task
    method_name = job.recipe.method_spec.name
    print(f"Fitted {method_name} to {len(task.y):,} rows in {len(task.domains[1]):,} domains: {options.out}")


def run_predict(options: Namespace) -> None:
    """Score a file with a saved model."""
    estimator = load_model(options.model)
    if options.attributes:
        reading = Reading(dates=options.dates, decimal=options.decimal)
        output.print_warnings(file_scoring.add_attribute_file(estimator, build_attribute_source(options), reading))
    if options.level and (reason := explain_missing_interval(estimator.model_)):
        raise InputError(f"{reason} Leave out --level.")
    if options.source in CATALOGUE:
        frame = DataConfig.from_catalogue(options.source).dataset.load()
        predicted, scored = file_scoring.predict_frame(estimator, frame, level=options.level)
        table = pd.concat([frame[list(estimator.model_.factors)], predicted], axis=1)
        messages = file_scoring.list_messages(scored)
    else:
        table, messages = file_scoring.score_file(estimator, build_source(options), options.level)
    output.print_warnings(messages)
    if options.out:
        write_file(options.out, to_csv(table))
        print(f"Saved {len(table):,} predictions: {options.out}")
    else:
        print(to_csv(table).decode("utf-8-sig"), end="")


def run_report(options: Namespace) -> None:
    """Write the HTML report, or the slides if ``--out`` ends in ".pptx"."""
    changes = {
        "train_fraction": options.train_share,
        "repeats": options.repeats,
        "metric": options.metric,
        "title": options.title,
        "notes": options.notes,
    }
    if options.methods:
        changes["method_keys"] = tuple(options.methods)
    overrides = {name: value for name, value in changes.items() if value is not None}
    scenario = replace(_build_scenario(options), **overrides)
    if options.metric:
        require_choice("metric", options.metric, scenario.data_config.metric_keys)
    comparison = Comparison.from_scenario(scenario)
    if options.methods and not comparison.chosen_model:
        comparison = replace(comparison, primary_method=arguments.select_primary_method(options.methods))
    recommendation = _run_comparison(comparison, options)
    report = Report(scenario, recommendation)
    render_file = report.render_deck if options.out.suffix.lower() == ".pptx" else report.render_html
    write_file(options.out, render_file(arguments.run_command_jobs(report.jobs, options)))
    print(*recommendation.findings, f"Saved {options.out}", sep="\n")
