"""The sections on how each factor and feature moves the prediction."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd
import plotly.graph_objects as go

from polydomain.errors import format_list
from polydomain.uncertainty.effects import compute_curve_table
from polydomain_pages.analyses.curves import compute_domain_curves, list_curved_features
from polydomain_pages.analyses.effects import EffectsJob, Estimates, ModelEffects, get_flags
from polydomain_pages.execution.job import Job
from polydomain_pages.figures.bar_chart import MAX_LABELLED_BARS, Bar, BarChart
from polydomain_pages.figures.curves import MAX_HIGHLIGHTED, format_curves_caption, plot_domain_curves
from polydomain_pages.figures.effects import plot_estimates
from polydomain_pages.reports import charts
from polydomain_pages.reports.content import ReportContext, Section
from polydomain_pages.text import phrases, plain_names
from polydomain_pages.text.effects import format_flags, format_origin, format_source
from polydomain_pages.text.intervals import select_level

_MAX_CURVE_CHARTS = 4


def get_job(context: ReportContext) -> EffectsJob:
    """Return the job that computes the effects of the model in use."""
    recommendation, scenario = context.recommendation, context.scenario
    recipe = recommendation.result.comparison.recipes[recommendation.model_in_use]
    return EffectsJob.from_recipe(scenario.data_config, recipe, scenario.seed)


def list_jobs(context: ReportContext) -> list[Job]:
    """Return the sections' only job."""
    return [get_job(context)]


def _get_model_phrase(context: ReportContext, effects: ModelEffects) -> str:
    result, name = context.recommendation.result, context.recommendation.model_in_use
    recipe = get_job(context).recipe
    is_model_in_use = recipe == result.comparison.recipes[name]
    plain_name = (
        result.plain_names[name] if is_model_in_use else plain_names.describe_method(recipe.method, effects.data_config)
    )
    return plain_name.phrase


def _build_slide_chart(caption: str, estimates: Estimates) -> BarChart:
    means = estimates.table["effect"]
    means = means.sort_values(ascending=False) if len(means) > MAX_LABELLED_BARS else means
    bars = [Bar(level, mean, charts.PRIMARY) for level, mean in means.items()]
    return BarChart(caption, estimates.axis_title, bars, estimates.is_probability)


def _build_factor_sections(effects: ModelEffects, source_text: str, slide_text: str) -> list[Section]:
    """Return the factors' section, with the largest range of mean predictions first; none if no factor has one."""
    if not (findings := effects.format_findings(effects.main_output)):
        return []
    title = f"The effect of {phrases.join_with_and(effects.data_config.factors)}"
    section = Section(title, [*findings, *format_flags(get_flags(effects.table))])
    for sentence, (factor, estimates) in zip(
        findings, effects.get_factor_estimates(effects.main_output).items(), strict=True
    ):
        caption = (
            f"The average prediction at each of the {len(estimates.table):,} values of {factor}, for the same rows"
        )
        section = replace(section, figures={**section.figures, caption: plot_estimates(estimates)})
        section = section.with_slide(_build_slide_chart(caption, estimates), [sentence, slide_text])
    return [replace(section, footnotes=[source_text])]


def _plot_curves(effects: ModelEffects) -> dict[str, go.Figure]:
    figures = {}
    for feature in list_curved_features(effects.model)[:_MAX_CURVE_CHARTS]:
        curves_by_output = compute_domain_curves(effects.data_config, effects.model, feature)
        curves = curves_by_output.get(effects.main_output) or next(iter(curves_by_output.values()))
        highlighted = curves.select_typical_domains(MAX_HIGHLIGHTED)
        figures[format_curves_caption(curves, "group")] = plot_domain_curves(curves, highlighted)
    return figures


def _build_feature_sections(effects: ModelEffects, source_text: str) -> list[Section]:
    """Return the features' section, with the most pronounced curves; none if they are pixels or too many."""
    if not (estimates := effects.get_feature_estimates(effects.main_output)):
        return []
    largest = estimates.table.iloc[0]
    curved_features = list_curved_features(effects.model)
    findings = [
        f"Of the steps below, “{largest.name}” has the largest average effect: {estimates.format_row(largest)}.",
        f"The effect of {format_list(curved_features)} is a curve, of which the first chart shows the overall slope."
        if curved_features
        else "",
    ]
    caption = "What the step in each label does to the prediction, on average over groups"
    figures = {caption: plot_estimates(estimates), **_plot_curves(effects)}
    return [Section("The effect of the inputs", findings, figures, footnotes=[source_text])]


def build_sections(context: ReportContext, job_results: Mapping[Any, Any]) -> list[Section]:
    """Return the section on the factors, and that on the features."""
    effects: ModelEffects = job_results[get_job(context)]
    model_phrase = _get_model_phrase(context, effects)
    source_text = format_source(effects.model, model_phrase, name_methods=False)
    slide_text = format_origin(model_phrase)  # a slide's bars have no intervals
    return [*_build_factor_sections(effects, source_text, slide_text), *_build_feature_sections(effects, source_text)]


def build_tables(context: ReportContext, job_results: Mapping[Any, Any]) -> dict[str, pd.DataFrame]:
    """Return the levels' mean predictions, the effects, the weights, and any curves."""
    effects: ModelEffects = job_results[get_job(context)]
    model, output_name = effects.model, effects.main_output
    rows = [
        (factor, *row)
        for factor, estimates in effects.get_factor_estimates(output_name).items()
        for row in estimates.table.itertuples()
    ]
    tables = {
        "effects": pd.DataFrame(
            rows, columns=["Factor", "Level", effects.get_quantity_name(output_name), "Lower", "Upper"]
        ),
        "coefficients": effects.table,
        "weights": effects.build_weight_table(),
    }
    if curves := {name: compute_curve_table(model, name, select_level(model)) for name in list_curved_features(model)}:
        tables["curves"] = pd.concat(curves, names=["feature"]).reset_index(0)
    return tables
