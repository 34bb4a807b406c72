"""Tuning and fitting of the ``boosting`` reference model with scikit-learn's histogram gradient boosting."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from polydomain.methods import Recipe
from polydomain.models.base import find_omitted_factors
from polydomain.models.boosting import WIDE_FEATURE_COUNT, BoostingModel, TreeInputEncoder
from polydomain.models.forest import BIN_COUNT, MAX_LEAVES, MISSING_BIN, Forest
from polydomain.preprocessing.splits import assign_folds
from polydomain.training.forest_export import export_forest
from polydomain.training.training_set import TrainingSet
from polydomain.utils.locking import compute_once

_MIN_VALIDATION_ROWS = 250
_MAX_FOLDS = 3
_MAX_ROUNDS = 600
_UNVALIDATED_ROUNDS = 30
_ROWS_PER_CATEGORY = 30
_MAX_ROW_COPIES = 5
"""scikit-learn never separates a category with fewer than 10 rows, so rows are repeated if categories are small."""


@dataclass(frozen=True)
class _TreeParameters:
    leaf_count: int
    learning_rate: float
    min_leaf_rows: int
    l2_penalty: float
    feature_fraction: float
    """The fraction of the columns that each split chooses from."""
    is_categorical: bool = False
    """Whether a split can separate any subset of a column's levels, and not only a range."""


_CANDIDATES = (
    _TreeParameters(leaf_count=24, learning_rate=0.14, min_leaf_rows=8, l2_penalty=0.3, feature_fraction=0.8),
    _TreeParameters(
        leaf_count=12, learning_rate=0.17, min_leaf_rows=5, l2_penalty=2, feature_fraction=0.5, is_categorical=True
    ),
)
_WIDE_CANDIDATES = (
    _TreeParameters(leaf_count=24, learning_rate=0.17, min_leaf_rows=10, l2_penalty=0.5, feature_fraction=0.1),
)


@dataclass(frozen=True)
class BoostingFit:
    """A fitted model, with the out-of-fold scores from its search."""

    model: BoostingModel
    validation_masks: list[np.ndarray]
    """The rows of each fold that the search used."""
    held_out_scores: np.ndarray
    """Shape (N, C). Only the rows in ``validation_masks`` have scores."""


@dataclass(frozen=True)
class _Candidate:
    """One set of parameters, with its early-stopped booster for each validation fold."""

    parameters: _TreeParameters
    boosters: list[Any]

    @property
    def loss(self) -> float:
        return -sum(booster.validation_score_.max() for booster in self.boosters)

    @property
    def round_counts(self) -> list[int]:
        return [max(1, int(booster.validation_score_.argmax())) for booster in self.boosters]


