"""Compute the two-dimensional data behind the figures that show what an adaptation method does."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from polydomain.adaptation.evaluation import AdaptationSplit, SamplingConfig
from polydomain.adaptation.geometry import Geodesic, compute_subspace_basis
from polydomain.adaptation.methods import UNLABELLED_TARGET_ROWS, AdaptationConfig
from polydomain.adaptation.shift_diagnostics import compute_mmd_test
from polydomain.objective.risks import compute_effective_sample_size
from polydomain.preprocessing.splits import sample_stratified_rows
from polydomain_datasets.simulators.domain_shift_2d import ToyShift
from polydomain_pages.analyses.adaptation.jobs import SOURCE_ONLY, get_split
from polydomain_pages.cache import cache_until_deleted
from polydomain_pages.scenario.data_config import DataConfig

TOY_LABELS_PER_CLASS = 3
_MAX_POINTS = 300
_GRID_SIZE = 64
_SUBSPACE_METHODS = ("subspace-alignment", "gfk", "sgf", "sgf-unsupervised")
"""These use one component on the toy data: in two dimensions, only one-dimensional subspaces can differ."""


@dataclass(frozen=True)
class Projection2D:
    """Source and target rows projected to shape (N, 2), and their MMD before the projection."""

    source: np.ndarray
    target: np.ndarray
    mmd: float

    @classmethod
    def from_features(cls, source: np.ndarray, target: np.ndarray) -> Projection2D:
        """Project ``source`` and ``target``, each of shape (N, D), on their first two joint principal components."""
        X = np.vstack([source, target])
        points = (X - X.mean(axis=0)) @ compute_subspace_basis(X, 2)
        points = np.pad(points, ((0, 0), (0, 2 - points.shape[1])))
        return cls(points[: len(source)], points[len(source) :], compute_mmd_test(source, target)[0])


@dataclass(frozen=True)
class AdaptationEffect:
    """How one method changes the features, the row weights and the predictions on one split."""

    before: Projection2D
    after: Projection2D | None
    """``None`` if the method does not transform the features."""
    weights: np.ndarray | None
    """The weights of all labelled source rows; ``None`` if the method does not reweight them."""
    sample_weights: np.ndarray | None
    """The weights of the rows in ``before.source``."""
    correctness_change: np.ndarray
    """For each row of ``before.target``: 1 if only the method is correct, -1 if only source-only is, otherwise 0."""
    description: str


@cache_until_deleted(maxsize=16)
def compute_adaptation_effect(
    data_config: DataConfig, sampling_config: SamplingConfig, seed: int, adaptation_config: AdaptationConfig
) -> AdaptationEffect:
    """Fit a method and its source-only baseline, and project a stratified sample of source and target rows."""
    split = get_split(data_config, sampling_config, seed)
    frame = split.table.frame
    task = split.task
    model = split.fit(adaptation_config)
    test_frame = frame[split.test_mask]
    y_test = task.y[split.test_mask]
    baseline = split.fit(adaptation_config.baseline)
    is_correct = model.predict(test_frame) == y_test
    is_baseline_correct = baseline.predict(test_frame) == y_test
    correctness_change = is_correct.astype(int) - is_baseline_correct
    weights = model.result.weights

    source_indices = sample_stratified_rows(task.class_codes[split.source_labelled_mask], _MAX_POINTS, seed)
    target_indices = sample_stratified_rows(task.class_codes[split.test_mask], _MAX_POINTS, seed)
    source = frame[split.source_labelled_mask].iloc[source_indices]
    target = test_frame.iloc[target_indices]
    before = Projection2D.from_features(model.source_encoder(source), model.target_encoder(target))
    transforms_features = model.result.source.mapping is not np.asarray
    after = (
        Projection2D.from_features(model.embed_rows(source, False), model.embed_rows(target))
        if transforms_features
        else None
    )
    if after:
        action = f"moves the rows, and the MMD between the domains goes from {before.mmd:.2f} to {after.mmd:.2f}"
    elif weights is not None:
        effective_size = compute_effective_sample_size(weights)
        action = f"weights the {len(weights):,} source rows so that they count as {effective_size:,.0f}"
    else:
        action = "leaves the rows alone and changes the classifier"
    description = (
        f"{adaptation_config.method_spec.name} {action}. Of {len(y_test):,} target rows, it puts "
        f"{(correctness_change > 0).sum():,} right that doing nothing gets wrong, and the reverse for "
        f"{(correctness_change < 0).sum():,}."
    )
    return AdaptationEffect(
        before,
        after,
        weights,
        None if weights is None else weights[source_indices],
        correctness_change[target_indices],
        description,
    )


@dataclass(frozen=True)
class GeodesicProjection:
    """The geodesic from the source's 2-D principal subspace to the target's, with a centred sample of each."""

    geodesic: Geodesic
    source: np.ndarray
    target: np.ndarray

    def project_rows(self, t: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the source and target rows projected on the subspace at ``t`` in [0, 1], each of shape (N, 2)."""
        return self.source @ self.geodesic.compute_basis(t), self.target @ self.geodesic.compute_basis(t)

    def compute_explained_variance(self, t: float) -> list[float]:
        """Return the fraction of the source's and of the target's variance that the subspace at ``t`` retains."""
        pairs = zip(self.project_rows(t), (self.source, self.target), strict=True)
        return [float(points.var(axis=0).sum() / (rows.var(axis=0).sum() or 1)) for points, rows in pairs]


