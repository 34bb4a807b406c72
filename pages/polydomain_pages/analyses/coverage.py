"""Prediction intervals for held-out domains, and the fraction of their test rows that they cover."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from polydomain.domains import label
from polydomain.evaluation.trial import Outcome
from polydomain.formatting import format_number
from polydomain.methods import Recipe
from polydomain.models.posterior import MAX_WIDTH
from polydomain.preprocessing.input_schema import InputSchema
from polydomain.scoring import score_rows
from polydomain_pages.execution.fit_job import DerivedJob, FitJob
from polydomain_pages.text.intervals import LEVEL, explain_missing_interval, format_level
from polydomain_pages.text.phrases import format_count

CLASS_COVERAGE_TEXT = (
    "Coverage is not measured for classes, because single rows cannot confirm an interval for a chance."
)
_MAX_TABLE_ROWS = 12


def select_interval_job(fit_job: FitJob) -> FitJob:
    """Return ``fit_job``, or the same fit of Learned if only that can give intervals."""
    data_config = fit_job.data_config
    task = data_config.task
    is_supported_target = not task.classify or (task.family.has_probabilities and task.class_codes.max() == 1)
    is_possible = is_supported_target and task.frame.shape[1] < MAX_WIDTH and not data_config.dataset.image_shape
    return (
        replace(fit_job, recipe=Recipe()) if is_possible and not fit_job.recipe.method_spec.learns_scales else fit_job
    )


def compute_test_intervals(outcome: Outcome) -> np.ndarray:
    """Return the bounds (N, 2) around ``outcome.predictions``; for two classes, around the second's probability."""
    intervals = score_rows(outcome.model, None, InputSchema(), outcome.trial.test.frame, LEVEL).intervals
    assert intervals is not None
    return intervals


@dataclass(frozen=True)
class Coverage:
    """How the intervals of held-out domains compare with their numeric targets."""

    table: pd.DataFrame
    """A row per fit and domain: its "rows" and the means of "truth", "prediction", "lower", "upper" and "covered"."""
    missing_reason: str = ""
    """Why a fit gave no intervals, in which case ``table`` is empty."""

    @classmethod
    def from_outcome(cls, outcome: Outcome) -> Coverage:
        """Measure the intervals on the test rows of ``outcome``."""
        if (reason := explain_missing_interval(outcome.model)) or not outcome.trial.test_mask.any():
            return cls(pd.DataFrame(), reason)
        test = outcome.trial.test
        lower, upper = compute_test_intervals(outcome).T
        columns = {"truth": test.y, "prediction": outcome.predictions, "lower": lower, "upper": upper}
        codes, domains = test.domains
        table = pd.DataFrame(columns).assign(covered=(lower <= test.y) & (test.y <= upper)).groupby(codes).mean()
        table.insert(0, "rows", np.bincount(codes))
        return cls(table.set_axis(pd.Index(map(label, domains), name="Domain")))

    @classmethod
    def from_parts(cls, parts: Sequence[Coverage]) -> Coverage:
        """Combine several fits. If one has no intervals, the result has none, so that it never omits a domain."""
        reason = next((part.missing_reason for part in parts if part.missing_reason), "")
        return cls(pd.DataFrame() if reason else pd.concat([part.table for part in parts]), reason)

    @property
    def fraction(self) -> float:
        """The mean over domains of the fraction of rows that lie within their interval."""
        return float(self.table["covered"].mean())

    @property
    def by_domain(self) -> pd.DataFrame:
        """``table``, with each domain's mean over its fits."""
        return self.table.groupby(level=0, sort=False).mean()

    def get_caption(self, method_name: str, domain_noun: str = "domain") -> str:
        """Return the caption of ``format_table``."""
        domain_count = len(self.by_domain)
        subject = (
            f"the {_MAX_TABLE_ROWS} least covered of {domain_count:,}" if domain_count > _MAX_TABLE_ROWS else "each"
        )
        noun = domain_noun + "s" * (domain_count > _MAX_TABLE_ROWS)
        return f"The mean prediction and {format_level()} interval of {method_name} in {subject} held-out {noun}"

    def format_table(self, index_title: str = "Domain") -> pd.DataFrame:
        """Return ``by_domain`` as text; beyond ``_MAX_TABLE_ROWS`` domains, only those with the lowest coverage."""
        table = self.by_domain
        table = table.nsmallest(_MAX_TABLE_ROWS, "covered") if len(table) > _MAX_TABLE_ROWS else table
        cells = table.map(format_number)
        columns = {
            "True": cells["truth"],
            "Predicted": cells["prediction"],
            "Interval": cells["lower"] + " to " + cells["upper"],
            "Rows inside": table["covered"].map("{:.0%}".format),
        }
        return pd.DataFrame(columns).reset_index(names=index_title)

    def format_summary(self, method_name: str, domain_noun: str = "domain") -> str:
        """Return a sentence on the coverage of the method ``method_name``, or on why it has no intervals."""
        if self.table.empty:
            return self.missing_reason
        covered = self.by_domain["covered"]
        rows_text = format_count(round(self.by_domain["rows"].sum()), "held-out row")
        text = f"The {format_level()} intervals of {method_name} hold {self.fraction:.0%} of the {rows_text}"
        if len(covered) == 1:
            return f"{text}."
        return f"{text} on average over {domain_noun}s, and {covered.min():.0%} at the least, in {covered.idxmin()}."


@dataclass(frozen=True)
class CoverageJob(DerivedJob):
    """A job that measures the intervals of ``fit_job``."""

    def compute_result(self) -> Coverage:
        return Coverage.from_outcome(self.fit_job.compute_outcome())


def build_coverage_jobs(fit_jobs: Sequence[FitJob]) -> list[CoverageJob]:
    """Return a job for each of ``fit_jobs``; none for classes."""
    return [CoverageJob(job) for job in fit_jobs if not job.data_config.task.classify]
