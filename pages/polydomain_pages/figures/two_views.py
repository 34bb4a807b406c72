"""Figures of two-view embeddings, retrieval and classification."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from polydomain.evaluation.summaries import Summary
from polydomain.multiview.evaluation import TwoViewEvaluation, TwoViewResult
from polydomain.multiview.methods import MULTIVIEW
from polydomain_pages.analyses.two_views.results import TWO_VIEW_METRICS
from polydomain_pages.figures import matrices, scores
from polydomain_pages.figures.style import (
    DIVERGING,
    GREY,
    INDIGO,
    ORANGE,
    TEAL,
    TERM_COLOURS,
    TRANSLUCENT_GREY,
    Spec,
    build_category_axis,
    build_column_axis,
    build_figure,
    build_titled_axis,
    escape_text,
)

QUERY_COUNT = 5
ImageLookup = Callable[[np.ndarray], np.ndarray | None]
"""Maps row indices of the task to their images, shape (N, height, width), or to None if it has no images."""
_GREY_SCALE = [[0, "rgba(140,140,155,0.04)"], [1, "rgba(130,130,145,1)"]]
_STYLES_BY_KEY = {
    "pca": (GREY, "diamond"),
    "lda": (ORANGE, "square"),
    "cca": (INDIGO, "circle"),
    "kcca": ("#1f83c4", "hexagon"),
    "lda-cca": ("#a3a02c", "pentagon"),
    "scm": (TEAL, "star"),
    "svm-2k": ("#b5654a", "x"),
    "gmlda": ("#aa55b5", "triangle-up"),
    "gmmfa": ("#e07b8b", "triangle-down"),
}
_STYLES_BY_NAME = {MULTIVIEW[key].name: style for key, style in _STYLES_BY_KEY.items()}
_CLASS_COLOURS = [INDIGO, *TERM_COLOURS, "#3f9b4b", "#aa55b5", "#8a6d4b", "#2b6a99"]
_CLASS_LABEL_STYLE = {
    "font": {"color": "white", "size": 13, "weight": 700},
    "bordercolor": "white",
    "borderpad": 1,
    "showarrow": False,
}
_MAX_PAIRS = 160
_MAX_AXES = 20
_HEIGHT = 350
_PLOT_SIZE = np.array([400, 230])
"""The approximate (width, height) in pixels of the shared space's plot area."""


def _get_marker(name: str, size: int) -> Spec:
    return dict(zip(("color", "symbol", "size"), (*_STYLES_BY_NAME[name], size), strict=True))


def plot_ranking(summaries: Mapping[str, Summary], score: str, chance_level: float) -> go.Figure:
    """Plot each method's ``score`` over the splits, with a vertical line at ``chance_level``."""
    chart = scores.plot_split_scores(summaries, TWO_VIEW_METRICS[score], "", _get_marker)
    line = {"type": "line", "x0": chance_level, "x1": chance_level, "y0": 0, "y1": 1, "yref": "paper"}
    label = {"text": "chance", "textposition": "start", "textangle": 0, "xanchor": "left", "yanchor": "bottom"}
    chart.update_xaxes(rangemode="tozero")
    return chart.add_shape(line | {"line": {"color": GREY, "dash": "dot", "width": 1.5}, "label": label})


def _build_scatter_trace(points: np.ndarray, marker: Spec, text: Sequence[str], **overrides: object) -> Spec:
    hover = {"text": list(text), "hovertemplate": "%{text}<extra></extra>"}
    return {
        "type": "scatter",
        "mode": "markers",
        "x": points[:, 0],
        "y": points[:, 1],
        "marker": marker,
        **hover,
        **overrides,
    }


def _build_class_labels(points: np.ndarray, codes: np.ndarray, classes: Sequence[object]) -> list[Spec]:
    """Return one annotation per class at the median of its ``points``, shifted up until it overlaps no other."""
    pixels_per_unit = _PLOT_SIZE / np.ptp(points, axis=0).clip(min=1e-9)
    annotations = []
    occupied: list[tuple[float, float, int]] = []
    centres = [np.median(points[codes == code], axis=0) for code in range(len(classes))]
    for code in np.argsort([centre[1] for centre in centres]):
        name = str(classes[code])[:20]
        x, y = centres[code] * pixels_per_unit
        shift = 0
        half_width = 4 * len(name) + 5
        while any(
            abs(x - other_x) < half_width + other_half_width and abs(y + shift - other_y) < 22
            for other_x, other_y, other_half_width in occupied
        ):
            shift += 4
        occupied.append((x, y + shift, half_width))
        position = dict(zip("xy", centres[code], strict=True)) | {"yshift": shift}
        annotations.append(_CLASS_LABEL_STYLE | position | {"text": escape_text(name), "bgcolor": _CLASS_COLOURS[code]})
    return annotations


