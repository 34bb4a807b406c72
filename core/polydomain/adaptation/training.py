"""Encode a table and fit an adaptation method to it.

A method and its feature encoder receive only the target data listed in ``AdaptationConfig.target_inputs``, except that
per-domain standardisation always reads the target's features.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from polydomain.adaptation.algorithms.dispatch import fit_adaptation
from polydomain.adaptation.data import AdaptationData, DomainData
from polydomain.adaptation.mappings import AdaptationResult, DomainPipeline
from polydomain.adaptation.methods import TARGET_LABELS, UNLABELLED_TARGET_ROWS, AdaptationConfig
from polydomain.errors import InputError
from polydomain.preprocessing.features import FeatureEncoder
from polydomain.preprocessing.splits import sample_stratified_rows

MAX_UNLABELLED_ROWS = 10_000
MAX_CLASSES = 100
_MAX_UNLABELLED_CELLS = 10_000_000


@dataclass(frozen=True)
class DomainEncoder:
    """Encodes one domain's rows: the shared ``feature_encoder``, then an optional per-domain standardisation."""

    feature_encoder: FeatureEncoder
    mean: np.ndarray | float = 0.0
    inverse_scale: np.ndarray | float = 1.0

    def __call__(self, frame: pd.DataFrame) -> np.ndarray:
        return self.standardise_in_place(self.feature_encoder.encode(frame)[:, :-1])

    def standardise_in_place(self, X: np.ndarray) -> np.ndarray:
        """Apply this domain's standardisation, if it has one, to the output of ``feature_encoder``."""
        if np.ndim(self.mean):
            X -= self.mean
            X *= self.inverse_scale
        return X

    def fit_standardisation(self, X: np.ndarray, common_scale: bool) -> DomainEncoder:
        """Return an encoder that standardises by the mean and variance of the encoded rows ``X``.

        Indicator columns are only centred, because scaling would give a rare level very large values.
        """
        numeric_count = len(self.feature_encoder.numeric_columns)
        mean = X.mean(axis=0)
        mean_squares = np.einsum("nd,nd->d", X, X) / len(X)
        variances = mean_squares - np.square(mean)
        varying_mask = variances > 1e-12 * mean_squares + 1e-20
        if common_scale and varying_mask[:numeric_count].any():
            variances[:numeric_count] = variances[:numeric_count][varying_mask[:numeric_count]].mean()
        variances[numeric_count:] = 1
        return DomainEncoder(self.feature_encoder, mean, 1 / np.sqrt(np.where(varying_mask, variances, 1)))


@dataclass(frozen=True)
class AdaptedModel:
    """A fitted adaptation method with its encoders, applicable to DataFrames."""

    classes: np.ndarray
    result: AdaptationResult
    source_encoder: DomainEncoder
    target_encoder: DomainEncoder

    def compute_scores(self, frame: pd.DataFrame, in_target: bool = True) -> np.ndarray:
        """Return class scores, shape (N, C), for target rows, or for source rows if ``in_target`` is false."""
        pipeline, encoder = self._get_pipeline_and_encoder(in_target)
        return pipeline(encoder(frame))

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        """Return the predicted class of each target row."""
        return self.classes[self.compute_scores(frame).argmax(axis=1)]

    def embed_rows(self, frame: pd.DataFrame, in_target: bool = True) -> np.ndarray:
        """Map target rows, or source rows if ``in_target`` is false, into the common feature space."""
        pipeline, encoder = self._get_pipeline_and_encoder(in_target)
        return pipeline.mapping(encoder(frame))

    def _get_pipeline_and_encoder(self, in_target: bool) -> tuple[DomainPipeline, DomainEncoder]:
        return (self.result.target, self.target_encoder) if in_target else (self.result.source, self.source_encoder)


@dataclass(frozen=True)
class PreparedData:
    """Encoded rows and their encoders, reusable by all methods with the same ``target_inputs``."""

    data: AdaptationData
    source_encoder: DomainEncoder
    target_encoder: DomainEncoder
    notes: tuple[str, ...]

    def fit(self, config: AdaptationConfig) -> AdaptedModel:
        """Fit ``config``, whose ``target_inputs`` must be those that the data was prepared for."""
        result = fit_adaptation(self.data, config)
        result = replace(result, notes=(*self.notes, *result.notes))
        return AdaptedModel(self.data.classes, result, self.source_encoder, self.target_encoder)


