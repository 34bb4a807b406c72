"""Encoders of numeric and class targets."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from polydomain.domains import Domain, find_indices, find_levels, to_level
from polydomain.errors import InputError, format_list
from polydomain.families import Family
from polydomain.tasks import Task
from polydomain.utils.memory import require_memory
from polydomain.utils.row_weights import read_exposure


@dataclass(frozen=True)
class TargetScales:
    """The scaling of targets that are stacked in one column, with a factor whose levels name them."""

    factor_index: int
    levels: tuple[str, ...]
    statistics: np.ndarray
    """Centre, scale and maximum, shape (3, levels + 1). The last column pools all rows, for unseen levels."""

    def get_statistics(self, domains: Sequence[Domain]) -> np.ndarray:
        """Return the statistics of each domain's target, shape (3, M)."""
        return self.statistics[:, find_indices(self.levels, [domain[self.factor_index] for domain in domains])]


@dataclass(frozen=True)
class NumericTargetEncoder:
    """Encodes a numeric target as ``(y - centre) / scale``, so that a score of 0 predicts the training mean."""

    family: Family
    centre: np.ndarray
    scale: np.ndarray
    is_1d: bool
    """Whether the target was one-dimensional."""
    maximum: np.ndarray | None = None
    """The largest training value, which bounds predicted counts. None if a model file lacks it."""
    target_scales: TargetScales | None = None
    """If set, ``centre`` is 0 and ``scale`` is 1 until ``select_domains`` says which target each score belongs to."""
    exposure: Hashable | None = None
    """If set, the encoded target is a count per unit of this input column."""

    @classmethod
    def fit_transform(cls, task: Task) -> tuple[NumericTargetEncoder, np.ndarray]:
        """Return an encoder fitted to ``task.y`` and the scaled targets, shape (N, C)."""
        targets = task.rates.reshape(len(task.y), -1).astype(float)
        family, weights = task.family, task.loss_weights
        is_1d = task.y.ndim == 1
        family.check_targets(targets)
        centre, scale, maximum = pooled = family.measure_targets(targets, weights)
        encoder = cls(family, centre, scale, is_1d, maximum, exposure=task.exposure)
        if task.target_factor is not None and targets.shape[1] == 1:
            codes, levels = find_levels(task.frame[task.target_factor])
            level_statistics = [
                family.measure_targets(targets[mask], None if weights is None else weights[mask])
                for mask in (codes == code for code in range(len(levels)))
            ]
            statistics = np.hstack([*level_statistics, pooled])
            scales = TargetScales(task.factors.index(task.target_factor), tuple(levels), statistics)
            encoder = cls(family, np.zeros(1), np.ones(1), is_1d, target_scales=scales, exposure=task.exposure)
        return encoder, encoder.select_domains(task.domains[1], task.domains[0]).encode_targets(targets)

    def encode_targets(self, y: np.ndarray) -> np.ndarray:
        """Return further targets ``y`` scaled as in training, shape (N, C)."""
        targets = y.reshape(len(y), -1).astype(float)
        if targets.shape[1] != self.centre.shape[-1]:
            raise InputError(f"y has {targets.shape[1]} columns, expected {self.centre.shape[-1]} as in fit.")
        self.family.check_targets(targets)
        return (targets - self.centre) / np.where(self.scale > 0, self.scale, 1)

    def select_domains(
        self, domains: Sequence[Domain], codes: np.ndarray | slice = slice(None)
    ) -> NumericTargetEncoder:
        """Return the scaling for scores whose row ``i`` belongs to ``domains[codes[i]]``."""
        if self.target_scales is None:
            return self
        centre, scale, maximum = self.target_scales.get_statistics(domains)[:, codes, None]
        return replace(self, centre=centre, scale=scale, maximum=maximum, target_scales=None)

    @property
    def base_scores(self) -> np.ndarray:
        """The scores of an intercept-only model, shape (C,)."""
        return np.zeros_like(self.centre)

    def predict(self, scores: np.ndarray) -> np.ndarray:
        """Convert ``scores``, shape (N, C), to predictions in the target's units; shape (N,) if ``is_1d``."""
        values = self.centre + self.scale * self.family.invert_link(scores, self._max_score)
        return values[:, 0] if self.is_1d else values

    def apply_exposure(self, rates: np.ndarray, frame: pd.DataFrame) -> np.ndarray:
        """Convert ``rates``, shape (N, ...), to counts for the rows of ``frame``; a no-op without an exposure."""
        return (rates.T * read_exposure(frame, self.exposure)).T

    def find_capped_rows(self, scores: np.ndarray) -> np.ndarray:
        """Return a mask of the rows whose predicted count ``predict`` caps."""
        return (scores > self._max_score).any(axis=1)

    @property
    def _max_score(self) -> np.ndarray | float:
        return self.family.compute_max_score(self.scale, self.maximum)

    def unscale_weights(self, weights: np.ndarray) -> np.ndarray:
        """Return ``weights`` (..., C, D + 1) rescaled to predict the original target, or its logarithm for counts."""
        scale, shift = self.family.compute_score_scaling(self.centre, self.scale)
        row_scales = scale[..., None]
        weights = weights * row_scales
        weights[..., -1] += shift
        return weights


