"""The state of one browser tab: its scenario, its undo history, and the actions deferred to the next script run."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakKeyDictionary

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from polydomain.errors import InputError
from polydomain_pages.dashboard.session import connection
from polydomain_pages.dashboard.session.history import History
from polydomain_pages.dashboard.session.workspaces import RETENTION_HOURS, Workspace
from polydomain_pages.execution.background import BackgroundRun
from polydomain_pages.scenario import query_string
from polydomain_pages.scenario.data_config import USER_DATA_KEY
from polydomain_pages.scenario.scenario import Scenario

SESSION_KEY = "session"
"""The key of the ``Session`` in ``st.session_state``."""

_sessions_by_runner: WeakKeyDictionary[object, Session] = WeakKeyDictionary()


@dataclass
class Session:
    """The server-side state of one browser tab."""

    scenario: Scenario
    workspace: Workspace = field(default_factory=Workspace)
    browser_token: str = ""
    history: History = field(default_factory=History)
    preview: Scenario | None = None
    """While a cell of Z is dragged, the scenario that pages show. It enters neither the history nor the URL."""
    notices: list[str] = field(default_factory=list)
    """Messages that have not been displayed yet."""
    displayed_notices: list[str] = field(default_factory=list)
    """Kept across automatic reruns, until the scenario or the page changes."""
    page_path: str = ""
    upload_id: str | None = None
    """The upload that this tab used last."""
    url_query: dict[str, str] = field(default_factory=dict)
    """The query parameters last written to the URL, which encode ``url_scenario``."""
    url_scenario: Scenario | None = None
    image_format: str = "png"
    """The file format of a chart's download button."""
    background_runs: dict[str, BackgroundRun] = field(default_factory=dict)
    acknowledged_actions: dict[str, tuple[str, int]] = field(default_factory=dict)
    """By component key, the client ID and sequence number of the last action handled."""
    widget_state: dict[str, Any] = field(default_factory=dict)
    """The pages' own state, by key. Unlike ``st.session_state``, a callback can use it without being interrupted."""
    pending_actions: deque[tuple[str, Callable[[], None]]] = field(default_factory=deque)
    """Slow work requested by callbacks, each with its spinner's text."""

    def update_scenario(self, update_function: Callable[[Scenario], Scenario]) -> None:
        """Apply ``update_function``. If it raises ``InputError``, keep the scenario and add the message as a notice."""
        try:
            scenario = update_function(self.scenario)
        except InputError as error:
            self.notices.append(str(error))
            return
        self.notices += scenario.notices
        scenario = replace(scenario, notices=())
        self.history.record_edit(self.scenario, scenario)
        self._set_scenario(scenario)

    def preview_edit(self, update_function: Callable[[Scenario], Scenario]) -> None:
        """Show the result of ``update_function`` until the scenario or the page changes. Ignore an invalid edit."""
        with suppress(InputError):
            self.preview = update_function(self.scenario)

    def undo_edit(self) -> None:
        """Undo the last edit of the data, the model or the pins."""
        self._set_scenario(self.history.undo_edit(self.scenario))

    def redo_edit(self) -> None:
        """Redo the last undone edit."""
        self._set_scenario(self.history.redo_edit(self.scenario))

    def open_query(self, query: dict[str, str]) -> Scenario:
        """Return the scenario that ``query`` encodes, and add a notice for each part that cannot be restored."""
        if query.get("data") == USER_DATA_KEY and (
            saved := self.workspace.get_scenario(query.get(query_string.UPLOAD_KEY))
        ):
            return saved
        scenario, problems = query_string.decode_scenario(query)
        self.notices += problems
        return scenario

    def get_upload_scenario(self) -> Scenario | None:
        """Return the current scenario if it is on an upload, or else this tab's or the browser's latest one that is."""
        if self.scenario.data_config.user_data:
            return self.scenario
        return self.workspace.get_scenario(self.upload_id) or self.workspace.get_scenario()

    def enter_page(self, page_path: str) -> None:
        """Record which page is displayed."""
        if page_path != self.page_path:
            self.displayed_notices.clear()
            self.preview = None
        self.page_path = page_path

    def take_notices(self, include_displayed: bool) -> list[str]:
        """Return the new notices, or if there are none and ``include_displayed`` is set, those displayed last."""
        if not self.notices:
            return self.displayed_notices if include_displayed else []
        self.displayed_notices, self.notices = self.notices, []
        return self.displayed_notices

    def evict_deleted_scenarios(self) -> None:
        """Drop every scenario whose upload has been deleted, the current one included."""
        self.history.evict_deleted()
        if self.scenario.data_config.is_deleted:
            self._set_scenario(Scenario.create_initial())
            self.notices.append("Your table has been removed from the server.")

    def release_data(self) -> None:
        """Cancel this tab's background runs, and drop their results, scored files and pending downloads."""
        for background_run in self.background_runs.values():
            background_run.cancel_jobs()
        self.background_runs.clear()
        self.widget_state.clear()

    def remove_uploads(self) -> None:
        """Delete this browser's files, and all that this tab has derived from them."""
        self.release_data()
        self.workspace.delete_uploads()
        self.history.evict_deleted()
        if self.scenario.data_config.user_data:
            self._set_scenario(Scenario.create_initial())
        self.notices.append("Your files, and all that was computed from them, have been removed from the server.")

    def _set_scenario(self, scenario: Scenario) -> None:
        """Store ``scenario``, keeping the completed lesson steps across Back, Undo and a change of data."""
        if lost_steps := set(self.scenario.lesson.completed_steps) - set(scenario.lesson.completed_steps):
            scenario = scenario.with_option(
                "lesson", "completed_steps", tuple(sorted({*scenario.lesson.completed_steps, *lost_steps}))
            )
        if source := scenario.data_config.source or self.scenario.data_config.source:
            self.upload_id = source.upload_id
        self.scenario = scenario
        self.preview = None
        self.displayed_notices.clear()
        self.workspace.save_scenario(scenario)


