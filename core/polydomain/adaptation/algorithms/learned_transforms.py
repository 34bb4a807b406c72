"""Common representations learned from pairs of a source row and a labelled target row."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from polydomain.adaptation.classifiers import fit_in_common_space, minimise_with_autograd, reduce_per_class
from polydomain.adaptation.data import AdaptationData
from polydomain.adaptation.geometry import KernelEmbedding, compute_squared_distances, compute_subspace_basis
from polydomain.adaptation.mappings import (
    AdaptationResult,
    Affine,
    ComposedMapping,
    DomainPipeline,
    FeatureAugmentation,
    LowRankAffine,
    Rescaling,
)
from polydomain.adaptation.methods import AdaptationConfig
from polydomain.errors import format_list
from polydomain.objective.penalties import PENALTIES
from polydomain.utils.convergence import Status, warn_unless_converged

DEFAULT_COMPONENTS = 100
"""ITML and RDALR learn a square matrix, which acts on this many principal axes of the labelled rows."""
_LINEAR_SIMILARITY_SCALE = 3.0
"""The mean of ARC-t's linear term between a row and itself. The hinge terms ask for similarities beyond ±1."""


def compute_pair_weights(same_class_mask: np.ndarray) -> np.ndarray:
    """Return weights that sum to 1 over the same-class pairs and to 1 over the different-class pairs."""
    return np.where(same_class_mask, 1 / max(same_class_mask.sum(), 1), 1 / max((~same_class_mask).sum(), 1))


def fit_itml(data: AdaptationData, config: AdaptationConfig) -> AdaptationResult:
    """Learn a metric from source-target pairs (Eqs. 21 and 22), and classify under it; see ``learn_metric``."""
    X = data.stack_labelled()
    axes = compute_subspace_basis(X, config["components"] or DEFAULT_COMPONENTS)
    source, target = np.split((X - X.mean(axis=0)) @ axes, [len(data.source.y)])
    same_class_mask = data.source.y[:, None] == data.target.y
    mapping = Affine(axes @ learn_metric(source, target, same_class_mask, config["strength"] * len(X)))
    return fit_in_common_space(data, config, mapping, mapping)


def learn_metric(source: np.ndarray, target: np.ndarray, same_class_mask: np.ndarray, weight: float) -> np.ndarray:
    """Return the lower-triangular L whose W = L L' minimises

        tr W - log det W + weight * [mean same-class (d_W - u)₊² + mean different-class (l - d_W)₊²] / mean(d_I)²

    where d_W is the squared distance of a source-target pair under W, and u and l are the 5th and 95th percentiles of
    d_I. The original applies a Bregman projection per pair; this optimises all pairs jointly, as squared hinge losses.
    """
    initial_distances = compute_squared_distances(source, target)
    bounds = torch.from_numpy(np.where(same_class_mask, *np.percentile(initial_distances, [5, 95])))
    mean_distance = initial_distances.mean() + 1e-12
    signs = torch.from_numpy(2.0 * same_class_mask - 1)
    weights = torch.from_numpy(weight * compute_pair_weights(same_class_mask) / mean_distance**2)
    S = torch.from_numpy(source)
    T = torch.from_numpy(target)

    def build_factor(x: Tensor) -> Tensor:
        return x.tril(-1) + x.diagonal().exp().diag()

    def compute_objective(x: Tensor) -> Tensor:
        L = build_factor(x)
        A, B = S @ L, T @ L
        distances = A.square().sum(dim=1, keepdim=True) + B.square().sum(dim=1) - 2 * A @ B.T
        return L.square().sum() - 2 * x.trace() + (weights * (signs * (distances - bounds)).relu().square()).sum()

    relative_variances = (S.square().mean(dim=0) + T.square().mean(dim=0)) / mean_distance
    curvature = 4 + 4 * weight * (
        relative_variances[:, None]
        + relative_variances.sqrt()[:, None] * relative_variances.sqrt() * relative_variances[:, None]
    )
    x, status = minimise_with_autograd(compute_objective, torch.zeros_like(curvature), curvature)
    warn_unless_converged(status, "ITML")
    return build_factor(x).numpy()


