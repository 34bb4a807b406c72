"""The trivial baseline, which ignores the features and predicts each domain's training mean or class frequencies."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from polydomain.domains import Domain
from polydomain.evaluation.trial import Outcome, Trial
from polydomain.families import Link
from polydomain.models.base import ReferenceModel

_MIN_MEAN = 1e-12
"""A lower bound on a class frequency or a mean count, so that its logarithm is finite."""


@dataclass(frozen=True)
class _ConstantModel(ReferenceModel):
    """One constant score vector per domain."""

    domain_scores: np.ndarray
    """Shape (M + 1, C). The last row pools all training rows, and applies to domains without training rows."""

    def compute_scores(self, design: np.ndarray, codes: np.ndarray, domains: Sequence[Domain]) -> np.ndarray:
        indices = {domain: index for index, domain in enumerate(self.domains)}
        return self.domain_scores[[indices.get(domain, -1) for domain in domains]][codes]


def run_trivial_baseline(trial: Trial, held_out: Collection[Domain] = ()) -> Outcome:
    """Fit the trivial baseline on the training rows of ``trial``, and predict its test rows.

    If there are ``held_out`` domains, it is fitted without them and predicts only their test rows.
    """
    if held_out:
        trial = trial.hold_out_domains(held_out)
    training = trial.training
    task = training.task
    targets = pd.get_dummies(task.class_codes, dtype=float) if task.classify else pd.DataFrame(training.targets)
    sums = targets.mul(training.row_weights, axis=0).groupby(training.codes).sum().to_numpy()
    totals = np.bincount(training.codes, training.row_weights)
    scores = np.vstack([sums / totals[:, None], sums.sum(axis=0) / totals.sum()])
    if task.classify or task.family.link is Link.LOG:
        scores = np.log(scores.clip(min=_MIN_MEAN))
    if task.classify and scores.shape[1] == 2:
        scores = np.diff(scores)
    return trial.evaluate_model(
        _ConstantModel(training.features, training.target, task.factors, tuple(training.domains), {}, scores)
    )
