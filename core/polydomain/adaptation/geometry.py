"""Distances, kernels and subspaces. Decompositions use the smaller Gram matrix, of size min(N, D)."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg

from polydomain.preprocessing.principal_components import compute_principal_components

_MEDIAN_SAMPLE_SIZE = 200
_MAX_FLOAT64_SIZE = 256
_MIN_PROBE_COUNT = 90
_POWER_ITERATIONS = 4


def compute_squared_distances(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """Return the squared Euclidean distances between the rows of ``A`` and ``B``, shape (len(A), len(B))."""
    distances = A @ B.T
    distances *= -2
    distances += np.einsum("nd,nd->n", A, A)[:, None]
    distances += np.einsum("nd,nd->n", B, B)
    return distances.clip(min=0, out=distances)


def compute_median_distance(*arrays: np.ndarray) -> float:
    """Return the median nonzero distance among up to 200 evenly spaced rows per array, or 1 if all rows are equal."""
    X = np.vstack([array[:: len(array) // _MEDIAN_SAMPLE_SIZE + 1] for array in arrays])
    squared_distances = compute_squared_distances(X, X)
    nonzero_distances = squared_distances[squared_distances > 1e-12 * max(np.square(X).sum(axis=1).max(), 1e-6)]
    return float(np.median(nonzero_distances)) ** 0.5 if len(nonzero_distances) else 1.0


@dataclass(frozen=True)
class GaussianKernel:
    """The kernel ``exp(-|x - anchor|² / width²)``, as a mapping from (N, D) to (N, len(anchors))."""

    anchors: np.ndarray
    width: float

    def __call__(self, X: np.ndarray) -> np.ndarray:
        values = compute_squared_distances(X, self.anchors)
        values /= -(self.width**2)
        return np.exp(values.clip(min=-80, out=values), out=values)  # clipping avoids slow subnormal numbers

    def compute_row_means(self, X: np.ndarray) -> np.ndarray:
        """Return each row's mean kernel value over the anchors, shape (N,)."""
        return self(X).mean(axis=1)


@dataclass(frozen=True)
class KernelEmbedding:
    """Maps rows to their coordinates in the span of the anchors in kernel space (Nyström), from (N, D) to (N, K)."""

    kernel: GaussianKernel
    basis: np.ndarray
    """Shape (anchors, K). The anchors' own coordinates have orthogonal columns."""

    @classmethod
    def from_anchors(cls, anchors: np.ndarray, bandwidth: float) -> KernelEmbedding:
        """Build the embedding for a kernel of width ``bandwidth`` * median distance between ``anchors``."""
        kernel = GaussianKernel(anchors, bandwidth * compute_median_distance(anchors))
        eigenvalues, eigenvectors = np.linalg.eigh(kernel(anchors))
        positive_mask = eigenvalues > 1e-8 * eigenvalues[-1]
        return cls(kernel, eigenvectors[:, positive_mask] / np.sqrt(eigenvalues[positive_mask]))

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return self.kernel(X) @ self.basis


def compute_total_variance(X: np.ndarray) -> float:
    """Return the sum of the column variances. The one-pass formula needs nearly centred ``X``, as encoded rows are."""
    return max(float(np.einsum("nd,nd->", X, X) / len(X) - np.square(X.mean(axis=0)).sum()), 0)


