"""Assemble a scenario's report, slides and tables. They contain scores and weights, but no data rows."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

import pandas as pd

from polydomain_pages.analyses.recommendation import Recommendation
from polydomain_pages.execution.job import Job
from polydomain_pages.reports.content import ReportContext, Section, Slide
from polydomain_pages.reports.html import render_document
from polydomain_pages.scenario.scenario import Scenario

SECTION_MODULES = (
    "recommendation",
    "domain_gains",
    "pins",
    "factor_effects",
    "zero_shot",
    "adaptation",
    "two_views",
    "protocol",
    "appendix",
)
"""The modules of ``reports.sections``, in document order."""
OPTIONAL_SECTIONS = {"adapt": "Adaptation", "two-views": "Two views"}
"""Titles of the optional sections, by their key in links."""
_OPTIONAL_KEYS = {"adaptation": "adapt", "two_views": "two-views"}
"""The key of each optional module. They are slow to import, so they are imported only if selected."""


def get_title(scenario: Scenario) -> str:
    """Return the scenario's title, or a default that names the target, and the dataset if it is from the catalogue."""
    data_config = scenario.data_config
    prefix = "Which" if data_config.user_data else f"{data_config.dataset.title}: which"
    return scenario.title or f"{prefix} model should predict {data_config.target}?"


class Report:
    """The report on a finished comparison. Run ``jobs``, then pass their results to the other methods."""

    def __init__(self, scenario: Scenario, recommendation: Recommendation) -> None:
        self.context = ReportContext(scenario, recommendation)
        self.title = get_title(scenario)
        self.introduction = scenario.notes or scenario.data_config.dataset.description
        self._modules = [
            import_module(f"polydomain_pages.reports.sections.{name}")
            for name in SECTION_MODULES
            if name not in _OPTIONAL_KEYS or _OPTIONAL_KEYS[name] in scenario.optional_sections
        ]

    @property
    def jobs(self) -> list[Job]:
        """The jobs that the sections need in addition to the comparison's."""
        return [
            job for module in self._modules if hasattr(module, "list_jobs") for job in module.list_jobs(self.context)
        ]

    def build_sections(self, job_results: Mapping[Any, Any]) -> list[Section]:
        """Return all sections in document order."""
        return [section for module in self._modules for section in module.build_sections(self.context, job_results)]

    def build_slides(self, job_results: Mapping[Any, Any]) -> list[Slide]:
        """Return the slides of all sections."""
        return [slide for section in self.build_sections(job_results) for slide in section.slides]

    def build_tables(self, job_results: Mapping[Any, Any]) -> dict[str, pd.DataFrame]:
        """Return the sections' unrounded data, keyed by file name without its extension."""
        return {
            name: table
            for module in self._modules
            if hasattr(module, "build_tables")
            for name, table in module.build_tables(self.context, job_results).items()
        }

    def render_html(self, job_results: Mapping[Any, Any]) -> bytes:
        """Return the report as a self-contained HTML document."""
        return render_document(self.title, [self.introduction], self.build_sections(job_results)).encode()

    def render_deck(self, job_results: Mapping[Any, Any]) -> bytes:
        """Return the slides as a PowerPoint file."""
        from polydomain_pages.reports.deck import render_deck  # python-pptx is slow to import

        return render_deck(self.title, self.introduction, self.build_slides(job_results))