@dataclass(frozen=True)
class SimilarityClassifier:
    """Scores a class by the mean inner product with its source rows, or by the maximum if ``use_nearest``."""

    source: np.ndarray
    y: np.ndarray
    class_count: int
    use_nearest: bool

    def __call__(self, X: np.ndarray) -> np.ndarray:
        similarities = X @ self.source.T
        if self.use_nearest:
            return reduce_per_class(similarities, self.y, self.class_count, np.max)
        return reduce_per_class(similarities, self.y, self.class_count, np.mean)


def _fit_rescaling(X: np.ndarray) -> Rescaling:
    """Return the mapping that centres ``X`` and scales its mean squared norm to ``_LINEAR_SIMILARITY_SCALE``."""
    variance = X.var(axis=0).sum()
    return Rescaling(X.mean(axis=0), (_LINEAR_SIMILARITY_SCALE / variance) ** 0.5 if variance > 1e-12 else 1.0)


def fit_arct(data: AdaptationData, config: AdaptationConfig) -> AdaptationResult:
    """Learn the similarity s't + φ(s)'Wψ(t) of a source row s and a target row t; see ``learn_similarity``.

    This is Eq. 23 with the direction of its hinge terms corrected, plus the linear term s't between the centred and
    scaled rows. Without that term, any source features that can encode the classes give the same predictions. It is
    zero if the domains have no features in common, and φ and ψ are separate Gaussian kernel embeddings, so the domains
    may have different features. A target row is assigned the class whose source rows have the highest mean similarity,
    or with ``classifier="1-nn"`` the class of the most similar row.
    """
    source_rescaling, target_rescaling = _fit_rescaling(data.source.labelled), _fit_rescaling(data.target.labelled)
    S, T = source_rescaling(data.source.labelled), target_rescaling(data.target.labelled)
    source_embedding, target_embedding = (KernelEmbedding.from_anchors(X, config["bandwidth"]) for X in (S, T))
    same_class_mask = data.source.y[:, None] == data.target.y
    weight = config["strength"] * same_class_mask.size / 2
    source_coordinates = source_embedding(S)
    W = learn_similarity(source_coordinates, target_embedding(T), S @ T.T, same_class_mask, weight)
    source_map = ComposedMapping((source_rescaling, FeatureAugmentation(source_embedding)))
    target_map = ComposedMapping(
        (target_rescaling, FeatureAugmentation(ComposedMapping((target_embedding, Affine(W.T)))))
    )
    classifier = SimilarityClassifier(
        np.hstack([S, source_coordinates]), data.source.y, len(data.classes), config["classifier"] == "1-nn"
    )
    absent_classes = np.delete(data.classes, data.source.y)
    notes: tuple[str, ...] = ()
    if len(absent_classes):
        notes = (f"ARC-t cannot predict {format_list(absent_classes)}, of which the source has no rows.",)
    return AdaptationResult(DomainPipeline(classifier, source_map), DomainPipeline(classifier, target_map), notes=notes)


def learn_similarity(
    S: np.ndarray, T: np.ndarray, offsets: np.ndarray, same_class_mask: np.ndarray, weight: float
) -> np.ndarray:
    """Minimise |W|² / 2 + weight * [mean same-class (1 - f)₊² + mean different-class (1 + f)₊²].

    The similarity f of the rows s of ``S`` and t of ``T`` is s'Wt plus their entry of ``offsets``.
    """
    signs = torch.from_numpy(2.0 * same_class_mask - 1)
    weights = torch.from_numpy(weight * compute_pair_weights(same_class_mask))
    source = torch.from_numpy(S)
    target = torch.from_numpy(T)
    margins = 1 - signs * torch.from_numpy(offsets)

    def compute_objective(W: Tensor) -> Tensor:
        return W.square().sum() / 2 + (weights * (margins - signs * (source @ W @ target.T)).relu().square()).sum()

    curvature = 1 + 2 * weights.mean() * source.square().sum(dim=0).outer(target.square().sum(dim=0))
    W, status = minimise_with_autograd(compute_objective, torch.zeros_like(curvature), curvature, max_steps=100)
    warn_unless_converged(status, "ARC-t")
    return W.numpy()


