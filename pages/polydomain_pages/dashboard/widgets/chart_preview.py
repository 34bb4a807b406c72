"""Answer an edit of Z with its charts before any script run, whose rendering takes longer than a small fit.

The grid posts the edit to this tab's ``ChartPreview``, draws the response, and only then sends the edit to Streamlit.
That run finds the fit in the cache, and delivers the same figures. A preview changes no state of the session.
"""

import time
from collections.abc import Callable, Mapping
from typing import Any

import plotly.graph_objects as go

from polydomain.errors import InputError
from polydomain_pages.dashboard.session import state
from polydomain_pages.dashboard.widgets import routes

_STATE_KEY = "chart preview"


class ChartPreview:
    """The source of one tab's previews."""

    def __init__(self) -> None:
        self.path = routes.register_preview_source(self)
        self.revision = time.time()
        """The time of the last preview. Charts carry it, and so ignore an older figure that arrives later."""
        self.plot_charts: Callable[[dict[str, Any]], Mapping[str, go.Figure]] = lambda _: {}
        """Maps an action of the grid to the figures by alternative text. It runs outside any script run."""

    def compute_preview(self, action: dict[str, Any]) -> dict[str, Any]:
        """Return the figures for ``action``. An invalid edit has none, and the script run then reports its error."""
        try:
            figures = {alt_text: figure.to_json() for alt_text, figure in self.plot_charts(action).items()}
        except InputError:
            figures = {}
        self.revision = time.time()
        return {"revision": self.revision, "figures": figures}


def get_chart_preview() -> ChartPreview:
    """Return this tab's source of previews."""
    widget_state = state.get_session().widget_state
    if _STATE_KEY not in widget_state:
        widget_state[_STATE_KEY] = ChartPreview()
    preview: ChartPreview = widget_state[_STATE_KEY]
    return preview
