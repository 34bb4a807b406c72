"""The Explore page: edit Z, and see the refitted model's scores and weights."""

from functools import partial

import plotly.graph_objects as go
import streamlit as st

from polydomain.evaluation.trial import Score
from polydomain.methods import BASELINES, METHODS
from polydomain.models.tensor import TensorModel
from polydomain_pages.analyses import job_plans
from polydomain_pages.analyses.comparison import format_trivial_score
from polydomain_pages.analyses.curves import list_curved_features
from polydomain_pages.dashboard.panels import (
    cell_hints,
    curves,
    descriptor_suggestion,
    matrix_editor,
    pins,
    weights,
)
from polydomain_pages.dashboard.panels.own_data import descriptor_files
from polydomain_pages.dashboard.session import state
from polydomain_pages.dashboard.widgets import controls, elements, error_boundary
from polydomain_pages.execution.fit_job import FitJob
from polydomain_pages.figures import scores
from polydomain_pages.page_table import PAGES
from polydomain_pages.scenario.data_config import DataConfig
from polydomain_pages.scenario.scenario import USER_MODEL_NAME, Scenario
from polydomain_pages.text import caveats, headlines, model_descriptions, protocols

SCORES_ALT_TEXT = "The score of each domain, beside the baselines"


def describe_last_edit(scenario: Scenario, score: float) -> str:
    """Describe how Z and the score differ from the previous distinct fit on this page, if the data is the same."""
    session = state.get_session()
    recent_fits = session.widget_state.setdefault("recent fits", [])
    if session.preview:  # a whole drag is compared with the fit before it
        recent_fits = recent_fits.copy()
    fit_job = FitJob.from_scenario(scenario)
    if not recent_fits or FitJob.from_scenario(recent_fits[-1][0]) != fit_job:
        recent_fits[:] = [*recent_fits[-1:], (scenario, score)]
    previous_scenario, previous_score = recent_fits[0]
    if len(recent_fits) > 1 and FitJob.from_scenario(previous_scenario, scenario.recipe) == fit_job:
        return model_descriptions.format_edit(
            previous_scenario, scenario, previous_score, score, scenario.data_config.metric
        )
    return "Click any cell of Z to change which domains share."


def compute_scores(scenario: Scenario) -> dict[str, Score]:
    """Return the score of the user's model, then those of the baselines, by display name."""
    recipes = {USER_MODEL_NAME: scenario.recipe, **job_plans.get_default_recipes(BASELINES)}
    return {name: FitJob.from_scenario(scenario, recipe).compute_outcome().score for name, recipe in recipes.items()}


def plot_scores(data_config: DataConfig, scores_by_name: dict[str, Score]) -> go.Figure:
    per_domain = {name: score.per_domain for name, score in scores_by_name.items()}
    return scores.plot_domain_scores(per_domain, data_config.metric, data_config.unit, legend=False)


def plot_charts(output_name: str | None, scenario: Scenario) -> dict[str, go.Figure]:
    """Return the charts that every edit of Z redraws, by alternative text."""
    data_config = scenario.data_config
    return {
        SCORES_ALT_TEXT: plot_scores(data_config, compute_scores(scenario)),
        **weights.plot_domain_charts(data_config, FitJob.from_scenario(scenario).train_model(), output_name),
    }


def render_scores(data_config: DataConfig, scores_by_name: dict[str, Score]) -> None:
    """Render the scores of the model and the baselines. Their labels also serve as the chart's legend."""
    metric = data_config.metric
    help_texts = [f"{metric.description} It is the mean over domains.", *(METHODS[key].summary for key in BASELINES)]
    markers = (":primary[●]", ":orange[■]", ":gray[◆]")
    with st.container(horizontal=True):
        for (name, model_score), marker, help_text in zip(scores_by_name.items(), markers, help_texts, strict=True):
            st.metric(f"{marker} {name}", metric.format_value(model_score.mean), help=help_text)
    elements.render_chart(plot_scores(data_config, scores_by_name), SCORES_ALT_TEXT)


