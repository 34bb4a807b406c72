"""Figures of evaluation scores."""

import math
from collections.abc import Callable, Mapping

import numpy as np
import plotly.graph_objects as go

from polydomain.domains import Domain, label
from polydomain.evaluation.confidence_intervals import Difference
from polydomain.evaluation.metrics import Metric
from polydomain.evaluation.summaries import Summary
from polydomain.formatting import format_number
from polydomain_pages.figures.style import (
    GREY,
    INDIGO,
    ORANGE,
    TRANSLUCENT_GREY,
    Spec,
    build_category_axis,
    build_figure,
    build_titled_axis,
    compute_rounded_range,
    escape_text,
    get_marker,
)

_MAX_LABELLED_ROWS = 20


def build_score_axis(metric: Metric, unit: str, **overrides: object) -> Spec:
    """Return an axis titled with the name of ``metric``, and with ``unit`` if the metric is in the target's units."""
    title = f"{metric.name} ({unit})" if metric.has_target_units else metric.name
    return build_titled_axis(title, tickformat=".1~%" if metric.is_percentage else "", showgrid=True, **overrides)


def plot_score_bars(scores: Mapping[str, float], metric: Metric, unit: str) -> go.Figure:
    """Plot one bar per method, labelled with its score."""
    return _plot_horizontal_bars(
        scores, [get_marker(name)["color"] for name in scores], metric.format_value, build_score_axis(metric, unit)
    )


def plot_level_means(
    means: Mapping[str, float], quantity: str, format_value: Callable[[float], str], percent: bool
) -> go.Figure:
    """Plot one bar per factor level. Above ``_MAX_LABELLED_ROWS`` levels, plot only the highest and the lowest."""
    if len(means) > _MAX_LABELLED_ROWS:
        ranked = sorted(means, key=means.__getitem__, reverse=True)
        half = _MAX_LABELLED_ROWS // 2 - 2
        quantity = f"{quantity}: the {half} highest and lowest of {len(means)}"
        means = {name: means[name] for name in ranked[:half] + ranked[-half:]}
    return _plot_horizontal_bars(
        means, INDIGO, format_value, build_titled_axis(quantity, tickformat=".1~%" if percent else "", showgrid=True)
    )


def _plot_horizontal_bars(
    values: Mapping[str, float], colour: object, format_value: Callable[[float], str], xaxis: Spec
) -> go.Figure:
    lengths = list(values.values())
    trace = {
        "type": "bar",
        "orientation": "h",
        "x": lengths,
        "marker": {"color": colour},
        "text": list(map(format_value, lengths)),
        "textposition": "outside",
        "textfont": {"size": 16},
        "hoverinfo": "skip",
    }
    xaxis = xaxis | {"range": [1.2 * min(0, *lengths), 1.2 * max(0, *lengths) or 1]}
    yaxis = build_category_axis(values, autorange="reversed", tickfont={"size": 15})
    return build_figure([trace], 60 + 38 * len(values), xaxis=xaxis, yaxis=yaxis)


def plot_domain_scores(
    scores: Mapping[str, Mapping[Domain, float]], metric: Metric, unit: str, legend: bool = True
) -> go.Figure:
    """Plot one marker per method and domain.

    Above ``_MAX_LABELLED_ROWS`` domains, they are sorted by the first method's score and named only on hover.
    """
    first_scores = next(iter(scores.values()))
    has_many_domains = len(first_scores) > _MAX_LABELLED_ROWS
    domains = sorted(first_scores, key=first_scores.__getitem__) if has_many_domains else list(first_scores)
    traces = [
        {
            "type": "scatter",
            "mode": "markers",
            "x": [values.get(domain) for domain in domains],
            "name": escape_text(name),
            "legendrank": rank,
            "marker": get_marker(name, 6 if has_many_domains else 13),
            "text": [escape_text(label(domain)) for domain in domains],
            "hovertemplate": f"%{{text}}: %{{x:{'.1%' if metric.is_percentage else ',.4~r'}}}",
        }
        for rank, (name, values) in enumerate(scores.items())
    ]
    if has_many_domains:
        yaxis = build_titled_axis(
            f"{len(domains)} domains, sorted", showticklabels=False, showgrid=False, zeroline=False
        )
    else:
        yaxis = build_category_axis(map(label, domains), showgrid=True)
    height = 70 + (30 if legend else 0) + (300 if has_many_domains else max(30 * len(domains), 140))
    score_range = compute_rounded_range(score for values in scores.values() for score in values.values())
    xaxis = build_score_axis(metric, unit, tickangle=0, range=score_range)
    return build_figure(traces[::-1], height, legend, xaxis=xaxis, yaxis=yaxis | {"autorange": "reversed"})


