"""The Predict page's row editor, with the row's prediction in its own domain and in every other."""

import zlib
from collections.abc import Hashable

import numpy as np
import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from polydomain.domains import label, to_level
from polydomain.estimators import Estimator
from polydomain.formatting import format_number
from polydomain_pages.analyses.file_scoring import predict_frame
from polydomain_pages.dashboard.widgets import elements
from polydomain_pages.figures import matrices, scores
from polydomain_pages.figures.features import to_greyscale_image
from polydomain_pages.scenario.data_config import DataConfig
from polydomain_pages.text.intervals import LEVEL, explain_missing_interval, format_level
from polydomain_pages.text.phrases import describe_domain

_MAX_EDITABLE_FEATURES = 30
_MAX_BARS = 16


def _render_level_selector(name: Hashable, levels: list[str], value: object, key: str) -> str:
    levels = list(dict.fromkeys((*levels, to_level(value))))
    level_index = levels.index(to_level(value))
    return st.selectbox(
        elements.escape_markdown(str(name)),
        levels,
        level_index,
        lambda level: label((level,)),
        key=f"{key} {name}",
        width=152,
    )


def _render_row_editor(data_config: DataConfig, estimator: Estimator, row: pd.DataFrame, key: str) -> pd.DataFrame:
    """Render inputs for the factors and features of ``row``, and return a copy with the entered values."""
    task = data_config.task
    features = estimator.model_.features
    values = {}
    numeric_columns = (
        [name for name in features.numeric_columns if row[name].dtype.kind in "iuf"]
        if not data_config.dataset.image_shape
        else []
    )

    def render_number_input(name: Hashable) -> float:
        value = row[name].iloc[0]
        step = 10 ** np.floor(np.log10(np.nan_to_num(task.frame[name][:5000].std()) or 1))
        initial_value = None if pd.isna(value) else float(value)
        entered_value = st.number_input(
            elements.escape_markdown(str(name)),
            value=initial_value,
            step=step,
            format="%.15g",
            key=f"{key} {name}",
            width=152,
        )
        return np.nan if entered_value is None else entered_value

    with st.container(horizontal=True):
        for name, levels in zip(task.factors, task.grid_levels, strict=True):
            values[name] = (
                render_number_input(name)
                if name in task.bases
                else _render_level_selector(name, levels, row[name].iloc[0], key)
            )
    with st.container(horizontal=True):
        editable_columns = [name for name in row if name in features.levels or name in numeric_columns]
        for name in editable_columns[:_MAX_EDITABLE_FEATURES]:
            known_levels = features.levels.get(name)
            values[name] = (
                _render_level_selector(name, known_levels, row[name].iloc[0], key)
                if known_levels
                else render_number_input(name)
            )
    edited_row = row.copy()
    for name, value in values.items():
        edited_row[name] = value
    return edited_row


def _render_domain_predictions(data_config: DataConfig, estimator: Estimator, row: pd.DataFrame, column: str) -> None:
    task = data_config.task
    rows = row.iloc[[0] * len(task.grid)].reset_index(drop=True)
    rows[list(task.factors)] = pd.DataFrame(task.grid, columns=list(task.factors))
    values = dict(zip(task.grid, predict_frame(estimator, rows, derive=False)[0][column], strict=True))
    is_probability = not data_config.unit
    unit = data_config.unit or column
    elements.render_heading("The same row in every domain", "Combinations that have no rows are predicted zero-shot.")
    if task.grid_rows and len(task.grid) > _MAX_BARS:
        table = task.build_grid_table(values)
        chart = matrices.plot_heat_map(table, unit, diverging=False, cell_format=".0%" if is_probability else ".3~r")
    else:
        format_value = (lambda value: f"{value:.0%}") if is_probability else data_config.metric.format_value
        chart = scores.plot_level_means(
            {label(domain): value for domain, value in values.items()}, unit, format_value, is_probability
        )
    elements.render_chart(chart, "The prediction for this row in each domain")


def _format_interval(data_config: DataConfig, estimator: Estimator, row: pd.DataFrame) -> str:
    """Return a sentence on the prediction interval of ``row``, or on why there is none."""
    if reason := explain_missing_interval(estimator.model_):
        return reason
    scored_rows = estimator.score_rows(row, derive=False, level=LEVEL)
    assert scored_rows.intervals is not None
    lower, upper = scored_rows.intervals[0]
    if data_config.unit:
        bounds_text = " to ".join(map(data_config.metric.format_value, (lower, upper)))
    else:  # the bounds are for the second class, and the page names the predicted one
        lower, upper = (lower, upper) if scored_rows.scores[0, 0] > 0 else (1 - upper, 1 - lower)
        bounds_text = f"a chance of {lower:.0%} to {upper:.0%}"
    width_text = ", and wider because the domain is new" if scored_rows.new_domains else ""
    return f"The {format_level()} interval is {bounds_text}{width_text}."


def render_row_prediction(data_config: DataConfig, estimator: Estimator, headline_container: DeltaGenerator) -> None:
    """Render the row editor and the chart of all domains, with the prediction in ``headline_container``."""
    task = data_config.task
    left, right = st.columns([11, 9], gap="medium")
    with left:
        elements.render_heading("Change one row", "The factors come first, then the features.")
        row_index = st.number_input("Start from row", 1, len(task.y), len(task.y) // 2 + 1, width=152) - 1
        row = task.frame.iloc[[row_index]]
        edited_row = _render_row_editor(
            data_config, estimator, row, f"row {row_index} of {zlib.crc32(repr(data_config).encode())}"
        )
        if image := to_greyscale_image(data_config.dataset, estimator.model_.features, row):
            upscaled_image = np.array(image, np.uint8).repeat(16, 0).repeat(16, 1)
            st.image(upscaled_image, width=180, output_format="PNG", alt="This row")
    original_prediction, _ = predict_frame(estimator, row, derive=False)
    edited_prediction, scored_rows = predict_frame(estimator, edited_row, derive=False)
    value = edited_prediction.iloc[0, 0]
    probability_column = f"chance of {value}" if edited_prediction.shape[1] > 1 else None

    def format_prediction(predicted: pd.DataFrame) -> str:
        predicted_value = predicted.iloc[0, 0]
        if data_config.unit:
            return f"{data_config.metric.format_value(predicted_value)} {data_config.unit}"
        return f"“{predicted_value}”" + (
            f" with a chance of {predicted.iloc[0, 1:].max():.0%}" if probability_column else ""
        )

    domain = tuple(to_level(edited_row[name].iloc[0]) for name in task.factors)
    truth = format_number(task.y[row_index], 6) if data_config.unit else f"“{task.y[row_index]}”"
    is_zero_shot = domain not in task.domains[1] and not scored_rows.undetermined_warning
    has_changed = format_prediction(edited_prediction) != format_prediction(original_prediction)
    with headline_container:
        elements.render_headline(
            f"For this row in {describe_domain(domain, task.factors)}, "
            f"the model predicts {format_prediction(edited_prediction)}.",
            _format_interval(data_config, estimator, edited_row),
            f"Before your changes it predicted {format_prediction(original_prediction)}; the true value was {truth}."
            if has_changed
            else f"The true value was {truth}.",
            "No row has this combination, so its model is generated zero-shot." if is_zero_shot else "",
        )
        elements.render_notes(scored_rows.messages)
    with right:
        if data_config.unit or probability_column:
            _render_domain_predictions(
                data_config, estimator, edited_row, probability_column or edited_prediction.columns[0]
            )
