"""Panels of the Adapt page. Those with their own controls are fragments, and rerun independently."""

from dataclasses import replace

import streamlit as st

from polydomain.adaptation.methods import ADAPTATION, CLASSIFIERS
from polydomain_datasets.simulators.domain_shift_2d import PARAMETER_RANGES
from polydomain_pages.analyses.adaptation import projections
from polydomain_pages.analyses.adaptation.jobs import SOURCE_ONLY, AdaptationComparison
from polydomain_pages.analyses.adaptation.results import format_shift_diagnostics, get_method_name
from polydomain_pages.dashboard.session import state
from polydomain_pages.dashboard.widgets import bindings, controls, elements, error_boundary
from polydomain_pages.figures import adaptation
from polydomain_pages.scenario.page_options.adaptation import METHODS

METHOD_SUMMARIES = "\n".join(f"- **{spec.name}.** {spec.summary}" for spec in ADAPTATION.values())
_TARGET_LABEL_COUNTS = (0, 1, 2, 3, 5, 10, 20, 50)
_SOURCE_LABEL_COUNTS = (3, 8, 20, 50, 100, 500)
_SHIFT_SLIDERS = {
    "imbalance": (
        "Class imbalance",
        0.05,
        "The share of class A that the target lacks. At 0 both classes are equally common. Try Class prior.",
    ),
    "covariate": (
        "Covariate shift",
        0.1,
        "How far the target moves along the curved border, which itself stays put. At 0 it lies on the source. "
        "Try KMM.",
    ),
    "rotation": (
        "Rotation (degrees)",
        5.0,
        "How far the target is turned, classes and all. At 90 the source's line says nothing. Try Subspace alignment.",
    ),
}


def render_domain_controls(comparison: AdaptationComparison) -> None:
    """Render the selectors of the source domain, the target domain and the number of target labels."""
    options = comparison.options
    source_column, target_column, labels_column, popover_column = st.columns(
        [3, 3, 3, 1.4], gap="medium", vertical_alignment="bottom"
    )
    with source_column:
        bindings.bind_option("adapt", "source", comparison.source_name).selectbox(
            "Source", list(comparison.source_groups), help="The domain that has labels to spare."
        )
    with target_column:
        bindings.bind_option("adapt", "target", comparison.target_name).selectbox(
            "Target", list(comparison.target_groups), help="The domain to be predicted, with few labels or none."
        )
    with labels_column:
        bindings.bind_option("adapt", "target_labels_per_class").select_slider(
            "Target labels per class",
            sorted({*_TARGET_LABEL_COUNTS, options.target_labels_per_class}),
            help="At 0 only methods that need no label take part. With many, the source hardly matters any more.",
        )
    with popover_column.popover("More", width="stretch"):
        _render_advanced_options(comparison)


def _render_advanced_options(comparison: AdaptationComparison) -> None:
    bindings.bind_option("adapt", "source_labels_per_class").select_slider(
        "Source labels per class",
        [*sorted({*_SOURCE_LABEL_COUNTS, comparison.options.source_labels_per_class} - {0}), 0],
        format_func=lambda count: str(count or "all"),
        help="The survey uses 8 or 20. The source's other rows count as unlabelled.",
    )
    if controls.is_control_visible("contest"):
        bindings.bind_field("repeats").slider("Draws", 2, 20, help="Each labels other rows, the same for all methods.")
    if controls.is_control_visible("model"):
        _render_model_options()


def _render_model_options() -> None:
    bindings.bind_option("adapt", "standardise_per_domain").toggle(
        "Standardise each domain by its own rows",
        help="This is adaptation in itself, and often most of it. Every method gets it, doing nothing too.",
    )
    bindings.bind_option("adapt", "classifier").radio(
        "Classifier",
        CLASSIFIERS,
        format_func={"linear": "Logistic regression", "1-nn": "Nearest neighbour"}.__getitem__,
        horizontal=True,
        help="What the baselines and the methods that move the rows end in. The others bring their own.",
    )
    bindings.bind_option("adapt", "methods").multiselect(
        "Methods", METHODS, format_func=get_method_name, placeholder="All that apply", help=METHOD_SUMMARIES
    )


def render_shift_diagnostics(comparison: AdaptationComparison) -> None:
    """Render the class balance, domain separability, MMD and largest mean shifts between source and target."""
    diagnostics = comparison.diagnose_shift()
    elements.render_heading(
        "How far apart are they?",
        "Left: how common each class is. This reads the target's hidden labels, so no method is shown it. Middle: "
        "two measures of the difference in the features. Right: the features whose means differ most.",
    )
    elements.render_sentence(format_shift_diagnostics(diagnostics, comparison))
    left, middle, right = st.columns([5, 3, 5], gap="medium")
    with left:
        elements.render_chart(
            adaptation.plot_class_balance(diagnostics), "Each class's share of the source and of the target"
        )
    middle.metric(
        "Told apart",
        f"{diagnostics.separability:.0%}",
        help="How often a linear classifier names the domain of a row that it has not seen. 50% is chance.",
    )
    middle.metric(
        f"MMD (p = {diagnostics.p_value:.3f})",
        f"{diagnostics.mmd:.2f}",
        help="Maximum mean discrepancy: the distance between the domains' means in a Gaussian kernel's space, 0 if "
        "they are alike. p is how often shuffling the rows between them gives as much; 0.005 is the least possible.",
    )
    with right:
        elements.render_chart(adaptation.plot_mean_shifts(diagnostics), "The features that differ most")


