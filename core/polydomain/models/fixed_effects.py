"""The fitted fixed-effects reference model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from polydomain.domains import Domain
from polydomain.models.base import ReferenceModel, get_level_codes


@dataclass(frozen=True)
class FixedEffectsModel(ReferenceModel):
    """Aggregation, with an indicator for each level of each factor among its features."""

    weights: np.ndarray
    """The weights of all domains, shape (C, D + 1)."""
    offsets: list[np.ndarray]
    """For each factor, the score offset of each level relative to the average level, shape (levels, C)."""
    attribute_weights: np.ndarray | None = None
    """The weights of the encoded ``attributes``, shape (A, C)."""

    def compute_scores(self, design: np.ndarray, codes: np.ndarray, domains: Sequence[Domain]) -> np.ndarray:
        domain_offsets = np.zeros((len(domains), len(self.weights)))
        for offsets, level_codes in zip(self.offsets, get_level_codes(self.domains, domains).T, strict=True):
            domain_offsets += offsets[level_codes] * (level_codes >= 0)[:, None]
        if self.attributes and self.attribute_weights is not None:
            domain_offsets += self.attributes(domains).T @ self.attribute_weights
        return design @ self.weights.T + domain_offsets[codes]
