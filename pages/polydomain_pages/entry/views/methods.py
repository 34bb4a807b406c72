"""The Methods page: the unification table, and the selected method's equation, descriptor and weights."""

from dataclasses import replace

import pandas as pd
import streamlit as st

from polydomain.domains import label
from polydomain.inspection import compute_weight_structure
from polydomain.methods import BASELINES, METHODS, Recipe
from polydomain.objective.factorisations import FACTORISATIONS
from polydomain_pages.analyses import job_plans
from polydomain_pages.analyses.comparison import format_trivial_score
from polydomain_pages.dashboard.panels import method_details, weights
from polydomain_pages.dashboard.session import state
from polydomain_pages.dashboard.widgets import components, controls, elements
from polydomain_pages.execution.fit_job import FitJob
from polydomain_pages.figures import matrices
from polydomain_pages.text import headlines, methods, model_descriptions, protocols

scenario = state.get_scenario()
data_config, method_spec = scenario.data_config, scenario.recipe.method_spec
headline_container = st.container(key="steady")
left, right = st.columns([12, 8], gap="medium")

with left:
    is_read_only = not controls.is_control_visible("model")
    elements.render_heading(
        "One equation, many methods",
        "Every row is $w = Wz$ with its own Z, form of W and penalty."
        + ("" if is_read_only else " Click a row to fit it."),
    )
    table = {
        "mode": "rows",
        "is_read_only": is_read_only,
        "label": "The unification table",
        "selected": [method_spec.key],
        "columns": [
            ("Method", ""),
            ("Z", "The descriptor that the method uses"),
            ("W and its penalty", "How the weights are factorised and held back"),
        ],
        "rows": [
            {
                "id": key,
                "name": spec.name,
                "cells": [
                    model_descriptions.format_encoding_name(spec.encoding),
                    model_descriptions.format_weight_structure(spec),
                ],
            }
            for key, spec in METHODS.items()
        ],
    }
    components.mount_component(
        "picker",
        "methods",
        table,
        lambda action: state.get_session().update_scenario(
            lambda previous: replace(previous, recipe=Recipe(action["selected"][0]))
        ),
    )

with headline_container, st.spinner("Fitting…"):
    fit_job = FitJob.from_scenario(scenario)
    baselines = job_plans.get_default_recipes([key for key in BASELINES if key != method_spec.key])
    baseline_means = {
        name: FitJob.from_scenario(scenario, recipe).compute_outcome().score.mean for name, recipe in baselines.items()
    }
    model = fit_job.train_model()
    trivial_text, trivial_notes = format_trivial_score(fit_job)
    model_structure = compute_weight_structure(fit_job.train_model())
model_name = methods.format_model_name(scenario.recipe)
with headline_container:
    elements.render_headline(
        headlines.format_headline(
            fit_job.compute_outcome().score.mean, baseline_means, data_config.metric, data_config.unit, model_name
        ),
        methods.format_fitted_structure(model, model_structure, scenario.recipe),
    )
    elements.render_notes(trivial_notes)

with right:
    st.subheader(model_name, anchor=False)
    elements.render_caption(methods.format_description(scenario.recipe))
    st.latex(methods.format_equation(model, scenario.recipe.plain))
    with st.container(horizontal=True):
        st.metric(
            "Parameters",
            f"{model_structure.parameter_count:,}",
            help="The numbers that are fitted, intercepts included.",
        )
        st.metric(
            "Without sharing",
            f"{model_structure.separate_parameter_count:,}",
            help="What one separate model per domain needs.",
        )
    if controls.is_control_visible("model"):
        controls.render_hyperparameter_controls(model)
    if (edited_z := scenario.edited_z) and edited_z != scenario.recipe.descriptor:
        st.button(
            "Use my edited Z",
            on_click=state.get_session().update_scenario,
            args=(lambda previous: previous.with_recipe(descriptor=edited_z),),
        )

left, right = st.columns([8, 12], gap="medium")
with left:
    elements.render_heading(
        "Descriptor Z" if model.mixing is None else "Descriptor Z, after the learned metric",
        "One column per domain, one row per set of weights. CP, Tucker and TT first multiply their own Z by a "
        "matrix that the training folds choose, which says how alike the domains are. Fixing the penalty turns it off.",
    )
    Z = pd.DataFrame(
        model.describe_domains(model.domains), list(model.descriptor.rows), [label(domain) for domain in model.domains]
    )
    elements.render_chart(matrices.plot_heat_map(Z), "The descriptor matrix")
with right:
    elements.render_heading(
        "Composed weights W",
        "One set of weights per row of Z, over standardised features. Blank cells are exactly zero.",
    )
    weights.render_weights(
        data_config, model, model.tensor[..., :-1], model.descriptor.rows, "The composed weights", "weight"
    )

if FACTORISATIONS[model.method.factorisation].rank_axes:
    method_details.render_weight_factors(data_config, model)
method_details.render_sparsity_and_spectrum(model, model_structure)
method_details.render_rank_search(model)
elements.render_caption(f"{protocols.format_fit_protocol(scenario, fit_job.compute_outcome().trial)} {trivial_text}")