@st.fragment
def render_method_effect(comparison: AdaptationComparison) -> None:
    """Render the rows on two principal axes, before and after the selected method is applied."""
    with error_boundary.enter_page_context():
        method_keys = [key for key in comparison.applicable_methods if key in ADAPTATION and key != SOURCE_ONLY]
        method_key = next(key for key in (state.get_scenario().adapt.inspected_method, "coral") if key in method_keys)
        with st.container(horizontal=True, vertical_alignment="bottom"):
            elements.render_heading(
                "What a method does",
                "A few hundred rows of the first draw, on their two principal axes. A *weight* is how much a source "
                "row counts, drawn as its area. Uneven weights count as fewer rows: the *effective sample size*.",
            )
            if controls.is_control_visible("model"):
                binding = bindings.bind_option("adapt", "inspected_method", method_key)
                binding.selectbox(
                    "Look at", method_keys, format_func=get_method_name, label_visibility="collapsed", width=240
                )
        effect = projections.compute_adaptation_effect(
            comparison.data_config,
            comparison.sampling_config,
            comparison.seed,
            comparison.build_adaptation_config(method_key),
        )
        elements.render_sentence(effect.description)
        charts = {
            "Before": adaptation.plot_projection(effect.before),
            "After": adaptation.plot_adaptation_effect(effect),
        }
        if effect.weights is not None:
            charts["Weights"] = adaptation.plot_source_weights(effect.weights)
        for column, (title, chart) in zip(st.columns(len(charts), gap="medium"), charts.items(), strict=True):
            with column:
                elements.render_sentence(title, strong=True)
                elements.render_chart(chart, f"{title}: the method's effect on the rows")
        elements.render_caption(
            f"{get_method_name(method_key)}: {ADAPTATION[method_key].summary} {ADAPTATION[method_key].citation}."
        )


@st.fragment
def render_geodesic(comparison: AdaptationComparison) -> None:
    """Render both domains in the 2-D subspace at position t in [0, 1] on the source-to-target geodesic."""
    with error_boundary.enter_page_context():
        sampling_config = replace(comparison.sampling_config, labelled_per_class=0)
        projection = projections.compute_geodesic_projection(comparison.data_config, sampling_config, comparison.seed)
        if not projection:
            return
        elements.render_heading(
            "From the source's view to the target's",
            "Each domain has a plane that shows most of its variance. The *geodesic* is the shortest turn from one "
            "plane to the other. SGF describes each row at ten stops on the way, and GFK at all of them; both use "
            "more dimensions than the two drawn here.",
        )
        t = bindings.bind_option("adapt", "geodesic_position").slider(
            "Along the geodesic", 0.0, 1.0, step=0.05, help="0 is the source's plane, and 1 the target's."
        )
        left, right = st.columns(2, gap="medium")
        with left:
            elements.render_chart(
                adaptation.plot_geodesic_projection(projection, t), "Both domains in one plane along the geodesic"
            )
        with right:
            elements.render_chart(
                adaptation.plot_explained_variance(projection, t), "The variance that each plane shows"
            )


def render_shift_slider(name: str) -> None:
    """Render the slider for the toy shift's parameter ``name``, a key of ``_SHIFT_SLIDERS``."""
    title, step, help_text = _SHIFT_SLIDERS[name]
    bindings.bind_option("adapt", name).slider(title, *PARAMETER_RANGES[name], step=step, format="%g", help=help_text)


@st.fragment
def render_toy_simulation() -> None:
    """Render the decision boundaries on simulated 2-D data, with and without adaptation."""
    with error_boundary.enter_page_context():
        scenario = state.get_scenario()
        method_key = scenario.adapt.toy_method
        toy_result = projections.fit_toy_shift(scenario.adapt.build_toy_shift(scenario.seed), method_key)
        elements.render_heading(
            "Watch the boundary move",
            "Pale squares are the source and solid dots the target. Each line is where a model changes its answer "
            "from A to B. A square's area is its weight, for methods that give weights.",
        )
        accuracies = toy_result.accuracies
        method_clause = (
            f"{get_method_name(method_key)} gets {accuracies[method_key]:.0%} of the target right, and doing nothing"
        )
        elements.render_sentence(
            f"{'Doing nothing gets' if method_key == SOURCE_ONLY else method_clause} {accuracies[SOURCE_ONLY]:.0%}."
        )
        left, right = st.columns([2, 5], gap="medium")
        with left:
            if controls.is_control_visible("model"):
                bindings.bind_option("adapt", "toy_method").selectbox(
                    "Method", list(ADAPTATION), format_func=get_method_name, help=METHOD_SUMMARIES
                )
            for name in _SHIFT_SLIDERS:
                render_shift_slider(name)
            elements.render_caption(
                f"Simulated data, with {projections.TOY_LABELS_PER_CLASS} target labels per class for the methods "
                "that use them. It shows how methods behave, not how good they are on yours."
            )
        with right:
            elements.render_chart(
                adaptation.plot_decision_boundaries(toy_result), "The boundary with and without adaptation"
            )
