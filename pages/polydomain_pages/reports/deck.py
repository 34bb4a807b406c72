"""Render slides as a 16:9 PowerPoint file. Titles and text are placeholders, so they follow a change of theme."""

import io
import math
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import pandas as pd
import pptx
from pptx.dml.color import RGBColor
from pptx.enum.text import MSO_ANCHOR, PP_ALIGN
from pptx.oxml import parse_xml
from pptx.oxml.ns import nsdecls
from pptx.presentation import Presentation
from pptx.util import Inches, Length, Pt

from polydomain_pages.figures.bar_chart import BarChart
from polydomain_pages.reports.content import Slide
from polydomain_pages.reports.deck_charts import MUTED_COLOUR, TEXT_COLOUR, add_chart, clean_text

type Box = tuple[Length, Length, Length, Length]
"""(left, top, width, height)."""


def _make_box(left: float, top: float, width: float, height: float) -> Box:
    return Inches(left), Inches(top), Inches(width), Inches(height)


_ACCENT_COLOUR = RGBColor(0x53, 0x52, 0xCC)
_STRIPE_COLOUR = RGBColor(0xF2, 0xF2, 0xFB)
_WHITE = RGBColor(0xFF, 0xFF, 0xFF)
_COVER_TITLE_BOX = _make_box(1, 1.3, 11.3, 2.2)
_COVER_TEXT_BOX = _make_box(1, 3.7, 11.3, 3.2)
_TOPIC_BOX = _make_box(0.6, 0.35, 12.1, 0.4)
_HEADLINE_BOX = _make_box(0.6, 0.7, 12.1, 1.1)
_TEXT_BOX = _make_box(0.6, 1.95, 4.1, 4.95)
_BODY_BOX = _make_box(4.95, 1.85, 7.75, 5.05)
_FULL_BODY_BOX = _make_box(0.7, 1.85, 11.9, 5.05)
_FOOTER_BOX = _make_box(0.6, 7, 11, 0.35)
_NUMBER_BOX = _make_box(11.7, 7, 1, 0.35)
_MIN_FONT_POINTS = 8
_NUMBER_FIELD_XML = (
    f'<a:fld {nsdecls("a")} id="{{B6F15528-21DE-4FAA-801E-634DDDAF4B2B}}" type="slidenum">'
    '<a:rPr sz="1100"><a:solidFill><a:srgbClr val="585866"/></a:solidFill></a:rPr><a:t>%d</a:t></a:fld>'
)


def _fit_font_points(paragraphs: Sequence[str], box: Box, max_points: int) -> int:
    """Return the largest font size at which ``paragraphs`` are estimated to fit in ``box``.

    PowerPoint's own shrinking applies only after an edit, and measuring text would need its fonts.
    """
    width, height = box[2].pt - 15, box[3].pt - 7
    for points in range(max_points, _MIN_FONT_POINTS, -1):
        line_count = sum(math.ceil(len(text) * 0.5 * points / width) or 1 for text in paragraphs)
        if (1.2 * line_count + 0.6 * (len(paragraphs) - 1)) * points <= height:
            return points
    return _MIN_FONT_POINTS


def _write_text(
    shape: Any, paragraphs: Sequence[str], box: Box, max_points: int, colour: RGBColor, is_bold: bool = False
) -> None:
    """Move ``shape`` to ``box``, and fill it with left-aligned ``paragraphs`` without bullets."""
    shape.left, shape.top, shape.width, shape.height = box
    frame = shape.text_frame
    frame.text = "\n".join(map(clean_text, paragraphs))
    frame.word_wrap = True
    frame.vertical_anchor = MSO_ANCHOR.TOP
    points = _fit_font_points([paragraph.text for paragraph in frame.paragraphs], box, max_points)
    for index, paragraph in enumerate(frame.paragraphs):
        paragraph.alignment = PP_ALIGN.LEFT
        paragraph.space_before = Pt(0.6 * points if index else 0)
        properties = paragraph._p.get_or_add_pPr()
        properties.attrib.update({"marL": "0", "indent": "0"})
        properties.append(parse_xml(f"<a:buNone {nsdecls('a')}/>"))
        for run in paragraph.runs:
            run.font.size, run.font.bold, run.font.color.rgb = Pt(points), is_bold, colour


