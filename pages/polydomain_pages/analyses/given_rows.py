"""How many rows of held-out domains are worth collecting, and in which domain further rows would help most."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from polydomain.domains import Domain
from polydomain.evaluation.given_rows import (
    GivenRowScores,
    draw_given_rows,
    find_sufficient_count,
    list_row_counts,
    score_given_rows,
)
from polydomain.methods import Recipe
from polydomain.training.updating import add_model_domains
from polydomain.uncertainty.row_value import compute_expected_gains
from polydomain_pages.execution.fit_job import DerivedJob, FitJob
from polydomain_pages.text import headlines, phrases

DRAW_COUNT = 5


@dataclass(frozen=True)
class _RowsJob(DerivedJob):
    row_count: int


@dataclass(frozen=True)
class GivenRowsJob(_RowsJob):
    """One draw of ``row_count`` rows of each domain that ``fit_job`` holds out."""

    draw: int

    def compute_result(self) -> GivenRowScores:
        """Return the scores with the drawn rows."""
        given_mask = draw_given_rows(self.fit_job.get_trial(), self.fit_job.held_out, self.row_count, self.draw)
        return score_given_rows(self.fit_job.compute_outcome(), self.fit_job.recipe, given_mask)


@dataclass(frozen=True)
class DomainGainsJob(_RowsJob):
    """The default model's expected gains from ``row_count`` more rows."""

    def compute_result(self) -> dict[Domain, float]:
        """Return each domain's relative fall in error, largest first; nothing if the model has no posterior."""
        outcome = replace(self.fit_job, recipe=Recipe("learned")).compute_outcome()
        model = outcome.model.tensor_model
        if model is None or model.posterior is None:
            return {}
        model = add_model_domains(model, self.fit_job.held_out)
        gains = compute_expected_gains(model, int(outcome.trial.train_mask.sum()), self.row_count)
        return {model.domains[index]: float(gains[index]) for index in np.argsort(-gains, kind="stable")}


def list_available_counts(fit_job: FitJob) -> list[int]:
    """Return the row counts, from 0, that the held-out domains of ``fit_job`` can supply."""
    return list_row_counts(fit_job.get_trial(), fit_job.held_out)


def build_jobs(fit_job: FitJob) -> list[GivenRowsJob]:
    """Return the jobs of the curve, ordered so that all counts get a first draw before any gets a second."""
    row_counts = list_available_counts(fit_job)[1:]
    return [GivenRowsJob(fit_job, row_count, draw) for draw in range(DRAW_COUNT) for row_count in row_counts]


class GivenRowsResult:
    """Mean scores by row count, over the finished draws: ``shared`` for the user's model, and ``alone`` for SDL."""

    def __init__(self, fit_job: FitJob, job_results: Mapping[GivenRowsJob, GivenRowScores]) -> None:
        self.fit_job = fit_job
        self.data_config = fit_job.data_config
        self.shared = {0: fit_job.compute_outcome().score.mean}
        self.alone: dict[int, float] = {}
        for row_count in sorted({job.row_count for job in job_results}):
            draws = [scores for job, scores in job_results.items() if job.row_count == row_count]
            self.shared[row_count] = float(np.mean([scores.shared for scores in draws]))
            if alone_scores := [scores.alone for scores in draws if not np.isnan(scores.alone)]:
                self.alone[row_count] = float(np.mean(alone_scores))

    def _format_rows(self, row_count: int) -> str:
        suffix = " of each held-out domain" if len(self.fit_job.held_out) > 1 else ""
        return phrases.format_count(row_count, "row") + suffix

    def format_point(self, row_count: int) -> str:
        """Describe the scores with ``row_count`` given rows."""
        metric = self.data_config.metric
        error_text = headlines.format_error(self.shared[row_count], metric, self.data_config.unit, mention_mean=False)
        sentence = (
            f"Given {self._format_rows(row_count)}, your model {error_text}, "
            f"against {metric.format_value(self.shared[0])} with none"
        )
        if row_count not in self.alone:
            return f"{sentence}."
        return f"{sentence} and {metric.format_value(self.alone[row_count])} for a model of those rows alone."

    @property
    def headline(self) -> str:
        """The number of rows that is worth collecting."""
        row_counts = list(self.shared)
        perfect_score = float(self.data_config.metric.higher_is_better)
        errors = {row_count: abs(score - perfect_score) for row_count, score in self.shared.items()}
        count = find_sufficient_count(row_counts, list(errors.values()))
        if count == 0:
            return f"Up to {self._format_rows(row_counts[-1])} would lower the error by less than 2%."
        gain_text = f"The error falls by {1 - errors[count] / errors[0]:.0%} with {self._format_rows(count)}"
        if count == row_counts[-1]:
            return f"{gain_text}, and is still falling there."
        return f"{gain_text}; going on to {row_counts[-1]} adds little."
