"""The application that the ``polydomain`` command serves. A checkout's ``app.py`` is its equivalent."""

import streamlit as st

from polydomain_pages import ENTRY
from polydomain_pages.dashboard.widgets.routes import create_routes

app = st.App(ENTRY, routes=create_routes())
