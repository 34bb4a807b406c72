"""The figure of each domain's curve along a numeric feature."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go
from plotly.colors import hex_to_rgb

from polydomain.domains import label
from polydomain_pages.analyses.curves import DomainCurves
from polydomain_pages.figures.style import INDIGO, TERM_COLOURS, Spec, build_figure, build_titled_axis, escape_text
from polydomain_pages.text.intervals import format_level

_COLOURS = [INDIGO, *TERM_COLOURS[:2], *TERM_COLOURS[3:]]  # without grey, which the other domains have
_DASHES = ["solid", "dash", "dashdot", "dot", "longdash", "longdashdot", "solid"]
MAX_HIGHLIGHTED = 6
_MAX_BACKGROUND_CURVES = 150


def _select_background_domains(curves: DomainCurves, highlighted: Sequence[int]) -> np.ndarray:
    """Return the indices of the other domains; at most ``_MAX_BACKGROUND_CURVES``, evenly spaced in rank."""
    others = curves.ranking[~np.isin(curves.ranking, highlighted)]
    return others[np.linspace(0, len(others) - 1, min(len(others), _MAX_BACKGROUND_CURVES)).round().astype(int)]


def _build_background_trace(curves: DomainCurves, indices: np.ndarray, other_count: int) -> Spec:
    """Return the curves ``indices`` as one trace, with a gap after each, since a trace per curve is slow to draw."""
    count_text = f"{other_count:,}" if len(indices) == other_count else f"{len(indices)} of {other_count:,}"
    return {
        "type": "scatter",
        "mode": "lines",
        "x": np.tile(np.append(curves.values, curves.values[-1]), len(indices)),
        "y": np.pad(curves.predictions[indices], ((0, 0), (0, 1)), constant_values=np.nan).ravel(),
        "name": f"{count_text} more",
        "legendrank": 2000,
        "line": {"color": f"rgba(140,140,155,{0.5 if len(indices) < 30 else 0.25})", "width": 1},
        "hoverinfo": "skip",
    }


def plot_domain_curves(curves: DomainCurves, highlighted: Sequence[int]) -> go.Figure:
    """Plot the domains at the indices ``highlighted`` in colour, with their bands, and the others in grey."""
    background = _select_background_domains(curves, highlighted)
    other_count = len(curves.domains) - len(highlighted)
    traces = [_build_background_trace(curves, background, other_count)] if other_count else []
    lines = []
    for index, colour, dash in zip(highlighted, _COLOURS, _DASHES, strict=False):
        trace = {"type": "scatter", "mode": "lines", "legendgroup": str(index)}
        if curves.bounds is not None:
            lower, upper = curves.bounds[:, index]
            band = {
                "x": np.concat([curves.values, curves.values[::-1]]),
                "y": np.concat([lower, upper[::-1]]),
                "fill": "toself",
                "fillcolor": "rgba({},{},{},0.2)".format(*hex_to_rgb(colour)),
            }
            traces.append(trace | band | {"line": {"width": 0}, "showlegend": False, "hoverinfo": "skip"})
        line = {
            "x": curves.values,
            "y": curves.predictions[index],
            "name": escape_text(label(curves.domains[index])),
            "line": {"color": colour, "width": 3, "dash": dash},
            "hovertemplate": f"%{{y:{'.1%' if curves.is_probability else ',.4~r'}}}",
        }
        lines.append(trace | line)
    yaxis = build_titled_axis(f"Predicted {curves.quantity_name}", zeroline=False)
    figure = build_figure(
        [*traces, *lines],
        400,
        legend=True,
        xaxis=build_titled_axis(curves.feature, zeroline=False, exponentformat="none", separatethousands=True),
        yaxis=yaxis | {"tickformat": ".1~%" if curves.is_probability else ",~r", "automargin": True},
        hovermode="x unified",
    )
    return figure.update_layout(legend_tracegroupgap=0)


def format_curves_caption(curves: DomainCurves, domain_noun: str = "domain") -> str:
    """Return a description of ``plot_domain_curves``, for its caption and text alternative."""
    band_text = "" if curves.bounds is None else f", with {format_level()} bands for the average"
    return f"Each {domain_noun}'s predicted {curves.quantity_name} along {curves.feature}{band_text}"
