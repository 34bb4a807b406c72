"""Domain adaptation figures. The source is grey, the target indigo, and a method has its family's colour."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from polydomain.adaptation.methods import FAMILIES
from polydomain.adaptation.shift_diagnostics import ShiftDiagnostics
from polydomain_pages.analyses.adaptation.jobs import SOURCE_ONLY
from polydomain_pages.analyses.adaptation.projections import (
    AdaptationEffect,
    GeodesicProjection,
    Projection2D,
    ToyShiftResult,
)
from polydomain_pages.analyses.adaptation.results import (
    ZERO_SHOT_FAMILY,
    AdaptationRanking,
    RankingEntry,
    get_method_name,
)
from polydomain_pages.figures import matrices
from polydomain_pages.figures.style import (
    GREY,
    INDIGO,
    ORANGE,
    TEAL,
    Spec,
    build_category_axis,
    build_figure,
    build_titled_axis,
    escape_text,
)

_FAMILY_STYLES = dict(
    zip(
        (*FAMILIES, ZERO_SHOT_FAMILY),
        (
            (GREY, "diamond"),
            ("#cc79a7", "triangle-up"),
            (TEAL, "square"),
            ("#b08a3a", "hexagon"),
            ("#1f83c4", "triangle-right"),
            (INDIGO, "circle"),
        ),
        strict=True,
    )
)
_DOMAIN_STYLES = {"source": (GREY, "square"), "target": (INDIGO, "circle")}
_BAR_CHART_HEIGHT = 190
_SCATTER_HEIGHT = 340
_HIDDEN_AXIS = {"showticklabels": False, "showgrid": False, "zeroline": False}


def plot_class_balance(diagnostics: ShiftDiagnostics) -> go.Figure:
    """Plot the class frequencies of both domains, limited to the 12 classes that differ most."""
    frequencies = diagnostics.class_frequencies
    differences = (frequencies["source"] - frequencies["target"]).abs()
    frequencies = frequencies[differences.rank(method="first", ascending=False) <= 12]
    traces = [
        {"type": "bar", "orientation": "h", "x": frequencies[domain], "name": domain, "marker": {"color": colour}}
        | {"hovertemplate": "%{x:.0%}"}
        for domain, (colour, _) in _DOMAIN_STYLES.items()
    ]
    xaxis = build_titled_axis("Share of rows", tickformat=".0%")
    yaxis = build_category_axis(frequencies.index, autorange="reversed")
    return build_figure(traces, max(_BAR_CHART_HEIGHT, 110 + 18 * len(frequencies)), True, xaxis=xaxis, yaxis=yaxis)


def plot_mean_shifts(diagnostics: ShiftDiagnostics) -> go.Figure:
    """Plot the five features whose standardised means differ most between the domains."""
    differences = diagnostics.mean_shift.iloc[:5]
    trace = {"type": "bar", "orientation": "h", "x": differences, "marker": {"color": INDIGO}}
    xaxis = build_titled_axis("Target minus source (std.)", zeroline=True, zerolinecolor=GREY)
    yaxis = build_category_axis(differences.index, autorange="reversed")
    return build_figure(
        [trace | {"hovertemplate": "%{x:+.2f}<extra></extra>"}], _BAR_CHART_HEIGHT, xaxis=xaxis, yaxis=yaxis
    )


def _build_interval_trace(intervals: dict[int, tuple[float, float]], marker: Spec, **overrides: object) -> Spec:
    """Return markers with horizontal error bars. ``intervals`` maps a row index to (centre, margin)."""
    centres, margins = np.array(list(intervals.values())).T
    return {
        "type": "scatter",
        "mode": "markers",
        "x": centres,
        "y": list(intervals),
        "error_x": {"array": np.nan_to_num(margins, posinf=0), "color": marker["color"], "thickness": 2, "width": 0},
        "marker": marker | {"size": 11},
        "hovertemplate": "%{x:.1%}<extra></extra>",
        **overrides,
    }


def _build_text_column(texts: list[str], axis: str, **font: object) -> Spec:
    position = {"x": [0] * len(texts), "xaxis": axis, "textposition": "middle right", "cliponaxis": False}
    non_interactive = {"showlegend": False, "hoverinfo": "skip"}
    return (
        {"type": "scatter", "mode": "text", "text": texts, "textfont": {"size": 14, **font}}
        | position
        | non_interactive
    )


def _format_negative_transfer(entry: RankingEntry) -> str:
    return f'<span style="color:{ORANGE}"><b>▼ worse</b></span>' if entry.outcome_label == "worse" else ""


def plot_ranking(ranking: AdaptationRanking) -> go.Figure:
    """Plot Table 1: each method's use of target data, its accuracy, and its paired gain over source-only training."""
    entries = dict(enumerate(ranking.entries.values()))
    traces = [
        _build_text_column([entry.target_data_label for entry in entries.values()], "x2"),
        _build_text_column([f"{entry.accuracy:.1%}" for entry in entries.values()], "x3"),
        _build_text_column(list(map(_format_negative_transfer, entries.values())), "x5"),
    ]
    for family, (colour, symbol) in _FAMILY_STYLES.items():
        if accuracies := {
            row: (entry.accuracy, entry.margin) for row, entry in entries.items() if entry.family == family
        }:
            traces.append(_build_interval_trace(accuracies, {"color": colour, "symbol": symbol}, name=family))
    for colour, outcomes in ((INDIGO, {"better"}), (ORANGE, {"worse"}), (GREY, None)):
        gains = {
            row: (entry.gain.mean, entry.gain.margin)
            for row, entry in entries.items()
            if not entry.is_source_only
            and (entry.outcome_label in outcomes if outcomes else entry.outcome_label not in ("better", "worse"))
        }
        if gains:
            traces.append(_build_interval_trace(gains, {"color": colour}, xaxis="x4", showlegend=False))
    source_only_accuracy = ranking.entries[SOURCE_ONLY].accuracy
    text_axis = _HIDDEN_AXIS | {"range": [0, 1]}
    return build_figure(
        traces,
        120 + 24 * len(entries),
        True,
        xaxis=build_titled_axis(
            f"{ranking.score_name} in the target", domain=[0.23, 0.6], tickformat=".0%", showgrid=True
        ),
        xaxis2=build_titled_axis("Target data used", domain=[0.012, 0.14]) | text_axis,
        xaxis3={"domain": [0.15, 0.21]} | text_axis,
        xaxis4=build_titled_axis(
            "Gain over doing nothing (points)", domain=[0.64, 0.9], tickformat="+.0%", rangemode="tozero"
        )
        | {"zeroline": True, "zerolinecolor": GREY, "showgrid": True},
        xaxis5={"domain": [0.91, 1]} | text_axis,
        yaxis=build_category_axis([entry.name for entry in entries.values()], range=[len(entries) - 0.4, -0.6])
        | {"tickfont": {"size": 15}, "anchor": "free", "position": 0},
        shapes=[
            {"type": "line", "x0": source_only_accuracy, "x1": source_only_accuracy, "y0": 0, "y1": 1, "yref": "paper"}
            | {"line": {"color": GREY, "dash": "dash", "width": 1.5}}
        ],
    )


