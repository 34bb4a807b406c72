"""The Sandbox page: simulate domains with known weights, and measure how well each method recovers them."""

import streamlit as st

from polydomain.methods import METHODS
from polydomain_pages.analyses import weight_recovery
from polydomain_pages.dashboard.panels import sandbox as sandbox_panels
from polydomain_pages.dashboard.session import state
from polydomain_pages.dashboard.widgets import bindings, elements
from polydomain_pages.figures import sandbox as sandbox_figures
from polydomain_pages.scenario.scenario import SANDBOX_LIMITS, SANDBOX_METHODS

scenario = state.get_scenario()

with st.sidebar:
    elements.render_caption(
        "Simulated data. Each site and period is a domain, whose target is a weighted sum of its features."
    )
    for name in SANDBOX_LIMITS:
        sandbox_panels.render_parameter_control(name)

recovery = weight_recovery.compute_weight_recovery(scenario.sandbox)
elements.render_headline(*recovery.verdict, "This is one draw of simulated data: change the sliders or the seed.")
left, right = st.columns(2, gap="medium")

with left:
    method_summaries = "".join(f"\n- **{METHODS[key].name}.** {METHODS[key].summary}" for key in SANDBOX_METHODS)
    elements.render_heading(
        "Distance from the truth",
        "The root mean square distance between a domain's fitted and true weights: the error that wrong weights add "
        f"to a prediction. Shorter is better. Each method is tuned on the rows alone.\n{method_summaries}",
    )
    sandbox_panels.render_weight_distances(recovery)
with right:
    elements.render_heading(
        "How much is shared",
        "Learned gives each group of Z's rows a *scale*, without seeing the sliders. *Shared* is common to all "
        "domains, *site* and *period* divide the factor variation, and *own* is each domain's alone. Both sets of "
        "bars are relative: their squares sum to 1. With so few sites and periods, part of their variation looks "
        "shared.",
    )
    elements.render_chart(
        sandbox_figures.plot_group_scales(recovery.scales, weight_recovery.VARIANCE_COMPONENTS),
        "The learned scales beside the true variations",
    )
    if not recovery.scales[0].any():
        elements.render_notes(["All true weights are zero, so there is nothing to share and the scales mean nothing."])

with st.container(horizontal=True, vertical_alignment="bottom"):
    elements.render_heading(
        "True and fitted weights",
        "One row per domain, named by site and period, and one column per feature, on one colour scale. Indigo "
        "raises the target and orange lowers it. Rows that look alike share their weights.",
    )
    bindings.bind_field("sandbox_method").segmented_control(
        "Method",
        SANDBOX_METHODS,
        format_func=lambda key: METHODS[key].name,
        required=True,
        label_visibility="collapsed",
    )
method_spec = METHODS[scenario.sandbox_method]
sandbox_panels.render_weight_comparison(recovery, method_spec.key)
elements.render_caption(
    f"{method_spec.name}: {method_spec.summary} Simulated data shows how methods behave, "
    "not how good they are on yours."
)
