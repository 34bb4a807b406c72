"""Shared colours, axes and layout. Backgrounds and scale midpoints are transparent, to suit both themes."""

import html
import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from polydomain.methods import MULTI_DOMAIN_METHODS
from polydomain_pages.analyses.job_plans import (
    CLASS_FREQUENCIES_NAME,
    DIRECT_NAME,
    DOMAIN_MEAN_NAME,
    IN_DOMAIN_NAME,
    TRAINING_MEAN_NAME,
    USER_MODEL_NAME,
    ZERO_SHOT_NAME,
)

INDIGO = "#6663e0"
ORANGE = "#e08a00"
GREY = "#8d8d9b"
TEAL = "#14a085"
TRANSLUCENT_GREY = "rgba(140,140,155,0.35)"
DIVERGING = [
    [0, "rgba(217,115,0,1)"],
    [0.4999, "rgba(217,115,0,0.03)"],
    [0.5001, "rgba(92,88,224,0.03)"],
    [1, "rgba(92,88,224,1)"],
]
SEQUENTIAL = [[0, "rgba(92,88,224,0.04)"], [1, "rgba(92,88,224,1)"]]
TERM_COLOURS = ["#e08a00", "#14a085", "#8d8d9b", "#3fa7dc", "#cc6f9f", "#a3a02c", "#c4552b"]

# After Okabe and Ito's and Tol's palettes. Shapes differ too, so that colour is never the only cue.
_STYLES_BY_KEY = {
    "sdl": (ORANGE, "square"),
    "aggregation": (GREY, "diamond"),
    "rmtl": ("#56b4e9", "triangle-left"),
    "feda": ("#1f83c4", "triangle-right"),
    "mtfl": ("#44aa99", "cross"),
    "tnmtl": ("#3f9b4b", "x"),
    "gomtl": ("#a3a02c", "hexagram"),
    "multi-domain-1": ("#e07b8b", "triangle-down"),
    "multi-domain-2": ("#b8527a", "pentagon"),
    "parametrised": ("#aa55b5", "hexagon"),
    "cp": ("#d55e00", "bowtie"),
    "tucker": ("#cc79a7", "hourglass"),
    "tt": ("#b08a3a", "star-square"),
    "learned": (TEAL, "star"),
    "hybrid": ("#2f7fe8", "star-diamond"),
    "dummies": ("#7fa3b8", "diamond-tall"),
    "boosting": ("#b5654a", "triangle-up"),
}
_STYLES_BY_NAME = {
    MULTI_DOMAIN_METHODS[key].name: style for key, style in _STYLES_BY_KEY.items() if key in MULTI_DOMAIN_METHODS
} | {
    USER_MODEL_NAME: (INDIGO, "circle"),
    ZERO_SHOT_NAME: (INDIGO, "circle"),
    DIRECT_NAME: _STYLES_BY_KEY["aggregation"],
    IN_DOMAIN_NAME: ("#3fa7dc", "square"),
    **dict.fromkeys((DOMAIN_MEAN_NAME, TRAINING_MEAN_NAME, CLASS_FREQUENCIES_NAME), ("#b3a58f", "octagon")),
}

_PIN_STYLES = (
    ("#8f8cf0", "square-open"),
    ("#c4552b", "diamond-open"),
    ("#2f9fc9", "triangle-up-open"),
    ("#b8527a", "hexagon-open"),
    ("#8a8f1f", "star-open"),
    ("#a56fd0", "triangle-down-open"),
    ("#3f9b4b", "cross-open"),
    ("#b08a3a", "circle-open"),
)
"""By the pin's number. Only pins have open markers."""

Spec = dict[str, Any]
"""Plotly attributes of a trace, axis or marker."""


def get_marker(name: str, size: int = 11) -> Spec:
    """Return the marker of the method ``name`` or of a numbered pin. Other names get a pale indigo circle."""
    if pin_match := re.match(r"(\d+)\. ", name):
        colour, symbol = _PIN_STYLES[(int(pin_match[1]) - 1) % len(_PIN_STYLES)]
        return {"color": colour, "symbol": symbol, "size": size, "line": {"width": 2}}
    colour, symbol = _STYLES_BY_NAME.get(name, ("#a5a3ee", "circle"))
    return {"color": colour, "symbol": symbol, "size": size}


def escape_text(text: object) -> str:
    """Escape ``text`` so that Plotly does not interpret it as HTML."""
    return html.escape(str(text), quote=False)


def build_category_axis(
    names: Iterable[object],
    max_ticks: int = 40,
    positions: Sequence[float] | None = None,
    max_label_length: int = 40,
    **overrides: Any,
) -> Spec:
    """Return a numeric axis with ``names`` as tick labels at ``positions`` (default 0, 1, ...).

    A numeric axis prevents Plotly from parsing a name as a number or a date.
    """
    labels = [
        escape_text(name if len(name) <= max_label_length else f"{name[: max_label_length - 1]}…")
        for name in map(str, names)
    ]
    step = math.ceil(len(labels) / max_ticks) or 1
    ticks = list(range(len(labels)) if positions is None else positions)
    return {
        "tickvals": ticks[::step],
        "ticktext": labels[::step],
        "showgrid": False,
        "zeroline": False,
        "ticks": "",
        **overrides,
    }


