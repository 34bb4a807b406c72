"""Cross-view retrieval and correlation metrics on paired coordinates."""

import numpy as np
from scipy.spatial.distance import cdist

MAX_GALLERY_SIZE = 1000
"""Retrieval is scored on at most this many rows, because its cost is quadratic."""
_MAX_BATCH_CELLS = 10**6


def compute_similarities(queries: np.ndarray, gallery: np.ndarray) -> np.ndarray:
    """Return cosine similarities, shape (len(queries), len(gallery)), or negative distances if there is one axis."""
    if queries.shape[1] == 1:
        return -cdist(queries, gallery)
    first, second = (rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1e-12) for rows in (queries, gallery))
    return first @ second.T


def find_nearest(queries: np.ndarray, gallery: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of the ``count`` most similar gallery rows for each query, most similar first."""
    count = min(count, len(gallery))
    batch_results = []
    batch_size = max(_MAX_BATCH_CELLS // len(gallery), 1)
    for start in range(0, len(queries), batch_size):
        similarities = compute_similarities(queries[start : start + batch_size], gallery)
        # An index-dependent offset breaks ties in favour of the lower index; rounding would vary between batches.
        sort_keys = np.arange(len(gallery)) * (1e-8 / len(gallery)) - similarities
        top_indices = np.argpartition(sort_keys, count - 1, axis=1)[:, :count]
        batch_results.append(
            np.take_along_axis(top_indices, np.take_along_axis(sort_keys, top_indices, axis=1).argsort(axis=1), axis=1)
        )
    return np.vstack(batch_results)


def sample_row_indices(row_count: int, max_count: int = MAX_GALLERY_SIZE) -> np.ndarray:
    """Return up to ``max_count`` indices in a fixed random order, so that a sorted table cannot bias tie-breaking."""
    return np.random.default_rng(0).permutation(row_count)[:max_count]


def compute_average_precisions(first: np.ndarray, second: np.ndarray, classes: np.ndarray | None) -> np.ndarray:
    """Return each query's average precision, shape (2, N): ``first`` against ``second``, then the reverse.

    Rows of the query's class are relevant. If ``classes`` is None, only the paired row is, which gives 1 / rank.
    """
    similarities = compute_similarities(first, second).astype(np.float32)
    if classes is None:
        tie_break_mask = np.tri(len(similarities), dtype=bool)  # the lower index ranks first in a tie
        paired_similarities = similarities.diagonal()[:, None]
        return np.array(
            [
                1 / ((matrix > paired_similarities) | ((matrix == paired_similarities) & tie_break_mask)).sum(axis=1)
                for matrix in (similarities, similarities.T)
            ]
        )
    precisions = []
    for matrix in (similarities, np.ascontiguousarray(similarities.T)):
        query_indices, ranks = np.nonzero(classes[np.argsort(-matrix, axis=1)] == classes[:, None])
        relevant_counts = np.bincount(query_indices)
        previous_hits = np.arange(len(query_indices)) - (relevant_counts.cumsum() - relevant_counts)[query_indices]
        precisions.append(np.bincount(query_indices, (previous_hits + 1) / (ranks + 1)) / relevant_counts)
    return np.array(precisions)


def compute_chance_precision(row_count: int, classes: np.ndarray | None) -> float:
    """Return the expected mean average precision of a random ranking."""
    relevant_fraction = 0 if classes is None else (np.bincount(classes)[classes].mean() - 1) / max(row_count - 1, 1)
    return float(relevant_fraction + (1 - relevant_fraction) * np.mean(1 / np.arange(1, row_count + 1)))


def standardise_columns(X: np.ndarray) -> np.ndarray:
    """Scale each column to mean 0 and variance 1. Constant columns become 0."""
    centred = X - X.mean(axis=0)
    std = centred.std(axis=0)
    return centred / np.where(std > 1e-9, std, np.inf)


def compute_correlations(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the correlation between the views along each axis, shape (K,)."""
    return (standardise_columns(first) * standardise_columns(second)).mean(axis=0)


def compute_correlation_z_score(first: np.ndarray, second: np.ndarray) -> float:
    """Return the sum of the correlations divided by its standard deviation under random pairing of the rows."""
    A = standardise_columns(first)
    B = standardise_columns(second)
    variance = np.vdot(A.T @ A, B.T @ B) / max(len(A) - 1, 1)
    return float(np.vdot(A, B) / variance**0.5) if variance > 0 else 0.0
