"""Feature mappings that adaptation algorithms return."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

RowMapping = Callable[[np.ndarray], np.ndarray]
"""Maps encoded rows (N, D) to other coordinates (N, K) or to class scores (N, C)."""

_BATCH_SIZE = 4096


@dataclass(frozen=True)
class Affine:
    """The mapping ``X @ matrix + offset``."""

    matrix: np.ndarray
    offset: np.ndarray | float = 0.0

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return X @ self.matrix + self.offset


@dataclass(frozen=True)
class LowRankAffine:
    """The mapping ``scale * X + X @ left_factor @ right_factor + offset``, which avoids a (D, D) matrix."""

    left_factor: np.ndarray
    right_factor: np.ndarray
    scale: float = 1.0
    offset: np.ndarray | float = 0.0

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return self.scale * X + (X @ self.left_factor) @ self.right_factor + self.offset


@dataclass(frozen=True)
class Rescaling:
    """The mapping ``(X - mean) * scale``."""

    mean: np.ndarray
    scale: float

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return (X - self.mean) * self.scale


@dataclass(frozen=True)
class FeatureAugmentation:
    """Appends ``extra_features(X)`` to the columns of ``X``."""

    extra_features: RowMapping

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return np.hstack([X, self.extra_features(X)])


@dataclass(frozen=True)
class ComposedMapping:
    """Applies ``steps`` in order."""

    steps: tuple[RowMapping, ...]

    def __call__(self, X: np.ndarray) -> np.ndarray:
        for step in self.steps:
            X = step(X)
        return X


@dataclass(frozen=True)
class DomainPipeline:
    """The feature mapping and classifier for one domain's rows."""

    classifier: RowMapping
    mapping: RowMapping = np.asarray
    """Maps encoded rows into the feature space common to both domains."""

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """Return class scores, shape (N, C). Batching bounds the size of kernel matrices."""
        batches = np.array_split(X, max(math.ceil(len(X) / _BATCH_SIZE), 1))
        return np.vstack([self.classifier(self.mapping(batch)) for batch in batches])


@dataclass(frozen=True)
class AdaptationResult:
    """The output of an adaptation algorithm: one fitted pipeline per domain."""

    source: DomainPipeline
    target: DomainPipeline
    weights: np.ndarray | None = None
    """The weight of each labelled source row, or None if the method does not reweight rows."""
    details: dict[str, np.ndarray] = field(default_factory=dict)
    """Method-specific fitted values, such as the estimated class priors."""
    notes: tuple[str, ...] = ()
    """User-facing messages about subsampling and other limitations of the fit."""

    @classmethod
    def from_classifier(
        cls, classifier: RowMapping, weights: np.ndarray | None = None, **details: np.ndarray
    ) -> AdaptationResult:
        """Build a result that applies ``classifier`` to both domains without a feature mapping."""
        return cls(DomainPipeline(classifier), DomainPipeline(classifier), weights, details)
