"""Basic page elements. Text that may contain user input is rendered through these functions, which escape it."""

import html
import logging
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import plotly.graph_objects as go
import streamlit as st

from polydomain.errors import InputError
from polydomain_pages.dashboard.session import state
from polydomain_pages.dashboard.widgets import components
from polydomain_pages.reports.content import Section


def _format_paragraph(kind: str, text: str, role: str = "") -> str:
    role_attribute = f" role={role}" if role else ""
    return f'<p class="pd-{kind}"{role_attribute}>{html.escape(text)}</p>'


def render_headline(text: str, *details: str) -> None:
    """Render the page's main result as a headline, with ``details`` joined into one paragraph below it."""
    paragraphs = _format_paragraph("headline", text) + _format_paragraph("detail", " ".join(details))
    st.html(f'<div role="status">{paragraphs}</div>')


def _format_notes(texts: Iterable[str]) -> str:
    return "".join(_format_paragraph("note", text, "alert") for text in texts)


def render_notes(texts: Iterable[str]) -> None:
    """Render each of ``texts`` as an alert paragraph."""
    if paragraphs := _format_notes(texts):
        st.html(paragraphs)


def render_notices(texts: Iterable[str]) -> None:
    """Like ``render_notes``, but the enclosing container stays in view at first if the page is scrolled."""
    if paragraphs := _format_notes(texts):
        st.html(Path(__file__).with_name("notices.css"))
        st.html(f'<div class="pd-notices">{paragraphs}</div>')


def render_sentence(text: str, strong: bool = False) -> None:
    """Render a paragraph, or with ``strong`` a title. Unlike a heading, it may contain user input."""
    st.html(_format_paragraph("title" if strong else "detail", text))


def render_caption(text: str) -> None:
    """Render a paragraph in a small font."""
    st.html(_format_paragraph("caption", text))


def escape_markdown(text: str) -> str:
    """Escape ASCII punctuation, for use in a widget label, which Streamlit parses as Markdown."""
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", text)


def render_heading(title: str, help_text: str) -> None:
    """Render a section title with a tooltip. Both are parsed as Markdown, so neither may contain user input."""
    st.subheader(title, help=help_text, anchor=False)


def render_chart(figure: go.Figure, alt_text: str, height: Literal["content", "stretch"] = "content") -> None:
    """Render ``figure`` with a button that saves it as an image. ``alt_text`` must be unique on the page."""
    image_options = {"format": state.get_session().image_format, "filename": alt_text, "scale": 2}
    config = {"modeBarButtons": [["toImage"]], "displaylogo": False, "toImageButtonOptions": image_options}
    components.mount_chart(
        figure.to_json(), config, alt_text, "stretch" if height == "stretch" else round(figure.layout.height)
    )


def render_section(section: Section) -> None:
    """Render a preview of one report section."""
    render_sentence(section.title, strong=True)
    for text in filter(None, section.findings):
        render_sentence(text)
    for alt_text, figure in section.figures.items():
        render_chart(figure, f"{section.title}: {alt_text}")
        render_caption(alt_text)
    for alt_text, table in section.tables.items():
        st.dataframe(table, hide_index=True, alt=alt_text)
    render_caption(" ".join(section.footnotes))


def describe_error(error: Exception, fallback: str) -> str:
    """Return the message of an ``InputError``. Log any other exception, and return ``fallback``."""
    if isinstance(error, InputError):
        return str(error)
    logging.getLogger("polydomain").error("A page failed", exc_info=error)
    return fallback
