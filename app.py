"""Start the dashboard with ``streamlit run app.py``."""

import streamlit as st

from polydomain_pages import ENTRY

app = st.App(ENTRY)
