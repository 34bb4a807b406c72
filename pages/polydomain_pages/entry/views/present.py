"""The Present page: the slides of the PowerPoint deck, one at a time."""

from dataclasses import replace
from functools import partial

import streamlit as st

from polydomain_pages.analyses.comparison import Comparison
from polydomain_pages.dashboard.panels.recommendation import run_comparison
from polydomain_pages.dashboard.session import state, url_sync
from polydomain_pages.dashboard.widgets import downloads, elements, job_progress
from polydomain_pages.execution.background import BackgroundRun
from polydomain_pages.figures.bar_chart import BarChart, plot_bar_chart
from polydomain_pages.figures.style import enlarge_figure
from polydomain_pages.reports.content import Slide
from polydomain_pages.reports.report import Report, get_title

scenario = state.get_scenario()


def get_slides(report: Report, background_run: BackgroundRun) -> list[Slide]:
    """Return the slides, cached in the session state so that navigation does not rebuild them."""
    cache_key = replace(scenario, slide_index=0)
    if state.get_session().widget_state.get("slides", [None])[0] != cache_key:
        state.get_session().widget_state["slides"] = cache_key, report.build_slides(background_run.results)
    return list(state.get_session().widget_state["slides"][1])


def move_slide(offset: int, last_index: int) -> None:
    """Add ``offset`` to the stored slide index, not the rendered one, so that a key press during a rerun counts."""
    state.get_session().update_scenario(
        lambda previous: replace(
            previous, slide_index=max(0, min(min(previous.slide_index, last_index) + offset, last_index))
        )
    )


def render_waiting_message() -> None:
    elements.render_headline(get_title(scenario), "The slides are being prepared.")


def render_slide(report: Report, background_run: BackgroundRun) -> None:
    if not background_run.is_finished:
        render_waiting_message()
        return
    slides = get_slides(report, background_run)
    slide_index = min(state.get_scenario().slide_index, len(slides) - 1)
    slide = slides[slide_index]
    with st.container(key="slide"):
        elements.render_caption(f"{report.title} · {slide.topic}")
        elements.render_headline(slide.headline)
        with st.container(key="slide-content", horizontal=True, gap="large"):
            if slide.details:
                with st.container(key="slide-text"):
                    for text in slide.details:
                        elements.render_sentence(text)
            with st.container(key="slide-body"):
                if isinstance(slide.body, BarChart):
                    elements.render_caption(slide.body.caption)
                    figure = enlarge_figure(plot_bar_chart(slide.body), 1.2)
                    elements.render_chart(figure, slide.body.caption, height="stretch")
                else:
                    st.html(slide.body.to_html(index=False, border=0, classes="pd-table"))
    with st.container(horizontal=True, vertical_alignment="center", horizontal_alignment="right"):
        downloads.render_download_button(
            "Save as PowerPoint", "slides.pptx", partial(report.render_deck, background_run.results), type="tertiary"
        )
        st.space("stretch")
        st.button("Back", shortcut="Left", on_click=move_slide, args=(-1, len(slides) - 1))
        st.text(f"{slide_index + 1} of {len(slides)}", width="content")
        st.button("Next", shortcut="Right", on_click=move_slide, args=(1, len(slides) - 1))
    url_sync.write_url()


if recommendation := run_comparison(Comparison.from_scenario(scenario)):
    report = Report(scenario, recommendation)
    job_progress.run_jobs("report", report.jobs, partial(render_slide, report))
else:
    render_waiting_message()
