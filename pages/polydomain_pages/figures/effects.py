"""Forest plots: estimates with their intervals, beside the value that means no effect."""

import numpy as np
import plotly.graph_objects as go

from polydomain_pages.analyses.effects import MAX_LABELLED_ESTIMATES, Estimates
from polydomain_pages.figures.style import (
    GREY,
    INDIGO,
    ORANGE,
    Spec,
    build_category_axis,
    build_figure,
    build_titled_axis,
    escape_text,
)


def plot_estimates(estimates: Estimates) -> go.Figure:
    """Plot each estimate with its interval: indigo above the reference, orange below, hollow grey if that is unclear.

    Above ``MAX_LABELLED_ESTIMATES`` they are sorted, and named only on hover.
    """
    table = estimates.table.assign(is_clear=estimates.significant_mask | (not estimates.has_intervals))
    has_labels = len(table) <= MAX_LABELLED_ESTIMATES
    table = table if has_labels else table.sort_values("effect", ascending=False)
    values, lower, upper = table[["effect", "lower", "upper"]].to_numpy().T
    colours = np.where(table["is_clear"], np.where(values > estimates.reference, INDIGO, ORANGE), GREY)
    texts = np.array([escape_text(f"{name}: {estimates.format_row(row)}") for name, row in table.iterrows()])
    traces: list[Spec] = []
    for colour in dict.fromkeys(colours.tolist()):
        rows = np.flatnonzero(colours == colour)
        trace = {
            "type": "scatter",
            "mode": "markers",
            "x": values[rows],
            "y": rows,
            "marker": {"color": colour, "size": 11 if has_labels else 5},
            "marker_symbol": "circle-open" if colour == GREY else "circle",
            "hovertext": texts[rows],
            "hoverinfo": "text",
        }
        margins = {"array": (upper - values)[rows], "arrayminus": (values - lower)[rows]}
        style = {"color": colour, "thickness": 2.5 if has_labels else 1, "width": 0}
        traces.append(trace | ({"error_x": margins | style} if estimates.has_intervals else {}))
    xaxis = build_titled_axis(
        estimates.axis_title,
        type="log" if estimates.is_ratio else "linear",
        tickformat=".1~%" if estimates.is_probability else ",~r",
        tickangle=0,
        zeroline=False,
    )
    # A trace, unlike a shape, extends the axis range to the reference.
    y_range = [len(table) - 0.4, -0.6] if has_labels else [1.02 * len(table), -0.02 * len(table) - 1]
    reference_line = {
        "type": "scatter",
        "mode": "lines",
        "x": [estimates.reference] * 2,
        "y": y_range,
        "line": {"color": GREY, "width": 1.5, "dash": "dot"},
        "hoverinfo": "skip",
    }
    if has_labels:
        yaxis = build_category_axis(table.index, tickfont={"size": 14})
    else:
        yaxis = build_titled_axis(f"All {len(table):,}, sorted", showticklabels=False, showgrid=False, zeroline=False)
    height = 80 + (28 * len(table) if has_labels else 360)
    return build_figure([reference_line, *traces], height, xaxis=xaxis, yaxis=yaxis | {"range": y_range})