def _add_table(shapes: Any, table: pd.DataFrame, box: Box) -> None:
    rows = [[clean_text(cell) for cell in row] for row in (table.columns, *table.to_numpy())]
    left, top, width, height = box
    row_height = min(height // len(rows), Inches(0.5))
    native_table = shapes.add_table(len(rows), len(table.columns), left, top, width, row_height * len(rows)).table
    weights = [min(max(map(len, column)), 45) + 4 for column in zip(*rows, strict=True)]
    for column, weight in zip(native_table.columns, weights, strict=True):
        column.width = width * weight // sum(weights)
    widest_box = (left, top, Length(width * max(weights) // sum(weights)), height)
    points = _fit_font_points([max(row, key=len) for row in rows], widest_box, 16)
    for row_index, row in enumerate(rows):
        for column_index, text in enumerate(row):
            cell = native_table.cell(row_index, column_index)
            cell.text = text
            cell.vertical_anchor = MSO_ANCHOR.MIDDLE
            cell.fill.solid()
            cell.fill.fore_color.rgb = (_STRIPE_COLOUR, _WHITE)[row_index % 2] if row_index else _ACCENT_COLOUR
            for run in (run for paragraph in cell.text_frame.paragraphs for run in paragraph.runs):
                run.font.size, run.font.color.rgb = Pt(points), TEXT_COLOUR if row_index else _WHITE


def _create_presentation(title: str) -> Presentation:
    """Return python-pptx's 4:3 template widened to 16:9, with its author's metadata replaced."""
    presentation = pptx.Presentation()
    presentation.slide_width, presentation.slide_height = Inches(13.333), Inches(7.5)
    for page in (presentation.slide_master, *presentation.slide_layouts):
        for transform in page._element.xpath(".//p:sp/p:spPr/a:xfrm"):
            transform.x, transform.cx = transform.x * 4 // 3, transform.cx * 4 // 3
    del presentation._element.get_or_add_sldSz().attrib["type"]
    properties = presentation.core_properties
    properties.title = clean_text(title)[:255]
    properties.author = properties.last_modified_by = "polydomain"
    properties.comments = ""
    properties.created = properties.modified = datetime.now()
    return presentation


def _add_cover(presentation: Presentation, title: str, subtitle: str) -> None:
    page = presentation.slides.add_slide(presentation.slide_layouts[0])
    page.background.fill.solid()
    page.background.fill.fore_color.rgb = _ACCENT_COLOUR
    title_shape, text_shape = page.placeholders
    _write_text(title_shape, [title], _COVER_TITLE_BOX, 44, _WHITE, is_bold=True)
    title_shape.text_frame.vertical_anchor = MSO_ANCHOR.BOTTOM
    _write_text(text_shape, subtitle.splitlines(), _COVER_TEXT_BOX, 22, _WHITE)


def _add_slide(presentation: Presentation, title: str, slide: Slide) -> None:
    page = presentation.slides.add_slide(presentation.slide_layouts[1 if slide.details else 5])
    shapes = page.shapes
    _write_text(shapes.title, [slide.headline], _HEADLINE_BOX, 28, TEXT_COLOUR, is_bold=True)
    _write_text(shapes.add_textbox(*_TOPIC_BOX), [slide.topic], _TOPIC_BOX, 15, _ACCENT_COLOUR, is_bold=True)
    if slide.details:
        _write_text(page.placeholders[1], slide.details, _TEXT_BOX, 19, TEXT_COLOUR)
    body_box = _BODY_BOX if slide.details else _FULL_BODY_BOX
    if isinstance(slide.body, BarChart):
        add_chart(shapes, slide.body, body_box)
    else:
        _add_table(shapes, slide.body, body_box)
    _write_text(shapes.add_textbox(*_FOOTER_BOX), [title], _FOOTER_BOX, 11, MUTED_COLOUR)
    number_frame = shapes.add_textbox(*_NUMBER_BOX).text_frame
    number_frame.word_wrap = True
    number_frame.paragraphs[0].alignment = PP_ALIGN.RIGHT
    number_frame.paragraphs[0]._p.append(parse_xml(_NUMBER_FIELD_XML % len(presentation.slides)))
    if slide.speaker_notes:
        page.notes_slide.notes_text_frame.text = "\n".join(map(clean_text, slide.speaker_notes))


def render_deck(title: str, subtitle: str, slides: Sequence[Slide]) -> bytes:
    """Return the content of a .pptx file with a cover and ``slides``."""
    presentation = _create_presentation(title)
    _add_cover(presentation, title, subtitle)
    for slide in slides:
        _add_slide(presentation, title, slide)
    presentation.save(output := io.BytesIO())
    return output.getvalue()
