"""Forward selection of the columns whose levels need models of their own. It imports no torch."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from polydomain.domains import find_levels
from polydomain.tuning.level_scores import (
    LevelMoments,
    WildBootstrap,
    build_level_design,
    compute_residuals,
    extend_basis,
)

FALSE_CLAIM_RATE = 0.05
"""The bound on the probability of any false claim.

Two searches' ``_COLUMN_ALPHA`` and one ``_CROSSING_ALPHA`` sum to half of it, since the bootstrap is approximate.
"""
_COLUMN_ALPHA = 0.01
_CROSSING_ALPHA = 0.005
_MAX_CLAIMS = 4
_MAX_CROSSED_COLUMNS = 14
_MAX_MERGED_LEVELS = 24
_MAX_OUTPUTS = 3
_MAX_SLOPES = 6
_MAX_LINEAR_FEATURES = 60
_MAX_CURVES = 12
_MAX_SATURATED_VALUES = 12
_MAX_ABSORBED_COLUMNS = 500
_MAX_LEVEL_WEIGHTS = 600
_MIN_SLOPE_LOG_EVIDENCE = 3
_PREFERRED_EVIDENCE_RATIO = 1 / 3


@dataclass(frozen=True)
class FactorEvidence:
    """The evidence for one column, or for the crossing of two, beyond the features and the earlier claims."""

    columns: tuple[str, ...]
    level_count: int
    is_claimed: bool
    p_value: float
    """Adjusted for all candidates that were tested with it."""
    log_evidence: float
    explained_fraction: float
    has_own_slopes: bool
    merged_levels: tuple[tuple[str, ...], ...] = ()
    """A partition of a claimed column's levels with a higher marginal likelihood, if there is one."""


def search_factors(
    candidates: pd.DataFrame,
    features: pd.DataFrame,
    targets: pd.DataFrame,
    *,
    classify: bool,
    clusters: np.ndarray | None = None,
    trend: np.ndarray | None = None,
    preferred: Collection[str] = (),
) -> list[FactorEvidence]:
    """Return the claimed columns of ``candidates`` in order of selection, then a claimed crossing, then the rest.

    ``features`` are numeric or categorical, and may include candidates. Rows with the same code in ``clusters`` may be
    dependent. A linear effect of ``trend`` is removed. A significant column in ``preferred`` is taken first,
    unless its log evidence is under a third of the strongest.
    """
    levels = {name: find_levels(column) for name, column in candidates.items()}
    remaining: dict[tuple[str, ...], np.ndarray] = {
        (str(name),): codes for name, (codes, names) in levels.items() if 1 < len(names) < len(codes)
    }
    all_codes = dict(remaining)
    search = _Search(features, _encode_targets(targets, classify), classify, clusters, trend)
    claims: list[FactorEvidence] = []
    rejected: list[FactorEvidence] = []
    is_absorbed = True
    while remaining and is_absorbed and len(claims) < _MAX_CLAIMS:
        rejected = search.test_candidates(remaining, _COLUMN_ALPHA)
        if not (significant := [entry for entry in rejected if entry.is_claimed]):
            break
        min_evidence = _PREFERRED_EVIDENCE_RATIO * significant[0].log_evidence
        contenders = [entry for entry in significant if entry.log_evidence >= min_evidence]
        best = next((entry for entry in contenders if entry.columns[0] in preferred), significant[0])
        rejected.remove(best)
        codes = remaining.pop(best.columns)
        claims.append(replace(best, merged_levels=search.merge_levels(codes, levels[best.columns[0]][1])))
        is_absorbed = search.absorb_factor(codes, best.has_own_slopes)
    if is_absorbed:
        # A crossing inherits its columns' effects, so an unabsorbed significant column must not be part of one.
        crossed = [*claims, *(entry for entry in rejected if not entry.is_claimed)][:_MAX_CROSSED_COLUMNS]
        claims += search.find_crossing({entry.columns: all_codes[entry.columns] for entry in crossed})
    return [*claims, *(replace(entry, is_claimed=False) for entry in rejected)]


