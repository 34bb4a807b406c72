"""Import and initialise the slow libraries once per server process, after the page title is rendered."""

import sys

import streamlit as st

from polydomain_pages.dashboard.widgets import routes
from polydomain_pages.garbage_collection import freeze_new_objects


def warm_up_server() -> None:
    """Start the engine, and make the browser load plotly.js at the same time."""
    with (placeholder := st.empty()):
        if "torch" not in sys.modules:
            st.html(f"<script>{routes.PLOTLY_IMPORT_EXPRESSION}</script>", unsafe_allow_javascript=True)
    _start_engine()
    placeholder.empty()


@st.cache_resource(show_spinner="Starting the engine…")
def _start_engine() -> None:
    """Import the fitting and plotting modules, fit the initial scenario, and freeze the garbage collector.

    Freezing excludes these objects from the collection that Streamlit triggers after each script run.
    """
    with freeze_new_objects():
        from polydomain_pages.dashboard.panels import matrix_editor, weights  # noqa: F401
        from polydomain_pages.dashboard.widgets import controls  # noqa: F401
        from polydomain_pages.execution.fit_job import FitJob
        from polydomain_pages.execution.job import use_one_thread
        from polydomain_pages.figures import scores  # noqa: F401
        from polydomain_pages.scenario.scenario import Scenario

        use_one_thread()
        FitJob.from_scenario(Scenario.create_initial()).compute_outcome()


@st.cache_resource(show_spinner="Loading more methods…")
def load_estimators() -> None:
    """Import the scikit-learn estimators. The import is slow, so only the pages that use them call this."""
    import polydomain.estimators  # noqa: F401
