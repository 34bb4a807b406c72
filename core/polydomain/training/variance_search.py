"""The marginal-likelihood search on a training set, with an allowance for rows that depend on each other."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from polydomain.families import Link
from polydomain.objective.risks import Risk
from polydomain.preprocessing.duplicates import find_duplicate_groups
from polydomain.solvers.hessian import Hessian
from polydomain.solvers.ridge import RidgeSolver, StoppingCriteria, generate_weights
from polydomain.training.training_set import TrainingSet
from polydomain.tuning.evidence import EvidenceFit, EvidenceSearch, minimise_with_hessian
from polydomain.tuning.variance_layout import VarianceLayout

_TIME_DESIGN_EFFECTS = (1, 4, 16, 64, 256)
_MAX_DUPLICATE_SEARCH_ROWS = 40_000
_MIN_ROW_COUNT = 5
"""A design effect leaves at least this many independent rows."""
_FOLD_CRITERIA = StoppingCriteria(tolerance=1e-7, exact_tolerance=1e-7, max_steps=150)
"""Tight, since the Hessian of all rows takes short steps in the directions that only the validation rows inform."""
_MIN_IMPROVEMENT = 0.995
"""A later candidate for the design effect must lower the validation loss to this fraction."""


def has_dependent_rows(training: TrainingSet) -> bool:
    """Return whether the task declares groups of rows or an order in time."""
    return training.task.groups is not None or training.task.times is not None


def learn_variances(training: TrainingSet, layout: VarianceLayout) -> tuple[EvidenceSearch, EvidenceFit]:
    """Maximise the evidence; return the search and its result.

    The evidence assumes independent rows. Where they are not, the log likelihood is divided by a design effect, which
    is chosen on the task's folds.
    """
    row_count = training.shape[0]

    def run_search(design_effect: float) -> tuple[EvidenceSearch, EvidenceFit]:
        search = _build_search(training, layout, row_count / design_effect)
        return search, search.maximise_evidence(training.initial_variances)

    def compute_validation_risk(fit: EvidenceFit) -> float:
        fold_risk = training.get_risk(use_folds=True, use_pca=False)
        return fold_risk.compute_validation_risk(solve_fold_weights(fold_risk, layout.Z, fit.hessian))[0]

    max_effect = max(row_count / _MIN_ROW_COUNT, 1)
    first_effect, *other_effects = dict.fromkeys(min(effect, max_effect) for effect in _list_design_effects(training))
    best = run_search(first_effect)
    best_risk = compute_validation_risk(best[1]) if other_effects else math.nan
    for design_effect in other_effects:
        candidate = run_search(design_effect)
        if (risk := compute_validation_risk(candidate[1])) < _MIN_IMPROVEMENT * best_risk:
            best, best_risk = candidate, risk
        elif training.task.times is not None:
            break
    return best


def _list_design_effects(training: TrainingSet) -> list[float]:
    """Return the candidate design effects in order of preference.

    None is below the mean number of copies of a row, since a model that reproduces copies has unbounded evidence.
    """
    task = training.task
    if training.design_effect:
        return [training.design_effect]
    effects: Sequence[float] = [1]
    if task.times is not None:
        effects = _TIME_DESIGN_EFFECTS
    elif task.groups is not None:
        group_size = _compute_mean_group_size(task.groups)
        effects = [group_size, math.sqrt(group_size), 1] if group_size > 2 else [group_size]
    copies = None
    if len(task.y) <= _MAX_DUPLICATE_SEARCH_ROWS:
        targets = pd.DataFrame(training.targets, task.frame.index)
        copies = find_duplicate_groups(pd.concat([task.frame, targets], axis=1))
    return [max(effect, 1 if copies is None else _compute_mean_group_size(copies)) for effect in effects]


def _compute_mean_group_size(groups: np.ndarray) -> float:
    return len(groups) / len(pd.unique(groups))


def solve_fold_weights(fold_risk: Risk, Z: np.ndarray, hessian: Hessian) -> Tensor:
    """Return the (F, M, C, E) weights that each fold's training rows give under the ridge of ``hessian``."""
    solver = RidgeSolver(fold_risk, torch.tensor(Z, dtype=fold_risk.dtype), _FOLD_CRITERIA)
    zeros = torch.zeros(solver.shape, dtype=fold_risk.dtype)  # the full solution would leak the validation rows
    return generate_weights(solver.Z, minimise_with_hessian(solver, hessian, zeros).solution)


def _build_search(training: TrainingSet, layout: VarianceLayout, row_count: float) -> EvidenceSearch:
    task = training.task
    dispersion_range = 0.0, math.inf
    if task.family.link is Link.LOGIT:
        dispersion_range = 1, 1
    elif task.family.requires_counts and task.y.any() and (task.y % 1 == 0).all():
        # The deviance understates the dispersion of small counts, which is at least that of a Poisson variable.
        dispersion_range = 1 / task.y.mean(), math.inf
    risk = training.get_risk(use_folds=False, use_pca=False)
    return EvidenceSearch(risk, layout, row_count, dispersion_range, training.loss)