def fit_rdalr(data: AdaptationData, config: AdaptationConfig) -> AdaptationResult:
    """Rotate the source by solving W S = T Z + E (Eq. 25); see ``solve_low_rank_reconstruction``.

    The rotation W acts on the leading axes of the labelled rows and is the identity on their orthogonal complement.
    Rows are scaled to a mean squared norm of 1 for the solver. The classifier trains on the rotated source rows and the
    labelled target rows.
    """
    X = data.stack_labelled()
    axes = compute_subspace_basis(X, config["components"] or DEFAULT_COMPONENTS, centre=False)
    coordinates = (X @ axes).T
    S, T = np.hsplit(coordinates / (np.linalg.norm(coordinates) / len(X) ** 0.5 or 1), [len(data.source.y)])
    W, _, E = solve_low_rank_reconstruction(S, T, config["strength"])
    rotation = LowRankAffine(axes, (W.T - np.eye(len(W))) @ axes.T)
    return fit_in_common_space(data, config, rotation, np.asarray, misfit=np.linalg.norm(E, axis=0))


def solve_low_rank_reconstruction(
    S: np.ndarray, T: np.ndarray, alpha: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return W, Z and E that minimise |Z|_* + alpha |E|_2,1 subject to W S = T Z + E and W W' = I.

    ``S`` and ``T`` hold one sample per column. The solver is the inexact augmented Lagrangian method, started at W = I.
    The problem is not convex in W; a proximal term on the previous W fixes the directions that the data leaves
    undetermined.
    """
    # Z lies in the row space of T, so solve in the singular basis, where T'T is diagonal.
    left, singular_values, right = np.linalg.svd(T, full_matrices=False)
    basis, singular_values = left * singular_values, singular_values[:, None]
    W = np.eye(len(S))
    Z = np.zeros((len(singular_values), S.shape[1]))
    E = np.zeros_like(S)
    reconstruction_multiplier = np.zeros_like(S)
    consensus_multiplier = np.zeros_like(Z)
    rotated = S
    mu = 1.0
    proximal_weight = 1e-3 * np.square(S).sum() / len(S) + 1e-12
    status = Status.STEP_LIMIT
    for _ in range(150):
        J = _threshold_singular_values(Z + consensus_multiplier / mu, 1 / mu)
        Z = (basis.T @ (rotated - E + reconstruction_multiplier / mu) + J - consensus_multiplier / mu) / (
            1 + singular_values**2
        )
        reconstruction = basis @ Z
        E = rotated - reconstruction + reconstruction_multiplier / mu
        E *= (1 - alpha / mu / np.linalg.norm(E, axis=0).clip(min=1e-30)).clip(min=0)
        u, _, vt = np.linalg.svd((reconstruction + E - reconstruction_multiplier / mu) @ S.T + proximal_weight * W)
        W = u @ vt
        rotated = W @ S
        residuals = rotated - reconstruction - E, Z - J
        if max(np.abs(residual).max() for residual in residuals) < 1e-5:
            status = Status.CONVERGED
            break
        reconstruction_multiplier += mu * residuals[0]
        consensus_multiplier += mu * residuals[1]
        mu *= 1.15
    warn_unless_converged(status, "RDALR")
    return W, right.T @ Z, E


def _threshold_singular_values(matrix: np.ndarray, threshold: float) -> np.ndarray:
    """Apply the proximal operator of the nuclear norm."""
    W = torch.from_numpy(matrix)[None, None]
    return PENALTIES["trace"].apply_prox(W, W.new_full((1, 1, 1, 1), threshold))[0, 0].numpy()
