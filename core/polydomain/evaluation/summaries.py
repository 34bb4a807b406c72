"""The result of one fit, and a method's scores aggregated over repeated splits."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from polydomain.domains import Domain
from polydomain.evaluation.trial import Outcome, Score
from polydomain.models.coupling import Coupling, classify_coupling


@dataclass(frozen=True)
class FitResult:
    """The scores and diagnostics of one fit without its model, small enough to cache and to send between processes."""

    scores: dict[str, Score]
    train_row_count: int
    test_row_count: int
    selected_hyperparameters: dict[str, object]
    confusion: pd.DataFrame | None
    undetermined_domains: list[Domain]
    unseen_classes: list[object]
    coupling: Coupling | None = field(default=None, kw_only=True)

    @classmethod
    def from_outcome(cls, outcome: Outcome) -> FitResult:
        """Evaluate ``outcome`` with every metric for its kind of task."""
        trial, model = outcome.trial, outcome.model
        unseen_domains = trial.unseen_domains
        determined_mask: Sequence[bool] | np.ndarray = (
            model.get_determined_mask(unseen_domains) if unseen_domains else []
        )
        return cls(
            scores={metric: outcome.measure(metric) for metric in trial.metric_keys},
            train_row_count=int(trial.train_mask.sum()),
            test_row_count=int(trial.test_mask.sum()),
            selected_hyperparameters={
                name: value for name, value in model.selected_hyperparameters.items() if value not in (None, (), {})
            },
            confusion=outcome.compute_confusion_matrix() if trial.task.classify else None,
            undetermined_domains=[
                domain
                for domain, is_determined in zip(unseen_domains, determined_mask, strict=True)
                if not is_determined
            ],
            unseen_classes=trial.unseen_classes,
            coupling=classify_coupling(model),
        )


@dataclass(frozen=True)
class Summary:
    """One method's scores for one metric over repeated splits."""

    splits: Sequence[Score]

    @classmethod
    def from_results(cls, results: Sequence[FitResult], metric: str) -> Summary:
        """Collect the scores for the key ``metric`` from ``results``, one per split."""
        return cls([result.scores[metric] for result in results])

    @property
    def means(self) -> list[float]:
        """The mean per-domain score of each split."""
        return [split.mean for split in self.splits]

    @property
    def mean(self) -> float:
        """The mean of ``means``."""
        return float(np.mean(self.means))

    @property
    def std(self) -> float:
        """The sample standard deviation of ``means``; zero for a single split."""
        return float(np.std(self.means, ddof=1)) if len(self.splits) > 1 else 0.0

    @property
    def pooled(self) -> float:
        """The mean over splits of the pooled score, which weights rows equally instead of domains."""
        return float(np.mean([split.pooled for split in self.splits]))

    @property
    def per_domain(self) -> dict[Domain, float]:
        """Each domain's mean over the splits that tested it."""
        scores_by_domain: dict[Domain, list[float]] = {}
        for split in self.splits:
            for domain, value in split.per_domain.items():
                scores_by_domain.setdefault(domain, []).append(value)
        return {domain: sum(scores) / len(scores) for domain, scores in scores_by_domain.items()}

    def compute_relative_gains(self, baseline: Summary, perfect_score: float = 0) -> dict[Domain, float]:
        """Return ``1 - error / baseline_error`` for each domain where ``baseline`` has a non-zero error.

        The error is the difference from ``perfect_score``, which is 1 for AUC.
        """
        baseline_errors = {domain: score - perfect_score for domain, score in baseline.per_domain.items()}
        return {
            domain: 1 - (score - perfect_score) / baseline_errors[domain]
            for domain, score in self.per_domain.items()
            if baseline_errors.get(domain)
        }


def get_split_seeds(seed: int, repeats: int) -> range:
    """Return the seed of each repeat. The first is ``seed``, so its split is the one that a single fit uses."""
    return range(seed, seed + repeats)
