"""Measures of the shift between a source and a target domain before adaptation."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from polydomain.adaptation.algorithms.reweighting import build_domain_classification_problem
from polydomain.adaptation.evaluation import AdaptationSplit
from polydomain.adaptation.geometry import GaussianKernel, compute_median_distance
from polydomain.preprocessing.features import FeatureEncoder
from polydomain.preprocessing.splits import sample_stratified_rows

MAX_ROWS = 400
PERMUTATION_COUNT = 199


def compute_mmd_test(source: np.ndarray, target: np.ndarray, seed: int = 0) -> tuple[float, float]:
    """Return the maximum mean discrepancy and its permutation p-value.

    The discrepancy is the square root of the unbiased estimate of Eq. 19, under a Gaussian kernel whose width is the
    median distance.
    """
    X = np.vstack([source, target])
    m, n = (len(source), len(target))
    K = GaussianKernel(X, compute_median_distance(source, target))(X)
    np.fill_diagonal(K, 0)
    # Row 0 is the observed assignment of rows to domains; the other rows are permutations of it.
    source_indicators = np.tile(np.arange(m + n) < m, (PERMUTATION_COUNT + 1, 1)).astype(float)
    source_indicators[1:] = np.random.default_rng(seed).permuted(source_indicators[1:], axis=1)
    source_sum = ((source_indicators @ K) * source_indicators).sum(axis=1)
    source_row_sum = source_indicators @ K.sum(axis=1)
    cross_sum = source_row_sum - source_sum
    target_sum = K.sum() - 2 * source_row_sum + source_sum
    squared_mmds = source_sum / max(m * (m - 1), 1) + target_sum / max(n * (n - 1), 1) - 2 * cross_sum / (m * n)
    return max(float(squared_mmds[0]), 0) ** 0.5, float((squared_mmds >= squared_mmds[0] - 1e-12).mean())


def compute_separability(source: np.ndarray, target: np.ndarray, seed: int = 0) -> float:
    """Return the out-of-fold balanced accuracy of a logistic domain classifier. Chance level is 0.5."""
    problem = build_domain_classification_problem(source, target)
    correct_mask = problem.compute_held_out_scores(1.0, seed).argmax(axis=1) == problem.classes
    return float(np.mean([part.mean() for part in np.split(correct_mask, [len(source)])]))


@dataclass(frozen=True)
class ShiftDiagnostics:
    """Shift statistics of the features before any per-domain standardisation."""

    class_frequencies: pd.DataFrame
    """Class frequencies in the columns "source" and "target". They use test labels, so methods never receive them."""
    mmd: float
    p_value: float
    separability: float
    mean_shift: pd.Series
    """Target mean minus source mean of each feature, in standard deviations, by descending magnitude."""

    @classmethod
    def from_split(cls, split: AdaptationSplit) -> ShiftDiagnostics:
        """Compute the diagnostics; feature statistics use up to ``MAX_ROWS`` rows per domain."""
        task = split.task
        domain_masks = {"source": split.source_mask, "target": split.target_mask}
        class_frequencies = {
            name: pd.Series(task.y[mask]).value_counts(normalize=True) for name, mask in domain_masks.items()
        }
        sample_indices = [
            np.flatnonzero(mask)[sample_stratified_rows(task.class_codes[mask], MAX_ROWS, split.seed)]
            for mask in domain_masks.values()
        ]
        feature_encoder, design = FeatureEncoder.fit_transform(
            split.table.frame.iloc[np.concatenate(sample_indices)], task.common_scale
        )
        source, target = np.split(design[:, :-1], [len(sample_indices[0])])
        mean_shift = pd.Series(target.mean(axis=0) - source.mean(axis=0), feature_encoder.names)
        return cls(
            pd.DataFrame(class_frequencies).fillna(0).sort_index(),
            *compute_mmd_test(source, target, split.seed),
            compute_separability(source, target, split.seed),
            mean_shift.sort_values(key=abs, ascending=False),
        )

    @property
    def imbalance(self) -> float:
        """The total variation distance between the source and target class frequencies."""
        return float((self.class_frequencies["source"] - self.class_frequencies["target"]).abs().sum() / 2)
