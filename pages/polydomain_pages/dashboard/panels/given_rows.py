"""The Zero-shot page's slider of rows given to the held-out domains."""

import streamlit as st

from polydomain.domains import Domain, label
from polydomain_pages.analyses import given_rows
from polydomain_pages.dashboard.widgets import bindings, elements, job_progress
from polydomain_pages.execution.background import BackgroundRun
from polydomain_pages.execution.fit_job import FitJob
from polydomain_pages.figures.given_rows import plot_domain_gains, plot_given_rows
from polydomain_pages.text import phrases

_RUN_NAME = "given-rows"


def _render_domain_gains(gains: dict[Domain, float], row_count: int) -> None:
    if not gains:
        elements.render_caption("Where rows help most is not estimated: the default model has no posterior here.")
        return
    elements.render_sentence(
        f"The next {phrases.format_count(row_count, 'row')} would help most in {label(next(iter(gains)))}."
    )
    elements.render_chart(plot_domain_gains(gains), "The domains in which further rows would help most")
    elements.render_caption(
        "Expected from the default model's uncertainty, on training rows only. A domain that turns out to be "
        "predicted well gains less."
    )


def render_given_rows(fit_job: FitJob, requested_count: int) -> None:
    """Render the slider and, once it is above 0, the curve of the score and the domains' expected gains."""
    row_counts = given_rows.list_available_counts(fit_job)
    row_count = max(count for count in row_counts if count <= requested_count)
    if len(row_counts) > 1:
        elements.render_heading(
            "How many rows are worth collecting?",
            "Each held-out domain gets back some of its training rows, at random. The test rows stay the same, and "
            "are never among them.",
        )
        bindings.bind_field("given_row_count", row_count).select_slider("Rows given", row_counts, width=480)
    if not row_count:
        job_progress.cancel_run(_RUN_NAME)
        return
    curve_jobs = given_rows.build_jobs(fit_job)
    gains_job = given_rows.DomainGainsJob(fit_job, row_count)

    def render_results(background_run: BackgroundRun) -> None:
        finished = dict(background_run.results)
        result = given_rows.GivenRowsResult(fit_job, {job: finished[job] for job in curve_jobs if job in finished})
        if len(result.shared) < 2:
            return
        if all(job in finished for job in curve_jobs):
            elements.render_sentence(result.headline, strong=True)
        left, right = st.columns(2, gap="medium")
        with left:
            if row_count in result.shared:
                elements.render_sentence(result.format_point(row_count))
            elements.render_chart(plot_given_rows(result, row_count), "The score against the rows given")
            elements.render_caption(f"Each point is a mean over {given_rows.DRAW_COUNT} draws of the rows.")
        if gains_job in finished:
            with right:
                _render_domain_gains(finished[gains_job], row_count)

    job_progress.run_jobs(_RUN_NAME, [gains_job, *curve_jobs], render_results)
