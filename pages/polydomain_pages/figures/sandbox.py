"""Figures that compare the sandbox's true parameters with the learned ones."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from polydomain_pages.figures.style import (
    TEAL,
    TRANSLUCENT_GREY,
    Spec,
    build_category_axis,
    build_colour_scale,
    build_figure,
    build_titled_axis,
)


def plot_heat_map_pair(tables: Mapping[str, pd.DataFrame], unit: str) -> go.Figure:
    """Plot two ``tables`` with the same index as heat maps on one colour scale."""
    colour_scale = build_colour_scale(np.array(list(tables.values())), unit)
    traces: list[Spec] = []
    axes = {}
    for (name, table), axis_suffix, domain in zip(tables.items(), ("", "2"), ([0, 0.48], [0.52, 1]), strict=True):
        cells = {"type": "heatmap", "z": table.to_numpy(), "xgap": 1, "ygap": 1, "xaxis": f"x{axis_suffix}"}
        traces.append(cells | colour_scale | {"showscale": not axis_suffix, "hovertemplate": "%{z:.2f}<extra></extra>"})
        axes[f"xaxis{axis_suffix}"] = build_category_axis(
            table.columns, domain=domain, side="top", **build_titled_axis(name)
        )
    yaxis = build_category_axis(table.index, autorange="reversed", **build_titled_axis("site · period"))
    return build_figure(traces, 60 + 24 * len(table), False, yaxis=yaxis, **axes)


def plot_group_scales(pair: np.ndarray, groups: Sequence[str]) -> go.Figure:
    """Plot the true and the learned scale of each row group of Z, given as ``pair`` of shape (2, groups)."""
    bar = {"type": "bar", "texttemplate": "%{y:.2f}", "textposition": "outside", "hoverinfo": "skip"}
    traces = [
        bar | {"y": values, "name": name, "marker": {"color": colour}}
        for values, name, colour in zip(
            pair, ("True, as set by the sliders", "Learned"), (TRANSLUCENT_GREY, TEAL), strict=True
        )
    ]
    xaxis = build_category_axis(groups, tickfont={"size": 15})
    yaxis = build_titled_axis("Relative size", range=[0, 1.15], showgrid=False)
    return build_figure(traces, 250, legend=True, xaxis=xaxis, yaxis=yaxis).update_layout(legend_xref="paper")
