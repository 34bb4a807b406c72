"""The file upload widget."""

from collections import deque
from collections.abc import Callable
from functools import partial

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.uploaded_file_manager import UploadedFile

from polydomain.errors import InputError
from polydomain_datasets.own import FILE_SUFFIXES
from polydomain_pages.dashboard.session import state
from polydomain_pages.dashboard.widgets import elements


def _take_content(file: UploadedFile) -> bytes:
    """Return the content of ``file``, and free the copies that Streamlit would keep until the session closes."""
    content = file.getvalue()
    file.truncate(0)
    context = get_script_run_ctx()
    assert context is not None
    context.uploaded_file_mgr.remove_file(context.session_id, file.file_id)  # type: ignore[attr-defined]
    return content


def render_uploader(
    label: str,
    key: str,
    on_upload: Callable[[str, bytes], None],
    file_suffixes: tuple[str, ...] = FILE_SUFFIXES,
    help_text: str = "",
) -> None:
    """Render a file uploader that calls ``on_upload(name, content)`` once per file and then clears itself.

    An ``InputError`` from ``on_upload`` is shown below it, until the next upload or until the scenario changes.

    Streamlit can only clear an uploader by replacing it, and drops a file that is being chosen or sent in an uploader
    that is unmounted. The previous widget therefore stays mounted, hidden by ``page.css``. For the same reason, the
    number of elements before this one must not change between runs.
    """
    revisions: deque[int] = st.session_state.setdefault(f"uploader {key}", deque([0], maxlen=2))
    widget_state, error_key = state.get_session().widget_state, f"upload error {key}"

    def read_file(name: str, content: bytes) -> None:
        widget_state.pop(error_key, None)
        try:
            on_upload(name, content)
        except InputError as error:
            widget_state[error_key] = f"{name} was not used, and your work is as it was. {error}", state.get_scenario()

    def queue_file(revision: int) -> None:
        file = state.read_session_state().get(f"{key} {revision}")
        if isinstance(file, UploadedFile):  # once its content is taken, the widget's value is a DeletedFile
            if revision == revisions[-1]:
                revisions.append(revision + 1)
            state.defer_action("Reading…", partial(read_file, file.name, _take_content(file)))

    if error_key in widget_state and widget_state[error_key][1] != state.get_scenario():
        del widget_state[error_key]
    with st.container(key=f"uploader-{key}"):
        for revision in revisions:
            st.file_uploader(
                label,
                list(file_suffixes),
                key=f"{key} {revision}",
                on_change=partial(queue_file, revision),
                help=help_text or None,
            )
        if error_key in widget_state:
            elements.render_notes([widget_state[error_key][0]])