def _create_session() -> Session:
    """Start from the URL's query, or if it is empty, from the browser's latest scenario on an upload."""
    browser_token = connection.get_browser_token()
    query = st.query_params.to_dict()
    session = Session(Scenario.create_initial(), connection.open_workspace(browser_token), browser_token)
    if query:
        session.scenario = session.open_query(query)
    elif saved := session.workspace.get_scenario():
        session.scenario = saved
        session.notices.append(
            f"Your work on {saved.data_config.dataset.title} is restored. It is kept for this browser until you "
            f"remove it on “Your data”, or do not use it for {RETENTION_HOURS:g} hours."
        )
    session.workspace.save_scenario(session.scenario)  # marks its upload as the most recently used
    return session


def read_session_state() -> dict[str, Any]:
    """Return a copy of ``st.session_state``.

    Indexing ``st.session_state`` lets a newer browser event abort the caller, which would lose a callback's edit.
    """
    return st.session_state.to_dict()


def yield_to_browser_events() -> None:
    """Abort this run if a newer browser event is waiting. Streamlit checks for one at each read of its state."""
    st.session_state.get(SESSION_KEY)


def get_session() -> Session:
    """Return this tab's session. After the first call, a newer browser event cannot interrupt this function."""
    context = get_script_run_ctx()
    assert context is not None
    if context.session_state not in _sessions_by_runner:
        if SESSION_KEY not in read_session_state():
            st.session_state[SESSION_KEY] = _create_session()
        _sessions_by_runner[context.session_state] = read_session_state()[SESSION_KEY]
    return _sessions_by_runner[context.session_state]


def get_scenario() -> Scenario:
    """Return this tab's current scenario, or its preview of an edit."""
    session = get_session()
    return session.preview or session.scenario


def defer_action(spinner_text: str, action: Callable[[], None]) -> None:
    """Queue slow work from a callback. If a newer event interrupts it, the next run starts it again."""
    get_session().pending_actions.append((spinner_text, action))


def run_pending_actions() -> None:
    """Run the queued work in order, behind a spinner."""
    queue = get_session().pending_actions
    while queue:
        spinner_text, action = queue[0]
        with st.spinner(spinner_text):
            try:
                action()
            except Exception:  # an interruption is not an Exception, and leaves the action queued
                queue.popleft()
                raise
            queue.popleft()