def plot_shared_space(evaluation: TwoViewEvaluation, view_names: Sequence[str]) -> go.Figure:
    """Plot both views' embeddings of up to ``_MAX_PAIRS`` test rows, joining each pair by a line.

    A one-dimensional embedding is plotted as one view against the other.
    """
    first, second = (embedding[:_MAX_PAIRS] for embedding in evaluation.embeddings)
    titles = ["Axis 1", "Axis 2"]
    if evaluation.shared_embedding.method_spec.is_classifier and (axis_count := first.shape[1]) > 1:
        # There is one axis per class, so two axes would omit the other classes: project all of them radially.
        angles = 2 * np.pi * np.arange(axis_count) / axis_count
        directions = np.column_stack([np.sin(angles), np.cos(angles)])
        first = first @ directions
        second = second @ directions
        titles = ["Each class pulls in a direction of its own", ""]
    labels = [escape_text(_get_row_label(evaluation, row)) for row in range(len(first))]
    colours: str | list[str] = INDIGO
    codes, classes = (
        (None, []) if evaluation.y_true is None else pd.factorize(evaluation.y_true[: len(first)], sort=True)
    )
    if codes is not None:
        colours = [_CLASS_COLOURS[code % len(_CLASS_COLOURS)] for code in codes]

    if is_one_dimensional := first.shape[1] == 1:
        titles = [f"The one axis, by {view_names[0]}", f"By {view_names[1]}"]
        views = [np.hstack([first, second])]
        traces = [_build_scatter_trace(views[0], {"color": colours, "size": 8}, labels, showlegend=False)]
    else:
        views = [first[:, :2], second[:, :2]]
        segments = np.stack([*views, np.full_like(views[0], np.nan)], axis=1).reshape(-1, 2)
        lines = {"type": "scatter", "mode": "lines", "x": segments[:, 0], "y": segments[:, 1], "hoverinfo": "skip"}
        traces = [lines | {"line": {"color": TRANSLUCENT_GREY, "width": 0.8}, "showlegend": False}]
        for points, name, symbol in zip(views, view_names, ("circle", "diamond-open"), strict=True):
            marker = {
                "color": colours,
                "symbol": symbol,
                "size": 7,
                "line": {"width": 0.0 if symbol == "circle" else 1.5},
            }
            traces.append(_build_scatter_trace(points, marker, labels, name=escape_text(name)))
    annotations = []
    if codes is not None and len(classes) <= len(_CLASS_COLOURS):
        annotations = _build_class_labels(np.vstack(views), np.tile(codes, len(views)), classes)
    xaxis, yaxis = (build_titled_axis(title, showticklabels=False, showgrid=False, zeroline=False) for title in titles)
    return build_figure(traces, _HEIGHT, not is_one_dimensional, xaxis=xaxis, yaxis=yaxis, annotations=annotations)


def plot_correlations(result: TwoViewResult) -> go.Figure:
    """Plot each axis's test and training correlation, over the band expected of independent views."""
    test_correlations = result.correlations[:_MAX_AXES]
    train_correlations = result.training_correlations[:_MAX_AXES]
    axes = np.arange(1, len(test_correlations) + 1)
    names = result.class_axes[:_MAX_AXES] or axes
    title = "Score of the class" if result.class_axes else "Axis of the shared space"
    common = {"x": axes, "hovertemplate": "%{y:.2f}"}
    train_marker = {"color": ORANGE, "symbol": "diamond", "size": 10}
    traces = [
        {
            "type": "bar",
            "y": test_correlations,
            "name": "test rows",
            "marker": {"color": INDIGO},
            "width": 0.7,
            **common,
        },
        {
            "type": "scatter",
            "mode": "markers",
            "y": train_correlations,
            "name": "training rows",
            "marker": train_marker,
            **common,
        },
    ]
    noise_level = result.correlation_threshold
    band = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "y0": -noise_level, "y1": noise_level, "layer": "below"}
    return build_figure(
        traces,
        _HEIGHT,
        True,
        xaxis=build_column_axis(names, positions=axes, range=[0.3, len(axes) + 0.7], **build_titled_axis(title)),
        yaxis=build_titled_axis(
            "Correlation between the views", range=[min(-noise_level, test_correlations.min()) - 0.05, 1.05]
        ),
        shapes=[band | {"fillcolor": TRANSLUCENT_GREY, "line": {"width": 0}}],
    )


