"""The dashboard, with a route that counts the live data frames that have a given column."""

import gc

import streamlit as st
from starlette.responses import PlainTextResponse
from starlette.routing import Route

from polydomain_pages import ENTRY
from polydomain_pages.dashboard.widgets.routes import create_routes


def count_frames(request):
    from pandas import DataFrame

    frames = [candidate for candidate in gc.get_objects() if type(candidate) is DataFrame]
    return PlainTextResponse(str(sum(request.path_params["column"] in frame.columns for frame in frames)))


app = st.App(ENTRY, routes=[*create_routes(), Route("/frames/{column}", count_frames)])
