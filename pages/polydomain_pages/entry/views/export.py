"""The Export page: the report, slides, scenario file, script, tables, model file and link of the current scenario."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from urllib.parse import urlencode, urljoin

import streamlit as st

from polydomain_datasets.own import to_csv, z_to_csv
from polydomain_pages.analyses.comparison import Comparison
from polydomain_pages.analyses.final_model import FinalModelJob
from polydomain_pages.dashboard.panels.recommendation import render_model_selector, run_comparison
from polydomain_pages.dashboard.session import state
from polydomain_pages.dashboard.widgets import bindings, downloads, elements, job_progress
from polydomain_pages.execution.background import BackgroundRun
from polydomain_pages.page_table import PAGES
from polydomain_pages.reports import script
from polydomain_pages.reports.report import OPTIONAL_SECTIONS, Report, get_title
from polydomain_pages.scenario import file_format, query_string
from polydomain_pages.scenario.scenario import HIDEABLE_CONTROLS, MAX_NOTES_LENGTH, MAX_TITLE_LENGTH

LINK_TARGETS = {path: page.title for path, page in PAGES.items() if page.is_link_target}

scenario = state.get_scenario()
comparison = Comparison.from_scenario(scenario)


def render_file_button(
    label: str, file_name: str, build_content: Callable[[], bytes | str], help_text: str = "", is_ready: bool = True
) -> None:
    button_type = "primary" if file_name == "report.html" else "secondary"
    downloads.render_download_button(
        label, file_name, build_content, help=help_text or None, disabled=not is_ready, type=button_type
    )


def update_text(report: Report) -> Report:
    """Return ``report`` with the latest title and notes, which may have changed since this script run."""
    latest = state.get_scenario()
    return Report(replace(scenario, title=latest.title, notes=latest.notes), report.context.recommendation)


def render_share_link() -> None:
    if scenario.data_config.user_data:
        elements.render_caption(
            "Your table never enters a link. Send the scenario file, and the table by a way that you trust."
        )
        return
    with st.container(horizontal=True):
        page = st.selectbox("It opens on", list(LINK_TARGETS), format_func=LINK_TARGETS.__getitem__, width=160)
        hidden_controls = st.multiselect(
            "Without these controls", list(HIDEABLE_CONTROLS), scenario.hidden_controls, HIDEABLE_CONTROLS.__getitem__
        )
    query = query_string.build_url_query(replace(scenario, hidden_controls=tuple(hidden_controls)))
    url = f"{urljoin(st.context.url or '/', page or '.')}?{urlencode(query)}"
    elements.render_notes(query_string.list_size_warnings(query))
    st.code(url, language=None, wrap_lines=len(url) < 600)


def render_report_downloads(report: Report, background_run: BackgroundRun) -> None:
    is_ready = background_run.is_finished
    results = dict(background_run.results)
    with st.container(horizontal=True):
        help_text = "One HTML file that opens offline and prints on A4. It holds no rows."
        render_file_button(
            "Report", "report.html", lambda: update_text(report).render_html(results), help_text, is_ready
        )
        help_text = "The slides of the Present page, with charts that you can edit."
        render_file_button(
            "PowerPoint", "slides.pptx", lambda: update_text(report).render_deck(results), help_text, is_ready
        )
    if not is_ready:
        return
    with st.container(horizontal=True):
        for name, table in report.build_tables(results).items():
            render_file_button(f"{name}.csv", f"{name}.csv", partial(to_csv, table))
    with preview_container:
        for section in report.build_sections(results):
            elements.render_section(section)


def render_model_downloads(model_name: str, background_run: BackgroundRun) -> None:
    with st.container(horizontal=True):
        help_text = "The model, fitted to all rows. Use it with `polydomain predict` or `load_model`."
        render_file_button(
            "Model file",
            "model.safetensors",
            lambda: background_run.results[background_run.jobs[0]],
            help_text,
            background_run.is_finished,
        )
        render_file_button(
            "Python script",
            "reproduce.py",
            partial(script.render_script, comparison, model_name),
            "It repeats the scores and the model.",
        )


headline_container = st.container()
left, right = st.columns(2, gap="large")
with left:
    bindings.bind_field("title").text_input("Title", max_chars=MAX_TITLE_LENGTH, placeholder=get_title(scenario))
    bindings.bind_field("notes").text_area("Your notes", max_chars=MAX_NOTES_LENGTH, height=90)
    with st.container(horizontal=True):
        render_model_selector(comparison)
        extras_binding = bindings.bind_field("optional_sections", list(scenario.optional_sections))
        extras_binding.multiselect(
            "Further sections", list(OPTIONAL_SECTIONS), format_func=OPTIONAL_SECTIONS.__getitem__, placeholder="None"
        )
with st.container(horizontal=True, vertical_alignment="bottom"):
    elements.render_heading(
        "The report", "Point at any chart, on any page, and press the camera to save it as a picture."
    )
    session = state.get_session()
    binding = bindings.Binding("image format", session.image_format, partial(setattr, session, "image_format"))
    binding.segmented_control("Save charts as", ["png", "svg"], format_func=str.upper, required=True)
preview_container = st.container(border=True)
with right:
    elements.render_heading("Files", "They give the same numbers as the pages.")
    recommendation = run_comparison(comparison)
    with st.container():
        if recommendation:
            report = Report(scenario, recommendation)
            job_progress.run_jobs("report", report.jobs, partial(render_report_downloads, report))
    with st.container():
        if model_name := recommendation.model_in_use if recommendation else comparison.chosen_model:
            final_model = FinalModelJob.from_comparison(comparison, model_name)
            job_progress.run_jobs("model", [final_model], partial(render_model_downloads, model_name))
    with st.container(horizontal=True):
        help_text = "To open again on “Your data”."
        render_file_button(
            "Scenario", "scenario.json", lambda: file_format.serialise_scenario(state.get_scenario()), help_text
        )
        render_file_button("z.csv", "z.csv", lambda: z_to_csv(scenario.z))
    elements.render_heading("Link", "It restores the whole scenario. A lecturer can take controls away from it.")
    render_share_link()
with headline_container:
    elements.render_headline(
        "Hand the result over.", recommendation.usage_text if recommendation else "The models are being compared."
    )