def compute_principal_axes(
    X: np.ndarray, max_components: int | None = None, centre: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """Return the variances (K,) and principal axes (D, K) of ``X``, in descending order of variance."""
    atol = 1e-20 * np.einsum("nd,nd->", X, X)
    is_wide = X.shape[1] > len(X)
    gram_size = min(X.shape)
    # float32 halves the time of a large decomposition. Axes with a relative eigenvalue below rtol are dropped.
    dtype, rtol = (np.float32, 1e-6) if gram_size > _MAX_FLOAT64_SIZE else (np.float64, 1e-10)
    mean, centred = X.mean(axis=0) if centre else 0, np.empty(X.shape, dtype)
    X = np.subtract(X, mean, out=centred, casting="same_kind")

    def decompose_gram(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if max_components and gram_size > max(_MAX_FLOAT64_SIZE, 2 * max_components):
            return _approximate_leading_eigenpairs(gram, max(max_components + 10, _MIN_PROBE_COUNT))
        return scipy.linalg.eigh(gram.T, driver="evd", overwrite_a=True, check_finite=False)

    eigenvalues, eigenvectors = compute_principal_components(
        X, max_components, rtol=rtol, atol=atol, eigensolver=decompose_gram
    )
    axes = X.T @ (eigenvectors / np.sqrt(eigenvalues)) if is_wide else eigenvectors
    return eigenvalues.astype(float) / len(X), axes.astype(float)


def _approximate_leading_eigenpairs(gram: np.ndarray, probe_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Approximate the leading eigenpairs by randomised subspace iteration with a fixed seed."""
    probes = np.random.default_rng(0).standard_normal((len(gram), probe_count), dtype=gram.dtype)
    for _ in range(_POWER_ITERATIONS):
        probes = gram @ scipy.linalg.lu(probes, permute_l=True, overwrite_a=True, check_finite=False)[0]
    basis = scipy.linalg.qr(probes, mode="economic", overwrite_a=True, check_finite=False)[0]
    eigenvalues, eigenvectors = np.linalg.eigh(basis.T @ (gram @ basis))
    return eigenvalues, basis @ eigenvectors


def compute_subspace_basis(X: np.ndarray, max_components: int, centre: bool = True) -> np.ndarray:
    """Return between 1 and ``max_components`` principal axes of ``X``, shape (D, K)."""
    axes = compute_principal_axes(X, max_components, centre)[1]
    return axes if axes.size else np.eye(X.shape[1], 1)


@dataclass(frozen=True)
class Geodesic:
    """The shortest path between two K-dimensional subspaces.

    Its basis at ``t`` is ``Φ(t) = start cos(t angles) + direction sin(t angles)``, where ``start`` and ``direction``
    have shape (D, K) and ``angles`` holds the K principal angles.
    """

    start: np.ndarray
    direction: np.ndarray
    angles: np.ndarray

    @classmethod
    def from_bases(cls, source: np.ndarray, target: np.ndarray) -> Geodesic:
        """Build the geodesic between two orthonormal bases of shape (D, K)."""
        left, cosines, right = np.linalg.svd(source.T @ target)
        start = source @ left
        direction = target @ right.T - start * cosines
        sines = np.linalg.norm(direction, axis=0)
        return cls(start, direction / np.where(sines > 1e-9, sines, np.inf), np.arctan2(sines, cosines))

    def compute_basis(self, t: float) -> np.ndarray:
        """Return Φ(t), which spans the source subspace at ``t = 0`` and the target subspace at ``t = 1``."""
        angles = t * self.angles
        cosines, sines = np.cos(angles), np.sin(angles)
        return self.start * cosines + self.direction * sines

    def compute_kernel_factor(self, mean_phasors: np.ndarray) -> np.ndarray:
        """Return F, shape (D, 2K), such that F F' is the mean of Φ(t) Φ(t)' over t.

        ``mean_phasors`` is the mean of ``exp(2i t angles)`` over the same t, shape (K,).
        """
        # In each angle's plane, the mean has eigenvalues (1 ± modulus) / 2 and eigenvectors rotated by half_phase.
        half_phase = np.angle(mean_phasors) / 2
        modulus = np.abs(mean_phasors).clip(max=1)
        major = self.start * np.cos(half_phase) + self.direction * np.sin(half_phase)
        minor = self.direction * np.cos(half_phase) - self.start * np.sin(half_phase)
        return np.hstack([major * np.sqrt((1 + modulus) / 2), minor * np.sqrt((1 - modulus) / 2)])

    def compute_sampled_factor(self, subspace_count: int) -> np.ndarray:
        """Return the kernel factor for ``subspace_count`` evenly spaced t, including 0 and 1."""
        return self.compute_kernel_factor(
            np.exp(2j * np.linspace(0, 1, subspace_count)[:, None] * self.angles).mean(axis=0)
        )

    def compute_integrated_factor(self) -> np.ndarray:
        """Return the kernel factor for the integral over t in [0, 1]."""
        return self.compute_kernel_factor(np.exp(1j * self.angles) * np.sinc(self.angles / np.pi))
