"""The technical appendix: the methods' names, the paired differences and the protocol."""

from collections.abc import Mapping
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import pandas as pd

from polydomain_pages.analyses import job_plans
from polydomain_pages.analyses.comparison import ComparisonResult, format_score_table
from polydomain_pages.figures import matrices
from polydomain_pages.figures.comparison import plot_paired_differences
from polydomain_pages.reports.content import ReportContext, Section
from polydomain_pages.reports.sections import factor_effects, zero_shot
from polydomain_pages.text import methods, model_descriptions, protocols

_MAX_SLIDE_ROWS = 9


def _describe_model(result: ComparisonResult, name: str) -> str:
    if name not in result.comparison.recipes:
        return result.trivial_baseline_text
    recipe = result.comparison.recipes[name]
    prefix = "" if name == recipe.method_spec.name else f"{methods.format_model_name(recipe)}. "
    hyperparameters = model_descriptions.format_hyperparameters(result.fit_results[name][0].selected_hyperparameters)
    suffix = f" On the first split: {hyperparameters}." if hyperparameters else ""
    return f"{prefix}{methods.format_description(recipe)}{suffix}"


def _build_name_table(result: ComparisonResult, column: str, values: Mapping[str, str]) -> pd.DataFrame:
    rows = [(result.plain_names[name].label, name, value) for name, value in values.items()]
    return pd.DataFrame(rows, columns=["Approach", "Technical name", column])


def _list_zero_shot_notes(context: ReportContext, job_results: Mapping[Any, Any]) -> list[str]:
    if not (result := zero_shot.summarise_results(context, job_results)):
        return []
    definitions = (
        f"For new groups, {job_plans.ZERO_SHOT_NAME} is “{job_plans.USER_MODEL_NAME}” generated from its column "
        f"of Z, and {job_plans.DIRECT_NAME} is one model of all the training domains."
    )
    return [" ".join([definitions, result.headline, result.holdout_text, *result.notes, result.protocol_text])]


def build_sections(context: ReportContext, job_results: Mapping[Any, Any]) -> list[Section]:
    """Return the appendix. Its slides have a table of both names and the score of each model."""
    scenario = context.scenario
    result = context.recommendation.result
    data_config = result.data_config
    metric = result.metric
    effects_job = factor_effects.get_job(context)
    effects_model = job_results[effects_job].model
    loss_text = " with cross-entropy, to give chances" if effects_job.data_config.loss != data_config.loss else ""
    descriptions = {name: _describe_model(result, name) for name in result.ranked_summaries}
    headline = f"In technical terms, the recommendation is {context.recommendation.name}."
    section = Section(
        "Appendix",
        [headline, result.verdict, result.negative_transfer_text, *result.notes],
        {
            f"Each method against {result.primary_method}. These intervals hold for one pair at a time": (
                plot_paired_differences(result)
            ),
            **{
                f"The descriptor matrix Z of {name}: a column per domain": matrices.plot_heat_map(
                    replace(scenario, recipe=pin.recipe).z.to_frame()
                )
                for name, pin in scenario.named_pins.items()
            },
        },
        {
            f"{metric.name} over {scenario.repeats} splits": format_score_table(
                result.build_table(include_fit_details=False), metric
            ),
            "The methods": _build_name_table(result, "Description", descriptions),
        },
        [
            f"A group is a domain. {result.protocol_text} The first split has seed {scenario.seed}, and the loss was "
            f"{data_config.family.name.lower()}. {metric.description}",
            f"The effects are from {methods.format_model_name(effects_job.recipe)}, fitted to all rows{loss_text}. "
            + (
                model_descriptions.format_group_scales(effects_model, "Its weights") if effects_model.row_groups else ""
            ),
            "Numeric features had a curve where the training rows supported one." if data_config.curves else "",
            protocols.format_attributes(data_config),
            *_list_zero_shot_notes(context, job_results),
            f"{data_config.dataset.attribution} Made with polydomain {version('polydomain')}.".strip(),
        ],
    )
    mean_texts = {name: metric.format_value(summary.mean) for name, summary in result.ranked_summaries.items()}
    table = _build_name_table(result, metric.name, mean_texts)
    for start in range(0, len(table), _MAX_SLIDE_ROWS):
        section = section.with_slide(table[start : start + _MAX_SLIDE_ROWS], [headline])
    return [section]