@cache_until_deleted(maxsize=4)
def compute_geodesic_projection(
    data_config: DataConfig, sampling_config: SamplingConfig, seed: int
) -> GeodesicProjection | None:
    """Return the geodesic, or ``None`` if there are at most two features or either subspace has rank below 2."""
    split = get_split(data_config, sampling_config, seed)
    data = split.get_prepared_data((UNLABELLED_TARGET_ROWS,)).data.subsample_rows(2 * _MAX_POINTS)
    source, target = (
        rows.all_rows[:: len(rows.all_rows) // (2 * _MAX_POINTS) + 1] for rows in (data.source, data.target)
    )
    bases = compute_subspace_basis(source, 2), compute_subspace_basis(target, 2)
    if source.shape[1] <= 2 or any(basis.shape[1] < 2 for basis in bases):
        return None
    mean = np.vstack([source, target]).mean(axis=0)
    return GeodesicProjection(Geodesic.from_bases(*bases), source - mean, target - mean)


@dataclass(frozen=True)
class ToyShiftResult:
    """The source-only baseline and one method, fitted to simulated two-dimensional data."""

    split: AdaptationSplit
    grid_axes: tuple[np.ndarray, np.ndarray]
    decision_scores: dict[str, np.ndarray]
    """Class B's score minus class A's on the grid of ``grid_axes``, by method key."""
    accuracies: dict[str, float]
    weights: np.ndarray | None


@lru_cache(maxsize=32)
def fit_toy_shift(shift: ToyShift, method_key: str) -> ToyShiftResult:
    """Fit ``method_key`` and its source-only baseline, and score both on the target's test rows."""
    split = AdaptationSplit(
        shift.sample_task(), SamplingConfig((("source",),), (("target",),), TOY_LABELS_PER_CLASS), shift.seed
    )
    frame = split.table.frame
    grid_axes = (np.linspace(-5.5, 6, _GRID_SIZE), np.linspace(-3, 4.6, _GRID_SIZE))
    grid = pd.DataFrame(np.column_stack([axis.ravel() for axis in np.meshgrid(*grid_axes)]), columns=frame.columns)
    decision_scores, accuracies = {}, {}
    config = AdaptationConfig(method_key, components=1 if method_key in _SUBSPACE_METHODS else None)
    for method, method_config in {SOURCE_ONLY: config.baseline, method_key: config}.items():
        model = split.fit(method_config)
        decision_scores[method] = np.diff(model.compute_scores(grid), axis=1).reshape(_GRID_SIZE, _GRID_SIZE)
        predictions = model.predict(frame[split.test_mask])
        accuracies[method] = float((predictions == split.task.y[split.test_mask]).mean())
    return ToyShiftResult(split, grid_axes, decision_scores, accuracies, model.result.weights)
