"""Charts of a fitted model's weights, shared by several pages."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go
import streamlit as st

from polydomain.descriptors.linear_algebra import compute_cosine_similarity
from polydomain.domains import label
from polydomain.families import Link
from polydomain.inspection import compute_effects
from polydomain.models.tensor import TensorModel
from polydomain_pages.dashboard.widgets import elements
from polydomain_pages.figures import features, matrices
from polydomain_pages.scenario.data_config import DataConfig

_WEIGHTS_ALT_TEXT = "Each domain's weights"
_SIMILARITY_ALT_TEXT = "The similarity of domains that Z implies"


def format_effect_unit(data_config: DataConfig) -> str:
    """Return the axis label for weights, which depends on the family's link function."""
    if data_config.family.link is Link.LOG:
        return f"effect on log {data_config.target}"
    if data_config.family.link is Link.LOGIT:
        return "effect on log odds"
    return f"effect on {data_config.unit or 'the score'}"


def render_output_selector(model: TensorModel, key: str) -> int:
    """Return the index of the selected output. A selector is rendered only if ``model`` has several."""
    names = model.output_names
    if len(names) == 1:
        return 0
    return names.index(st.selectbox("Class", names, key=f"class {key}", width=200))


def _plot_weights(
    data_config: DataConfig,
    model: TensorModel,
    values: np.ndarray,
    row_labels: Sequence[str],
    output_index: int,
    unit: str = "",
) -> go.Figure:
    feature_layout = features.FeatureLayout.from_dataset(data_config.dataset, model.features)
    shown_values = values if feature_layout.image_shape else values[:, [output_index]]
    unit = unit or format_effect_unit(data_config)
    return features.plot_weights(feature_layout, shown_values, row_labels, model.output_names, unit)


def render_weights(
    data_config: DataConfig,
    model: TensorModel,
    values: np.ndarray,
    row_labels: Sequence[str],
    alt_text: str,
    unit: str = "",
) -> None:
    """Render ``values``, shape (len(row_labels), C, D): all C outputs for image data, else the selected one."""
    feature_layout = features.FeatureLayout.from_dataset(data_config.dataset, model.features)
    output_index = 0 if feature_layout.image_shape else render_output_selector(model, alt_text)
    elements.render_chart(_plot_weights(data_config, model, values, row_labels, output_index, unit), alt_text)
    if truncation_note := feature_layout.format_truncation_note(len(row_labels)):
        elements.render_caption(truncation_note)


def _compute_domain_weights(model: TensorModel) -> tuple[np.ndarray, list[str]]:
    return compute_effects(model, model.descriptor(model.domains), model.domains), list(map(label, model.domains))


def _plot_domain_similarity(model: TensorModel) -> go.Figure:
    similarities = compute_cosine_similarity(model.describe_domains(model.domains))
    return matrices.plot_similarities(similarities, list(map(label, model.domains)))


def render_domain_weights(data_config: DataConfig, model: TensorModel) -> None:
    """Render the generated weights w = Wz of each training domain."""
    render_weights(data_config, model, *_compute_domain_weights(model), _WEIGHTS_ALT_TEXT)


def render_domain_similarity(model: TensorModel) -> None:
    """Render the cosine similarities of the training domains' descriptors."""
    elements.render_chart(_plot_domain_similarity(model), _SIMILARITY_ALT_TEXT)


def get_selected_output() -> str | None:
    """Return the name of the output that ``render_domain_weights`` shows, if it has a selector."""
    output_name: str | None = st.session_state.get(f"class {_WEIGHTS_ALT_TEXT}")
    return output_name


def plot_domain_charts(data_config: DataConfig, model: TensorModel, output_name: str | None) -> dict[str, go.Figure]:
    """Return the figures of ``render_domain_weights`` and ``render_domain_similarity``, by alternative text."""
    output_index = model.output_names.index(output_name) if output_name in model.output_names else 0
    return {
        _WEIGHTS_ALT_TEXT: _plot_weights(data_config, model, *_compute_domain_weights(model), output_index),
        _SIMILARITY_ALT_TEXT: _plot_domain_similarity(model),
    }
