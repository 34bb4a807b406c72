"""The Experiments page: run the paper's experiments."""

from functools import partial

import streamlit as st

from polydomain.errors import InputError
from polydomain_pages.dashboard.session import state
from polydomain_pages.dashboard.widgets import bindings, downloads, elements, job_progress
from polydomain_pages.execution.background import BackgroundRun
from polydomain_pages.experiments.base import ExperimentOptions, ExperimentPart
from polydomain_pages.experiments.files import render_csv, render_html
from polydomain_pages.experiments.registry import EXPERIMENTS

scenario = state.get_scenario()
experiment_key = scenario.experiment if scenario.experiment in EXPERIMENTS else "surveillance"
experiment = EXPERIMENTS[experiment_key]
elements.render_headline(experiment.title, experiment.description)

with st.sidebar:
    bindings.bind_field("experiment", experiment_key).selectbox(
        "Experiment", list(EXPERIMENTS), format_func=lambda name: EXPERIMENTS[name].title
    )
    bindings.bind_field("repeats").slider(
        "Splits", 2, 20, help="The paper uses 10. Fewer are quicker, and their intervals wider."
    )
    elements.render_caption(f"On the command line: polydomain reproduce {experiment_key}")

for part_number, part in enumerate(experiment.build_parts(ExperimentOptions(scenario.repeats, scenario.seed)), start=1):
    elements.render_sentence(part.title, strong=True)

    def render_part(
        background_run: BackgroundRun, part: ExperimentPart = part, stem: str = f"{experiment_key}-{part_number}"
    ) -> None:
        if background_run.is_finished:
            finding = part.summarise_results(background_run.results)
            left, right = st.columns([11, 9], gap="medium")
            with left:
                elements.render_chart(finding.figure, f"The results of {part.title}")
            with right:
                for claim in finding.claims:
                    elements.render_sentence(claim)
                with st.container(horizontal=True):
                    part_results = {part.title: finding}
                    downloads.render_download_button(
                        "Save as a report", f"{stem}.html", partial(render_html, experiment, part_results)
                    )
                    downloads.render_download_button("Save the table", f"{stem}.csv", partial(render_csv, part_results))
            st.dataframe(finding.table, hide_index=True, alt="The results as a table")

    try:
        job_progress.run_jobs(f"{experiment_key} {part.title}", part.jobs, render_part, wait_for_click=True)
    except InputError as error:
        elements.render_notes([str(error)])
