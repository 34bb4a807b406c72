"""The content model of reports and slides. It is independent of the output: HTML, PowerPoint or a dashboard page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd
import plotly.graph_objects as go

from polydomain_pages.analyses.recommendation import Recommendation
from polydomain_pages.figures.bar_chart import BarChart, plot_bar_chart
from polydomain_pages.scenario.scenario import Scenario


@dataclass(frozen=True)
class ReportContext:
    """The inputs of every section: a scenario, and the recommendation from its finished comparison."""

    scenario: Scenario
    recommendation: Recommendation


@dataclass(frozen=True)
class Slide:
    """One slide of the Present page and of the PowerPoint deck."""

    topic: str
    headline: str
    details: Sequence[str]
    body: BarChart | pd.DataFrame
    """A chart, or a table of formatted cells whose index is not shown."""
    speaker_notes: Sequence[str] = ()


@dataclass(frozen=True)
class Section:
    """One section of a report, with its slides."""

    title: str
    findings: Sequence[str]
    """Paragraphs. The first is the headline, and empty ones are skipped."""
    figures: Mapping[str, go.Figure] = field(default_factory=dict)
    """By caption, which is also the text alternative."""
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """By caption. The index is not shown."""
    footnotes: Sequence[str] = ()
    slides: Sequence[Slide] = ()

    def with_slide(self, body: BarChart | pd.DataFrame, findings: Sequence[str]) -> Section:
        """Append a slide whose headline is the first of ``findings``. The remaining text becomes speaker notes."""
        headline, *details = filter(None, findings)
        notes = [text for text in (*self.findings, *self.footnotes) if text and text not in findings]
        return replace(self, slides=(*self.slides, Slide(self.title, headline, details, body, notes)))

    def with_chart(self, chart: BarChart, findings: Sequence[str]) -> Section:
        """Append ``chart`` to the figures, and a slide that shows it beside ``findings``."""
        figures = {**self.figures, chart.caption: plot_bar_chart(chart)}
        return replace(self, figures=figures).with_slide(chart, findings)