@dataclass(frozen=True)
class ClassTargetEncoder:
    """Encodes a categorical target: C = 1 output for two classes, otherwise one output per class."""

    family: Family
    names: np.ndarray
    class_frequencies: np.ndarray
    exposure = None

    @classmethod
    def fit_transform(cls, task: Task) -> tuple[ClassTargetEncoder, np.ndarray]:
        """Return an encoder fitted to ``task.y`` and the targets, shape (N, C): 0 or 1 for the log loss, else ±1."""
        y, family = task.y, task.family
        codes, names = pd.factorize(y, sort=True)
        if len(names) < 2:
            raise InputError(f"Classification needs two classes, but the training rows hold one class: {y[0]}.")
        require_memory(24 * len(y) * len(names), f"A target of {len(names):,} classes in {len(y):,} rows")
        frequencies = np.bincount(codes, task.weights)
        encoder = cls(family, np.asarray(names, dtype=y.dtype), frequencies / frequencies.sum())
        return encoder, encoder._encode_codes(codes)

    def encode_targets(self, y: np.ndarray) -> np.ndarray:
        """Return further class labels ``y`` encoded as in training, shape (N, C)."""
        codes = find_indices(list(map(to_level, self.names)), list(map(to_level, y)))
        if (codes < 0).any():
            raise InputError(f"y has classes that the model lacks: {format_list(set(y[codes < 0]))}. Fit it again.")
        return self._encode_codes(codes)

    def _encode_codes(self, codes: np.ndarray) -> np.ndarray:
        indicators = (codes[:, None] == np.arange(len(self.names))).astype(float)
        return self.family.encode_classes(indicators[:, 1:] if len(self.names) == 2 else indicators)

    def select_domains(self, domains: Sequence[Domain], codes: np.ndarray | slice = slice(None)) -> ClassTargetEncoder:
        """Return this encoding, since all domains have the same classes."""
        return self

    @property
    def base_scores(self) -> np.ndarray:
        """The scores of an intercept-only model, shape (C,): the log class frequencies, or log odds if C = 1."""
        log_frequencies = np.log(self.class_frequencies)
        return np.diff(log_frequencies) if len(log_frequencies) == 2 else log_frequencies

    def predict(self, scores: np.ndarray) -> np.ndarray:
        """Return the predicted class of each row of ``scores``, shape (N,)."""
        return self.names[(scores[:, 0] > 0).astype(int) if len(self.names) == 2 else scores.argmax(axis=1)]

    def apply_exposure(self, predictions: np.ndarray, frame: pd.DataFrame) -> np.ndarray:
        """Return ``predictions`` unchanged, since classes have no exposure."""
        return predictions

    def predict_proba(self, scores: np.ndarray) -> np.ndarray:
        """Return the class probabilities under the log loss, shape (..., classes), from ``scores`` (..., C)."""
        from scipy.special import expit, softmax  # slow to import, and the file readers import this module

        return expit(np.concat([-scores, scores], axis=-1)) if len(self.names) == 2 else softmax(scores, axis=-1)

    def unscale_weights(self, weights: np.ndarray) -> np.ndarray:
        """Return ``weights`` unchanged, since class scores are not scaled."""
        return weights
