"""Panels of the Methods page: a fitted model's weight factors, sparsity, spectrum and rank search."""

import streamlit as st

from polydomain.inspection import WeightStructure, build_factor_table, build_rank_loss_table
from polydomain.models.tensor import TensorModel
from polydomain.objective.factorisations import FACTORISATIONS
from polydomain_pages.dashboard.widgets import elements
from polydomain_pages.figures import features, matrices
from polydomain_pages.scenario.data_config import DataConfig

_MAX_LATENT_ROWS = 10
# By the axis of W that a factor spans: features (d), rows of Z (b), outputs (c), or none for the core.
_FACTOR_DESCRIPTIONS = {
    "d": "Patterns over the features that all domains share.",
    "b": "How much of each pattern a row of Z uses. Blank cells are exactly zero.",
    "c": "How each pattern feeds each output.",
    "": "The core, unfolded: how the patterns of the other factors combine.",
}


def render_weight_factors(data_config: DataConfig, model: TensorModel) -> None:
    """Render each factor of W as a heat map, or the feature factor as images if the features are pixels."""
    feature_layout = features.FeatureLayout.from_dataset(data_config.dataset, model.features)
    subscripts = FACTORISATIONS[model.method.factorisation].factor_subscripts
    axis_by_factor = {
        name: next((axis for axis in "dbc" if axis in axes and name != "S"), "") for name, axes in subscripts.items()
    }
    columns = [*st.columns([8, 12], gap="medium"), *(st.columns(2, gap="medium") if len(axis_by_factor) > 2 else [])]
    factor_names = sorted(axis_by_factor, key=lambda name: ("b", "d", "c", "").index(axis_by_factor[name]))
    for column, name in zip(columns, factor_names, strict=False):
        table = build_factor_table(model, name)
        with column:
            elements.render_heading(f"Factor ${name}$", _FACTOR_DESCRIPTIONS[axis_by_factor[name]])
            if axis_by_factor[name] == "d":
                first_rows = table[:_MAX_LATENT_ROWS]
                chart = features.plot_weights(
                    feature_layout, first_rows.to_numpy()[:, None], list(first_rows.index), [""], "weight"
                )
            else:
                chart = matrices.plot_heat_map(table.mask(table == 0))
            elements.render_chart(chart, f"The factor {name}")
            caption = f"Shape {' × '.join(map(str, model.components[name].shape))}."
            if axis_by_factor[name] == "d" and len(table) > _MAX_LATENT_ROWS:
                caption += f" The first {_MAX_LATENT_ROWS} patterns are shown."
            elements.render_caption(f"{caption} {feature_layout.trend_note if axis_by_factor[name] == 'd' else ''}")


def render_sparsity_and_spectrum(model: TensorModel, structure: WeightStructure) -> None:
    """Render the norm of each feature's weights, and the singular values of W."""
    names = model.features.names[: model.features.linear_count]
    left, right = st.columns(2, gap="medium")
    with left:
        elements.render_heading(
            "Use of each feature",
            "The length of each feature's weights across all domains. A cross marks a feature that is switched off.",
        )
        elements.render_chart(
            features.plot_magnitudes(structure.feature_norms, names, "", "length"), "How much each feature is used"
        )
    with right:
        elements.render_heading(
            "Directions in W", "The singular values of W. The number of bars is its rank; a cross marks an exact zero."
        )
        direction_labels = [str(number) for number in range(1, len(structure.singular_values) + 1)]
        elements.render_chart(
            features.plot_magnitudes(structure.singular_values, direction_labels, "direction", "singular value"),
            "The singular values of W",
        )


def render_rank_search(model: TensorModel) -> None:
    """Render the validation loss at each rank that the search tried, if it tried more than one."""
    table = build_rank_loss_table(model)
    if table.size > 1:
        elements.render_heading(
            "The ranks that were tried",
            "How much higher the loss on left-out folds of the training rows is than at the best ranks. "
            "Pale is good; blank cells were not tried.",
        )
        axes = (table.columns.name, table.index.name or "")
        chart = matrices.plot_heat_map(table, "above the best", diverging=False, cell_format="+.1%", axis_titles=axes)
        elements.render_chart(chart, "The held-out loss at each rank")