class _Search:
    """The null model, to which each claimed column is added."""

    def __init__(
        self,
        features: pd.DataFrame,
        targets: np.ndarray,
        classify: bool,
        clusters: np.ndarray | None,
        trend: np.ndarray | None,
    ) -> None:
        self.targets = targets
        self.classify = classify
        self.clusters = np.arange(len(targets)) if clusters is None else clusters
        self.generator = np.random.default_rng(0)
        self.design, null_design, self.indicator_start = _build_designs(features, targets)
        self.basis = np.zeros((len(targets), 0))
        self._extend_null_model(null_design if trend is None else np.column_stack([null_design, trend]))

    def _extend_null_model(self, columns: np.ndarray) -> None:
        self.basis = extend_basis(self.basis, columns)
        if self.classify:  # powers of the linear fit stand in for the link function
            fitted = self.basis @ (self.basis.T @ self.targets)
            if len(np.unique(fitted[:, 0].round(9))) > self.basis.shape[1]:
                self.basis = extend_basis(self.basis, np.hstack([fitted**2, fitted**3]))
        self.residuals = compute_residuals(self.basis, self.targets, is_robust=not self.classify)
        if np.abs(self.residuals).max() < 1e-7 * np.abs(self.targets).max():
            self.residuals = np.zeros_like(self.residuals)
        self.bootstrap = WildBootstrap(self.basis, self.residuals, self.clusters, self.generator)

    def _get_design(self, codes: np.ndarray) -> np.ndarray:
        """Return the design for a column with ``codes``. With many levels, its trailing indicators are left out."""
        return self.design[:, : max(1 + _MAX_SLOPES, _MAX_LEVEL_WEIGHTS // (codes.max() + 1))]

    def _measure_evidence(
        self, columns: tuple[str, ...], codes: np.ndarray, p_value: float, alpha: float
    ) -> FactorEvidence:
        evidence = LevelMoments(codes, self._get_design(codes), self.residuals).maximise_evidence()
        return FactorEvidence(
            columns,
            level_count=int(codes.max()) + 1,
            is_claimed=p_value <= alpha,
            p_value=p_value,
            log_evidence=max(evidence.log_evidence, 0.0),
            explained_fraction=evidence.explained_fraction,
            has_own_slopes=evidence.slope_log_evidence > _MIN_SLOPE_LOG_EVIDENCE,
        )

    def test_candidates(self, candidates: Mapping[tuple[str, ...], np.ndarray], alpha: float) -> list[FactorEvidence]:
        """Return the evidence for each candidate's intercepts and slopes, strongest first."""
        designs = [design for design in np.hsplit(self.design, [1, self.indicator_start]) if design.size]
        p_values = self.bootstrap.compute_p_values(list(candidates.values()), designs).tolist()
        entries = [
            self._measure_evidence(columns, codes, p_value, alpha)
            for (columns, codes), p_value in zip(candidates.items(), p_values, strict=True)
        ]
        return sorted(entries, key=lambda entry: -entry.log_evidence)

    def find_crossing(self, candidates: Mapping[tuple[str, ...], np.ndarray]) -> list[FactorEvidence]:
        """Return the pair of ``candidates`` whose cells' intercepts differ most, if they differ significantly."""
        crossings = {}
        for first, second in combinations(candidates, 2):
            codes = pd.factorize(candidates[first] * len(self.targets) + candidates[second])[0]
            if max(candidates[first].max(), candidates[second].max()) < codes.max() < len(codes) / 4:
                crossings[first + second] = codes
        if not crossings:
            return []
        p_values = self.bootstrap.compute_p_values(list(crossings.values()), [self.design[:, :1]]).tolist()
        entries = [
            self._measure_evidence(columns, codes, p_value, _CROSSING_ALPHA)
            for (columns, codes), p_value in zip(crossings.items(), p_values, strict=True)
            if p_value <= _CROSSING_ALPHA
        ]
        return sorted(entries, key=lambda entry: -entry.log_evidence)[:1]

    def merge_levels(self, codes: np.ndarray, names: Sequence[str]) -> tuple[tuple[str, ...], ...]:
        """Return the partition of the levels ``names``, or nothing if no levels are merged."""
        if len(names) > _MAX_MERGED_LEVELS:
            return ()
        moments = LevelMoments(codes, self._get_design(codes), self.residuals)
        groups = moments.merge_levels(moments.maximise_evidence())
        return tuple(tuple(names[code] for code in group) for group in groups) if len(groups) < len(names) else ()

    def absorb_factor(self, codes: np.ndarray, has_own_slopes: bool) -> bool:
        """Add the levels' intercepts, and as many slopes as fit, to the null model. Return False if none fit."""
        max_width = min(_MAX_ABSORBED_COLUMNS, len(codes) // 2) // (codes.max() + 1)
        if max_width:
            design = self.design[:, : max_width if has_own_slopes else 1]
            self._extend_null_model(build_level_design(codes, design).toarray().T)
        return bool(max_width)


def _encode_indicators(column: pd.Series) -> np.ndarray:
    codes, names = find_levels(column)
    return np.equal.outer(codes, np.arange(len(names))).astype(float)


def _standardise_columns(values: np.ndarray) -> np.ndarray:
    """Return ``values`` with mean 0 and variance 1 in each column. Missing values become 0."""
    frame = pd.DataFrame(values)
    return ((frame - frame.mean()) / frame.std().where(frame.nunique() > 1)).fillna(0).to_numpy(float)


def _encode_targets(targets: pd.DataFrame, classify: bool) -> np.ndarray:
    """Return at most ``_MAX_OUTPUTS`` columns: standardised numbers, or indicators of the most frequent classes."""
    if not classify:
        return _standardise_columns(targets.to_numpy(float)[:, :_MAX_OUTPUTS])
    blocks = []
    for _, column in targets.items():
        codes, names = find_levels(column)
        frequent_codes = np.argsort(-np.bincount(codes), kind="stable")[: max(1, len(names) - 1)]
        blocks.append(np.equal.outer(codes, frequent_codes[:_MAX_OUTPUTS]))
    return np.hstack(blocks, dtype=float)[:, :_MAX_OUTPUTS]


def _build_curve(values: np.ndarray, knot_count: int) -> np.ndarray:
    """Return a basis of the functions of ``values``: indicators if there are few, else piecewise quadratics."""
    distinct_values = np.unique(values)
    if len(distinct_values) <= _MAX_SATURATED_VALUES:
        return np.equal.outer(values, distinct_values).astype(float)
    knots = np.quantile(distinct_values, np.linspace(0, 1, knot_count + 1)[:-1])
    return np.square(np.subtract.outer(values, knots).clip(min=0))


def _build_designs(features: pd.DataFrame, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """Return the levels' design, the null model's (which adds curves), and the index of their first indicator.

    Both start with a constant, and the numeric features that have the highest rank correlation with ``targets``.
    """
    row_count = len(targets)
    numeric = features.select_dtypes("number")
    values = _standardise_columns(numeric.to_numpy(float))
    target_ranks = _standardise_columns(pd.DataFrame(targets).rank().to_numpy())
    correlations = np.abs(values.T @ target_ranks).max(axis=1)
    values = values[:, np.argsort(-correlations, kind="stable")[: min(_MAX_LINEAR_FEATURES, row_count // 8)]]
    indicators = [_encode_indicators(column) for _, column in features.drop(columns=numeric.columns).items()]
    design = np.hstack([np.ones((row_count, 1)), values[:, :_MAX_SLOPES].clip(-4, 4), *indicators])
    curved_values = values.T[: min(_MAX_CURVES, row_count // 20)]
    knot_count = int(np.clip(row_count // (10 * len(curved_values) + 1), 2, 8))
    curves = [_build_curve(column, knot_count) for column in curved_values]
    return design, np.hstack([design, values, *curves]), 1 + min(_MAX_SLOPES, values.shape[1])
