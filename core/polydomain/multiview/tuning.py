"""Select "auto" hyperparameters by retrieval performance on validation folds."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from polydomain.multiview.algorithms import FIT_FUNCTIONS, TwoViewHyperparameters, ViewMapping, compute_class_scores
from polydomain.multiview.methods import TwoViewConfig
from polydomain.multiview.retrieval import compute_average_precisions, sample_row_indices
from polydomain.multiview.scatter_matrices import ScatterMatrices

MAX_DIMENSIONS = 64
GRIDS: dict[str, Sequence[Any]] = {
    "dimensions": (1, 2, 3, 4, 6, 9, 13, 20, 30, 45, MAX_DIMENSIONS),
    "shrinkage": (0.001, 0.01, 0.1, 0.3, 0.6, 0.9, 0.99),
    "coupling": (0.01, 0.1, 1.0, 10.0, 100.0),
    "penalty": (1e-4, 1e-3, 0.01, 0.1, 1.0, 10.0),
}
VALIDATION_ROW_COUNT = 400
"""No further folds are fitted once this many rows have been held out."""
_MIN_IMPROVEMENT = 1e-6


class _Fold:
    """One training and validation split, both centred on the training mean."""

    def __init__(self, data: ScatterMatrices, held_out_mask: np.ndarray) -> None:
        validation_indices = np.flatnonzero(held_out_mask)
        validation_indices = validation_indices[sample_row_indices(len(validation_indices), VALIDATION_ROW_COUNT)]
        train_views = [X[~held_out_mask] for X in data.views]
        means = [X.mean(axis=0) for X in train_views]
        train_classes, self.validation_classes = (
            None if data.classes is None else data.classes[rows] for rows in (~held_out_mask, validation_indices)
        )
        self.train_data = ScatterMatrices(
            [X - mean for X, mean in zip(train_views, means, strict=True)], train_classes, data.class_count
        )
        self.validation_views = [X[validation_indices] - mean for X, mean in zip(data.views, means, strict=True)]

    def score_mappings(self, mappings: Sequence[ViewMapping], is_classifier: bool) -> float:
        """Return the validation mean average precision, plus the accuracy if ``is_classifier``."""
        first, second = (mapping(X) for mapping, X in zip(mappings, self.validation_views, strict=True))
        score = float(compute_average_precisions(first, second, self.validation_classes).mean())
        if is_classifier:
            predictions = [compute_class_scores(coordinates).argmax(axis=1) for coordinates in (first, second)]
            score += float(np.mean([y_pred == self.validation_classes for y_pred in predictions]))
        return score


def get_initial_hyperparameters(config: TwoViewConfig) -> TwoViewHyperparameters:
    """Return the values in ``config``, with defaults replacing "auto"."""
    return TwoViewHyperparameters(
        **{
            name: value
            for name in config.method_spec.hyperparameter_names
            if (value := getattr(config, name)) != "auto"
        }
    )


def select_hyperparameters(
    data: ScatterMatrices, config: TwoViewConfig, fold_indices: np.ndarray
) -> TwoViewHyperparameters:
    """Tune each "auto" hyperparameter in turn along its grid, maximising validation mean average precision.

    For every method, relevance is by class if there are classes, and by paired row otherwise. Classifiers add their
    accuracy to the score, because retrieval alone can favour inaccurate ones.
    """
    fold_count = np.searchsorted(np.bincount(fold_indices).cumsum(), VALIDATION_ROW_COUNT) + 1
    folds = [_Fold(data, fold_indices == fold_index) for fold_index in range(min(fold_count, fold_indices.max() + 1))]
    method_spec = config.method_spec
    best = replace(get_initial_hyperparameters(config), stop_early=True)
    # Projections are nested, so one fit with MAX_DIMENSIONS can be truncated to every candidate dimension.
    is_nested = config.dimensions == "auto" and not method_spec.is_classifier

    @cache
    def fit_folds(hyperparameters: TwoViewHyperparameters) -> list[list[ViewMapping]]:
        return [FIT_FUNCTIONS[method_spec.key](fold.train_data, hyperparameters) for fold in folds]

    @cache
    def compute_score(hyperparameters: TwoViewHyperparameters) -> float:
        mappings = fit_folds(replace(hyperparameters, dimensions=MAX_DIMENSIONS) if is_nested else hyperparameters)
        if is_nested:
            mappings = [[mapping.truncate_axes(hyperparameters.dimensions) for mapping in pair] for pair in mappings]
        scores = [
            fold.score_mappings(pair, method_spec.is_classifier) for fold, pair in zip(folds, mappings, strict=True)
        ]
        return float(np.mean(scores))

    for name in method_spec.hyperparameter_names:
        if getattr(config, name) == "auto":
            best = _search_grid(best, name, compute_score)
    return replace(best, stop_early=False)


def _search_grid(
    start: TwoViewHyperparameters, name: str, compute_score: Callable[[TwoViewHyperparameters], float]
) -> TwoViewHyperparameters:
    """Search the grid of ``name`` from ``start`` in both directions while the score improves, and return the best."""
    grid, best = GRIDS[name], start
    start_index = grid.index(getattr(start, name))
    for values in (grid[:start_index][::-1], grid[start_index + 1 :]):
        for value in values:
            candidate = replace(start, **{name: value})
            if compute_score(candidate) > compute_score(best) + _MIN_IMPROVEMENT:
                best = candidate
            elif name != "dimensions":  # all dimensions are tried: they are cheap, and their scores are not unimodal
                break
    return best
