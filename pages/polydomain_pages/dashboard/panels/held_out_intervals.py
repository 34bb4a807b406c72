"""The Zero-shot page's panel with the prediction intervals of the held-out domains."""

import streamlit as st

from polydomain.preprocessing.targets import ClassTargetEncoder
from polydomain_pages.analyses.coverage import (
    CLASS_COVERAGE_TEXT,
    Coverage,
    compute_test_intervals,
    select_interval_job,
)
from polydomain_pages.analyses.curves import format_quantity_name
from polydomain_pages.dashboard.widgets import elements
from polydomain_pages.execution.fit_job import FitJob
from polydomain_pages.figures.intervals import plot_intervals
from polydomain_pages.text.intervals import explain_missing_interval


def render_held_out_intervals(fit_job: FitJob) -> None:
    """Render the intervals of ``fit_job``, or else those of Learned around its own predictions."""
    elements.render_heading(
        "How sure is the prediction?",
        "An interval allows for the scatter of single rows, and for how much a new domain can differ from the others. "
        "It is computed without any row of the held-out domains, and then checked against them.",
    )
    interval_job = select_interval_job(fit_job)
    with st.spinner("Fitting…"):
        outcome = interval_job.compute_outcome()
    if reason := explain_missing_interval(outcome.model):
        elements.render_sentence(reason)
        return
    method_name = interval_job.recipe.method_spec.name
    target, data_config = outcome.model.target, fit_job.data_config
    bounds = compute_test_intervals(outcome)
    if isinstance(target, ClassTargetEncoder):
        elements.render_sentence(CLASS_COVERAGE_TEXT)
        probabilities = target.predict_proba(outcome.prediction_set.scores)[:, 1]
        chart = plot_intervals(probabilities, bounds, None, format_quantity_name(data_config, str(target.names[1])))
    else:
        elements.render_sentence(Coverage.from_outcome(outcome).format_summary(method_name))
        chart = plot_intervals(outcome.predictions, bounds, outcome.trial.test.y, data_config.unit)
    elements.render_chart(chart, "The intervals of the held-out rows")
    if interval_job != fit_job:
        elements.render_caption(
            f"Your model gives no intervals, so these predictions and intervals are {method_name}'s."
        )
