"""Render sections as one self-contained, printable HTML file. Every string is escaped."""

import json
from collections.abc import Sequence

import pandas as pd
from jinja2 import Environment, PackageLoader
from plotly.offline import get_plotlyjs

from polydomain_pages.reports.content import Section


def _has_prose(table: pd.DataFrame) -> bool:
    """Return whether the last column holds words, which are aligned left, and not scores."""
    return all(any(map(str.isalpha, str(cell).removesuffix("n/a"))) for cell in table.iloc[:, -1])


def render_document(title: str, introduction: Sequence[str], sections: Sequence[Section]) -> str:
    """Return the HTML document, with plotly.js embedded."""
    environment = Environment(loader=PackageLoader("polydomain_pages.reports"), autoescape=True, trim_blocks=True)
    environment.filters["spec"] = lambda figure: json.loads(figure.to_json())
    environment.tests["prose"] = _has_prose
    template = environment.get_template("document.html")
    return template.render(title=title, introduction=introduction, sections=sections, plotly=get_plotlyjs())