def render_model_charts(data_config: DataConfig, model: TensorModel) -> None:
    left, right = st.columns([3, 2], gap="medium")
    with left:
        elements.render_heading(
            "Generated weights",
            "The model that Z generates for each domain. Indigo raises the prediction and orange lowers it. "
            "A number's effect is per standard deviation; a level's is from off to on.",
        )
        weights.render_domain_weights(data_config, model)
    with right:
        elements.render_heading(
            "Who shares with whom",
            "The cosine between two domains' columns of Z. At 1 they get the same model, and at 0 they learn "
            "nothing from each other. It comes from Z alone, before any data.",
        )
        weights.render_domain_similarity(model)
    curves.render_domain_curves(data_config, model, list_curved_features(model))


def render_page(scenario: Scenario) -> None:
    data_config = scenario.data_config
    headline_container = st.container(key="steady")
    left, right = st.columns([11, 9], gap="medium")
    with left:
        with st.container(horizontal=True, vertical_alignment="center"):
            elements.render_heading(
                "Descriptor matrix Z",
                "Each column describes one domain. Each row is a set of weights that the model learns. A domain's "
                "model is the sum of the rows that are on in its column, $w = Wz$, so domains share what their "
                "columns have in common.",
            )
            if controls.is_control_visible("suggest"):
                descriptor_suggestion.render_suggest_button()
        hints = cell_hints.get_cell_hints(scenario)
        matrix_editor.render_descriptor_editor(
            hints_path=hints.path if hints else None, plot_charts=partial(plot_charts, weights.get_selected_output())
        )

    with right, st.spinner("Fitting…"):
        fit_job = FitJob.from_scenario(scenario)
        scores_by_name = compute_scores(scenario)
        baseline_means = {name: score.mean for name, score in scores_by_name.items() if name != USER_MODEL_NAME}
        model = fit_job.train_model()
        score = scores_by_name[USER_MODEL_NAME]
        trial = fit_job.compute_outcome().trial
        trivial_text, trivial_notes = format_trivial_score(fit_job)
    edit_summary = describe_last_edit(scenario, score.mean)
    suggestion_summary = descriptor_suggestion.format_suggestion_summary(scenario)
    with headline_container:
        details = (
            [suggestion_summary]
            if suggestion_summary
            else [edit_summary, model_descriptions.format_equivalent_method(model, scenario.recipe.plain)]
        )
        elements.render_headline(
            headlines.format_headline(score.mean, baseline_means, data_config.metric, data_config.unit), *details
        )
    with right:
        render_scores(data_config, scores_by_name)
    with left:
        elements.render_notes([*trivial_notes, *caveats.format_z_notes(model), *caveats.format_split_notes(trial)])
        if suggestion_summary:
            descriptor_suggestion.render_encoding_ranking(scenario)
    render_model_charts(data_config, model)
    if hints:
        hints.is_ready = True

    left, right = st.columns([3, 2], gap="medium")
    if controls.is_control_visible("pins"):
        with left:
            pins.render_pins(scenario, model)
    if (
        controls.is_control_visible("model")
        and (model_expander := right.expander("The model behind Z", key="behind", on_change="rerun")).open
    ):
        with model_expander:
            controls.render_weight_structure_selector()
            controls.render_hyperparameter_controls(model)
    if (
        controls.is_control_visible("model")
        and (files_expander := right.expander("Z as a table", key="z files", on_change="rerun")).open
    ):
        with files_expander:
            descriptor_files.render_descriptor_import_export()
    pooled_score = data_config.metric.format_value(score.pooled)
    elements.render_caption(
        f"{protocols.format_fit_protocol(scenario, trial)} Pooled over all rows, yours is {pooled_score}. "
        f"{trivial_text} This is one split; Compare tells whether a difference is clear."
    )


@st.fragment
def render_fragment(sidebar_data_config: DataConfig) -> None:
    """Render the page as a fragment. Rerun the whole script if an undo has changed the sidebar's ``DataConfig``."""
    if state.get_scenario().data_config != sidebar_data_config:
        st.rerun()
    with error_boundary.enter_page_context("explore"):
        render_page(state.get_scenario())


render_fragment(state.get_scenario().data_config)
if controls.is_control_visible("pages"):
    with st.container(horizontal=True):
        st.page_link(PAGES["lessons"].script, label="New to this? Take the lessons", icon=":material/school:")
        st.page_link(PAGES["your-data"].script, label="Use your own table", icon=":material/upload:")
