"""Render a ``BarChart`` as a native PowerPoint chart, whose data can be edited in its embedded workbook."""

import io
import math
import re
from typing import Any

import xlsxwriter
from pptx.chart.chart import Chart
from pptx.chart.data import CategoryChartData
from pptx.dml.color import RGBColor
from pptx.enum.chart import XL_CHART_TYPE, XL_LEGEND_POSITION, XL_TICK_LABEL_POSITION, XL_TICK_MARK
from pptx.oxml import parse_xml
from pptx.oxml.ns import nsdecls
from pptx.util import Length, Pt
from xlsxwriter.utility import xl_range_abs

from polydomain.formatting import count_decimals
from polydomain_pages.figures.bar_chart import BarChart

TEXT_COLOUR = RGBColor(0x1C, 0x1C, 0x28)
MUTED_COLOUR = RGBColor(0x58, 0x58, 0x66)
RULE_COLOUR = RGBColor(0xE2, 0xE2, 0xEA)
_INVALID_XML_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")
_ERROR_BARS_XML = """<c:errBars {namespaces}>
  <c:errBarType val="both"/><c:errValType val="cust"/><c:noEndCap val="0"/>
  <c:plus>{reference}</c:plus><c:minus>{reference}</c:minus>
  <c:spPr><a:ln w="15875"><a:solidFill><a:srgbClr val="{colour}"/></a:solidFill></a:ln></c:spPr>
</c:errBars>"""


def clean_text(text: object) -> str:
    """Return ``text`` with a space for each character that XML cannot hold."""
    return _INVALID_XML_CHARACTERS.sub(" ", str(text))


def _build_number_format(decimals: int, is_percentage: bool) -> str:
    return f"#,##0.{'0' * decimals}".removesuffix(".") + ("%" if is_percentage else "")


def _compute_axis_limits(chart: BarChart) -> tuple[float, float, float]:
    """Return round limits that enclose zero, the bars and their intervals, and the step between ticks."""
    ends = [
        0,
        *(bar.value + sign * (bar.margin if chart.has_intervals else 0) for bar in chart.bars for sign in (-1, 1)),
    ]
    span = max(ends) - min(ends) or 1
    magnitude = 10 ** math.floor(math.log10(span / 8))
    step = next(factor * magnitude for factor in (1, 2, 5, 10) if factor * magnitude >= span / 8)
    return step * math.floor(min(ends) / step), step * math.ceil(max(ends) / step), step


class _ChartData(CategoryChartData):
    """Chart data whose workbook stores names as strings. python-pptx would store "=1+1" as a formula.

    Column A has the labels. It is followed by a column of values per series, then a column of margins per series.
    """

    def __init__(self, chart: BarChart) -> None:
        super().__init__(_build_number_format(chart.decimals, chart.is_percentage))
        self.categories = list(map(clean_text, chart.labels))
        self.margins = []
        for series in chart.series:
            bars = [bar if bar.series == series and math.isfinite(bar.value) else None for bar in chart.bars]
            name = series.name or (chart.axis_title if len(chart.series) == 1 else f"Series {len(self) + 1}")
            self.add_series(clean_text(name), [bar and float(bar.value) for bar in bars])
            if chart.has_intervals:
                self.margins.append([bar and float(bar.margin) for bar in bars])

    @property
    def xlsx_blob(self) -> bytes:
        columns = [(series.name, series.values) for series in self]
        columns += [(f"± {series.name}", margins) for series, margins in zip(self, self.margins, strict=False)]
        with xlsxwriter.Workbook(output := io.BytesIO(), {"in_memory": True}) as workbook:
            sheet = workbook.add_worksheet()
            sheet.set_column(0, len(columns), 24)
            for row_index, category in enumerate(self.categories, start=1):
                sheet.write_string(row_index, 0, category.label)
            for column_index, (name, values) in enumerate(columns, start=1):
                sheet.write_string(0, column_index, name)
                sheet.write_column(1, column_index, values)
        return output.getvalue()


