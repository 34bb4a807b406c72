"""The Network page's diagram: the scenario's model as a network, with the activations of one test row."""

from dataclasses import replace
from typing import Any

import numpy as np
import streamlit as st

from polydomain.descriptors.matrix import Matrix
from polydomain.domains import label
from polydomain.formatting import format_number
from polydomain.methods import METHODS, Recipe
from polydomain.models.tensor import TensorModel
from polydomain_pages.analyses.network.activations import TUCKER_EQUIVALENTS, NetworkActivations
from polydomain_pages.dashboard.session import state
from polydomain_pages.dashboard.widgets import bindings, components, controls, elements
from polydomain_pages.execution.fit_job import FitJob
from polydomain_pages.figures import scores
from polydomain_pages.figures.features import to_greyscale_image
from polydomain_pages.scenario.data_config import DataConfig
from polydomain_pages.scenario.page_options.network import LAYERS, MAX_EXAMPLE_NUMBER
from polydomain_pages.scenario.scenario import Scenario
from polydomain_pages.text import headlines, protocols

_NETWORKS = {
    "tucker": ("tucker", "Tucker"),
    "cp": ("cp", "CP"),
    "tt": ("tt", "TT"),
    "matrix": ("parametrised", "Two-sided"),
    "dense": ("sdl", "Not factorised"),
}
"""For each factorisation, the method that a click on its row fits, and the row's name."""


def format_hidden_layers(key: str) -> str:
    """Return the label of ``LAYERS[key]``, such as "32 + 32 units"."""
    return f"{' + '.join(map(str, LAYERS[key]))} units" if LAYERS[key] else "None"


def _with_method(scenario: Scenario, key: str) -> Scenario:
    """Return ``scenario`` with the method ``key``. An edited Z is kept, as this page could not restore it."""
    Z = scenario.recipe.descriptor
    return replace(scenario, recipe=Recipe(key, Z if isinstance(Z, Matrix) else None))


def render_controls(scenario: Scenario) -> None:
    """Render the selectors of the method, hidden layers, example and domain."""
    options = scenario.network
    domain_labels = [label(domain) for domain in scenario.data_config.task.grid]
    if controls.is_control_visible("model"):
        binding = bindings.bind_scenario("network method", scenario.recipe.method, _with_method)
        binding.selectbox("Method", list(METHODS), format_func=lambda key: METHODS[key].name, width=160)
    bindings.bind_option("network", "layers").selectbox(
        "Hidden layers",
        list(LAYERS),
        format_func=format_hidden_layers,
        help="ReLU layers on the example's side, trained together with the rest. Only this page uses them.",
        width=145,
    )
    bindings.bind_option("network", "example").number_input(
        "Example", 1, MAX_EXAMPLE_NUMBER, help="One of the test rows, which training never saw.", width=130
    )
    bindings.bind_option("network", "domain", options.domain if options.domain in domain_labels else "").selectbox(
        "Domain",
        list(dict.fromkeys(["", *domain_labels])),
        format_func=lambda name: name or "The example's own",
        help="Whose descriptor z is fed in. Change it and the example's side stays as it is.",
        width=215,
    )


def _format_target_value(data_config: DataConfig, value: Any) -> str:
    if not data_config.unit:
        return f"“{value}”"
    return format_number(value, 4)


