"""The panel of pins: saved recipes that are scored on the current split."""

from dataclasses import replace

import streamlit as st

from polydomain.inspection import find_equivalent_method
from polydomain.models.tensor import TensorModel
from polydomain_pages.analyses import job_plans
from polydomain_pages.dashboard.session import state
from polydomain_pages.dashboard.widgets import elements
from polydomain_pages.execution.fit_job import FitJob
from polydomain_pages.figures import scores
from polydomain_pages.scenario.scenario import MAX_PINS, Pin, Scenario


def _add_pin(default_name: str) -> None:
    name = state.read_session_state()["pin name"].strip() or default_name
    state.get_session().update_scenario(
        lambda previous: replace(previous, pins=(*previous.pins, Pin(name, previous.recipe))[:MAX_PINS])
    )
    st.session_state["pin name"] = ""


def render_pins(scenario: Scenario, model: TensorModel) -> None:
    """Render the controls that add, load and remove pins, and a chart of their scores."""
    elements.render_heading(
        "Pinned scenarios",
        "A pin keeps Z, the method and its hyperparameters. Pins are refitted on whichever split is chosen, here "
        "and on Compare.",
    )
    method = find_equivalent_method(model)
    name = method.name if method else "Edited Z"
    with st.container(horizontal=True):
        st.text_input(
            "Name of the pin", key="pin name", placeholder="Name (optional)", max_chars=40, label_visibility="collapsed"
        )
        is_full = len(scenario.pins) >= MAX_PINS
        st.button(
            "Pin this model",
            on_click=_add_pin,
            args=(name,),
            disabled=is_full,
            help=f"Up to {MAX_PINS} pins." if is_full else None,
        )
    if not scenario.pins:
        elements.render_caption("Pin a model before you change it, to see both on the same rows.")
        return

    pinned_recipes = job_plans.get_pinned_recipes(scenario)
    means = {
        name: FitJob.from_scenario(scenario, recipe).compute_outcome().score.mean
        for name, recipe in {job_plans.USER_MODEL_NAME: scenario.recipe, **pinned_recipes}.items()
    }
    elements.render_chart(
        scores.plot_score_bars(means, scenario.data_config.metric, scenario.data_config.unit),
        "The scores of the pinned scenarios",
    )
    with st.container(horizontal=True):
        names = list(pinned_recipes)
        pin_index = st.selectbox("Pin", range(len(names)), format_func=names.__getitem__, label_visibility="collapsed")
        update_scenario = state.get_session().update_scenario
        st.button(
            "Load",
            on_click=update_scenario,
            args=(lambda previous: replace(previous, recipe=scenario.pins[pin_index].recipe),),
        )
        st.button("Remove", on_click=update_scenario, args=(lambda previous: previous.remove_pin(pin_index),))
