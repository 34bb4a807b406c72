"""The Network page's player: a training run on a simulated 2-D problem, played back in the browser."""

from typing import Any

import streamlit as st

from polydomain.domains import label
from polydomain_datasets.simulators.boundaries_2d import BOUNDARY_PROBLEMS
from polydomain_pages.analyses.network.training_history import (
    STEP_COUNT,
    TEST_ROWS,
    TRAIN_ROWS,
    TrainingHistory,
    compute_training_history,
    format_percent,
)
from polydomain_pages.dashboard.panels.network.diagram import format_hidden_layers
from polydomain_pages.dashboard.session import state
from polydomain_pages.dashboard.widgets import bindings, components, controls, elements
from polydomain_pages.scenario.page_options.network import LAYERS, PLANE_ENCODINGS, PLANE_LAYERS
from polydomain_pages.scenario.scenario import Scenario
from polydomain_pages.text import model_descriptions


def render_controls(scenario: Scenario) -> None:
    """Render the selectors of the problem, hidden layers, encoding and held-out domain."""
    domains = BOUNDARY_PROBLEMS[scenario.network.plane].domains
    bindings.bind_option("network", "plane").selectbox(
        "Problem", list(BOUNDARY_PROBLEMS), format_func=lambda key: BOUNDARY_PROBLEMS[key].name, width=120
    )
    if controls.is_control_visible("model"):
        bindings.bind_option("network", "plane_layers").selectbox(
            "Hidden layers",
            PLANE_LAYERS,
            format_func=format_hidden_layers,
            help="ReLU units on the example's side. Without them every boundary is straight.",
            width=145,
        )
        bindings.bind_option("network", "plane_z").selectbox(
            "Descriptor",
            PLANE_ENCODINGS,
            format_func=model_descriptions.format_encoding_name,
            help="*Distributed* has a row for each level of each factor; *one-hot* has one for each trained domain.",
            width=220,
        )
    bindings.bind_option("network", "held_out_index").selectbox(
        "Held out",
        range(len(domains)),
        format_func=lambda domain_index: label(domains[domain_index]),
        help="Training sees no point of this domain. You can also click a panel.",
        width=165,
    )


def _explain_held_out_model(history: TrainingHistory) -> str:
    """Describe the held-out descriptor as a combination of trained ones, or say that it is undetermined."""
    domains = history.plane.domains
    first_level, second_level = domains[history.held_out_index]
    if not history.is_held_out_determined:
        fallback_text = (
            "only the shared part" if history.encoding(domains)[:, history.held_out_index].any() else "no model at all"
        )
        return f"Under this Z the held-out domain has no trained row of its own, so it gets {fallback_text}."
    opposite_domain = next(domain for domain in domains if domain[0] != first_level and domain[1] != second_level)
    same_first_level = label((first_level, opposite_domain[1]))
    same_second_level = label((opposite_domain[0], second_level))
    return (
        f"The held-out z is ({same_first_level}) + ({same_second_level}) − ({label(opposite_domain)}), "
        "so its model is the same sum of theirs."
    )


def render_network(scenario: Scenario, headline_container: Any) -> None:
    """Train the network and render its player, with the headline in ``headline_container``."""
    options = scenario.network
    with headline_container, st.spinner("Training…"):
        history = compute_training_history(
            options.plane, options.plane_z, LAYERS[options.plane_layers], options.held_out_index, scenario.seed
        )
    seen_error, zero_shot_error, direct_error = (format_percent(values[-1]) for values in history.error_curves.values())
    headline = (
        f"Trained without {label(history.plane.domains[history.held_out_index])}, the network gets {zero_shot_error} "
        f"of its points wrong. Direct gets {direct_error} wrong."
    )
    with headline_container:
        elements.render_headline(headline, history.plane.description, _explain_held_out_model(history))

    def set_held_out_domain(action: components.Action) -> None:
        state.get_session().update_scenario(
            lambda previous: previous.with_option("network", "held_out_index", action["held_out"])
        )

    components.mount_component("player", "network player", history.to_player_data(), set_held_out_domain)
    elements.render_caption(
        f"Simulated data, whichever dataset the sidebar names. A two-sided network takes {STEP_COUNT} steps of Adam on "
        f"{TRAIN_ROWS} points of each other domain, and ends {seen_error} wrong there. Errors are measured on "
        f"{TEST_ROWS} fresh points a domain. Direct is the same network with one z for all domains."
    )
    elements.render_sentence(
        "Try a one-hot descriptor, which has nothing to build a new domain from. Try Discs without and with hidden "
        "layers. Then try Twist, where the factors do not add up."
    )
