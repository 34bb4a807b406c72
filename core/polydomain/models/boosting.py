"""The fitted gradient boosting reference model and its input encoding."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from polydomain.descriptors.attributes import AttributeEncoder
from polydomain.domains import Domain
from polydomain.models.base import ReferenceModel, get_level_codes
from polydomain.models.forest import BIN_COUNT, MISSING_BIN, Forest
from polydomain.preprocessing.features import FeatureEncoder

WIDE_FEATURE_COUNT = 50
"""Beyond this many numeric features, such as pixels or words, trees use few bins and random subsets of them."""
_MAX_QUANTILE_ROWS = 100_000


@dataclass(frozen=True)
class BoostingModel(ReferenceModel):
    """Gradient-boosted trees. Class scores are log odds under every loss."""

    input_encoder: TreeInputEncoder
    forest: Forest

    def compute_scores(self, design: np.ndarray, codes: np.ndarray, domains: Sequence[Domain]) -> np.ndarray:
        return self.forest.compute_scores(self.input_encoder.encode_rows(design, codes, domains, self.attributes))


@dataclass(frozen=True)
class TreeInputEncoder:
    """Encodes rows as bins: a column for each numeric feature, attribute, text feature and factor, in that order."""

    features: FeatureEncoder
    training_domains: tuple[Domain, ...]
    bin_edges: np.ndarray
    """The sorted edges of each standardised numeric feature and attribute, at most ``BIN_COUNT`` - 2 per row."""

    @classmethod
    def from_design(
        cls,
        features: FeatureEncoder,
        design: np.ndarray,
        domains: Sequence[Domain],
        attributes: AttributeEncoder | None,
    ) -> TreeInputEncoder:
        """Create an encoder whose edges come from the training rows ``design`` and their distinct ``domains``."""
        numeric_count = len(features.numeric_columns)
        edge_count = 31 if numeric_count > WIDE_FEATURE_COUNT else BIN_COUNT - 2
        columns = [*design[:: 1 + len(design) // _MAX_QUANTILE_ROWS, :numeric_count].T]
        columns += [*attributes.encode_ordinal(domains).T] if attributes else []
        bin_edges = np.array([_compute_bin_edges(column, edge_count) for column in columns])
        return cls(features, tuple(domains), bin_edges.reshape(len(columns), edge_count))

    @property
    def level_counts(self) -> list[int]:
        """The number of training levels of each text feature, then of each factor."""
        factor_levels = map(set, zip(*self.training_domains, strict=True))
        return [*map(len, self.features.levels.values()), *map(len, factor_levels)]

    @property
    def column_count(self) -> int:
        """The number of encoded columns. Without features and factors there is one, which is constant."""
        return max(1, len(self.bin_edges) + len(self.level_counts))

    def encode_rows(
        self, design: np.ndarray, codes: np.ndarray, domains: Sequence[Domain], attributes: AttributeEncoder | None
    ) -> np.ndarray:
        """Return the (N, ``column_count``) bins of ``design``, where row ``i`` is in ``domains[codes[i]]``.

        An unseen level gets ``MISSING_BIN``. If a column has more levels than bins, consecutive levels share a bin.
        """
        bins = np.ones((len(design), self.column_count), np.uint8, order="F")
        start = len(self.features.numeric_columns)
        numbers = [*design[:, :start].T, *(attributes.encode_ordinal(domains)[codes].T if attributes else ())]
        for index, (edges, values) in enumerate(zip(self.bin_edges, numbers, strict=True)):
            bins[:, index] = np.where(np.isnan(values), MISSING_BIN, 1 + edges.searchsorted(values))
        level_codes = []
        for levels in self.features.levels.values():
            indicators = design[:, start : start + len(levels)]
            level_codes.append(np.where(indicators.any(axis=1), indicators.argmax(axis=1), -1))
            start += len(levels)
        level_codes.extend(get_level_codes(self.training_domains, domains)[codes].T)
        for index, (column_codes, level_count) in enumerate(zip(level_codes, self.level_counts, strict=True)):
            level_bins = 1 + column_codes * min(level_count, BIN_COUNT - 1) // level_count
            bins[:, len(self.bin_edges) + index] = np.where(column_codes < 0, MISSING_BIN, level_bins)
        return bins


def _compute_bin_edges(column: np.ndarray, edge_count: int) -> np.ndarray:
    """Return edges midway between the distinct values of ``column``, or at its quantiles if it has too many.

    They are padded to ``edge_count`` with the largest float.
    """
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    edges = (values[:-1] + values[1:]) / 2
    if len(edges) > edge_count:
        ranks = np.linspace(0, counts.sum(), edge_count + 2)[1:-1]
        edges = np.unique(edges.take(counts.cumsum().searchsorted(ranks), mode="clip"))
    return np.append(edges, np.full(edge_count - len(edges), np.finfo(float).max))
