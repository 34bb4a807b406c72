"""The Effects page: what each factor and feature does to the prediction, with intervals, and each domain's curves."""

import streamlit as st

from polydomain.methods import Recipe
from polydomain_pages.analyses.comparison import Comparison
from polydomain_pages.analyses.curves import list_curved_features
from polydomain_pages.analyses.effects import EffectsJob, ModelEffects, get_flags
from polydomain_pages.dashboard.panels import curves
from polydomain_pages.dashboard.session import state
from polydomain_pages.dashboard.widgets import elements, job_progress
from polydomain_pages.execution.background import BackgroundRun
from polydomain_pages.figures.effects import plot_estimates
from polydomain_pages.text import effects as effects_text

scenario = state.get_scenario()
comparison = Comparison.from_scenario(scenario)
recipes = {Recipe().method_spec.name: Recipe()} | {
    name: recipe
    for name, recipe in comparison.recipes.items()
    if EffectsJob.from_recipe(scenario.data_config, recipe, scenario.seed).recipe == recipe
}
with st.sidebar:
    model_name = st.selectbox(
        "Model",
        list(recipes),
        list(recipes).index(comparison.chosen_model) if comparison.chosen_model in recipes else 0,
        key="model of effects",
        help="Learned gives intervals, and is the linear part of Hybrid. Boosted trees have no effects to show.",
    )
effects_job = EffectsJob.from_recipe(scenario.data_config, recipes[model_name], scenario.seed)


def render_forest_plots(effects: ModelEffects, output_name: str) -> None:
    left, right = st.columns(2, gap="medium")
    with left:
        elements.render_heading(
            "Factors",
            "The average prediction at each level, for the same rows. The dotted line is the average level. A level "
            "is grey if its interval reaches that line.",
        )
        for factor, estimates in effects.get_factor_estimates(output_name).items():
            elements.render_sentence(factor, strong=True)
            elements.render_chart(plot_estimates(estimates), f"The effect of each level of {factor}")
    if feature_estimates := effects.get_feature_estimates(output_name):
        with right:
            elements.render_heading(
                "Features",
                "What the step in each label does to the prediction, on average over domains. A level of a text column "
                "is compared with the average row. For a curved feature it is the overall slope.",
            )
            elements.render_chart(plot_estimates(feature_estimates), "The effect of each feature")


def render_effects(background_run: BackgroundRun) -> None:
    if not background_run.is_finished:
        with headline_container:
            elements.render_headline("What moves the prediction?", "The model is being fitted to all rows.")
        return
    effects: ModelEffects = background_run.results[effects_job]
    model, output_name = effects.model, effects.main_output
    if len(names := model.output_names) > 1:
        output_name = st.selectbox("Class", names, names.index(output_name), key="class of effects", width=200)
    with headline_container:
        elements.render_headline(*(effects.format_findings(output_name) or ["No factor moves the prediction."]))
        elements.render_notes(effects_text.format_flags(get_flags(effects.table)))
    render_forest_plots(effects, output_name)
    if not effects.data_config.dataset.image_shape:
        features = dict.fromkeys([*list_curved_features(model), *model.features.numeric_columns])
        curves.render_domain_curves(effects.data_config, model, list(features))
    source_text = effects_text.format_source(model, model_name)
    elements.render_caption(f"{scenario.data_config.dataset.provenance}. {source_text}")


headline_container = st.container(key="steady")
job_progress.run_jobs("effects", [effects_job], render_effects)
