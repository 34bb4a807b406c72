"""Covariance and scatter matrices of paired rows, computed on first use."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import laplacian
from sklearn.metrics.pairwise import euclidean_distances

WITHIN_CLASS_NEIGHBOURS = 10
BETWEEN_CLASS_NEIGHBOURS = 20
"""The numbers of same-class and different-class neighbours per row in marginal Fisher analysis."""


class ScatterMatrices:
    """Statistics of two centred ``views``, shape (N, D_i), with optional class indices. All are means, not sums."""

    def __init__(self, views: Sequence[np.ndarray], classes: np.ndarray | None = None, class_count: int = 0) -> None:
        self.views, self.classes, self.class_count = views, classes, class_count
        self.row_count = len(views[0])

    @cached_property
    def total(self) -> list[np.ndarray]:
        """Each view's covariance, shape (D_i, D_i)."""
        return [X.T @ X / self.row_count for X in self.views]

    @cached_property
    def cross(self) -> np.ndarray:
        """The cross-covariance of the views, shape (D_1, D_2)."""
        return self.views[0].T @ self.views[1] / self.row_count

    @cached_property
    def class_indicators(self) -> np.ndarray:
        """Boolean one-hot classes, shape (N, C)."""
        assert self.classes is not None
        return self.classes[:, None] == np.arange(self.class_count)

    @cached_property
    def weighted_class_means(self) -> list[np.ndarray]:
        """Each view's class means times the square root of the class frequency, shape (C, D_i)."""
        weights = self.class_indicators / np.sqrt(self.row_count * self.class_indicators.sum(axis=0).clip(min=1))
        return [weights.T @ X for X in self.views]

    @cached_property
    def between(self) -> list[np.ndarray]:
        """Each view's between-class scatter, shape (D_i, D_i)."""
        return [M.T @ M for M in self.weighted_class_means]

    @cached_property
    def within(self) -> list[np.ndarray]:
        """Each view's within-class scatter, shape (D_i, D_i)."""
        return [total - between for total, between in zip(self.total, self.between, strict=True)]

    @cached_property
    def neighbour_scatters(self) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Each view's scatter over different-class neighbour pairs, and each view's over same-class pairs."""
        assert self.classes is not None
        same_class_mask = self.classes[:, None] == self.classes
        between_class, within_class = [], []
        for X in self.views:
            # Rounding preserves ties, so that floating-point error from rescaling cannot change the neighbours.
            distances = euclidean_distances(X, squared=True).round(5)
            np.fill_diagonal(distances, np.inf)
            between_class.append(
                _compute_neighbour_scatter(X, np.where(same_class_mask, np.inf, distances), BETWEEN_CLASS_NEIGHBOURS)
            )
            within_class.append(
                _compute_neighbour_scatter(X, np.where(same_class_mask, distances, np.inf), WITHIN_CLASS_NEIGHBOURS)
            )
        return between_class, within_class


def _compute_neighbour_scatter(X: np.ndarray, distances: np.ndarray, neighbour_count: int) -> np.ndarray:
    """Return the mean of (x_i - x_j)(x_i - x_j)' / 2 over nearest neighbours. Infinite ``distances`` exclude pairs."""
    neighbour_count = min(neighbour_count, len(X))
    neighbour_indices = np.argpartition(distances, neighbour_count - 1, axis=1)[:, :neighbour_count]
    row_indices, column_indices = np.nonzero(np.isfinite(np.take_along_axis(distances, neighbour_indices, axis=1)))
    graph = csr_array(
        (np.ones(len(row_indices)), (row_indices, neighbour_indices[row_indices, column_indices])),
        shape=distances.shape,
    )
    return X.T @ (laplacian(graph + graph.T) @ X) / (2 * max(len(row_indices), 1))
