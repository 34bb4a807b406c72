"""Two-way synchronisation of the URL's query and the scenario."""

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from polydomain_pages.dashboard.session import state
from polydomain_pages.scenario import query_string


def handle_history_navigation() -> None:
    """Load the scenario from the URL if the browser's Back or Forward button started this script run."""
    session = state.get_session()
    query = st.query_params.to_dict()
    context = get_script_run_ctx()
    if not (context and context.is_history_navigation) or query == session.url_query:
        return
    # A query with omitted fields cannot be decoded in full, so look for its scenario in the undo history.
    candidates = session.history.list_scenarios() if query_string.OMITTED in query.values() else []
    matches = (candidate for candidate in candidates if query_string.build_url_query(candidate) == query)
    scenario = next(matches, None) or session.open_query(query)
    session.update_scenario(lambda _: scenario)


def write_url() -> None:
    """Write the scenario to the URL's query, unless it is already there."""
    session = state.get_session()
    if session.url_scenario is not session.scenario:
        session.url_query = query_string.build_url_query(session.scenario)
        session.url_scenario = session.scenario
        session.notices += query_string.list_size_warnings(session.url_query)
    if session.url_query != st.query_params.to_dict():
        st.query_params.from_dict(session.url_query)
