"""Encode one view's columns as centred features of bounded dimension. Encoders are fitted on training rows only."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.linalg import cholesky, eigh, solve_triangular
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils.extmath import randomized_svd

from polydomain.errors import InputError, format_list
from polydomain.multiview.gma import shrink_covariance
from polydomain.preprocessing.features import FeatureEncoder
from polydomain.preprocessing.principal_components import compute_principal_components

MAX_VIEW_FEATURES = 1000
"""A view with more features is reduced to this many principal components."""


@dataclass(frozen=True)
class KernelFeatures:
    """Features whose inner products are exp(-gamma |x - x'|²): exact for landmarks, else the Nyström approximation."""

    landmarks: np.ndarray
    gamma: float
    cholesky_factor: np.ndarray
    """The Cholesky factor of the landmarks' kernel matrix. Its rows are the landmarks' uncentred features."""
    mean: np.ndarray

    @classmethod
    def fit_transform(cls, X: np.ndarray, landmark_count: int, seed: int) -> tuple[KernelFeatures, np.ndarray]:
        """Sample up to ``landmark_count`` landmarks from ``X``, and return the mapping and the features of ``X``.

        ``gamma`` is the reciprocal of the mean squared distance between rows of the centred ``X``.
        """
        landmarks = (
            X[np.random.default_rng(seed).permutation(len(X))[:landmark_count]] if len(X) > landmark_count else X
        )
        gamma = len(X) / (2 * float(np.vdot(X, X)))
        cholesky_factor = cholesky(
            shrink_covariance(rbf_kernel(landmarks, gamma=gamma), 1e-8), lower=True, check_finite=False
        )
        features = cholesky_factor if landmarks is X else cls(landmarks, gamma, cholesky_factor, np.zeros(1))(X)
        mean = features.mean(axis=0)
        return cls(landmarks, gamma, cholesky_factor, mean), features - mean

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """Return centred kernel features, shape (N, len(landmarks))."""
        similarities = rbf_kernel(X, self.landmarks, gamma=self.gamma)
        return solve_triangular(self.cholesky_factor, similarities.T, lower=True, check_finite=False).T - self.mean


@dataclass(frozen=True)
class ViewEncoder:
    """Standardises a view, then applies ``kernel`` (kernel methods) or projects onto ``axes`` (wide views)."""

    columns: list[Hashable]
    feature_encoder: FeatureEncoder
    kernel: KernelFeatures | None = None
    axes: np.ndarray | None = None

    @classmethod
    def fit_transform(
        cls, frame: pd.DataFrame, common_scale: bool, landmark_count: int | None, seed: int
    ) -> tuple[ViewEncoder, np.ndarray]:
        """Return an encoder fitted to ``frame``, and the encoded rows."""
        columns = frame.columns.tolist()
        feature_encoder, design = FeatureEncoder.fit_transform(frame, common_scale)
        if not feature_encoder.inverse_scale.any():
            raise InputError(
                f"A view must vary, but in the training rows these columns never do: {format_list(columns)}."
            )
        X = design[:, :-1]
        if landmark_count:
            kernel, X = KernelFeatures.fit_transform(X, landmark_count, seed)
            return cls(columns, feature_encoder, kernel=kernel), X
        if X.shape[1] <= min(len(X), MAX_VIEW_FEATURES):
            return cls(columns, feature_encoder), X
        if len(X) > MAX_VIEW_FEATURES:
            axes = randomized_svd(X, MAX_VIEW_FEATURES, n_iter=1, random_state=seed)[2].T
        else:  # N < D, so projecting onto the row space is lossless
            axes = X.T @ compute_principal_components(X, rtol=1e-9, eigensolver=partial(eigh, check_finite=False))[1]
            axes /= np.linalg.norm(axes, axis=0)
        return cls(columns, feature_encoder, axes=axes), X @ axes

    @property
    def is_truncated(self) -> bool:
        """Whether the view was reduced to ``MAX_VIEW_FEATURES`` principal components."""
        return self.axes is not None and self.axes.shape[1] == MAX_VIEW_FEATURES

    def __call__(self, frame: pd.DataFrame) -> np.ndarray:
        """Encode ``frame``, which must contain ``columns``."""
        X = self.feature_encoder.encode(frame)[:, :-1]
        if self.kernel:
            return self.kernel(X)
        return X if self.axes is None else X @ self.axes


def split_views(frame: pd.DataFrame, views: Sequence[Sequence[Hashable]]) -> list[pd.DataFrame]:
    """Return one DataFrame per view. ``views`` must be two disjoint, non-empty groups of the columns of ``frame``."""
    if len(views) != 2 or not all(map(len, views)):
        raise InputError("Two views are needed, each with at least one column.")
    columns = frame.columns.tolist()
    name_counts = Counter([*views[0], *views[1]])
    column_indices = {name: index for index, name in enumerate(columns)}
    if missing := [name for name in name_counts if name not in column_indices]:
        raise InputError(f"No column is named {format_list(map(repr, missing))}. There are: {format_list(columns)}.")
    if duplicates := [repr(name) for name, count in name_counts.items() if count > 1]:
        raise InputError(f"A column can be listed once only, since it would match itself: {format_list(duplicates)}.")
    return [frame.take([column_indices[name] for name in view], axis=1) for view in views]
