"""A bar chart as plain data, which is rendered with Plotly here and as a native chart in a PowerPoint deck."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import plotly.graph_objects as go

from polydomain.formatting import count_decimals, format_number
from polydomain_pages.figures.style import GREY, Spec, build_category_axis, build_figure, build_titled_axis, escape_text

MAX_LABELLED_BARS = 12
"""More labels than this collide on a 1280 x 720 slide, so a chart with more bars shows them as unlabelled columns."""
_MAX_LABEL_LENGTH = 48


@dataclass(frozen=True)
class Series:
    """A legend entry."""

    name: str
    colour: str


@dataclass(frozen=True)
class Bar:
    """One bar. ``margin`` is the half-width of its confidence interval, if it has one."""

    label: str
    value: float
    series: Series
    margin: float = 0


@dataclass(frozen=True)
class BarChart:
    """Bars in display order. ``caption`` is also the text alternative."""

    caption: str
    axis_title: str
    bars: Sequence[Bar]
    is_percentage: bool = False

    @property
    def has_labels(self) -> bool:
        """Whether the bars are horizontal and labelled."""
        return len(self.bars) <= MAX_LABELLED_BARS

    @property
    def has_intervals(self) -> bool:
        """Whether intervals are drawn. They replace the printed values, with which they would overlap."""
        return (
            self.has_labels
            and all(math.isfinite(bar.margin) for bar in self.bars)
            and any(bar.margin for bar in self.bars)
        )

    @property
    def series(self) -> list[Series]:
        """The distinct series, in order of appearance."""
        return list(dict.fromkeys(bar.series for bar in self.bars))

    @property
    def labels(self) -> list[str]:
        """The bars' labels, shortened to ``_MAX_LABEL_LENGTH`` characters."""
        labels = (bar.label for bar in self.bars)
        return [text if len(text) <= _MAX_LABEL_LENGTH else f"{text[: _MAX_LABEL_LENGTH - 1]}…" for text in labels]

    @property
    def decimals(self) -> int:
        """The number of decimals of every printed value: three significant digits of the median magnitude."""
        if self.is_percentage:
            return 1
        return min(count_decimals(sorted(abs(bar.value) for bar in self.bars)[len(self.bars) // 2], 3), 9)

    def format_value(self, value: float) -> str:
        """Format the value of a bar."""
        scale, suffix = (100, "%") if self.is_percentage else (1, "")
        return format_number(scale * value, decimals=self.decimals) + suffix


def _build_trace(chart: BarChart, series: Series) -> Spec:
    indices = [index for index, bar in enumerate(chart.bars) if bar.series == series]
    bars = [chart.bars[index] for index in indices]
    values = [bar.value for bar in bars]
    trace: Spec = {
        "type": "bar",
        "name": escape_text(series.name),
        "marker": {"color": series.colour, "line": {"width": 0}},
        "hovertext": [f"{escape_text(bar.label)}: {chart.format_value(bar.value)}" for bar in bars],
        "hoverinfo": "text",
    }
    if not chart.has_labels:
        return trace | {"x": indices, "y": values}
    trace |= {"orientation": "h", "x": values, "y": indices}
    if chart.has_intervals:
        return trace | {"error_x": {"array": [bar.margin for bar in bars], "color": "#70707f", "width": 4}}
    texts = list(map(chart.format_value, values))
    return trace | {
        "text": texts,
        "textposition": "outside",
        "textfont": {"size": 15},
        "constraintext": "none",
        "cliponaxis": False,
    }


def plot_bar_chart(chart: BarChart) -> go.Figure:
    """Render ``chart`` as a Plotly figure."""
    value_axis = build_titled_axis(
        chart.axis_title, tickformat=".1~%" if chart.is_percentage else ",~r", showgrid=True, zerolinecolor=GREY
    )
    bar_count = len(chart.bars)
    if chart.has_labels:
        if not chart.has_intervals:  # leave space for the printed values
            values = [bar.value for bar in chart.bars]
            lower, upper = min(0, *values), max(0, *values)
            padding = 0.15 * (upper - lower or 1)
            value_axis["range"] = [lower - padding * (lower < 0), upper + padding]
        label_axis = build_category_axis(
            chart.labels,
            max_label_length=_MAX_LABEL_LENGTH,
            range=[bar_count - 0.5, -0.5],
            tickfont={"size": 14},
            ticklabelstandoff=5,
        )
        axes = {"xaxis": value_axis, "yaxis": label_axis}
        height = 100 + 32 * bar_count
    else:
        axes = {"xaxis": {"showticklabels": False, "showgrid": False, "zeroline": False}, "yaxis": value_axis}
        height = 320
    traces = [_build_trace(chart, series) for series in chart.series]
    figure = build_figure(
        traces, height, bool(chart.series[0].name), barmode="overlay", bargap=0.28 if chart.has_labels else 0, **axes
    )
    figure.layout.margin.l += 16  # the estimate is too small for short labels with wide letters
    return figure
