"""The browser side of a Streamlit session: the cookie that identifies its workspace, and cleanup after a disconnect."""

import asyncio
import gc
import json
import re
import secrets
from collections.abc import Callable
from urllib.parse import urlsplit

import streamlit as st
from streamlit import runtime
from streamlit.runtime.scriptrunner import get_script_run_ctx

from polydomain_pages.dashboard.session import workspaces

_COOKIE_SECONDS = 400 * 24 * 3600
"""The longest lifetime that browsers accept. The server enforces the retention time."""


def _get_session_id() -> str:
    context = get_script_run_ctx()
    return context.session_id if context else ""


def _get_cookie_name() -> str:
    """Return a name that includes the port, because cookies are shared between the ports of a host."""
    return f"polydomain-{urlsplit(st.context.url or '').port or 0}"


def get_browser_token() -> str:
    """Return the secret in this browser's cookie, or a new one."""
    token = st.context.cookies.get(_get_cookie_name())
    return token if isinstance(token, str) and re.fullmatch("[0-9a-f]{32}", token) else secrets.token_hex(16)


def open_workspace(browser_token: str) -> workspaces.Workspace:
    """Return the workspace of the current session's browser."""
    if runtime.exists():
        workspaces.start_eviction(runtime.get_instance().is_active_session)
    return workspaces.open_workspace(browser_token, _get_session_id())


def render_cookie(browser_token: str) -> None:
    """Store the token in the browser. A script run cannot set response headers, so JavaScript does it."""
    cookie = json.dumps(f"{_get_cookie_name()}={browser_token}; Max-Age={_COOKIE_SECONDS}; Path=/; SameSite=Strict")
    script = f"document.cookie = {cookie} + (location.protocol === 'https:' ? '; Secure' : '')"
    st.html(f"<script>{script}</script>", unsafe_allow_javascript=True)


def _schedule_close(registration: tuple[str, Callable[[], None]]) -> None:
    """Close a session after a timeout, unless it reconnects. ``registration`` holds its ID and its cleanup function.

    Otherwise Streamlit keeps a disconnected session in memory until another one disconnects.
    """
    session_id, release_data = registration
    if not runtime.exists():
        return
    try:
        loop = asyncio.get_running_loop()
    except RuntimeError:  # released by a cache clear, not by a disconnect
        return

    def close_session() -> None:
        if runtime.get_instance().is_active_session(session_id):  # it has reconnected
            _schedule_close(registration)
            return
        release_data()  # Streamlit's message loop keeps a reference to the last session that it served
        runtime.get_instance().close_session(session_id)
        runtime.get_instance().media_file_mgr.remove_orphaned_files()  # downloads need a second pass
        loop.call_soon(gc.collect)

    # Once the time to live has passed, Streamlit no longer finds the session to close it. A busy loop runs late.
    loop.call_later(st.get_option("server.disconnectedSessionTTL") / 2, close_session)


@st.cache_resource(scope="session", on_release=_schedule_close, show_spinner=False)
def register_disconnect_cleanup(_release_data: Callable[[], None]) -> tuple[str, Callable[[], None]]:
    """Call ``_release_data`` and close the current session once its tab is gone. Call this in every run."""
    return _get_session_id(), _release_data