def plot_pair_gains(accuracies: pd.DataFrame, baseline: str) -> go.Figure:
    """Plot each method's accuracy minus that of ``baseline``, for each source-target pair."""
    gains = (accuracies - accuracies.loc[baseline]).drop(baseline)
    return matrices.plot_heat_map(gains, f"points over {baseline}", cell_format="+.0f")


def _build_scatter_trace(
    points: np.ndarray, name: str, colour: str, symbol: str, size: object = 6, opacity: float = 0.6
) -> Spec:
    marker = {"color": colour, "symbol": symbol, "size": size, "opacity": opacity, "line": {"width": 0}}
    x, y = points.astype(np.float32).T
    return {"type": "scatter", "mode": "markers", "x": x, "y": y, "name": name, "marker": marker, "hoverinfo": "skip"}


def _compute_marker_sizes(weights: np.ndarray | None) -> object:
    """Return marker diameters such that the area is proportional to the weight, or one diameter without weights."""
    return 6 if weights is None else (6 * np.sqrt(weights / (weights.mean() or 1))).clip(3, 30)


def _build_scatter_figure(
    traces: list[Spec], x_title: str = "First principal axis", y_title: str = "Second axis", **axis_options: object
) -> go.Figure:
    xaxis, yaxis = (build_titled_axis(title, **_HIDDEN_AXIS, **axis_options) for title in (x_title, y_title))
    return build_figure(traces, _SCATTER_HEIGHT, True, xaxis=xaxis, yaxis=yaxis).update_layout(
        legend_itemsizing="constant"
    )


def _build_domain_traces(source: np.ndarray, target: np.ndarray, weights: np.ndarray | None = None) -> list[Spec]:
    return [
        _build_scatter_trace(source, "source", *_DOMAIN_STYLES["source"], _compute_marker_sizes(weights)),
        _build_scatter_trace(target, "target", *_DOMAIN_STYLES["target"]),
    ]


def plot_projection(projection: Projection2D) -> go.Figure:
    """Plot the source and target rows in two dimensions."""
    return _build_scatter_figure(_build_domain_traces(projection.source, projection.target))


def plot_adaptation_effect(effect: AdaptationEffect) -> go.Figure:
    """Plot the transformed or reweighted rows; for other methods, the target rows whose correctness changed."""
    if effect.after or effect.weights is not None:
        projection = effect.after or effect.before
        return _build_scatter_figure(_build_domain_traces(projection.source, projection.target, effect.sample_weights))
    target = effect.before.target
    change = effect.correctness_change
    return _build_scatter_figure(
        [
            _build_scatter_trace(effect.before.source, "source", *_DOMAIN_STYLES["source"], opacity=0.2),
            _build_scatter_trace(target[change == 0], "target", *_DOMAIN_STYLES["target"], opacity=0.2),
            _build_scatter_trace(target[change > 0], "put right", TEAL, "triangle-up", 10, 0.9),
            _build_scatter_trace(target[change < 0], "made wrong", ORANGE, "triangle-down", 10, 0.9),
        ]
    )


