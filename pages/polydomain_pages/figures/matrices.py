"""Heat maps of labelled tables and of image grids."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from polydomain.formatting import MAX_PERCENT_FRACTION, format_percent
from polydomain_pages.figures.style import (
    Spec,
    build_category_axis,
    build_colour_scale,
    build_column_axis,
    build_figure,
    build_titled_axis,
    escape_text,
)

_MAX_CELLS_PER_AXIS = 300


def plot_heat_map(
    table: pd.DataFrame,
    title: str = "",
    diverging: bool = True,
    cell_format: str | None = None,
    axis_titles: tuple[str, str] = ("", ""),
    xaxis: Spec | None = None,
    column_edges: np.ndarray | None = None,
) -> go.Figure:
    """Plot ``table`` with row 0 at the top.

    ``cell_format`` is a d3 format for the values, which are printed in the cells if neither axis has more than 12.
    ``column_edges`` gives columns of unequal width.
    """
    if max(table.shape) > _MAX_CELLS_PER_AXIS and column_edges is None:  # more cells than the plot has pixels
        row_step, column_step = (math.ceil(count / _MAX_CELLS_PER_AXIS) for count in table.shape)
        table = table.iloc[::row_step, ::column_step]
        title = f"{title} (thinned)".strip()
    values = table.to_numpy(dtype=float)
    trace: Spec = {
        "type": "heatmap",
        "z": values,
        "x": column_edges,
        "hoverongaps": False,
        **build_colour_scale(values, title, diverging),
    }
    value_template = f"%{{z:{cell_format or ',.4~r'}}}"
    if cell_format and "%" in cell_format and (np.abs(values) > MAX_PERCENT_FRACTION).any():
        trace["customdata"] = [
            [format_percent(value, signed="+" in cell_format).replace("n/a", "") for value in row] for row in values
        ]
        value_template = "%{customdata}"
    if values.size <= 3000:
        rows, columns = (np.array(list(map(escape_text, names)), dtype=object) for names in table.axes)
        trace["text"] = rows[:, None] + "<br>" + columns
        trace |= {"xgap": 1, "ygap": 1, "hovertemplate": f"%{{text}}<br>{value_template}<extra></extra>"}
    else:
        trace["hovertemplate"] = f"{value_template}<extra></extra>"
    if cell_format and "%" in cell_format:
        trace["colorbar"]["tickformat"] = ".0%"
    if cell_format and max(values.shape) <= 12:
        trace |= {"texttemplate": value_template, "textfont": {"size": 13}, "showscale": False}
        # Widen the colour range, so that the theme's text colour is legible on every cell.
        limit = 1.6 * (float(np.nanmax(np.abs(values), initial=0)) or 1)
        trace |= {"zmin": -limit if diverging else 0, "zmax": limit}
    plot_height = int(np.clip(30 * len(table), 70 if cell_format else 130, 420))
    chart = build_figure(
        [trace],
        plot_height,
        xaxis=xaxis or build_column_axis(table.columns, max_ticks=20, **build_titled_axis(axis_titles[0])),
        yaxis=build_category_axis(
            table.index, max_ticks=plot_height // 17, autorange="reversed", **build_titled_axis(axis_titles[1])
        ),
    )
    chart.layout.height = plot_height + chart.layout.margin.t + chart.layout.margin.b
    return chart


def plot_similarities(cosines: np.ndarray, names: Sequence[str]) -> go.Figure:
    """Plot the symmetric (M, M) matrix ``cosines``, with ``names`` on the y-axis only."""
    xaxis = build_titled_axis("the same domains", showticklabels=False, showgrid=False, zeroline=False, ticks="")
    return plot_heat_map(pd.DataFrame(cosines, names, names), xaxis=xaxis)


def plot_pair_accuracies(table: pd.DataFrame) -> go.Figure:
    """Plot the accuracy on each pair of classes in percent, on a colour scale centred on chance level."""
    return plot_heat_map(100 * table, cell_format=".0f").update_traces(zmin=-25, zmax=125)


def _concatenate_tiles(tiles: np.ndarray) -> np.ndarray:
    """Join ``tiles``, shape (rows, columns, height, width), into one image with one NaN pixel between tiles."""
    padded = np.pad(tiles, [(0, 0), (0, 0), (0, 1), (0, 1)], constant_values=np.nan)
    return padded.transpose(0, 2, 1, 3).reshape(padded.shape[0] * padded.shape[2], -1)[:-1, :-1]


def _build_tiles_trace(tiles: np.ndarray, colour_scale: Spec, **overrides: Any) -> Spec:
    hover = {"hoverongaps": False, "hovertemplate": "%{z:,.4~r}<extra></extra>"}
    return {"type": "heatmap", "z": _concatenate_tiles(tiles).astype(np.float32), **hover, **colour_scale, **overrides}


def _build_tile_axis(names: Sequence[str], tile_size: int, **overrides: Any) -> Spec:
    centres = [index * (tile_size + 1) + (tile_size - 1) / 2 for index in range(len(names))]
    return build_category_axis(names, positions=centres, constrain="domain", **overrides)


def plot_image_grid(
    tiles: np.ndarray, row_names: Sequence[str], column_names: Sequence[str], title: str, row_height: int = 52
) -> go.Figure:
    """Plot signed ``tiles``, shape (rows, columns, height, width), on one colour scale."""
    _, _, height, width = tiles.shape
    xaxis = _build_tile_axis(column_names, width, side="top", tickangle=0)
    xaxis["ticktext"] = [name.replace(": ", ":<br>").replace(" · ", "<br>") for name in xaxis["ticktext"]]
    return build_figure(
        [_build_tiles_trace(tiles, build_colour_scale(tiles, title))],
        int(np.clip(50 + row_height * len(row_names), 180, 820)),
        xaxis=xaxis,
        yaxis=_build_tile_axis(row_names, height, autorange="reversed", scaleanchor="x", constraintoward="top"),
    )


def plot_captioned_images(tiles: np.ndarray, names: Sequence[str], title: str, column_count: int) -> go.Figure:
    """Plot signed ``tiles``, shape (N, height, width), in ``column_count`` columns, each below its name."""
    image_count, height, width = tiles.shape
    caption_height = height // 3
    row_count = math.ceil(image_count / column_count)
    padded = np.pad(
        tiles,
        [(0, row_count * column_count - image_count), (caption_height, 0), (0, width // 2)],
        constant_values=np.nan,
    )
    _, padded_height, padded_width = padded.shape
    row_indices, column_indices = np.divmod(np.arange(image_count), column_count)
    labels = {
        "x": column_indices * (padded_width + 1) + (width - 1) / 2,
        "y": row_indices * (padded_height + 1) + caption_height / 2,
        "text": list(map(escape_text, names)),
    }
    return build_figure(
        [
            _build_tiles_trace(
                padded.reshape(row_count, column_count, padded_height, padded_width), build_colour_scale(tiles, title)
            ),
            {
                "type": "scatter",
                "mode": "text",
                "textfont": {"size": 12},
                "hoverinfo": "skip",
                "cliponaxis": False,
                **labels,
            },
        ],
        130 * row_count,
        xaxis={"visible": False, "constrain": "domain"},
        yaxis={"visible": False, "autorange": "reversed", "scaleanchor": "x", "constrain": "domain"},
    )


def plot_image_contrast(pair: np.ndarray, names: Sequence[str], title: str, signed: bool) -> go.Figure:
    """Plot Fig. 7: ``pair``, shape (2, height, width), on one colour scale, and its difference on another."""
    width = pair.shape[-1]
    difference = (pair[0] - pair[1])[None, None]
    colour_scale = build_colour_scale(pair, title, x=0.6) if signed else {"colorscale": "gray", "showscale": False}
    return build_figure(
        [
            _build_tiles_trace(pair[None], colour_scale),
            _build_tiles_trace(difference, build_colour_scale(difference, "difference"), xaxis="x2", yaxis="y2"),
        ],
        280,
        xaxis=_build_tile_axis(names, width, side="top", domain=[0, 0.6], tickfont={"size": 15}),
        yaxis={"visible": False, "autorange": "reversed", "scaleanchor": "x", "constrain": "domain"},
        xaxis2=_build_tile_axis(
            [" − ".join(names)], width, side="top", domain=[0.7, 1], anchor="y2", tickfont={"size": 15}
        ),
        yaxis2={"visible": False, "autorange": "reversed", "scaleanchor": "x2", "constrain": "domain", "anchor": "x2"},
    )
