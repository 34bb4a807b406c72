"""Context managers around a page or fragment: error handling, deferred actions, URL updates and notices."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import streamlit as st

from polydomain_pages.dashboard.session import state, url_sync
from polydomain_pages.dashboard.widgets import elements
from polydomain_pages.dashboard.widgets.elements import describe_error, render_notes
from polydomain_pages.scenario.scenario import Scenario


@contextmanager
def enter_page_context(key: str = "page", is_whole_page: bool = False) -> Iterator[None]:
    """Run deferred actions, update the URL, render notices, and catch errors from the body.

    A fragment reruns without the enclosing page, so one that changes the scenario needs its own context. With
    ``is_whole_page``, the notices displayed last are rendered again if there are no new ones.
    """
    session = state.get_session()
    with catch_page_errors(key):
        with st.container():  # always present, so that a notice does not remount later elements
            state.run_pending_actions()
            session.evict_deleted_scenarios()
            url_sync.write_url()
            elements.render_notices(session.take_notices(include_displayed=is_whole_page))
        yield


def apply_and_rerun(action: Callable[[], None]) -> None:
    """As a callback, run ``action`` and then the whole page, even if the button is in a fragment."""
    action()
    st.rerun()


@contextmanager
def catch_page_errors(key: str) -> Iterator[None]:
    """Render an exception as a note with Undo and Reset buttons. Each fragment needs its own, with a unique ``key``."""
    try:
        yield
    except Exception as error:
        render_notes([describe_error(error, "This page could not be drawn for these settings. Your scenario is kept.")])
        session = state.get_session()
        reset_scenario = partial(session.update_scenario, lambda _: Scenario.create_initial())
        with st.container(horizontal=True):
            st.button(
                "Undo the last change",
                key=f"undo {key}",
                on_click=apply_and_rerun,
                args=(session.undo_edit,),
                disabled=not session.history.can_undo(),
            )
            st.button("Start afresh", key=f"afresh {key}", on_click=apply_and_rerun, args=(reset_scenario,))
