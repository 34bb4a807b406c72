"""Register the controls and figures that lesson files can name. They reuse the other pages' widgets."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial

import streamlit as st

from polydomain.descriptors.matrix import Matrix
from polydomain.domains import Domain, find_levels, label
from polydomain.errors import InputError
from polydomain.evaluation.zero_shot import DIRECT
from polydomain.inspection import compute_level_profiles, compute_weight_structure
from polydomain.models.tensor import TensorModel
from polydomain_pages.analyses import recognition as recognition_analysis
from polydomain_pages.analyses import weight_recovery
from polydomain_pages.dashboard.lessons.template_context import (
    build_fit_job,
    compute_scenario_recognition,
    fit_scenario_toy_shift,
)
from polydomain_pages.dashboard.panels import adaptation as adaptation_panels
from polydomain_pages.dashboard.panels import matrix_editor, sandbox, weights, zero_shot
from polydomain_pages.dashboard.panels import recognition as recognition_panels
from polydomain_pages.dashboard.widgets import controls, elements
from polydomain_pages.figures import adaptation as adaptation_figures
from polydomain_pages.figures import features, matrices, scores
from polydomain_pages.figures.style import INDIGO, ORANGE, TERM_COLOURS, get_marker
from polydomain_pages.scenario.scenario import Scenario
from polydomain_pages.text import methods

_COLOURS = (INDIGO, *TERM_COLOURS)


@dataclass(frozen=True)
class Control:
    """A widget that edits ``scenario_field``, one of ``scenario_overrides.LESSON_CONTROLLED_FIELDS``."""

    scenario_field: str
    render: Callable[[Scenario], None]
    is_full_width: bool = False
    """Whether it is rendered in a row of its own."""


def _render_hyperparameter_control(name: str, scenario: Scenario) -> None:
    model = build_fit_job(scenario).train_model()
    if name in model.method.hyperparameters:
        controls.render_hyperparameter_sliders(name, model)


def _build_slider_control(scenario_field: str, render_slider: Callable[[str], None], field_name: str) -> Control:
    return Control(scenario_field, lambda _: render_slider(field_name))


# The keys of CONTROLS and FIGURES are stored in lesson files, so they must never change.
CONTROLS = {
    "share": Control("train_fraction", lambda _: controls.render_train_fraction_slider()),
    "zero-shot-share": Control(
        "zero_shot_train_fraction", lambda _: controls.render_train_fraction_slider(zero_shot=True)
    ),
    "z": Control("recipe", lambda _: matrix_editor.render_descriptor_editor(in_lesson=True), is_full_width=True),
    "penalty": Control("recipe", partial(_render_hyperparameter_control, "penalty")),
    "sharing": Control("recipe", partial(_render_hyperparameter_control, "sharing")),
    "rank": Control("recipe", partial(_render_hyperparameter_control, "rank")),
    "hold": Control(
        "held_out",
        lambda scenario: zero_shot.render_domain_picker(scenario.data_config.task, scenario.held_out or ()),
        is_full_width=True,
    ),
    "unseen": Control(
        "unseen_classes",
        lambda scenario: recognition_panels.render_class_picker(
            scenario.class_z, recognition_analysis.get_held_out_classes(scenario)
        ),
        is_full_width=True,
    ),
    "attributes": Control("attributes", lambda _: matrix_editor.render_attribute_editor(), is_full_width=True),
    "sandbox-shared": _build_slider_control("sandbox", sandbox.render_parameter_control, "shared"),
    "sandbox-factor": _build_slider_control("sandbox", sandbox.render_parameter_control, "factor"),
    "sandbox-own": _build_slider_control("sandbox", sandbox.render_parameter_control, "own"),
    "sandbox-noise": _build_slider_control("sandbox", sandbox.render_parameter_control, "noise"),
    "sandbox-rows": _build_slider_control("sandbox", sandbox.render_parameter_control, "rows"),
    "sandbox-seed": _build_slider_control("sandbox", sandbox.render_parameter_control, "seed"),
    "adapt-imbalance": _build_slider_control("adapt", adaptation_panels.render_shift_slider, "imbalance"),
    "adapt-covariate": _build_slider_control("adapt", adaptation_panels.render_shift_slider, "covariate"),
    "adapt-rotation": _build_slider_control("adapt", adaptation_panels.render_shift_slider, "rotation"),
}


@dataclass(frozen=True)
class FigureInputs:
    """The scenarios that a figure displays."""

    scenario: Scenario
    compared_scenarios: Mapping[str, Scenario]
    """The scenarios that the step compares, by name."""

    def train_model(self) -> TensorModel:
        """Return the model fitted for ``scenario``, from the cache if possible."""
        return build_fit_job(self.scenario).train_model()


def _render_scores(inputs: FigureInputs) -> None:
    data_config = inputs.scenario.data_config
    means = {
        name: build_fit_job(scenario).compute_outcome().score.mean
        for name, scenario in inputs.compared_scenarios.items()
    }
    elements.render_chart(
        scores.plot_score_bars(means, data_config.metric, data_config.unit), "The error of each model on test rows"
    )


def _render_domain_scores(inputs: FigureInputs) -> None:
    data_config = inputs.scenario.data_config
    domain_scores = {
        name: build_fit_job(scenario).compute_outcome().score.per_domain
        for name, scenario in inputs.compared_scenarios.items()
    }
    elements.render_chart(
        scores.plot_domain_scores(domain_scores, data_config.metric, data_config.unit),
        "The error of each model in each domain",
    )


def _render_parameter_counts(inputs: FigureInputs) -> None:
    counts = {
        name: compute_weight_structure(build_fit_job(scenario).train_model()).parameter_count
        for name, scenario in inputs.compared_scenarios.items()
    }
    chart = scores.plot_level_means(counts, "Numbers to learn", "{:,.0f}".format, percent=False)
    chart.update_traces(marker_color=[get_marker(name)["color"] for name in counts])
    elements.render_chart(chart, "The number of parameters of each model")


def _render_profiles(inputs: FigureInputs) -> None:
    data_config = inputs.scenario.data_config
    task = data_config.task
    column = data_config.dataset.profile_column
    if not (column and data_config.unit):
        raise InputError("The figure “profiles” needs a quantity along an ordered feature, such as rentals by hour.")
    levels = find_levels(task.frame[column])[1]
    codes, domains = task.domains
    means = compute_level_profiles(task, column, levels, [codes == code for code in range(len(domains))], task.y)

    def get_line_style(domain: Domain) -> dict[str, str]:
        is_dotted = len(domain) > 1 and task.levels[-1].index(domain[-1]) % 2
        return {
            "color": _COLOURS[task.levels[0].index(domain[0]) % len(_COLOURS)],
            "dash": "dot" if is_dotted else "solid",
        }

    curves = {label(domain): (mean, get_line_style(domain)) for domain, mean in zip(domains, means, strict=True)}
    chart = features.plot_profiles(curves, levels, column, f"mean {data_config.unit}")
    elements.render_chart(chart.update_layout(height=420, margin_t=100), "The mean of the target in each domain")


def _render_matrix(Z: Matrix, highlighted_domains: Collection[Domain], alt_text: str) -> None:
    chart = matrices.plot_heat_map(Z.to_frame(), cell_format="~g").update_traces(showscale=False)
    for index in (index for index, domain in enumerate(Z.domains) if domain in highlighted_domains):
        chart.add_shape(
            type="rect", x0=index - 0.5, x1=index + 0.5, y0=0, y1=1, yref="paper", line_color=ORANGE, line_width=3
        )
    elements.render_chart(chart, alt_text)


def _render_attributes(inputs: FigureInputs) -> None:
    _render_matrix(
        inputs.scenario.class_z,
        [(name,) for name in recognition_analysis.get_held_out_classes(inputs.scenario)],
        "The attribute matrix",
    )


def _render_similarity(inputs: FigureInputs) -> None:
    weights.render_domain_similarity(inputs.train_model())
    elements.render_caption(
        "How much two columns of Z overlap: at 0 the domains learn apart, and at 1 they get the same model."
    )


def _render_weights(inputs: FigureInputs) -> None:
    weights.render_domain_weights(inputs.scenario.data_config, inputs.train_model())
    elements.render_caption(
        "Each row is one domain's model. Indigo weights raise the prediction, and orange ones lower it."
    )


def _render_weight_decomposition(inputs: FigureInputs) -> None:
    fit_job = build_fit_job(inputs.scenario)
    zero_shot.render_contributions(
        fit_job.data_config, fit_job.train_model(), (fit_job.held_out or fit_job.train_model().domains)[0]
    )


def _render_zero_shot_predictions(inputs: FigureInputs) -> None:
    fit_job = build_fit_job(replace(inputs.scenario, held_out=inputs.scenario.held_out or ()))
    zero_shot.render_predictions_against_truth(
        fit_job.data_config,
        fit_job.train_model(),
        fit_job.held_out[0],
        fit_job.compute_outcome(),
        replace(fit_job, recipe=DIRECT).compute_outcome(),
    )


def _render_sandbox_weights(inputs: FigureInputs) -> None:
    sandbox.render_weight_comparison(
        weight_recovery.compute_weight_recovery(inputs.scenario.sandbox), inputs.scenario.sandbox_method
    )


def _render_toy_shift(inputs: FigureInputs) -> None:
    chart = adaptation_figures.plot_decision_boundaries(fit_scenario_toy_shift(inputs.scenario))
    elements.render_chart(chart.update_layout(height=370), "The boundary with and without adaptation")


FIGURES: dict[str, Callable[[FigureInputs], object]] = {
    "scores": _render_scores,
    "domains": _render_domain_scores,
    "parameters": _render_parameter_counts,
    "profiles": _render_profiles,
    "z": lambda inputs: _render_matrix(inputs.scenario.z, inputs.scenario.held_out or (), "The descriptor matrix"),
    "similarity": _render_similarity,
    "weights": _render_weights,
    "equation": lambda inputs: st.latex(methods.format_equation(inputs.train_model(), inputs.scenario.recipe.plain)),
    "addition": _render_weight_decomposition,
    "truth": _render_zero_shot_predictions,
    "distances": lambda inputs: sandbox.render_weight_distances(
        weight_recovery.compute_weight_recovery(inputs.scenario.sandbox)
    ),
    "true-weights": _render_sandbox_weights,
    "plane": _render_toy_shift,
    "attributes": _render_attributes,
    "portraits": lambda inputs: recognition_panels.render_class_prototypes(
        inputs.scenario.data_config.recognition_config, compute_scenario_recognition(inputs.scenario)
    ),
    "pairs": lambda inputs: recognition_panels.render_pair_accuracies(
        recognition_analysis.compute_pair_table(recognition_analysis.RecognitionProblem.from_scenario(inputs.scenario))
    ),
}
_SIMULATED_WIDGETS = {
    "distances",
    "true-weights",
    "plane",
    *(name for name in CONTROLS if name.startswith(("sandbox", "adapt"))),
}


def format_provenance(scenario: Scenario, widget_names: Collection[str]) -> str:
    """Return a caption that names the data behind the controls and figures in ``widget_names``."""
    if _SIMULATED_WIDGETS.intersection(widget_names):
        return "Simulated data, one draw. It shows how methods behave, not how good they are on yours."
    dataset = scenario.data_config.dataset
    return f"{dataset.provenance}, one split. Scores are on test rows. {dataset.attribution}"
