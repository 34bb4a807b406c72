"""The entry script: navigation and the sidebar."""

from pathlib import Path

import streamlit as st

from polydomain_pages.dashboard.startup import load_estimators, warm_up_server
from polydomain_pages.page_table import PAGES

ENTRY_DIRECTORY = Path(__file__).parent

st.set_page_config("polydomain", str(ENTRY_DIRECTORY / "icon.svg"), layout="wide", initial_sidebar_state=264)
if not st.query_params and "session" in st.session_state:
    # The browser drops the query on a page switch. Restoring it before st.navigation gives one history entry, not two.
    st.query_params.from_dict(st.session_state["session"].url_query)
sections: dict[str, list[st.Page]] = {}
for page_spec in PAGES.values():
    navigation_page = st.Page(
        page_spec.script, title=page_spec.title, url_path=page_spec.url_path or None, default=not page_spec.url_path
    )
    sections.setdefault(page_spec.section, []).append(navigation_page)
page = st.navigation(sections, position="top")
page_spec = PAGES[page.url_path]
st.set_page_config(f"{page.title} · polydomain")
st.html(ENTRY_DIRECTORY.parent / "page.css")
st.logo(str(ENTRY_DIRECTORY / "icon.svg"))
if page_spec.sidebar != "none":
    st.sidebar.title("polydomain", anchor=False)
warm_up_server()

# These imports load torch, so they follow the title.
from polydomain_pages.dashboard.session import connection, state, url_sync  # noqa: E402
from polydomain_pages.dashboard.widgets import controls, downloads, error_boundary  # noqa: E402

state.get_session().enter_page(page_spec.url_path)
url_sync.handle_history_navigation()
connection.register_disconnect_cleanup(state.get_session().release_data)
with st.container(key="invisible"):
    connection.render_cookie(state.get_session().browser_token)
    downloads.deliver_downloads()
with error_boundary.enter_page_context(is_whole_page=True):
    if not controls.is_control_visible("pages"):  # the links are in the header, or on a phone in the sidebar
        st.html('<style>header .rc-overflow, [data-testid="stSidebarNav"] { display: none; }</style>')
    if page_spec.sidebar == "shared":
        with st.sidebar:
            controls.render_sidebar(page_spec)
    with st.empty():  # always present, so that the spinner does not remount the page's elements
        if page_spec.uses_estimators:
            load_estimators()
    page.run()
