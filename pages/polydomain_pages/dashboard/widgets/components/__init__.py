"""Mount the JavaScript components (chart, grid, picker, diagram, player) and receive the actions that they send."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, Literal

import streamlit as st

from polydomain_pages.dashboard.session import state
from polydomain_pages.dashboard.widgets import chart_preview, routes

Action = dict[str, Any]


@cache
def _read_assets(*patterns: str) -> str:
    """Concatenate the files of this package that match the glob ``patterns``, in the order of ``patterns``."""
    paths = [path for pattern in patterns for path in sorted(Path(__file__).parent.glob(pattern))]
    return "\n".join(path.read_text(encoding="utf-8") for path in paths)


def mount_component(name: str, key: str, data: dict[str, Any], on_action: Callable[[Action], None]) -> None:
    """Render the component ``name`` with ``data``. ``on_action`` is called once for each user action, in order.

    The browser resends an action until it is acknowledged (see outbox.js), so duplicates are skipped by sequence
    number.
    """
    session = state.get_session()

    def receive_actions() -> None:
        outbox = state.read_session_state()[key]["outbox"]
        for action in outbox["actions"] if outbox else []:
            client_id, last_sequence = session.acknowledged_actions.get(key, ("", 0))
            if client_id != outbox["client"] or action["count"] > last_sequence:
                session.acknowledged_actions[key] = (outbox["client"], action["count"])
                on_action(action)

    script = f"const APP_URL = {routes.APP_URL_EXPRESSION};\n{_read_assets('outbox.js', f'{name}*.js', 'mount.js')}"
    component = st.components.v2.component(name, js=script, css=_read_assets("base.css", f"{name}.css"))
    component(
        key=key,
        data=data | {"acknowledged": session.acknowledged_actions.get(key, ("", 0))},
        on_outbox_change=receive_actions,
    )


def mount_chart(figure_json: str, config: dict[str, Any], alt_text: str, height: int | Literal["stretch"]) -> None:
    """Render a Plotly figure. The chart stays mounted for as long as ``alt_text``, its identity, is unchanged."""
    script = f"const plotlyLoaded = {routes.PLOTLY_IMPORT_EXPRESSION};\n{_read_assets('chart.js', 'mount.js')}"
    component = st.components.v2.component("chart", js=script, isolate_styles=False)  # Plotly's CSS is global
    component(
        key=f"chart {hashlib.sha256(alt_text.encode()).hexdigest()[:16]}",  # Streamlit rejects a key that contains "__"
        data={
            "figure": figure_json,
            "revision": chart_preview.get_chart_preview().revision,
            "config": config,
            "alt_text": alt_text,
            "height": height,
        },
        height=height,
    )
