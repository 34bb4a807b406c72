"""The Adapt page: shift diagnostics, a ranking of adaptation methods, and their effect on the data."""

import streamlit as st

from polydomain.evaluation.confidence_intervals import CONFIDENCE
from polydomain_pages.analyses.adaptation.jobs import AdaptationComparison
from polydomain_pages.analyses.adaptation.results import AdaptationRanking
from polydomain_pages.dashboard.panels import adaptation as adaptation_panels
from polydomain_pages.dashboard.session import state
from polydomain_pages.dashboard.widgets import elements, job_progress
from polydomain_pages.execution.background import BackgroundRun
from polydomain_pages.figures import adaptation as adaptation_figures

comparison = AdaptationComparison.from_scenario(state.get_scenario())
headline_container = st.container(key="steady")
adaptation_panels.render_domain_controls(comparison)
adaptation_panels.render_shift_diagnostics(comparison)
elements.render_heading(
    "Which method helps?",
    "*Doing nothing* is Source only: the source's classifier, applied as it is. It is the dashed line. A method "
    "that brings its own classifier is measured against Source only with that one, which has a row too. Bars are "
    f"{CONFIDENCE:.0%} intervals, widened because the draws reuse the same rows. A gain is clear when its bar misses "
    "zero; the headline asks for more, because its winner is picked from many. *Both* means labels and unlabelled "
    "rows. *Zero-shot* is generated from the other domains' factors, where they describe the target.\n\n"
    f"{adaptation_panels.METHOD_SUMMARIES}",
)


def render_ranking(background_run: BackgroundRun) -> None:
    ranking = AdaptationRanking(comparison, dict(background_run.results))
    with headline_container:
        if background_run.is_finished:
            elements.render_headline(ranking.verdict, *ranking.details)
        else:
            elements.render_headline(
                f"Can a model of {comparison.source_name} be adapted to {comparison.target_name}?",
                f"The verdict needs {comparison.repeats} draws of labelled rows. So far: {ranking.split_count}.",
            )
    if ranking.entries:
        with st.container(key="wide"):
            elements.render_chart(
                adaptation_figures.plot_ranking(ranking),
                "Each method's accuracy in the target, and its gain over doing nothing",
            )
        with st.expander("As a table"):
            st.dataframe(ranking.build_table(), hide_index=True, height="content", alt="The ranking as a table")
        elements.render_notes(ranking.notes)
        elements.render_caption(ranking.protocol_text)


job_progress.run_jobs("adapt", comparison.jobs, render_ranking)
adaptation_panels.render_method_effect(comparison)
adaptation_panels.render_geodesic(comparison)
adaptation_panels.render_toy_simulation()
