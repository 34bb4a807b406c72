"""Confidence intervals of paired score differences over repeated splits."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from polydomain.domains import Domain
from polydomain.evaluation.autocorrelation import compute_serial_margin
from polydomain.evaluation.summaries import Summary

CONFIDENCE = 0.95
_SMALL_SAMPLE_SPLITS = 5


@dataclass(frozen=True)
class Difference:
    """A candidate's mean score minus a baseline's, and ``margin``, the half-width of its confidence interval."""

    mean: float
    margin: float

    @property
    def is_significant(self) -> bool:
        """Whether the confidence interval excludes zero."""
        return abs(self.mean) > self.margin

    def __neg__(self) -> Difference:
        return Difference(-self.mean, self.margin)

    def to_relative(self, reference_score: float) -> Difference:
        """Return the difference as a fraction of ``reference_score``."""
        return Difference(self.mean / reference_score, self.margin / reference_score)


def compute_difference(
    candidate: Summary, baseline: Summary, train_fraction: float, confidence: float = CONFIDENCE
) -> Difference:
    """Return the paired difference ``candidate - baseline`` in mean per-domain score, over their common splits."""
    pairs = list(zip(candidate.splits, baseline.splits, strict=False))
    differences = np.array([a.mean - b.mean for a, b in pairs])
    influences = np.array([(a.influence - b.influence).sum(axis=0) / max(len(a.influence), 1) for a, b in pairs])
    return _compute_interval(differences, influences, train_fraction, confidence)


def compute_domain_differences(
    candidate: Summary, baseline: Summary, train_fraction: float
) -> dict[Domain, Difference]:
    """Return the paired difference ``candidate - baseline`` in each domain, with Bonferroni-corrected intervals."""
    samples_by_domain: dict[Domain, list[tuple[float, np.ndarray]]] = {}
    for a, b in zip(candidate.splits, baseline.splits, strict=False):
        for domain, influence in zip(a.per_domain, a.influence - b.influence, strict=True):
            samples_by_domain.setdefault(domain, []).append((a.per_domain[domain] - b.per_domain[domain], influence))
    confidence = 1 - (1 - CONFIDENCE) / max(len(samples_by_domain), 1)
    return {
        domain: _compute_interval(
            np.array([difference for difference, _ in samples]),
            np.array([influence for _, influence in samples]),
            train_fraction,
            confidence,
        )
        for domain, samples in samples_by_domain.items()
    }


def _compute_interval(
    differences: np.ndarray, influences: np.ndarray, train_fraction: float, confidence: float
) -> Difference:
    """Return the t interval of the mean of ``differences`` (J,), given ``influences`` (J, partitions, BLOCK_COUNT).

    With s = ``train_fraction``, the variance of the mean is

        between_split_variance / J + test_variance + training_variance * s / (1 - s)

    Only the first term decreases with J, because all splits reuse the same rows. The second is the sampling variance of
    those rows as test rows: the mean covariance of two splits' influences. The third is their sampling variance as
    training rows. Nadeau and Bengio's correction attributes all between-split variance to the test rows, so it has
    almost no power when s is small.

    If the rows have times, the test rows' part is also estimated from the series of time intervals, which may be
    autocorrelated, and the wider interval is returned. See docs/verdicts.md.
    """
    split_count = len(differences)
    if split_count < 2:
        return Difference(float(differences.mean()), np.inf)
    between_split_variance = differences.var(ddof=1)
    gram = influences[:, 0].astype(float) @ influences[:, 0].T
    influence_variance = gram.trace() / split_count
    test_variance = max((gram.sum() - gram.trace()) / (split_count * (split_count - 1)), 0)
    if split_count < _SMALL_SAMPLE_SPLITS:  # error rates are discrete, so a few splits often agree by chance
        between_split_variance = max(between_split_variance, influence_variance - test_variance)
    training_variance = max(between_split_variance - (influence_variance - test_variance), 0)
    shared_training_variance = training_variance * train_fraction / (1 - train_fraction)
    critical_value = stdtrit(split_count - 1, (1 + confidence) / 2)
    margin = critical_value * (between_split_variance / split_count + test_variance + shared_training_variance) ** 0.5
    if influences.shape[1] > 1:
        test_margin = compute_serial_margin(influences[:, 1].mean(axis=0), confidence)
        training_margin = critical_value * (training_variance / split_count + shared_training_variance) ** 0.5
        margin = max(margin, np.hypot(test_margin, training_margin))
    return Difference(float(differences.mean()), float(margin))
