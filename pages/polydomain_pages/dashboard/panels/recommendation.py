"""Run the comparison that selects the recommended model, for the pages that use that model."""

import streamlit as st

from polydomain_pages.analyses.comparison import Comparison, ComparisonResult
from polydomain_pages.analyses.recommendation import Recommendation
from polydomain_pages.dashboard.session import state
from polydomain_pages.dashboard.widgets import bindings, job_progress

RUN_NAME = "compare"
"""The name of the comparison's background run. All pages share it, so a page switch does not restart it."""
_RECOMMENDED_LABEL = "The recommended model"


def run_comparison(comparison: Comparison) -> Recommendation | None:
    """Run ``comparison`` with a progress bar, and return its recommendation; None until it has finished."""
    with st.container():
        job_progress.run_jobs(RUN_NAME, comparison.jobs, lambda _: None)
    background_run = state.get_session().background_runs[RUN_NAME]
    return Recommendation(ComparisonResult(comparison, background_run.results)) if background_run.is_finished else None


def render_model_selector(comparison: Comparison) -> None:
    """Render the selector of the model that predictions and exports use."""
    bindings.bind_field("primary_method", comparison.chosen_model or "").selectbox(
        "Model to use",
        ["", *comparison.recipes],
        format_func=lambda name: name or _RECOMMENDED_LABEL,
        help="Predict and Export use this model. One that you choose is also the subject of Compare's verdict; choose "
        "it before you look, since a winner picked afterwards from many looks better than it is.",
    )