def _add_error_bars(native_chart: Chart, data: _ChartData) -> None:
    """Add error bars that refer to the workbook's margin columns. python-pptx has no API for them."""
    for series_index, (series, margins) in enumerate(zip(native_chart.series, data.margins, strict=False)):
        column_index = 1 + len(data) + series_index
        points = "".join(
            f'<c:pt idx="{index}"><c:v>{margin}</c:v></c:pt>'
            for index, margin in enumerate(margins)
            if margin is not None
        )
        reference = (
            f"<c:numRef><c:f>Sheet1!{xl_range_abs(1, column_index, len(margins), column_index)}</c:f>"
            f'<c:numCache><c:formatCode>General</c:formatCode><c:ptCount val="{len(margins)}"/>{points}</c:numCache>'
            "</c:numRef>"
        )
        xml = _ERROR_BARS_XML.format(namespaces=nsdecls("c", "a"), reference=reference, colour=MUTED_COLOUR)
        series._element.cat.addprevious(parse_xml(xml))


def _style_axes(native_chart: Chart, chart: BarChart) -> None:
    label_axis, value_axis = native_chart.category_axis, native_chart.value_axis
    label_axis.reverse_order = chart.has_labels
    label_axis.tick_label_position = XL_TICK_LABEL_POSITION.LOW if chart.has_labels else XL_TICK_LABEL_POSITION.NONE
    label_axis.format.line.color.rgb = MUTED_COLOUR
    label_axis.major_tick_mark = value_axis.major_tick_mark = XL_TICK_MARK.NONE
    value_axis.format.line.fill.background()
    value_axis.major_gridlines.format.line.color.rgb = RULE_COLOUR
    value_axis.axis_title.text_frame.text = clean_text(chart.axis_title)
    for font in (value_axis.tick_labels.font, value_axis.axis_title.text_frame.paragraphs[0].runs[0].font):
        font.size, font.bold, font.color.rgb = Pt(13), False, MUTED_COLOUR
    # PowerPoint would start similar bars above zero, which exaggerates differences, and LibreOffice clips error bars.
    lower, upper, step = _compute_axis_limits(chart)
    if chart.has_intervals:
        value_axis.minimum_scale, value_axis.maximum_scale, value_axis.major_unit = lower, upper, step
    elif not lower:
        value_axis.minimum_scale = 0
    decimals = count_decimals((100 * step if chart.is_percentage else step) / (1 if chart.has_intervals else 2), 1)
    value_axis.tick_labels.number_format = _build_number_format(decimals, chart.is_percentage)
    if chart.has_labels:  # reversing the labels moves the value axis to the top
        value_axis._element.crosses.set("val", "max")


def add_chart(shapes: Any, chart: BarChart, box: tuple[Length, Length, Length, Length]) -> None:
    """Add ``chart`` to ``shapes``. ``box`` is (left, top, width, height)."""
    data = _ChartData(chart)
    chart_type = XL_CHART_TYPE.BAR_CLUSTERED if chart.has_labels else XL_CHART_TYPE.COLUMN_CLUSTERED
    frame = shapes.add_chart(chart_type, *box, data)
    frame._element.nvGraphicFramePr.cNvPr.set("descr", clean_text(chart.caption))
    native_chart = frame.chart
    native_chart.font.size, native_chart.font.color.rgb = Pt(14), TEXT_COLOUR
    native_chart.chart_title.text_frame.text = clean_text(chart.caption)
    title_font = native_chart.chart_title.text_frame.paragraphs[0].runs[0].font
    title_font.size, title_font.bold, title_font.color.rgb = Pt(14), False, MUTED_COLOUR
    native_chart.has_legend = bool(chart.series[0].name)
    if native_chart.has_legend:
        native_chart.legend.position = XL_LEGEND_POSITION.BOTTOM
        native_chart.legend.include_in_layout = False
    plot = native_chart.plots[0]
    plot.overlap, plot.gap_width, plot.vary_by_categories = 100, max(40, 400 // len(chart.bars)), False
    for native_series, series in zip(plot.series, chart.series, strict=True):
        native_series.invert_if_negative = False
        native_series.format.fill.solid()
        native_series.format.fill.fore_color.rgb = RGBColor.from_string(series.colour.removeprefix("#"))
        if chart.has_labels and not chart.has_intervals:
            native_series.data_labels.show_value = True
    _add_error_bars(native_chart, data)
    _style_axes(native_chart, chart)
