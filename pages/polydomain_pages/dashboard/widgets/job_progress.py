"""Start and stop background jobs, and render their progress."""

from collections.abc import Callable, Sequence

import streamlit as st

from polydomain_pages.dashboard.session import state
from polydomain_pages.dashboard.widgets.elements import render_notes
from polydomain_pages.dashboard.widgets.error_boundary import apply_and_rerun, catch_page_errors
from polydomain_pages.execution.background import BackgroundRun
from polydomain_pages.execution.job import Job


def cancel_run(name: str) -> None:
    """Cancel and discard the background run ``name``, if there is one."""
    if background_run := state.get_session().background_runs.pop(name, None):
        background_run.cancel_jobs()


def run_jobs(
    name: str, jobs: Sequence[Job], render_results: Callable[[BackgroundRun], None], wait_for_click: bool = False
) -> None:
    """Run ``jobs`` in the background with a progress bar, and call ``render_results`` as their results arrive.

    A run of the same ``name`` with other jobs is cancelled. With ``wait_for_click``, a Run button starts the jobs.
    """
    background_runs = state.get_session().background_runs
    existing_run = background_runs.get(name)
    if existing_run is None or existing_run.jobs != list(dict.fromkeys(jobs)):
        cancel_run(name)
        existing_run = background_runs[name] = (
            BackgroundRun(jobs) if wait_for_click else BackgroundRun(jobs).start_jobs()
        )
    background_run, is_polling = existing_run, existing_run.is_running

    def resume_run() -> None:
        resumed_run = background_runs[name] = BackgroundRun(jobs)
        resumed_run.results |= background_run.results
        resumed_run.start_jobs()

    @st.fragment(run_every=1 if is_polling else None)
    def render_progress() -> None:
        if is_polling and not background_run.is_running:
            state.yield_to_browser_events()  # st.rerun would replace a pending request for another page
            st.rerun()  # a full run stops the polling
        completed_count = len(background_run.results)
        job_count = len(background_run.jobs)
        with st.container():
            state.run_pending_actions()
            if not background_run.is_finished:
                with st.container(horizontal=True, vertical_alignment="center"):
                    suffix = ", stopped" if completed_count and not is_polling else ""
                    st.progress(completed_count / job_count, f"{completed_count} of {job_count} fits done{suffix}")
                    if is_polling:
                        st.button("Cancel", key=f"cancel {name}", on_click=background_run.cancel_jobs)
                    else:
                        label = "Resume" if completed_count else "Run"
                        st.button(label, f"resume {name}", on_click=apply_and_rerun, args=(resume_run,), type="primary")
                render_notes(filter(None, [background_run.error_message]))
        with catch_page_errors(name):
            render_results(background_run)

    render_progress()