def build_column_axis(names: Iterable[object], max_ticks: int = 40, **overrides: Any) -> Spec:
    """Return a horizontal category axis, with the labels rotated unless they are short."""
    axis = build_category_axis(names, max_ticks, **overrides)
    labels = axis["ticktext"]
    return axis | {"tickangle": -45 if len(labels) * max(map(len, labels), default=0) > 56 else 0}


def build_titled_axis(title: str, **overrides: Any) -> Spec:
    """Return an axis with the escaped ``title`` and the attributes ``overrides``."""
    return {"title": {"text": escape_text(title), "standoff": 12}, **overrides}


def _round_up(value: float, mantissas: Sequence[float]) -> float:
    """Return the smallest of ``mantissas`` times a power of ten that is at least ``value``; 1 if there is none."""
    if not 0 < value < math.inf:
        return 1.0
    exponent = math.floor(math.log10(value))
    limits = (float(f"{mantissa}e{exponent}") for mantissa in (*mantissas, 10))
    return next(limit for limit in limits if limit >= value * (1 - 1e-6))


def compute_rounded_range(values: Iterable[float]) -> list[float] | None:
    """Return an axis range around the finite ``values`` that small changes of them do not move; None if it is empty."""
    finite_values = [value for value in values if math.isfinite(value)]
    if not finite_values:
        return None
    low, high = min(finite_values), max(finite_values)
    step = _round_up((high - low or abs(high)) / 10, (1, 2, 5))
    margin = 0.4 * step  # for the markers
    return [math.floor(low / step) * step - margin, math.ceil(high / step) * step + margin]


def build_colour_scale(values: np.ndarray, title: str = "", diverging: bool = True, **colorbar: Any) -> Spec:
    """Return a heat map's colour attributes. A ``diverging`` scale is symmetric about zero."""
    limit = _round_up(float(np.nanmax(np.abs(values), initial=0)), (1, 1.5, 2, 3, 4, 6, 8))
    scale = {"colorscale": DIVERGING, "zmin": -limit, "zmax": limit} if diverging else {"colorscale": SEQUENTIAL}
    title_spec = {"text": escape_text(title), "side": "right"}
    return scale | {
        "colorbar": {"title": title_spec, "thickness": 10, "outlinewidth": 0, "tickfont": {"size": 12}, **colorbar}
    }


def _estimate_margin_pixels(axis: Spec, is_vertical: bool) -> int:
    """Return the margin in pixels that the tick labels and the title of ``axis`` need."""
    if axis.get("visible") is False:
        return 0
    lines = [html.unescape(text).split("<br>") for text in axis.get("ticktext", ["0.000"])] or [[""]]
    max_length = max(len(line) for label_lines in lines for line in label_lines)
    if axis.get("showticklabels") is False:
        label_pixels = 4.0
    elif is_vertical:
        label_pixels = 18 + 0.48 * axis["tickfont"]["size"] * max_length
    else:
        label_pixels = 14 + 17 * max(map(len, lines)) + (4.4 * max_length if axis.get("tickangle") else 0)
    return round(label_pixels + (34 if axis.get("title", {}).get("text") else 0))


def build_figure(traces: Sequence[Spec], height: int, legend: bool = False, **layout: Any) -> go.Figure:
    """Return a figure with large fonts and zoom disabled.

    The margins are estimated here, because Plotly's ``automargin`` renders the figure a second time.
    """
    for axis in {"xaxis", "yaxis", *(name for name in layout if name[1:5] == "axis")}:
        layout[axis] = {"automargin": False, "fixedrange": True, "tickfont": {"size": 13}} | layout.get(axis, {})
    margin = {
        "l": _estimate_margin_pixels(layout["yaxis"], is_vertical=True),
        "r": 10,
        "t": 36 if legend else 6,
        "b": 4,
    }
    margin["t" if layout["xaxis"].get("side") == "top" else "b"] = _estimate_margin_pixels(
        layout["xaxis"], is_vertical=False
    )
    for trace in traces:
        if "colorbar" in trace and trace.get("showscale", True):
            margin["r"] = 84 if trace["colorbar"]["title"]["text"] else 56
    defaults = {
        "template": {"layout": {"font": {"size": 14}}},  # copying the default template is slower than a fit
        "showlegend": legend,
        "legend": {"orientation": "h", "x": 1, "xanchor": "right", "y": 1, "yanchor": "bottom", "font": {"size": 14}},
    }
    return go.Figure(list(traces), defaults | {"height": height, "margin": margin} | layout)


def enlarge_figure(chart: go.Figure, factor: float = 1.45) -> go.Figure:
    """Return a copy for projection, with fonts, markers and margins scaled by ``factor`` and no fixed height."""

    def scale_sizes(node: Any, name: str = "") -> Any:
        if isinstance(node, dict):
            return {key: scale_sizes(value, "size" if name == "margin" else key) for key, value in node.items()}
        return round(node * factor) if name == "size" and isinstance(node, int | float) else node

    layout = scale_sizes(chart.layout.to_plotly_json()) | {"height": None}
    for axis in ("xaxis", "yaxis"):
        if "title" in layout[axis]:
            layout[axis]["title"]["font"] = {"size": round(14 * factor)}
    return go.Figure([scale_sizes(trace.to_plotly_json()) for trace in chart.data], layout)