def plot_split_scores(
    summaries: Mapping[str, Summary],
    metric: Metric,
    unit: str,
    marker_function: Callable[[str, int], Spec] = get_marker,
) -> go.Figure:
    """Plot each method's score on every split, and the mean with one standard deviation."""
    traces: list[Spec] = []
    for row, (name, summary) in enumerate(summaries.items()):
        dots = {"type": "scatter", "mode": "markers", "x": summary.means, "y": [row] * len(summary.means)}
        traces.append(dots | {"marker": {"color": TRANSLUCENT_GREY, "size": 7}, "hoverinfo": "skip"})
        traces.append(
            _build_interval_trace(
                row, summary.mean, summary.std, marker_function(name, 14), metric.format_value(summary.mean)
            )
        )
    return build_figure(
        traces, _compute_height(summaries), xaxis=build_score_axis(metric, unit), yaxis=_build_row_axis(summaries)
    )


def plot_gains(gains: Mapping[str, Difference], title: str, percent: bool) -> go.Figure:
    """Plot ``gains`` with their confidence intervals. A positive gain means that its own row is better."""
    traces = []
    for row, difference in enumerate(gains.values()):
        gain = difference.mean
        colour = (INDIGO if gain > 0 else ORANGE) if difference.is_significant else GREY
        text = ("better" if gain > 0 else "worse") if difference.is_significant else "not clear"
        traces.append(_build_interval_trace(row, gain, difference.margin, {"color": colour, "size": 12}, text))
    xaxis = build_titled_axis(
        title, tickformat="+.1~%" if percent else "", zeroline=True, zerolinecolor=GREY, rangemode="tozero"
    )
    return build_figure(traces, _compute_height(gains), xaxis=xaxis, yaxis=_build_row_axis(gains))


def _compute_height(rows: Mapping[str, object]) -> int:
    return 80 + 46 * len(rows)


def _build_row_axis(names: Mapping[str, object]) -> Spec:
    return build_category_axis(names, range=[len(names) - 0.5, -0.8], tickfont={"size": 15})


def _build_interval_trace(row: int, centre: float, margin: float, marker: Spec, text: str) -> Spec:
    return {
        "type": "scatter",
        "mode": "markers+text",
        "x": [centre],
        "y": [row],
        "error_x": {"array": [margin], "color": marker["color"], "thickness": 2.5, "width": 0},
        "marker": marker,
        "text": [text],
        "textposition": "top center",
        "textfont": {"size": 13},
        "cliponaxis": False,
        "hovertemplate": f"%{{x:,.4~r}} ± {format_number(margin, 2)}<extra></extra>",
    }


def plot_learning_curve(summaries: Mapping[str, Mapping[float, Summary]], metric: Metric, unit: str) -> go.Figure:
    """Plot Fig. 6: the mean score against the training fraction, with one standard deviation."""
    traces = [
        {
            "type": "scatter",
            "mode": "lines+markers",
            "x": list(points),
            "y": [summary.mean for summary in points.values()],
            "error_y": {"array": [summary.std for summary in points.values()], "thickness": 1, "width": 2},
            "name": escape_text(name),
            "marker": get_marker(name, 9),
            "line": {"color": get_marker(name)["color"], "width": 2.5},
        }
        for name, points in summaries.items()
    ]
    xaxis = build_titled_axis("Share of rows used for training", tickformat=".0%")
    return build_figure(traces, 440, legend=True, xaxis=xaxis, yaxis=build_score_axis(metric, unit))


def plot_predicted_vs_true(y_true: np.ndarray, predictions: Mapping[str, np.ndarray], unit: str) -> go.Figure:
    """Plot ``predictions`` against ``y_true``, subsampled to at most 1,000 rows."""
    step = math.ceil(len(y_true) / 1000)
    limits = [float(y_true.min()), float(y_true.max())]
    traces = [
        {
            "type": "scatter",
            "mode": "markers",
            "x": y_true[::step],
            "y": values[::step],
            "name": escape_text(name),
            "marker": get_marker(name, 5),
            "opacity": 0.55,
        }
        for name, values in reversed(list(predictions.items()))
    ]
    diagonal = {
        "type": "scatter",
        "mode": "lines",
        "x": limits,
        "y": limits,
        "name": "perfect",
        "line": {"color": GREY, "dash": "dot"},
    }
    return build_figure(
        [*traces, diagonal], 340, True, xaxis=build_titled_axis(f"True ({unit})"), yaxis=build_titled_axis("Predicted")
    )