@dataclass(frozen=True, eq=False)
class AdaptationTable:
    """Feature columns, and the row indices of each domain's labelled and unlabelled rows."""

    frame: pd.DataFrame
    y: np.ndarray
    """The classes of ``source_labelled``, then those of ``target_labelled``."""
    source_labelled: np.ndarray
    source_unlabelled: np.ndarray
    target_labelled: np.ndarray
    target_unlabelled: np.ndarray
    per_domain: bool = False
    """Whether each domain is standardised separately. This is itself adaptation, and applies to every method."""
    common_scale: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        if not self.frame.shape[1]:
            raise InputError("Adaptation needs at least one feature besides the domain's column.")
        if not len(self.source_labelled):
            raise InputError("The source has no labelled rows.")
        if not 2 <= (class_count := len(pd.unique(self.y))) <= MAX_CLASSES:
            raise InputError(f"Adaptation needs 2 to {MAX_CLASSES} classes; the labelled rows hold {class_count:,}.")
        if self.per_domain and not len(self.target_labelled) + len(self.target_unlabelled):
            raise InputError("Standardising per domain needs rows of the target, and there are none.")

    def prepare_data(self, target_inputs: tuple[str, ...]) -> PreparedData:
        """Encode the source rows and the target data listed in ``target_inputs``."""
        source_label_count = len(self.source_labelled)
        uses_labels = TARGET_LABELS in target_inputs
        uses_target_rows = UNLABELLED_TARGET_ROWS in target_inputs or self.per_domain
        codes, classes = pd.factorize(self.y if uses_labels else self.y[:source_label_count], sort=True)
        no_indices = self.target_labelled[:0]
        labelled_target_indices = self.target_labelled if uses_labels else no_indices
        # Labelled target rows count as unlabelled for a method that does not use their labels.
        unlabelled_target_indices = np.union1d(
            self.target_unlabelled, no_indices if uses_labels else self.target_labelled
        )
        max_rows = min(MAX_UNLABELLED_ROWS, max(_MAX_UNLABELLED_CELLS // self.frame.shape[1], 1000))
        unlabelled_indices = self.source_unlabelled, unlabelled_target_indices if uses_target_rows else no_indices
        source_sample, target_sample = (
            indices[sample_stratified_rows(np.zeros_like(indices), max_rows, self.seed)]
            for indices in unlabelled_indices
        )
        is_sampled = UNLABELLED_TARGET_ROWS in target_inputs and max(map(len, unlabelled_indices)) > max_rows
        notes = (f"Unlabelled rows were sampled down to {max_rows:,} per domain.",) if is_sampled else ()

        index_groups = self.source_labelled, source_sample, labelled_target_indices, target_sample
        feature_encoder, design = FeatureEncoder.fit_transform(
            self.frame.iloc[np.concatenate(index_groups)], self.common_scale
        )
        domain_designs = np.split(design[:, :-1], [source_label_count + len(source_sample)])
        encoders = [
            DomainEncoder(feature_encoder).fit_standardisation(X, self.common_scale)
            if self.per_domain
            else DomainEncoder(feature_encoder)
            for X in domain_designs
        ]
        source, target = (
            _build_domain_data(encoder.standardise_in_place(X), y)
            for encoder, X, y in zip(encoders, domain_designs, np.split(codes, [source_label_count]), strict=True)
        )
        data = AdaptationData(source, target, np.asarray(classes, dtype=self.y.dtype), self.seed)
        return PreparedData(data, encoders[0], encoders[1], notes)


def _build_domain_data(X: np.ndarray, y: np.ndarray) -> DomainData:
    """Split ``X`` into its first ``len(y)`` rows, which are labelled, and the unlabelled remainder."""
    return DomainData(X[: len(y)], y, X[len(y) :])
