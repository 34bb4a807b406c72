"""The input of every adaptation algorithm: encoded source and target rows."""

from dataclasses import dataclass, replace

import numpy as np

from polydomain.adaptation.mappings import RowMapping
from polydomain.preprocessing.splits import sample_stratified_rows
from polydomain.utils.locking import locked_cached_property


@dataclass(frozen=True)
class DomainData:
    """One domain's encoded rows. ``y`` holds each labelled row's index into ``AdaptationData.classes``."""

    labelled: np.ndarray
    y: np.ndarray
    unlabelled: np.ndarray

    @locked_cached_property
    def all_rows(self) -> np.ndarray:
        """The labelled rows followed by the unlabelled rows."""
        parts = [part for part in (self.labelled, self.unlabelled) if len(part)]
        return parts[0] if len(parts) == 1 else np.vstack([self.labelled, self.unlabelled])

    def drop_unlabelled(self) -> DomainData:
        """Return a copy without unlabelled rows."""
        return replace(self, unlabelled=self.unlabelled[:0])

    def subsample_rows(self, max_rows: int, seed: int) -> DomainData:
        """Sample up to ``max_rows`` labelled rows, stratified by class, and up to ``max_rows`` unlabelled rows."""
        if max(len(self.labelled), len(self.unlabelled)) <= max_rows:
            return self
        labelled_indices = sample_stratified_rows(self.y, max_rows, seed)
        unlabelled_indices = sample_stratified_rows(np.zeros(len(self.unlabelled), dtype=np.intp), max_rows, seed)
        return DomainData(
            self.labelled[labelled_indices], self.y[labelled_indices], self.unlabelled[unlabelled_indices]
        )


@dataclass(frozen=True)
class AdaptationData:
    """The source and target rows that a method may train on."""

    source: DomainData
    target: DomainData
    classes: np.ndarray
    seed: int = 0

    @property
    def y(self) -> np.ndarray:
        """The class index of every labelled row, source rows first."""
        return np.concatenate([self.source.y, self.target.y])

    def stack_labelled(self, source_map: RowMapping = np.asarray, target_map: RowMapping = np.asarray) -> np.ndarray:
        """Apply each domain's mapping to its labelled rows and stack the results, source rows first."""
        mapped_source = source_map(self.source.labelled)
        return np.vstack([mapped_source, target_map(self.target.labelled)]) if len(self.target.y) else mapped_source

    def encode_one_hot(self, y: np.ndarray) -> np.ndarray:
        """Return the class indicators of ``y``, shape (N, C)."""
        return (y[:, None] == np.arange(len(self.classes))).astype(float)

    def subsample_rows(self, max_rows: int) -> AdaptationData:
        """Sample up to ``max_rows`` labelled and ``max_rows`` unlabelled rows from each domain."""
        return replace(
            self,
            source=self.source.subsample_rows(max_rows, self.seed),
            target=self.target.subsample_rows(max_rows, self.seed),
        )
