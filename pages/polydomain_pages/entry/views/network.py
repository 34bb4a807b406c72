"""The Network page: a diagram of the model's activations, or the playback of a small network's training."""

import streamlit as st

from polydomain_pages.dashboard.panels.network import diagram, training
from polydomain_pages.dashboard.session import state
from polydomain_pages.dashboard.widgets import bindings
from polydomain_pages.scenario.page_options.network import VIEWS

scenario = state.get_scenario()
panel = diagram if scenario.network.view == "follow" else training
headline_container = st.container(key="steady")
with st.container(horizontal=True, vertical_alignment="bottom"):
    bindings.bind_option("network", "view").segmented_control(
        "View", list(VIEWS), format_func=VIEWS.__getitem__, required=True, label_visibility="collapsed"
    )
    panel.render_controls(scenario)
panel.render_network(scenario, headline_container)
