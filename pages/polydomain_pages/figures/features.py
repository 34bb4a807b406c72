"""Figures of per-feature values: pixels as images, an ordered feature as a curve, other features by name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from polydomain.errors import format_list
from polydomain.preprocessing.features import FeatureEncoder
from polydomain_datasets.dataset import Dataset
from polydomain_pages.figures import matrices
from polydomain_pages.figures.style import (
    INDIGO,
    ORANGE,
    TERM_COLOURS,
    TRANSLUCENT_GREY,
    Spec,
    build_category_axis,
    build_column_axis,
    build_figure,
    build_titled_axis,
    escape_text,
)

MAX_COLUMNS = 18
MAX_BARS = 14
MAX_IMAGE_ROWS = 16
MAX_IMAGES_PER_ROW = 4


@dataclass(frozen=True)
class FeatureLayout:
    """How the D encoded features are arranged in a figure.

    ``profile_column`` is an ordered categorical feature, such as the hour, or "" if there is none. ``profile_mask``,
    shape (D,), marks its one-hot columns.

    Splines are not shown, so arrays may have further columns after these D. The weight of one of ``curved_features``
    is its trend: the slope of the least-squares line through its curve.
    """

    names: list[str]
    image_shape: tuple[int, int] | None
    profile_column: str
    profile_levels: list[str]
    profile_mask: np.ndarray
    curved_features: list[str]

    @classmethod
    def from_dataset(cls, dataset: Dataset, encoder: FeatureEncoder) -> FeatureLayout:
        """Return the layout of the features that ``encoder`` produces from ``dataset``."""
        levels = encoder.levels.get(dataset.profile_column, [])
        names = encoder.names[: encoder.linear_count]
        profile_mask = np.isin(names, [f"{dataset.profile_column}: {level}" for level in levels])
        curved_features = [names[curve.feature_index] for curve in encoder.curves]
        return cls(names, dataset.image_shape, dataset.profile_column or "", levels, profile_mask, curved_features)

    def remove_splines(self, values: np.ndarray) -> np.ndarray:
        """Return the D columns of ``values`` that ``names`` labels."""
        return values[..., : len(self.names)]

    @property
    def trend_note(self) -> str:
        """A sentence that names ``curved_features``, or "" if there are none."""
        if not self.curved_features:
            return ""
        return f"The model has a curve for {format_list(self.curved_features)}; this chart shows its overall slope. "

    def to_images(self, values: np.ndarray) -> np.ndarray:
        """Reshape the pixel features of ``values`` from (..., D) to (..., height, width)."""
        assert self.image_shape is not None
        return values[..., : self.image_shape[0] * self.image_shape[1]].reshape(*values.shape[:-1], *self.image_shape)

    def select_largest_features(self, values: np.ndarray, max_count: int) -> np.ndarray:
        """Return the sorted indices of the ``max_count`` non-profile features with the largest absolute ``values``."""
        indices = np.flatnonzero(~self.profile_mask)
        magnitudes = np.abs(values.reshape(-1, len(self.names))).max(axis=0)[indices]
        largest = np.argsort(-magnitudes, kind="stable")[:max_count]
        return indices[np.sort(largest)]

    def format_truncation_note(self, row_count: int) -> str:
        """Return a sentence on what ``plot_weights`` omits given ``row_count`` rows, or "" if it omits nothing."""
        if self.image_shape:
            return f"{MAX_IMAGE_ROWS} of {row_count} are shown. " if row_count > MAX_IMAGE_ROWS else ""
        feature_count = (~self.profile_mask).sum()
        return self.trend_note + (
            f"The {MAX_COLUMNS} strongest of {feature_count} features are shown. "
            if feature_count > MAX_COLUMNS
            else ""
        )


def to_greyscale_image(dataset: Dataset, encoder: FeatureEncoder, row: pd.DataFrame) -> list[list[int]] | None:
    """Return ``row`` as grey levels from 0 to 255, or None if its features are not a complete image."""
    shape = dataset.image_shape
    if not shape or len(encoder.numeric_columns) < shape[0] * shape[1]:
        return None
    pixels = np.nan_to_num(row[encoder.numeric_columns[: shape[0] * shape[1]]].to_numpy(float)).reshape(shape)
    pixels = pixels - min(pixels.min(), 0)
    return (255 * pixels / (pixels.max() or 1)).round().astype(int).tolist()


def plot_weights(
    layout: FeatureLayout, values: np.ndarray, row_names: Sequence[str], output_names: Sequence[str], unit: str
) -> go.Figure:
    """Plot weights of shape (rows, C, D), as images or as a heat map of the first output. Exact zeros are not drawn."""
    values = layout.remove_splines(np.where(values == 0, np.nan, values))
    if layout.image_shape:
        row_indices = np.unique(np.linspace(0, len(row_names) - 1, MAX_IMAGE_ROWS).round().astype(int))
        tiles = layout.to_images(values[row_indices])
        names = [row_names[row] for row in row_indices]
        if len(output_names) > 1:
            return matrices.plot_image_grid(tiles, names, output_names, unit)
        if len(names) <= MAX_IMAGES_PER_ROW:
            return matrices.plot_image_grid(tiles.swapaxes(0, 1), [""], names, unit, row_height=170)
        return matrices.plot_captioned_images(tiles[:, 0], names, unit, MAX_IMAGES_PER_ROW)
    largest_indices = layout.select_largest_features(np.nan_to_num(values[:, 0]), MAX_COLUMNS)
    shown_indices = np.append(largest_indices, np.flatnonzero(layout.profile_mask))
    labels = np.array(layout.names, dtype=object)
    labels[layout.profile_mask] = [f"{layout.profile_column} {level}" for level in layout.profile_levels]
    # Non-profile features get a wide, labelled column. Profile levels get narrow columns, every third one labelled.
    is_narrow = layout.profile_mask[shown_indices]
    edges = np.append(0, np.where(is_narrow, 1, 2.5).cumsum())
    has_tick = ~is_narrow | (is_narrow.cumsum() % 3 == 1)
    xaxis = build_column_axis(
        labels[shown_indices][has_tick], positions=((edges[:-1] + edges[1:]) / 2)[has_tick].tolist()
    )
    return matrices.plot_heat_map(
        pd.DataFrame(values[:, 0, shown_indices], row_names, labels[shown_indices]),
        unit,
        xaxis=xaxis,
        column_edges=edges,
    )


def _build_line_trace(values: np.ndarray, name: str, **line: object) -> Spec:
    return {
        "type": "scatter",
        "mode": "lines",
        "y": values,
        "name": escape_text(name),
        "line": {"width": 3} | line,
        "hovertemplate": "%{y:,.4~r}",
    }


def plot_profiles(
    curves: Mapping[str, tuple[np.ndarray, Spec]], levels: Sequence[str], x_title: str, unit: str
) -> go.Figure:
    """Plot curves over the ``levels`` of an ordered feature. ``curves`` maps a name to (values, line style)."""
    lines = [_build_line_trace(values, name, **style) for name, (values, style) in curves.items()]
    xaxis = build_column_axis(levels, max_ticks=12, **build_titled_axis(x_title))
    return build_figure(lines, 340, legend=True, xaxis=xaxis, yaxis=build_titled_axis(unit), hovermode="x unified")


def plot_profile_contrast(
    pair: np.ndarray, names: Sequence[str], levels: Sequence[str], x_title: str, unit: str
) -> go.Figure:
    """Plot the two curves in ``pair``, shape (2, levels), and their difference in a second panel."""
    difference = pair[0] - pair[1]
    lines = [
        _build_line_trace(pair[0], names[0], color=INDIGO),
        _build_line_trace(pair[1], names[1], color=ORANGE, dash="dash"),
    ]
    bars = {
        "type": "bar",
        "y": difference,
        "marker": {"color": np.where(difference >= 0, INDIGO, ORANGE)},
        "showlegend": False,
    }
    return build_figure(
        [*lines, bars | {"xaxis": "x2", "yaxis": "y2", "hovertemplate": "%{y:+,.4~r}<extra></extra>"}],
        300,
        legend=True,
        xaxis=build_column_axis(levels, max_ticks=12, domain=[0, 0.53], **build_titled_axis(x_title)),
        yaxis=build_titled_axis(unit),
        xaxis2=build_column_axis(levels, max_ticks=8, domain=[0.63, 1], anchor="y2", **build_titled_axis(x_title)),
        yaxis2=build_titled_axis(" − ".join(names), anchor="x2"),
    )


def plot_bar_contrast(layout: FeatureLayout, pair: np.ndarray, names: Sequence[str], unit: str) -> go.Figure:
    """Plot ``pair``, shape (2, D), and its difference, for the non-profile features that differ most."""
    shown_indices = layout.select_largest_features(pair[0] - pair[1], MAX_BARS)
    difference = (pair[0] - pair[1])[shown_indices]
    bar = {"type": "bar", "orientation": "h", "hovertemplate": "%{x:,.4~r}<extra></extra>"}
    traces = [
        *(
            bar | {"x": values[shown_indices], "name": escape_text(name), "marker": {"color": colour}}
            for values, name, colour in zip(pair, names, (INDIGO, ORANGE), strict=True)
        ),
        bar
        | {
            "x": difference,
            "xaxis": "x2",
            "showlegend": False,
            "marker": {"color": np.where(difference >= 0, INDIGO, ORANGE)},
        },
    ]
    return build_figure(
        traces,
        110 + 28 * len(shown_indices),
        legend=True,
        xaxis=build_titled_axis(unit, domain=[0, 0.53], zerolinecolor=TRANSLUCENT_GREY),
        xaxis2=build_titled_axis(" − ".join(names), domain=[0.63, 1], zerolinecolor=TRANSLUCENT_GREY),
        yaxis=build_category_axis([layout.names[index] for index in shown_indices], autorange="reversed"),
    )


def plot_weight_decomposition(
    layout: FeatureLayout, terms: Mapping[str, np.ndarray], total_name: str, unit: str
) -> go.Figure:
    """Plot ``terms``, each of shape (D,), and their sum, which is a generated weight vector."""
    values = layout.remove_splines(np.array([*terms.values(), np.sum(list(terms.values()), axis=0)]))
    names = [*(f"+ {name}" if index else name for index, name in enumerate(terms)), f"= {total_name}"]
    if layout.profile_levels and len(terms) <= len(TERM_COLOURS):
        styles = [
            *({"color": colour, "width": 2, "dash": "dot"} for colour in TERM_COLOURS[: len(terms)]),
            {"color": INDIGO, "width": 4},
        ]
        curves = {
            name: (row[layout.profile_mask], style) for name, row, style in zip(names, values, styles, strict=True)
        }
        return plot_profiles(curves, layout.profile_levels, layout.profile_column, unit)
    return plot_weights(layout, values[:, None], names, [""], unit)


def plot_magnitudes(values: np.ndarray, names: Sequence[str], x_title: str, unit: str) -> go.Figure:
    """Plot ``values`` as bars, and mark exact zeros with a cross."""
    zero_indices = np.flatnonzero(values == 0)
    hover = {"hovertemplate": "%{hovertext}: %{y:,.4~r}<extra></extra>", "hovertext": list(map(escape_text, names))}
    return build_figure(
        [
            {"type": "bar", "y": values, "marker": {"color": INDIGO}, **hover},
            {
                "type": "scatter",
                "mode": "markers",
                "x": zero_indices,
                "y": 0 * zero_indices,
                "hoverinfo": "skip",
                "marker": {"symbol": "x", "color": ORANGE, "size": 9 if len(values) < 60 else 5},
            },
        ],
        280,
        xaxis=build_column_axis(names, max_ticks=16, **build_titled_axis(x_title)),
        yaxis=build_titled_axis(unit),
    )