class _TreeSearch:
    """Selects the parameters and the round count for each target, on folds of the training rows."""

    def __init__(self, training: TrainingSet, recipe: Recipe) -> None:
        self.training = training
        task, design, attributes = training.task, training.design, training.task.attribute_encoder
        self.encoder = TreeInputEncoder.from_design(training.features, design, training.domains, attributes)
        self.bins = self.encoder.encode_rows(design, training.codes, training.domains, attributes)
        self.bins[:, self.bins.shape[1] - len(task.factors) + np.flatnonzero(find_omitted_factors(task, recipe))] = 1
        numeric_count = len(training.features.numeric_columns)
        level_counts = [*map(len, attributes.blocks.values() if attributes else ()), *self.encoder.level_counts]
        self.categorical_columns = [numeric_count + index for index, count in enumerate(level_counts) if count > 2]
        self.candidates = _WIDE_CANDIDATES if numeric_count > WIDE_FEATURE_COUNT else _CANDIDATES
        self.targets = task.class_codes[:, None] if task.classify else training.targets
        self.validation_masks = self._build_validation_masks()

    def _build_validation_masks(self) -> list[np.ndarray]:
        task = self.training.task
        folds = assign_folds(task, self.training.seed)
        fold_count = folds.max() + 1
        is_varying = np.ptp(self.targets, axis=0) > 0
        masks: list[np.ndarray] = []
        for fold in range(fold_count):
            mask = folds == fold
            if task.classify:  # every booster must see every class, to have the same outputs
                mask &= np.isin(task.class_codes, task.class_codes[~mask])
            fitted_targets = self.targets[~mask]
            can_fit = len(fitted_targets) and np.ptp(fitted_targets, axis=0)[is_varying].all()
            # scikit-learn rejects validation counts that are all zero.
            has_counts = not task.family.requires_counts or self.targets[mask].any(axis=0)[is_varying].all()
            if can_fit and has_counts and mask.any():
                masks.append(mask)
            if len(masks) >= min(_MAX_FOLDS, _MIN_VALIDATION_ROWS * fold_count / len(folds)):
                break
        return masks

    def fit_forest(self, y: np.ndarray) -> tuple[Forest, np.ndarray, dict[str, int]]:
        """Return the forest for the target ``y``, its (N, outputs) out-of-fold scores and its hyperparameters.

        The forest is the mean of a refit to all rows and of the folds' boosters, which has less variance than either.
        """
        if not np.ptp(y):  # a score of zero predicts a constant numeric target
            return _EMPTY_FOREST, np.zeros((len(y), 1)), {"trees": 0}
        best = self._select_candidate(y)
        round_count = math.ceil(1.1 * np.mean(best.round_counts)) if best.boosters else _UNVALIDATED_ROUNDS
        forest = export_forest(self._fit_booster(y, best.parameters, round_count), round_count)
        held_out_scores = np.zeros((len(y), len(forest.base_scores)))
        fold_forests = list(map(export_forest, best.boosters, best.round_counts, strict=True))
        for fold_forest, mask in zip(fold_forests, self.validation_masks, strict=True):
            held_out_scores[mask] = fold_forest.compute_scores(self.bins[mask])
        weights = np.array([max(1, len(fold_forests)), *[1] * len(fold_forests)])
        forest = Forest.from_sum([forest, *fold_forests], (weights / weights.sum()).tolist())
        return forest, held_out_scores, {"trees": round_count, "leaves": best.parameters.leaf_count}

    def _select_candidate(self, y: np.ndarray) -> _Candidate:
        def validate_parameters(parameters: _TreeParameters) -> _Candidate:
            boosters = [self._fit_booster(y, parameters, _MAX_ROUNDS, mask) for mask in self.validation_masks]
            return _Candidate(parameters, boosters)

        return min(map(validate_parameters, self.candidates), key=lambda candidate: candidate.loss)

    def _fit_booster(
        self, y: np.ndarray, parameters: _TreeParameters, round_count: int, validation_mask: np.ndarray | None = None
    ) -> Any:
        """Fit to all rows, or stop early on the rows in ``validation_mask`` and fit to the others."""
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor  # a slow import

        task, weights = self.training.task, self.training.row_weights
        rows = np.arange(len(y)) if validation_mask is None else np.flatnonzero(~validation_mask)
        categorical_columns = self.categorical_columns if parameters.is_categorical else []
        category_count = int(self.bins[:, categorical_columns].max(initial=1))
        copy_count = min(math.ceil(_ROWS_PER_CATEGORY * category_count / len(rows)), _MAX_ROW_COPIES)
        copy_count = copy_count if categorical_columns else 1
        # With more classes, each has less curvature for the penalty to outweigh, and a round costs more trees.
        contrast_count = max(1, int(task.class_codes.max()))
        options = {
            "max_iter": round_count,
            "max_leaf_nodes": parameters.leaf_count,
            "learning_rate": parameters.learning_rate,
            "min_samples_leaf": copy_count * parameters.min_leaf_rows,
            "l2_regularization": copy_count * parameters.l2_penalty / contrast_count,
            "max_features": parameters.feature_fraction,
            "categorical_features": categorical_columns or None,
            "max_bins": max(2, int(self.bins.max())),
            "early_stopping": validation_mask is not None,
            "random_state": self.training.seed,
        }
        if task.classify:
            booster = HistGradientBoostingClassifier(tol=3e-4 * contrast_count, **options)
        else:
            booster = HistGradientBoostingRegressor(task.family.boosting_loss, tol=1e-5, **options)

        def select_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
            bins = self.bins[rows]
            return np.where(bins == MISSING_BIN, np.nan, bins), y[rows], weights[rows] if np.ptp(weights) else None

        X_val, y_val, weights_val = (None,) * 3 if validation_mask is None else select_rows(validation_mask)
        return booster.fit(
            *select_rows(rows.repeat(copy_count)), X_val=X_val, y_val=y_val, sample_weight_val=weights_val
        )


_EMPTY_FOREST = Forest(
    np.zeros(1),
    np.zeros((0, MAX_LEAVES)),
    np.zeros(0, np.int32),
    np.zeros((0, 4), np.int32),
    np.zeros((0, BIN_COUNT // 8), np.uint8),
)


def fit_boosting(training: TrainingSet, recipe: Recipe) -> BoostingFit:
    """Return the trees of ``training``, which are fitted once. Of ``recipe``, only ``zero_shot`` affects them."""
    recipe = Recipe("boosting", zero_shot=recipe.zero_shot)
    return compute_once(training.shared_fits, recipe, lambda: _search_trees(training, recipe))


def _search_trees(training: TrainingSet, recipe: Recipe) -> BoostingFit:
    """Tune and fit one forest for a classification target, or one per regression target."""
    search = _TreeSearch(training, recipe)
    forests, held_out_scores, hyperparameters = zip(*map(search.fit_forest, search.targets.T), strict=True)
    forests = tuple(
        replace(forest, base_scores=forest.base_scores * indicator, tree_outputs=forest.tree_outputs + output)
        for output, (forest, indicator) in enumerate(zip(forests, np.eye(len(forests)), strict=True))
    )
    model = BoostingModel(
        training.features,
        training.target,
        training.task.factors,
        tuple(training.domains),
        hyperparameters[0],
        search.encoder,
        Forest.from_sum(forests, [1] * len(forests)),
        attributes=training.task.attribute_encoder,
    )
    return BoostingFit(model, search.validation_masks, np.hstack(held_out_scores))
