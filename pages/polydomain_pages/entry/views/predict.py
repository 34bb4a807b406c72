"""The Predict page: edit one row and see its prediction, or score an uploaded file."""

from functools import partial

import streamlit as st

from polydomain.persistence.model_file import load_model
from polydomain_pages.analyses.comparison import Comparison
from polydomain_pages.analyses.final_model import FinalModelJob
from polydomain_pages.dashboard.panels import file_scoring, prediction
from polydomain_pages.dashboard.panels.recommendation import render_model_selector, run_comparison
from polydomain_pages.dashboard.session import state
from polydomain_pages.dashboard.widgets import elements, job_progress
from polydomain_pages.execution.background import BackgroundRun

scenario = state.get_scenario()
comparison = Comparison.from_scenario(scenario)


def render_predictions(final_model_job: FinalModelJob, model_text: str, background_run: BackgroundRun) -> None:
    if not background_run.is_finished:
        with headline_container:
            elements.render_headline("What would the model predict?", "It is being fitted to all rows.")
        return
    estimator = load_model(background_run.results[final_model_job])
    prediction.render_row_prediction(scenario.data_config, estimator, headline_container)
    elements.render_caption(
        f"{scenario.data_config.dataset.provenance}. {model_text} It is fitted to all rows, as in the model file."
    )
    file_scoring.render_file_scoring(final_model_job, estimator)


def run_final_model(model_name: str, model_text: str) -> None:
    final_model_job = FinalModelJob.from_comparison(comparison, model_name)
    job_progress.run_jobs("model", [final_model_job], partial(render_predictions, final_model_job, model_text))


headline_container = st.container(key="steady")
with st.sidebar:
    render_model_selector(comparison)
if comparison.chosen_model:
    run_final_model(comparison.chosen_model, f"This is {comparison.chosen_model}, as chosen in the sidebar.")
elif recommendation := run_comparison(comparison):
    model_name = recommendation.model_in_use
    run_final_model(model_name, f"{recommendation.usage_text} On Compare it is “{model_name}”.")
else:
    with headline_container:
        elements.render_headline(
            "What would the recommended model predict?",
            "The models are being compared to find it. To start at once, choose one in the sidebar.",
        )