def plot_source_weights(weights: np.ndarray) -> go.Figure:
    """Plot the source rows' ``weights``, normalised to mean 1, in descending order."""
    indices = np.unique(np.linspace(0, len(weights) - 1, 500).astype(int))
    sorted_weights = np.sort(weights / (weights.mean() or 1))[::-1][indices]
    trace = {
        "type": "scatter",
        "x": indices + 1,
        "y": sorted_weights,
        "fill": "tozeroy",
        "line": {"color": GREY, "shape": "hv"},
    }
    xaxis = build_titled_axis("Source rows, heaviest first")
    yaxis = build_titled_axis("Weight (mean 1)", rangemode="tozero")
    return build_figure(
        [trace | {"hovertemplate": "%{y:.2f}<extra></extra>"}], _SCATTER_HEIGHT, xaxis=xaxis, yaxis=yaxis
    )


def plot_geodesic_projection(projection: GeodesicProjection, t: float) -> go.Figure:
    """Plot both domains projected onto the subspace at ``t`` in [0, 1]. The axis ranges do not depend on ``t``."""
    limit = 1.15 * max(np.quantile(np.abs(np.vstack(projection.project_rows(end))), 0.995) for end in (0, 0.5, 1))
    return _build_scatter_figure(
        _build_domain_traces(*projection.project_rows(t)), "First axis of the plane", range=[-limit, limit]
    )


def plot_explained_variance(projection: GeodesicProjection, t: float) -> go.Figure:
    """Plot each domain's explained variance ratio along the geodesic, with a vertical line at ``t``."""
    positions = np.linspace(0, 1, 21)
    variance_ratios = np.array([projection.compute_explained_variance(position) for position in positions])
    traces = [
        {"type": "scatter", "mode": "lines", "x": positions, "y": ratios, "name": domain}
        | {"line": {"color": colour, "width": 3, "dash": "dash" if domain == "source" else "solid"}}
        for (domain, (colour, _)), ratios in zip(_DOMAIN_STYLES.items(), variance_ratios.T, strict=True)
    ]
    current_position_line = {
        "type": "line",
        "x0": t,
        "x1": t,
        "y0": 0,
        "y1": 1,
        "yref": "paper",
        "line": {"color": ORANGE},
    }
    xaxis = build_titled_axis("From the source's plane to the target's")
    yaxis = build_titled_axis("Variance in the plane", tickformat=".0%", rangemode="tozero")
    return build_figure(traces, _SCATTER_HEIGHT, True, xaxis=xaxis, yaxis=yaxis, shapes=[current_position_line])


def plot_decision_boundaries(result: ToyShiftResult) -> go.Figure:
    """Plot the rows by class and domain, and each model's decision boundary."""
    split = result.split
    traces = []
    X = split.table.frame.to_numpy()
    y = split.task.y
    sizes = np.full(len(split.task.y), 6.0)
    sizes[split.source_mask] = _compute_marker_sizes(result.weights)
    for domain, domain_mask, symbol, opacity in (
        ("source", split.source_mask, "square", 0.25),
        ("target", split.target_mask, "circle", 0.85),
    ):
        for name, colour in (("A", ORANGE), ("B", TEAL)):
            mask = domain_mask & (y == name)
            traces.append(_build_scatter_trace(X[mask], f"{domain} {name}", colour, symbol, sizes[mask], opacity))
    for key, scores in result.decision_scores.items():
        style = {"color": GREY, "dash": "dash"} if key == SOURCE_ONLY else {"color": INDIGO}
        traces.append(
            {"type": "contour", "x": result.grid_axes[0], "y": result.grid_axes[1], "z": scores.astype(np.float32)}
            | {"contours": {"start": 0, "end": 0, "size": 1, "coloring": "none"}, "line": style | {"width": 3}}
            | {
                "name": "doing nothing" if key == SOURCE_ONLY else escape_text(get_method_name(key)),
                "hoverinfo": "skip",
            }
        )
    xaxis, yaxis = (
        build_titled_axis(name, range=axis[[0, -1]], **_HIDDEN_AXIS)
        for name, axis in zip("xy", result.grid_axes, strict=True)
    )
    equal_aspect = {"scaleanchor": "x", "constrain": "domain"}  # otherwise a rotation looks like a shear
    xaxis = xaxis | {"constrain": "domain"}
    yaxis = yaxis | equal_aspect
    return build_figure(traces, 480, True, xaxis=xaxis, yaxis=yaxis).update_layout(legend_itemsizing="constant")
