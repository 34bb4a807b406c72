"""Panels of the Zero-shot page."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import streamlit as st

from polydomain.domains import Domain, label, to_level
from polydomain.evaluation.trial import Outcome
from polydomain.inspection import compute_contributions, compute_effects, compute_level_profiles
from polydomain.models.tensor import TensorModel
from polydomain.tasks import Task
from polydomain_pages.analyses import job_plans
from polydomain_pages.analyses import zero_shot as zero_shot_analysis
from polydomain_pages.dashboard.panels import weights
from polydomain_pages.dashboard.session import state
from polydomain_pages.dashboard.widgets import components, elements, job_progress
from polydomain_pages.execution.background import BackgroundRun
from polydomain_pages.execution.fit_job import FitJob
from polydomain_pages.figures import features, matrices, scores
from polydomain_pages.figures.comparison import plot_gains_over_direct, plot_held_out_means
from polydomain_pages.figures.style import GREY, INDIGO, ORANGE, Spec
from polydomain_pages.scenario.data_config import DataConfig
from polydomain_pages.scenario.scenario import DEFAULT_RECIPE, Scenario
from polydomain_pages.text import phrases

_PICKER_COLUMN_COUNT = 8


def get_initial_held_out(task: Task) -> tuple[Domain, ...]:
    """Return the default selection: the last domain whose levels all occur in other domains, else the last domain.

    With attributes, it is all domains of the last key.
    """
    domains = task.domains[1]
    if task.attributes:
        keys = task.attributes.project_domains(task.factors, domains)
        return tuple(domain for domain, key in zip(domains, keys, strict=True) if key == keys[-1])
    level_counts = Counter(pair for domain in domains for pair in enumerate(domain))
    return (max(reversed(domains), key=lambda domain: all(level_counts[pair] > 1 for pair in enumerate(domain))),)


def render_domain_picker(task: Task, held_out: Sequence[Domain]) -> None:
    """Render the factor grid as toggle buttons, with the domains in ``held_out`` selected."""
    codes, domains = task.domains
    row_counts = Counter(dict(zip(domains, np.bincount(codes).tolist(), strict=True)))
    is_crossed = bool(task.grid_rows)
    grid_rows = task.grid_rows or [
        task.grid[start : start + _PICKER_COLUMN_COUNT] for start in range(0, len(task.grid), _PICKER_COLUMN_COUNT)
    ]

    def build_cell(domain: Domain) -> dict[str, object]:
        text = phrases.format_count(row_counts[domain], "row") if is_crossed else label(domain)
        return {"id": label(domain), "name": label(domain), "text": text, "is_empty": not row_counts[domain]}

    def set_held_out_domains(action: components.Action) -> None:
        selected_labels = set(action["selected"])
        state.get_session().update_scenario(
            lambda previous: replace(
                previous,
                held_out=tuple(domain for domain in previous.data_config.task.grid if label(domain) in selected_labels),
            )
        )

    table = {
        "mode": "cells",
        "label": "Domains to hold out",
        "selected": [label(domain) for domain in held_out],
        "columns": [(name, "") for name in ["", *task.grid_levels[-1]]] if is_crossed else [],
        "rows": [
            {"name": label(row[0][:-1]) if is_crossed else "", "cells": list(map(build_cell, row))} for row in grid_rows
        ],
    }
    components.mount_component("picker", "held-out", table, set_held_out_domains)


def render_held_out_details(
    data_config: DataConfig,
    model: TensorModel,
    held_out: Sequence[Domain],
    zero_shot_outcome: Outcome,
    direct_outcome: Outcome,
) -> None:
    """Render one held-out domain's generated model, and its predictions against the true targets."""
    domain = st.selectbox("Look at", held_out, format_func=label, width=320) if len(held_out) > 1 else held_out[0]
    left, right = st.columns(2, gap="medium")
    with left:
        elements.render_heading(
            "How the factors add up",
            "Each row of Z that is on in this domain's column adds the weights that it learned from other domains.",
        )
        render_contributions(data_config, model, domain)
    with right:
        elements.render_heading("Predictions against truth", "On the test rows of the held-out domain.")
        render_predictions_against_truth(data_config, model, domain, zero_shot_outcome, direct_outcome)


def render_contributions(data_config: DataConfig, model: TensorModel, domain: Domain) -> None:
    """Render each row of Z's contribution to the weights of ``domain``."""
    feature_layout = features.FeatureLayout.from_dataset(data_config.dataset, model.features)
    output_index = weights.render_output_selector(model, "addition")
    row_contributions = {
        name: contribution[output_index]
        for name, contribution in compute_contributions(model, domain).items()
        if contribution.any()
    }
    if row_contributions:
        chart = features.plot_weight_decomposition(
            feature_layout, row_contributions, label(domain), weights.format_effect_unit(data_config)
        )
        elements.render_chart(chart, "The parts of the generated model")
        if feature_layout.trend_note and not feature_layout.profile_levels:
            elements.render_caption(feature_layout.trend_note)
    else:
        elements.render_caption("No row that is on for this domain was trained, so it gets the training average.")


