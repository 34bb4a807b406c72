"""The Zero-shot page: hold domains out, and generate their models from Z."""

from dataclasses import replace

import streamlit as st

from polydomain.evaluation.zero_shot import DIRECT
from polydomain_pages.analyses import job_plans
from polydomain_pages.analyses.zero_shot import get_trivial_baseline_name
from polydomain_pages.dashboard.panels import given_rows, held_out_intervals, zero_shot
from polydomain_pages.dashboard.session import state
from polydomain_pages.dashboard.widgets import elements
from polydomain_pages.execution.fit_job import FitJob, TrivialBaselineJob
from polydomain_pages.figures import scores
from polydomain_pages.text import caveats, headlines

scenario = replace(state.get_scenario(), train_fraction=state.get_scenario().zero_shot_train_fraction)
data_config = scenario.data_config
task = scenario.data_config.task
metric = scenario.data_config.metric
held_out = scenario.held_out if scenario.held_out is not None else zero_shot.get_initial_held_out(task)
headline_container = st.container(key="steady")
left, right = st.columns(2, gap="medium")

with left:
    elements.render_heading(
        "Hold domains out",
        "Click cells to hide all their rows from training. Their models are then generated from their columns of Z "
        "alone. Dashed cells have no rows at all, and can be asked for too.",
    )
    zero_shot.render_domain_picker(task, held_out)

if not held_out or set(task.domains[1]) <= set(held_out):
    with headline_container:
        elements.render_headline(
            "Leave at least one domain to train on." if held_out else "Click a cell to hide it from training."
        )
else:
    with headline_container, st.spinner("Fitting…"):
        fit_job = FitJob.from_scenario(scenario).with_held_out(*held_out)
        zero_shot_outcome = fit_job.compute_outcome()
        direct_outcome = FitJob.from_scenario(scenario, DIRECT).with_held_out(*held_out).compute_outcome()
        trivial_outcome = TrivialBaselineJob.from_fit_job(fit_job).compute_outcome()
        model = fit_job.train_model()
        in_domain_score = FitJob.from_scenario(scenario).compute_outcome().score
    undetermined = [
        domain
        for domain, is_determined in zip(held_out, model.get_determined_mask(held_out), strict=True)
        if not is_determined
    ]
    with headline_container:
        means = {
            job_plans.ZERO_SHOT_NAME: zero_shot_outcome.score.mean,
            job_plans.DIRECT_NAME: direct_outcome.score.mean,
        }
        sentence = headlines.format_held_out_score(held_out, means, data_config)
        means[job_plans.IN_DOMAIN_NAME] = in_domain_score.compute_mean(zero_shot_outcome.score.per_domain)
        means[get_trivial_baseline_name(data_config)] = trivial_outcome.score.mean
        in_domain_error = headlines.format_error(
            means[job_plans.IN_DOMAIN_NAME], metric, data_config.unit, mention_mean=len(held_out) > 1
        )
        details = ("Direct pools all other domains into one model.", f"Given rows from there, yours {in_domain_error}.")
        elements.render_headline(sentence, *(details if zero_shot_outcome.score.per_domain else ()))
        elements.render_notes(
            [
                *caveats.format_undetermined_notes(undetermined, data_config.factors),
                *(model.attributes.list_warnings(held_out) if model.attributes else ()),
                *caveats.format_unlearnable_notes(zero_shot_outcome.trial.unseen_classes),
            ]
        )
        if (
            undetermined
            and len(data_config.factors) > 1
            and scenario.z != scenario.with_recipe(descriptor="distributed+constant").z
        ):
            st.button(
                "Use a distributed Z",
                on_click=state.get_session().update_scenario,
                args=(lambda previous: previous.with_recipe(descriptor="distributed+constant"),),
            )
    if zero_shot_outcome.score.per_domain:
        with right:
            elements.render_heading(
                "On the held-out rows",
                "All are scored on the same test rows. The first three have the same loss, and the last ignores the "
                "features and the factors.",
            )
            elements.render_chart(
                scores.plot_score_bars(means, metric, data_config.unit),
                "Zero-shot beside Direct, a model that had the data, and the trivial baseline",
            )
    zero_shot.render_held_out_details(data_config, model, held_out, zero_shot_outcome, direct_outcome)
    if zero_shot_outcome.score.per_domain:
        held_out_intervals.render_held_out_intervals(fit_job)
        given_rows.render_given_rows(fit_job, scenario.given_row_count)

if data_config.numeric_factors:
    zero_shot.render_interpolated_model(scenario, held_out)
zero_shot.render_holdout_evaluation(scenario)
