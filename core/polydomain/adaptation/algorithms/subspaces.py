"""Common representations computed from the two domains' means and principal axes."""

import numpy as np

from polydomain.adaptation.classifiers import fit_in_common_space
from polydomain.adaptation.data import AdaptationData
from polydomain.adaptation.geometry import (
    Geodesic,
    compute_principal_axes,
    compute_subspace_basis,
    compute_total_variance,
)
from polydomain.adaptation.mappings import AdaptationResult, Affine, ComposedMapping, LowRankAffine
from polydomain.adaptation.methods import AdaptationConfig

GFK_COMPONENTS = 20
ALIGNMENT_COMPONENTS = 80
SGF_COMPONENTS = 100
SGF_SUBSPACE_COUNT = 10
PLS_COMPONENTS = 30
_EXPLAINED_VARIANCE_RATIO = 0.95


def compute_domain_bases(
    data: AdaptationData, components: int | None, max_components: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the leading principal axes of the source and of the target, both of shape (D, K).

    K is at most ``components``. If that is None, K is the smallest number of axes that explains 95% of the source
    variance, up to ``max_components``.
    """
    X = data.source.all_rows
    variances, source = compute_principal_axes(X, components or max_components)
    if not len(variances):
        source = compute_subspace_basis(X, 1)
    elif components is None:
        source = source[:, : variances.cumsum().searchsorted(_EXPLAINED_VARIANCE_RATIO * compute_total_variance(X)) + 1]
    target = compute_subspace_basis(data.target.all_rows, source.shape[1])
    return source[:, : target.shape[1]], target


def _compute_covariance_power(X: np.ndarray, shrinkage: float, power: float) -> LowRankAffine:
    """Return the mapping that multiplies rows by ``(cov(X) + shrinkage * mean variance * I) ** power``."""
    variances, axes = compute_principal_axes(X)
    ridge = max(shrinkage, 1e-9) * variances.sum() / X.shape[1] or 1.0
    return LowRankAffine(axes, (axes * ((variances + ridge) ** power - ridge**power)).T, ridge**power)


def fit_coral(data: AdaptationData, config: AdaptationConfig) -> AdaptationResult:
    """Minimise |A' C_s A - C_t|²: whiten the centred source, and colour it with the target's covariance and mean.

    ``strength`` times the mean variance is added to the diagonal of each covariance. The original adds 1; the default
    here is D / N of the smaller domain, which tends to 0 as N grows.
    """
    source, target = data.source.all_rows, data.target.all_rows
    shrinkage = source.shape[1] / min(len(source), len(target)) if config["strength"] is None else config["strength"]
    whiten = _compute_covariance_power(source, shrinkage, -0.5)
    colour = _compute_covariance_power(target, shrinkage, 0.5)
    offset = target.mean(axis=0) - colour(whiten(source.mean(axis=0)))
    mapping = ComposedMapping((whiten, LowRankAffine(colour.left_factor, colour.right_factor, colour.scale, offset)))
    return fit_in_common_space(data, config, mapping, np.asarray)


def fit_subspace_alignment(data: AdaptationData, config: AdaptationConfig) -> AdaptationResult:
    """Minimise |P_s M - P_t|², so M = P_s' P_t. Centred source rows are mapped by P_s M, and target rows by P_t."""
    source, target = compute_domain_bases(data, config["components"], ALIGNMENT_COMPONENTS)
    matrices = source @ (source.T @ target), target
    source_map, target_map = (
        Affine(matrix, -domain_data.all_rows.mean(axis=0) @ matrix)
        for matrix, domain_data in zip(matrices, (data.source, data.target), strict=True)
    )
    return fit_in_common_space(data, config, source_map, target_map)


def fit_gfk(data: AdaptationData, config: AdaptationConfig) -> AdaptationResult:
    """Classify under the kernel x' G x, where G is the integral of Φ(t) Φ(t)' along the geodesic Φ.

    Both subspaces come from PCA. ``compute_domain_bases`` sets their dimension, where the original uses the subspace
    disagreement measure.
    """
    geodesic = Geodesic.from_bases(*compute_domain_bases(data, config["components"], GFK_COMPONENTS))
    mapping = Affine(geodesic.compute_integrated_factor())
    return fit_in_common_space(data, config, mapping, mapping, angles=geodesic.angles)


def fit_sgf(data: AdaptationData, config: AdaptationConfig) -> AdaptationResult:
    """Concatenate each row's projections onto 10 subspaces along the geodesic, and keep up to 30 PLS directions.

    For K-dimensional subspaces the concatenation has rank at most 2K, so it is computed in 2K coordinates that preserve
    its distances up to scale. Labelled target rows, if any, also train PLS and the classifier.
    """
    geodesic = Geodesic.from_bases(*compute_domain_bases(data, config["components"], SGF_COMPONENTS))
    kernel_factor = geodesic.compute_sampled_factor(SGF_SUBSPACE_COUNT)
    mapping = Affine(
        kernel_factor
        @ compute_pls_directions(data.stack_labelled() @ kernel_factor, data.encode_one_hot(data.y), PLS_COMPONENTS)
    )
    return fit_in_common_space(data, config, mapping, mapping, angles=geodesic.angles)


def compute_pls_directions(X: np.ndarray, Y: np.ndarray, max_components: int) -> np.ndarray:
    """Return the orthonormal PLS regression weights, shape (D, K), computed from X'X and X'Y.

    Iteration stops before ``max_components`` if the deflated X'Y is numerically zero.
    """
    X = X - X.mean(axis=0)
    gram, cross = X.T @ X, X.T @ Y
    directions: list[np.ndarray] = []
    tolerance = 1e-6 * np.linalg.norm(cross) + 1e-12
    while len(directions) < min(max_components, *X.shape) and np.linalg.norm(cross) > tolerance:
        directions.append(direction := np.linalg.svd(cross, full_matrices=False)[0][:, 0])
        covariances = gram @ direction
        loading = covariances / (direction @ covariances)
        cross = cross - np.outer(loading, direction @ cross)
        gram = gram - np.outer(loading, covariances)
    return np.column_stack(directions) if directions else np.eye(X.shape[1], 1)
