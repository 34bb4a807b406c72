"""The figure of prediction intervals against the true values."""

import math

import numpy as np
import plotly.graph_objects as go

from polydomain_pages.figures.style import GREY, INDIGO, ORANGE, Spec, build_figure, build_titled_axis
from polydomain_pages.text.intervals import format_level

_MAX_ROWS = 400


def plot_intervals(predictions: np.ndarray, bounds: np.ndarray, y_true: np.ndarray | None, quantity: str) -> go.Figure:
    """Plot evenly spaced rows in the order of ``predictions``, with ``bounds`` (N, 2).

    Without ``y_true``, the values are probabilities.
    """
    rows = np.argsort(predictions, kind="stable")[:: math.ceil(len(predictions) / _MAX_ROWS)]
    lower, upper = bounds[rows].T
    positions = np.arange(len(rows))
    traces: list[Spec] = [
        {
            "type": "bar",
            "base": lower,
            "y": upper - lower,
            "name": f"{format_level()} interval",
            "marker": {"color": "rgba(102,99,224,0.25)", "line": {"width": 0}},
            "hoverinfo": "skip",
        },
        {
            "type": "scatter",
            "mode": "lines" if len(rows) > 1 else "markers",
            "y": predictions[rows],
            "name": "Prediction",
            "line": {"color": INDIGO, "width": 3},
        },
    ]
    if y_true is not None:
        values = y_true[rows]
        is_covered = (lower <= values) & (values <= upper)
        for name, mask, marker in (
            ("True, inside", is_covered, {"color": GREY, "size": 5 if len(rows) > 40 else 8}),
            ("True, outside", ~is_covered, {"color": ORANGE, "size": 8, "symbol": "x"}),
        ):
            points = {"type": "scatter", "mode": "markers", "x": positions[mask], "y": values[mask]}
            traces.append(points | {"name": name, "marker": marker})
    count_text = f"{len(rows):,}" + (f" of {len(predictions):,}" if len(rows) < len(predictions) else "")
    xaxis = build_titled_axis(f"{count_text} held-out rows, by prediction", showticklabels=False, showgrid=False)
    yaxis = build_titled_axis(quantity, tickformat=".0%" if y_true is None else ",~r", automargin=True)
    return build_figure(traces, 360, legend=True, xaxis=xaxis, yaxis=yaxis, bargap=0 if len(rows) > 40 else 0.2)
