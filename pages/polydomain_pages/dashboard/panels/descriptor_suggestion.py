"""The "Suggest Z" panel: learn a descriptor from the training rows, and rank it against the standard encodings."""

from dataclasses import replace

import pandas as pd
import streamlit as st

from polydomain.descriptors.matrix import Matrix
from polydomain.methods import ENCODINGS, METHODS, Recipe
from polydomain_pages.dashboard.session import state
from polydomain_pages.dashboard.widgets import elements
from polydomain_pages.execution.fit_job import FitJob
from polydomain_pages.scenario.scenario import DEFAULT_RECIPE, MAX_Z_ROWS, Scenario
from polydomain_pages.text import model_descriptions

_LEARNED_RECIPE = Recipe("learned")


def _build_suggested_recipe(scenario: Scenario) -> Recipe:
    """Return a recipe whose Z has the learned scales, rounded to two decimals, without its all-zero rows."""
    model = FitJob.from_scenario(scenario, _LEARNED_RECIPE).train_model()
    grid = scenario.data_config.task.grid
    Z = model.describe_domains(grid)
    Z = (Z / (abs(Z).max() or 1)).round(2)
    row_indices = [row for row in range(len(Z)) if Z[row].any()][:MAX_Z_ROWS] or [0]
    return replace(
        DEFAULT_RECIPE, descriptor=Matrix.of([model.descriptor.rows[row] for row in row_indices], grid, Z[row_indices])
    )


def _apply_suggestion() -> None:
    session = state.get_session()
    session.update_scenario(lambda previous: replace(previous, recipe=_build_suggested_recipe(previous)))
    session.widget_state["suggested"] = FitJob.from_scenario(session.scenario)


def render_suggest_button() -> None:
    """Render the button that replaces Z with the suggestion."""
    st.button(
        "Suggest Z",
        type="primary",
        help="Let the training rows choose a scale for each group of Z's rows.",
        on_click=state.defer_action,
        args=("Learning the sharing…", _apply_suggestion),
    )


def format_suggestion_summary(scenario: Scenario) -> str:
    """Describe the learned group scales if ``scenario`` still uses the unedited suggestion, else return ""."""
    if state.get_session().widget_state.get("suggested") != FitJob.from_scenario(scenario):
        return ""
    return model_descriptions.format_group_scales(FitJob.from_scenario(scenario, _LEARNED_RECIPE).train_model())


def render_encoding_ranking(scenario: Scenario) -> None:
    """Render the validation loss and test score of the suggestion and of each standard encoding."""
    elements.render_heading(
        "The suggestion beside the standard encodings",
        "Ranked by the loss on left-out folds of the training rows, which is all that the suggestion saw. It was "
        "tuned on those folds, so they flatter it; the test rows do not. The Learned method also scales the "
        "intercepts apart, which a matrix cannot show, so its score can differ a little.",
    )
    standard_encodings = [encoding for encoding in ENCODINGS if encoding != METHODS["learned"].encoding]
    recipes = {
        model_descriptions.format_encoding_name(name): replace(DEFAULT_RECIPE, descriptor=name)
        for name in standard_encodings
    }
    fit_jobs = {
        name: FitJob.from_scenario(scenario, recipe)
        for name, recipe in {"Suggested": scenario.recipe, **recipes}.items()
    }
    metric = scenario.data_config.metric
    rows = [
        (name, fit_job.train_model().settings.score, metric.format_value(fit_job.compute_outcome().score.mean))
        for name, fit_job in fit_jobs.items()
    ]
    table = pd.DataFrame(rows, columns=["Z", "Loss on training folds", f"{metric.name} on test rows"])
    st.dataframe(table.sort_values(table.columns[1]), hide_index=True, alt="The encodings, best first")