def render_network(scenario: Scenario, headline_container: Any) -> None:
    """Render the diagram, architecture table and scores, with the headline in ``headline_container``."""
    data_config, options = scenario.data_config, scenario.network
    linear_job = FitJob.from_scenario(scenario)
    fit_job = FitJob.from_scenario(scenario, replace(scenario.recipe, hidden=LAYERS[options.layers]))
    with headline_container, st.spinner("Training…"):
        model = fit_job.train_model()
        test = fit_job.compute_outcome().trial.test
    row_index = np.random.default_rng(0).permutation(len(test.y))[(options.example - 1) % len(test.y)]
    row = test.frame.iloc[[row_index]]
    domain_codes, test_domains = test.domains
    example_domain = test_domains[domain_codes[row_index]]
    domain = next(
        (candidate for candidate in data_config.task.grid if label(candidate) == options.domain), example_domain
    )
    activations = NetworkActivations(model, row, domain)
    predicted = _format_target_value(data_config, activations.prediction)
    truth = _format_target_value(data_config, test.y[row_index])
    headline = f"With the z of {label(domain)}, the network predicts {f'{predicted} {data_config.unit}'.strip()}."
    truth_sentence = (
        f"The true answer is {truth}."
        if domain == example_domain
        else f"The example is from {label(example_domain)}, with {truth}."
    )
    with headline_container:
        elements.render_headline(headline, truth_sentence, _format_test_score(linear_job, fit_job))
    elements.render_notes(filter(None, [model.get_prediction_warning([domain])]))
    image = to_greyscale_image(data_config.dataset, model.features, row)
    annotations = {"label": headline, "prediction": predicted, "unit": data_config.unit, "image": image}
    components.mount_component("diagram", "network diagram", activations.build_diagram() | annotations, lambda _: None)

    left, right = st.columns([11, 9], gap="medium")
    with left:
        _render_architecture_table(model)
    with right:
        _render_hidden_layer_scores(linear_job, fit_job)
        if controls.is_control_visible("model") and not model.layers:
            controls.render_hyperparameter_controls(model)
    elements.render_caption(
        f"{data_config.dataset.provenance}. {protocols.format_fit_protocol(scenario, fit_job.compute_outcome().trial)}"
    )


def _format_test_score(linear_job: FitJob, fit_job: FitJob) -> str:
    data_config = fit_job.data_config
    score = fit_job.compute_outcome().score.mean
    if not fit_job.train_model().layers:
        return f"On the test rows it {headlines.format_error(score, data_config.metric, data_config.unit)}."
    baseline_scores = {"without them": linear_job.compute_outcome().score.mean}
    return headlines.format_headline(
        score, baseline_scores, data_config.metric, data_config.unit, "With hidden layers it"
    )


def _render_architecture_table(model: TensorModel) -> None:
    elements.render_heading(
        "One network, with parts held constant",
        "Table 3 of the paper: each design is the Tucker network with some of its four parts fixed. An identity core "
        "keeps only the products $u_k v_k$, which is the Hadamard layer. The last row is our addition.",
    )
    rows = [
        {
            "id": factorisation,
            "name": name,
            "cells": [f"= {part}" if part.islower() else "learned" for part in TUCKER_EQUIVALENTS[factorisation]],
        }
        for factorisation, (_, name) in _NETWORKS.items()
    ]
    part_columns = [("x to u", "U_D"), ("z to v", "U_B"), ("Core S", "S"), ("To the scores", "U_C")]
    table = {"mode": "rows", "label": "The networks", "selected": [model.method.factorisation], "rows": rows}

    def select_architecture(action: components.Action) -> None:
        if controls.is_control_visible("model"):
            state.get_session().update_scenario(
                lambda previous: _with_method(previous, _NETWORKS[action["selected"][0]][0])
            )

    components.mount_component(
        "picker", "networks", table | {"columns": [("Network", ""), *part_columns]}, select_architecture
    )
    elements.render_caption(
        "A part that is not learned is a constant, drawn dashed above. Click a row to fit that network."
    )


def _render_hidden_layer_scores(linear_job: FitJob, fit_job: FitJob) -> None:
    if not fit_job.train_model().layers:
        elements.render_heading(
            "The model's hyperparameters", "They are those of the Methods page, and hold on every page."
        )
        return
    elements.render_heading(
        "Do the hidden layers help?",
        "Both models are scored on the same test rows. Shorter is better. The penalty and the length of training "
        "are chosen on folds of the training rows.",
    )
    means = {"Linear": linear_job.compute_outcome().score.mean, "Hidden layers": fit_job.compute_outcome().score.mean}
    alt_text = "The test score without and with hidden layers: " + " and ".join(
        map(fit_job.data_config.metric.format_value, means.values())
    )
    elements.render_chart(scores.plot_score_bars(means, fit_job.data_config.metric, fit_job.data_config.unit), alt_text)
    hyperparameters = fit_job.train_model().settings
    elements.render_caption(
        f"Kept after {hyperparameters.steps} steps of Adam, "
        f"at a penalty of {format_number(hyperparameters.penalty, 2)}. "
        "This is one split, so a small gap may be luck: try another seed."
    )
