"""The Two views page's sidebar: the dataset, its views, the split and the hyperparameters."""

import streamlit as st

from polydomain.multiview.methods import TwoViewMethodSpec
from polydomain_datasets.two_views import VIEW_SETS
from polydomain_pages.analyses.two_views.jobs import ViewPair
from polydomain_pages.dashboard.session import state
from polydomain_pages.dashboard.widgets import bindings, controls, elements
from polydomain_pages.page_table import PAGES
from polydomain_pages.scenario.page_options.two_views import COLUMN_GROUPS_KEY, HYPERPARAMETER_VALUES, LIMITS

_HYPERPARAMETER_HELP = {
    "dimensions": "The most axes that the shared space has. Later axes match the views less well.",
    "shrinkage": "At 0 the method trusts each view's covariance, and overfits wide views. At 1 it ignores how a "
    "view's columns vary together.",
    "coupling": "How strongly the views are pulled together. At 0 each is learned on its own.",
    "penalty": "At the left the classifiers follow their training rows closely. At the right they barely move.",
}


def _format_source_name(key: str) -> str:
    if key == COLUMN_GROUPS_KEY:
        return "Two groups of columns"
    return VIEW_SETS[key].title + ("" if VIEW_SETS[key].available() else " (download)")


def render_data_controls() -> None:
    """Render the selectors of the dataset and its two views."""
    if controls.is_control_visible("data"):
        bindings.bind_option("views", "dataset_key").selectbox(
            "Views from",
            [*VIEW_SETS, COLUMN_GROUPS_KEY],
            format_func=_format_source_name,
            help="A *view* is one way of describing the rows, such as a picture or its caption. Any dataset or upload "
            "has two once its columns are put in two groups.",
        )
    if state.get_scenario().views.dataset_key == COLUMN_GROUPS_KEY:
        _render_column_selectors()
    else:
        _render_view_selectors()


def _render_column_selectors() -> None:
    selector_container = st.container()
    with st.expander("Data and split", expanded=True):
        controls.render_sidebar(PAGES["two-views"])
    options = state.get_scenario().views
    columns = list(state.get_scenario().data_config.task.frame.columns)
    first_columns = [name for name in options.first_columns if name in columns]
    remaining_columns = [name for name in columns if name not in first_columns]
    second_columns = [name for name in options.second_columns if name in remaining_columns]
    with selector_container:
        bindings.bind_option("views", "first_columns", tuple(first_columns)).multiselect(
            "First view",
            columns,
            placeholder="All other features" if second_columns else "The first half",
            help="The target is in neither view. If it holds classes, they are what retrieval looks for.",
        )
    binding = bindings.bind_option("views", "second_columns", tuple(second_columns))
    with selector_container:
        binding.multiselect("Second view", remaining_columns, placeholder="All other features")


def _render_view_selectors() -> None:
    options = state.get_scenario().views
    view_set = VIEW_SETS[options.dataset_key]
    first_view, second_view = ViewPair.from_scenario(state.get_scenario()).names
    elements.render_caption(view_set.description)
    bindings.bind_option("views", "first_view", first_view).selectbox("First view", list(view_set.views))
    elements.render_caption(view_set.views[first_view])
    remaining_views = [name for name in view_set.views if name != first_view]
    bindings.bind_option("views", "second_view", second_view).selectbox("Second view", remaining_views)
    elements.render_caption(view_set.views[second_view])
    if not (controls.is_control_visible("split") and controls.is_control_visible("share")):
        return
    with st.expander("Split and seed"):
        low, high = LIMITS["train_fraction"]
        bindings.bind_option("views", "train_fraction").select_slider(
            "Training share",
            sorted(
                {
                    *(fraction for fraction in controls.TRAIN_FRACTIONS if low <= fraction <= high),
                    options.train_fraction,
                }
            ),
            format_func=lambda value: f"{100 * value:g}%",
            help="The share of the rows to learn from; the rest are the test.",
        )
        bindings.bind_field("seed").number_input("Seed", 0, 10**6, help="Decides which rows train.")


def render_hyperparameter_controls(method_spec: TwoViewMethodSpec) -> None:
    """Render a slider for each hyperparameter of ``method_spec``."""
    if not controls.is_control_visible("model"):
        return
    with st.expander("Hyperparameters"):
        for name in method_spec.hyperparameter_names:
            bindings.bind_option("views", name).select_slider(
                name.capitalize(),
                HYPERPARAMETER_VALUES[name],
                help=f"{_HYPERPARAMETER_HELP[name]} *Auto* chooses on folds of the training rows.",
            )