def render_predictions_against_truth(
    data_config: DataConfig, model: TensorModel, domain: Domain, zero_shot_outcome: Outcome, direct_outcome: Outcome
) -> None:
    """Render the zero-shot and Direct predictions against the true targets, on the test rows of ``domain``."""
    test_rows = zero_shot_outcome.trial.test_rows_by_domain.get(domain)
    feature_layout = features.FeatureLayout.from_dataset(data_config.dataset, model.features)
    if test_rows is None:
        elements.render_caption("This combination has no test rows, so there is no truth to compare with.")
        return
    test = zero_shot_outcome.trial.test
    predictions = {
        job_plans.ZERO_SHOT_NAME: zero_shot_outcome.predictions,
        job_plans.DIRECT_NAME: direct_outcome.predictions,
    }
    if test.classify:
        counts = zero_shot_outcome.compute_confusion_matrix(test_rows)
        chart = matrices.plot_heat_map(
            counts, "rows", diverging=False, cell_format="d", axis_titles=("predicted", "true")
        )
    elif feature_layout.profile_levels:
        styles: list[Spec] = [{"color": ORANGE, "width": 4}, {"color": INDIGO}, {"color": GREY, "dash": "dash"}]
        curves = {
            name: (
                compute_level_profiles(
                    test, feature_layout.profile_column, feature_layout.profile_levels, [test_rows], values
                )[0],
                style,
            )
            for (name, values), style in zip({"Truth": test.y, **predictions}.items(), styles, strict=True)
        }
        chart = features.plot_profiles(
            curves, feature_layout.profile_levels, feature_layout.profile_column, f"mean {data_config.unit}"
        )
    else:
        chart = scores.plot_predicted_vs_true(
            test.y[test_rows], {name: values[test_rows] for name, values in predictions.items()}, data_config.unit
        )
    elements.render_chart(chart, "Zero-shot predictions against the truth")


@st.fragment
def render_interpolated_model(scenario: Scenario, held_out: Sequence[Domain]) -> None:
    """Render the weights generated for any value of the first numeric factor, under a smooth encoding."""
    data_config = replace(scenario.data_config, smooth=True)
    task, factor = data_config.task, data_config.numeric_factors[0]
    if set(task.domains[1]) <= set(held_out):
        return
    elements.render_heading(
        "A value never seen",
        "Here Z describes the numeric factor by smooth curves, so every value has a descriptor and therefore a model.",
    )
    model = (
        replace(FitJob.from_scenario(scenario, DEFAULT_RECIPE), data_config=data_config)
        .with_held_out(*held_out)
        .train_model()
    )
    selected_levels = []
    with st.container(horizontal=True, gap="medium"):
        for name, levels in zip(data_config.factors, task.levels, strict=True):
            if name == factor:
                low, second_level, high = (float(levels[index]) for index in (0, 1, -1))
                value = st.slider(
                    elements.escape_markdown(name),
                    low,
                    high,
                    (low + second_level) / 2,
                    (second_level - low) / 4,
                    format="%g",
                    key=f"value {factor}",
                )
                selected_levels.append(to_level(value))
            else:
                selected_levels.append(
                    st.selectbox(elements.escape_markdown(name), levels, key=f"level {name}", width=200)
                )
    query_domain = tuple(selected_levels)
    seen_text = "saw" if query_domain in model.domains else "never saw"
    elements.render_caption(
        f"The model for {factor} {to_level(value)}, which training {seen_text} in this combination."
    )
    weights.render_weights(
        data_config,
        model,
        compute_effects(model, model.descriptor([query_domain]), [query_domain]),
        [label(query_domain)],
        "The model for the chosen value",
    )


def render_holdout_evaluation(scenario: Scenario) -> None:
    """Hold out every domain once in a background run, and render the results."""
    elements.render_heading(
        "Each domain held out once",
        "How much lower the zero-shot error is than Direct's. Indigo is a gain and orange a loss.",
    )
    plan = zero_shot_analysis.build_plan(scenario)

    def render_results(background_run: BackgroundRun) -> None:
        result = zero_shot_analysis.ZeroShotResult(plan, job_plans.ZERO_SHOT_NAME, dict(background_run.results))
        if not result.gains:
            return
        if result.is_complete:
            elements.render_sentence(result.headline)
            elements.render_notes(result.notes)
        left, right = st.columns(2, gap="medium")
        with left:
            elements.render_chart(plot_gains_over_direct(result), "The gain over Direct in each domain")
        if result.is_complete:
            with right:
                elements.render_chart(plot_held_out_means(result), "The mean score with each domain held out")
        elements.render_caption(f"{result.holdout_text} {result.protocol_text}")

    if plan:
        job_progress.run_jobs("zero-shot", job_plans.order_jobs(plan), render_results)
