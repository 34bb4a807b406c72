"""Panels of the Unseen classes page."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from polydomain.descriptors.matrix import Matrix
from polydomain.recognition import Recognition
from polydomain_pages.dashboard.session import state
from polydomain_pages.dashboard.widgets import components, elements
from polydomain_pages.figures import features, matrices
from polydomain_pages.scenario.data_config import DataConfig


def render_class_picker(attributes: Matrix, held_out: Sequence[str]) -> None:
    """Render the classes as two rows of toggle buttons, with those in ``held_out`` selected."""
    names = [name for (name,) in attributes.domains]
    cells = [{"id": name, "name": name, "text": name} for name in names]
    column_count = math.ceil(len(names) / 2)

    def set_held_out_classes(action: components.Action) -> None:
        state.get_session().update_scenario(
            lambda previous: replace(
                previous,
                unseen_classes=tuple(name for (name,) in previous.class_z.domains if name in action["selected"]),
            )
        )

    rows = [{"name": "", "cells": row_cells} for row_cells in (cells[:column_count], cells[column_count:])]
    table = {"mode": "cells", "label": "Classes to hold out", "selected": held_out, "columns": [], "rows": rows}
    components.mount_component("picker", "unseen", table, set_held_out_classes)


def plot_confusion_matrix(recognition: Recognition) -> go.Figure:
    """Return a heat map of test row counts by true and recognised class."""
    return matrices.plot_heat_map(
        recognition.confusion, diverging=False, cell_format=",d", axis_titles=("Recognised as", "True class")
    )


def render_pair_accuracies(table: pd.DataFrame) -> None:
    """Render the accuracy with each pair of classes held out."""
    elements.render_chart(matrices.plot_pair_accuracies(table), "The accuracy with each pair of classes held out")


def render_class_prototypes(data_config: DataConfig, recognition: Recognition) -> None:
    """Render each held-out class's generated weights, predicted mean and true mean."""
    feature_layout = features.FeatureLayout.from_dataset(data_config.dataset, recognition.features)
    arrays_by_title = {
        "Weights": recognition.weights,
        "Predicted mean": recognition.predicted_means,
        "True mean": recognition.true_means,
    }
    values = np.stack([array / (np.abs(array).max() or 1) for array in arrays_by_title.values()], axis=1)
    if feature_layout.image_shape:
        chart = matrices.plot_image_grid(
            feature_layout.to_images(values),
            recognition.held_out,
            list(arrays_by_title),
            "",
            min(130, 440 // len(values)),
        )
    else:
        row_labels = [
            f"{name}: {title.split()[0].lower()}" for name in recognition.held_out for title in arrays_by_title
        ]
        chart = features.plot_weights(feature_layout, values.reshape(len(row_labels), 1, -1), row_labels, [""], "")
    chart.update_traces(showscale=False).update_layout(margin_r=10)
    elements.render_chart(chart, "The generated weights of each held-out class, beside its predicted and its true mean")
    comparative = "more ink" if feature_layout.image_shape else "more"
    elements.render_caption(
        f"Indigo is {comparative} than in the average seen class, and orange less. The true mean "
        "comes from the test rows, which the model never saw. Each of the three has a colour scale of its own."
    )
