"""Types that all experiments share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import pandas as pd
import plotly.graph_objects as go

from polydomain_pages.execution.fit_job import FitJob
from polydomain_pages.execution.job import Job
from polydomain_pages.scenario.data_config import DataConfig
from polydomain_pages.scenario.scenario import DEFAULT_RECIPE

JobResults = Mapping[Any, Any]
"""The result of each job, keyed by job."""


@dataclass(frozen=True)
class PartResult:
    """The table, the figure and the checked claims of one part."""

    table: pd.DataFrame
    figure: go.Figure
    claims: list[str]


class ExperimentPart(Protocol):
    """One table and one figure of an experiment."""

    @property
    def title(self) -> str:
        """The heading, which names the data or the protocol."""

    @property
    def jobs(self) -> Sequence[Job]:
        """The jobs that the part needs. Reading this may load its data."""

    def summarise_results(self, job_results: JobResults) -> PartResult:
        """Build the table, figure and claims. ``job_results`` must contain all of ``jobs``."""


@dataclass(frozen=True)
class ExperimentOptions:
    """The parameters of a run that the user can set."""

    repeats: int = 10
    seed: int = 0
    image_directory: str | None = None

    def build_base_job(self, data_config: DataConfig, train_fraction: float = 0.5) -> FitJob:
        """Return the job for the first split, which a part copies with other recipes and seeds."""
        return FitJob(data_config, train_fraction, self.seed, DEFAULT_RECIPE)


@dataclass(frozen=True)
class Experiment:
    """A named list of parts."""

    title: str
    description: str
    build_parts: Callable[[ExperimentOptions], list[ExperimentPart]]


def format_claim(text: str, holds: bool, evidence: str) -> str:
    """Return the claim ``text`` as a sentence that states whether it holds, and the ``evidence``."""
    return f"{'Holds' if holds else 'Does not hold'}: {text} ({evidence})."
