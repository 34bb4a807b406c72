"""Score tests and marginal likelihoods for "the weights differ between the levels of a column", without a model fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import sparse

_DRAW_COUNT = 499
_HUBER_THRESHOLD = 1.5
_HUBER_STEPS = 12
_RANK_TOLERANCE = 1e-8
_VARIANCE_GRID = tuple(product((1e-6, 0.03, 0.3, 3, 30), (1e-6, 0.01, 0.1, 1)))
"""Prior variances of a level's intercept and of each of its slopes, relative to the noise."""


def build_level_design(codes: np.ndarray, design: np.ndarray) -> sparse.csr_array:
    """Return the transposed (L * E, N) design in which each level of ``codes`` has its own copy of ``design``."""
    rows, columns = np.nonzero(design)
    shape = (codes.max() + 1) * design.shape[1], len(design)
    return sparse.csr_array((design[rows, columns], (codes[rows] * design.shape[1] + columns, rows)), shape=shape)


def extend_basis(basis: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return the orthonormal (N, P) ``basis``, extended to span ``columns`` too."""
    columns = columns / np.linalg.norm(columns, axis=0).clip(min=1e-12)
    columns = columns - basis @ (basis.T @ columns)
    eigenvalues, eigenvectors = np.linalg.eigh(columns.T @ columns)
    is_independent = eigenvalues > _RANK_TOLERANCE
    return np.hstack([basis, columns @ (eigenvectors[:, is_independent] / np.sqrt(eigenvalues[is_independent]))])


def compute_residuals(basis: np.ndarray, targets: np.ndarray, is_robust: bool) -> np.ndarray:
    """Return the (N, C) residuals of ``targets`` on ``basis``; with ``is_robust``, the clipped ones of a Huber fit."""
    adjusted = targets.clip(*np.quantile(targets, [0.02, 0.98], axis=0)) if is_robust else targets
    for _ in range(_HUBER_STEPS if is_robust else 0):
        fitted = basis @ (basis.T @ adjusted)
        # The 80% quantile, unlike the median, is positive for a target that is mostly one value.
        limit = _HUBER_THRESHOLD * np.quantile(np.abs(targets - fitted), 0.8, axis=0) / 1.28
        adjusted = fitted + (targets - fitted).clip(-limit, limit)
    return adjusted - basis @ (basis.T @ adjusted)


class WildBootstrap:
    """The residuals, and replicates of them in which each cluster of rows has a random sign.

    The replicates keep each row's noise variance and any dependence within a cluster, but no effect across clusters.
    """

    def __init__(
        self, basis: np.ndarray, residuals: np.ndarray, clusters: np.ndarray, generator: np.random.Generator
    ) -> None:
        leverages = np.vecdot(basis, basis)
        scaled = (residuals / np.sqrt((1 - leverages).clip(min=0.01))[:, None]).astype(np.float32)
        signs = generator.choice(np.float32([-1, 1]), (clusters.max() + 1, _DRAW_COUNT))[clusters]
        replicates = (scaled[:, :, None] * signs[:, None]).reshape(len(basis), -1)
        basis = basis.astype(np.float32)
        replicates -= basis @ (basis.T @ replicates)
        self.output_count = residuals.shape[1]
        blocks = residuals[:, :, None], replicates.reshape(len(basis), self.output_count, -1)
        self.residuals = np.concatenate(blocks, axis=2, dtype=np.float32).reshape(len(basis), -1)
        self.row_variances = np.square(residuals).sum(axis=1)

    def compute_p_values(self, candidates: Sequence[np.ndarray], designs: Sequence[np.ndarray]) -> np.ndarray:
        """Return a p-value for each array of level codes, adjusted for all ``candidates`` and all ``designs``.

        The adjustment compares each statistic with the largest one of every replicate (Westfall and Young's max-T).
        """
        statistics = np.array(
            [np.max([self._compute_statistics(codes, design) for design in designs], axis=0) for codes in candidates]
        )
        exceedance_counts = (statistics[:, 1:].max(axis=0) >= statistics[:, :1]).sum(axis=1)
        return (1 + exceedance_counts) / (1 + _DRAW_COUNT)

    def _compute_statistics(self, codes: np.ndarray, design: np.ndarray) -> np.ndarray:
        """Return the standardised variance-component score of the residuals, followed by those of the replicates."""
        level_design = build_level_design(codes, design.astype(np.float32))
        scores = (level_design @ self.residuals).reshape(-1, 1 + _DRAW_COUNT)
        sums = np.einsum("ij,ij->j", scores, scores).astype(float)
        roots = np.cbrt(sums)  # nearly normal, so that candidates with few and many levels are comparable
        is_spanned = sums[1:].mean() <= 1e-4 * self.row_variances @ np.vecdot(design, design)
        if is_spanned or roots.std() <= 1e-4 * roots.mean():
            return np.full(len(sums), -np.inf)
        return np.asarray((roots - roots.mean()) / roots.std())


@dataclass(frozen=True)
class LevelEvidence:
    """The fit of a Gaussian model in which each level has its own intercept and slopes."""

    log_evidence: float
    """The log marginal likelihood, less that of the model without the levels."""
    slope_log_evidence: float
    """The part of ``log_evidence`` that own slopes add to own intercepts."""
    explained_fraction: float
    """The fraction by which the estimate of the noise variance falls."""
    prior_std: np.ndarray
    """The prior standard deviation of each weight relative to the noise, shape (E,)."""


class LevelMoments:
    """Each level's ``X' X`` and ``X' r`` for a ``design`` whose first column is constant."""

    def __init__(self, codes: np.ndarray, design: np.ndarray, residuals: np.ndarray) -> None:
        level_design = build_level_design(codes, design)
        shape = codes.max() + 1, design.shape[1], -1
        self.grams = (level_design @ design).reshape(shape)
        self.scores = (level_design @ residuals).reshape(shape) / max(np.linalg.norm(residuals), 1e-100)
        self.row_count, self.output_count = residuals.shape

    def maximise_evidence(self) -> LevelEvidence:
        """Return the best fit over ``_VARIANCE_GRID``, with the noise variance profiled out."""
        width = self.grams.shape[1]
        fits = []
        for intercept_variance, slope_variance in _VARIANCE_GRID:
            prior_std = np.sqrt([intercept_variance, *[slope_variance] * (width - 1)])
            log_determinants, fractions = _integrate_weights(self.grams, self.scores, prior_std)
            fraction = min(float(fractions.sum()), 1 - 1e-9)
            cost = log_determinants.sum() + self.row_count * np.log1p(-fraction)
            fits.append((float(-self.output_count * cost / 2), fraction, prior_std))
        log_evidence, fraction, prior_std = max(fits, key=lambda fit: fit[0])
        intercept_evidence = max(fit[0] for fit, grid in zip(fits, _VARIANCE_GRID, strict=True) if grid[1] < 0.01)
        return LevelEvidence(log_evidence, log_evidence - intercept_evidence, fraction, prior_std)

    def merge_levels(self, evidence: LevelEvidence) -> list[list[int]]:
        """Partition the level codes by merging, best pair first, while that raises the marginal likelihood."""
        precision = self.row_count / (1 - evidence.explained_fraction)

        def compute_costs(grams: np.ndarray, scores: np.ndarray) -> np.ndarray:
            log_determinants, fractions = _integrate_weights(grams, scores, evidence.prior_std)
            return log_determinants - precision * fractions

        grams, scores = self.grams.copy(), self.scores.copy()
        groups = {code: [code] for code in range(len(grams))}
        while len(groups) > 2:
            first, second = np.array(list(groups))[np.array(np.triu_indices(len(groups), 1))]
            costs = compute_costs(grams, scores)
            merged_costs = compute_costs(grams[first] + grams[second], scores[first] + scores[second])
            gains = costs[first] + costs[second] - merged_costs
            if gains.max() <= 0:
                break
            kept, removed = int(first[gains.argmax()]), int(second[gains.argmax()])
            grams[kept] += grams[removed]
            scores[kept] += scores[removed]
            groups[kept] += groups.pop(removed)
        return [sorted(group) for group in groups.values()]


def _integrate_weights(grams: np.ndarray, scores: np.ndarray, prior_std: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each level's log determinant of the whitened posterior precision, and its explained sum of squares."""
    precisions = grams * np.outer(prior_std, prior_std) + np.eye(len(prior_std))
    whitened = scores * prior_std[:, None]
    explained = whitened * np.linalg.solve(precisions, whitened)
    return np.linalg.slogdet(precisions)[1], explained.sum(axis=(1, 2))
