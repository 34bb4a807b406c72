"""Figures of what further rows are worth."""

from collections.abc import Mapping

import plotly.graph_objects as go

from polydomain.domains import Domain, label
from polydomain_pages.analyses.given_rows import GivenRowsResult
from polydomain_pages.figures.scores import build_score_axis, plot_level_means
from polydomain_pages.figures.style import GREY, build_category_axis, build_figure, build_titled_axis, get_marker
from polydomain_pages.scenario.scenario import USER_MODEL_NAME

MAX_PLOTTED_DOMAINS = 7


def plot_given_rows(result: GivenRowsResult, selected_count: int) -> go.Figure:
    """Plot the score against the rows given, at evenly spaced counts, with a line at ``selected_count``."""
    positions = {row_count: index for index, row_count in enumerate(result.shared)}
    traces = [
        {
            "type": "scatter",
            "mode": "lines+markers",
            "x": [positions[row_count] for row_count in scores],
            "y": list(scores.values()),
            "name": name,
            "marker": marker,
            "line": {"color": marker["color"], "width": 2.5},
            "hoverinfo": "y",
        }
        for name, scores, marker in (
            (USER_MODEL_NAME, result.shared, get_marker(USER_MODEL_NAME)),
            ("Those rows alone (SDL)", result.alone, get_marker("SDL")),
        )
    ]
    line = {"type": "line", "yref": "paper", "y0": 0, "y1": 1, "line": {"color": GREY, "dash": "dot", "width": 1.5}}
    position = positions.get(selected_count)
    return build_figure(
        traces,
        330,
        legend=True,
        xaxis=build_category_axis(positions, **build_titled_axis("Rows given")),
        yaxis=build_score_axis(result.data_config.metric, result.data_config.unit, rangemode="tozero"),
        shapes=[] if position is None else [line | {"x0": position, "x1": position}],
    )


def plot_domain_gains(gains: Mapping[Domain, float]) -> go.Figure:
    """Plot the first ``MAX_PLOTTED_DOMAINS`` of ``gains``."""
    bars = {label(domain): gain for domain, gain in list(gains.items())[:MAX_PLOTTED_DOMAINS]}
    return plot_level_means(bars, "Expected fall in that domain's error", "{:.1%}".format, percent=True)
