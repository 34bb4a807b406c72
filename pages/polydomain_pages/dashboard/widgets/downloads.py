"""Download buttons whose file is built after the click, so it holds every edit made before it.

Streamlit's deferred downloads run outside the order of events, and fail if a rerun replaces the button meanwhile.
"""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import streamlit as st

from polydomain_pages.dashboard.session import state
from polydomain_pages.dashboard.widgets import elements

_FRAGMENT_KEY = "downloads"
_CLICK_SCRIPT = """<script>{
  const startedKeys = (window.polydomainDownloads ??= new Set());
  const clickButton = () => {
    const button = document.querySelector(".st-key-%(key)s button");
    if (!button) return;
    observer.disconnect();
    if (!startedKeys.has("%(key)s")) button.click();
    startedKeys.add("%(key)s");
  };
  const observer = new MutationObserver(clickButton);
  observer.observe(document.body, { childList: true, subtree: true });
  clickButton();
}</script>"""


@dataclass(eq=False)
class _Download:
    file_name: str
    build_content: Callable[[], bytes | str]
    key: str = field(default_factory=lambda: f"download-{secrets.token_hex(8)}")

    @cached_property
    def content(self) -> bytes | str:
        return self.build_content()


def _get_queue() -> dict[str, _Download]:
    queue: dict[str, _Download] = state.get_session().widget_state.setdefault(_FRAGMENT_KEY, {})
    return queue


def _request_download(file_name: str, build_content: Callable[[], bytes | str]) -> None:
    download = _Download(file_name, build_content)
    _get_queue()[download.key] = download
    st.rerun(_FRAGMENT_KEY)


def render_download_button(
    label: str, file_name: str, build_content: Callable[[], bytes | str], **keywords: Any
) -> None:
    """Render a button that saves ``build_content()`` as ``file_name``. ``keywords`` go to ``st.button``."""
    st.button(label, f"save {file_name}", on_click=_request_download, args=(file_name, build_content), **keywords)


def _finish_download(download: _Download) -> None:
    _get_queue().pop(download.key, None)


@st.fragment(key=_FRAGMENT_KEY)
def deliver_downloads() -> None:
    """Send each requested file through a hidden button, which a script clicks once. Call this in every full run."""
    queue = _get_queue()
    for download in list(queue.values()):
        try:
            content = download.content
        except Exception as error:
            del queue[download.key]
            reason = elements.describe_error(error, "It could not be built for these settings.")
            state.get_session().notices.append(f"{download.file_name} was not saved. {reason}")
            st.rerun()
        st.download_button(
            "Save", content, download.file_name, key=download.key, on_click=_finish_download, args=(download,)
        )
        st.html(_CLICK_SCRIPT % {"key": download.key}, unsafe_allow_javascript=True)