def plot_retrieval_examples(
    evaluation: TwoViewEvaluation, queries: np.ndarray, view: int, get_images: ImageLookup
) -> go.Figure:
    """Plot one grid row per query with its top matches, as images if available, otherwise as class or row labels."""
    ranked = evaluation.retrieve_matches(queries, view, evaluation.gallery_size)
    rows = np.column_stack([queries, ranked[:, : 5 if get_images(queries) is None else 8]])
    is_same_row = rows == rows[:, :1]
    labels = rows if evaluation.y_true is None else evaluation.y_true[rows]
    is_relevant = labels == labels[:, :1]
    signs = np.where(is_relevant, 1, -1 if evaluation.y_true is not None else -0.3)[..., None, None]
    if (images := get_images(evaluation.row_indices[rows.ravel()])) is None:
        cells = 0.45 * signs
    else:
        images = (
            ((images - images.min()) / (np.ptp(images) or 1)).clip(min=0.01).reshape(*rows.shape, *images.shape[1:])
        )
        cells = np.pad(signs * images, [(0, 0), (0, 0), (2, 2), (2, 2)], constant_values=np.nan)
    height, width = cells.shape[2:]
    mosaic = cells.transpose(0, 2, 1, 3).reshape(len(rows) * height, -1).astype(np.float32)

    traces = []
    for start, stop, colorscale, zmin in ((0, width, _GREY_SCALE, 0), (width, None, DIVERGING, -1)):
        trace = {"type": "heatmap", "z": mosaic[:, start:stop], "x0": start, "dx": 1, "y0": 0, "dy": 1}
        if images is None:
            names = [
                [escape_text(_get_row_label(evaluation, row)[:11]) for row in grid_row[start:stop]] for grid_row in rows
            ]
            trace |= {"text": names, "texttemplate": "%{text}", "textfont": {"size": 13}, "xgap": 3, "ygap": 3}
        traces.append(
            trace | {"colorscale": colorscale, "zmin": zmin, "zmax": 1, "showscale": False, "hoverinfo": "skip"}
        )
    outlines = [
        {"type": "rect", "x0": (column + 1) * width - 0.5, "x1": (column + 2) * width - 0.5}
        | {"y0": grid_row * height - 0.5, "y1": (grid_row + 1) * height - 0.5, "line": {"color": TEAL, "width": 2.5}}
        for grid_row, column in np.argwhere(is_same_row[:, 1:])
    ]
    x_positions, y_positions = (
        (np.arange(count) + 0.5) * size - 0.5 for count, size in zip(rows.shape[::-1], (width, height), strict=True)
    )
    yaxis: Spec = {"visible": False}
    if evaluation.y_true is None:
        yaxis = build_category_axis(
            (f"own row ranks {rank + 1}" for rank in (ranked == queries[:, None]).argmax(axis=1)), positions=y_positions
        )
    equal_aspect = {} if images is None else {"scaleanchor": "x", "constrain": "domain", "constraintoward": "top"}
    xaxis = build_category_axis(
        ["query", *range(1, rows.shape[1])], positions=x_positions, side="top", constrain="domain"
    )
    return build_figure(
        traces, _HEIGHT - 20, xaxis=xaxis, yaxis=yaxis | equal_aspect | {"autorange": "reversed"}, shapes=outlines
    )


def _get_row_label(evaluation: TwoViewEvaluation, row: int) -> str:
    return f"row {evaluation.row_indices[row] + 1}" if evaluation.y_true is None else str(evaluation.y_true[row])


def plot_confusion_matrix(counts: pd.DataFrame) -> go.Figure:
    """Plot ``counts`` (true x predicted) as percentages of each true class."""
    percentages = 100 * counts.div(counts.sum(axis=1).clip(lower=1), axis=0)
    return matrices.plot_heat_map(percentages.where(counts > 0), "% of the class", False, ".0f", ("predicted", "true"))


def plot_loadings(table: pd.DataFrame) -> go.Figure:
    """Plot the eight features with the largest absolute loadings on the first three axes."""
    axes = table.iloc[:, :3].rename(columns=lambda axis: f"axis {axis + 1}")
    return matrices.plot_heat_map(axes.iloc[np.argsort(-axes.abs().to_numpy().max(axis=1))[:8]], cell_format=".2f")
