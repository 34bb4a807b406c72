"""The effect of toggling one cell of Z on the cross-validation loss. It reads training rows only."""

import numpy as np

from polydomain.descriptors.matrix import Matrix
from polydomain.domains import Domain
from polydomain.methods import Recipe
from polydomain.models.tensor import TensorModel
from polydomain.solvers.factorised import Solver
from polydomain.training.tensor import build_fold_solver
from polydomain.training.training_set import TrainingSet

MAX_LOSS_CHANGE = 99.0
"""The relative change that is reported for any larger one, and for a loss that is not finite."""


def supports_toggles(recipe: Recipe) -> bool:
    """Return whether ``recipe`` is a linear, regularised fit whose scales do not depend on the groups of Z's rows."""
    return not (recipe.hidden or recipe.plain or recipe.method_spec.learns_scales)


class ToggleEvaluator:
    """Refits ``model`` on the folds with one cell of its descriptor ``Z`` changed.

    The hyperparameters stay fixed and each fit is warm-started, so it costs a fraction of a tuned fit.
    """

    def __init__(self, training: TrainingSet, recipe: Recipe, model: TensorModel, Z: Matrix) -> None:
        self._training = training
        self._recipe = recipe
        self._model = model
        self._Z = Z(training.domains)
        solver = self._build_solver(self._Z)
        self._loss = self._compute_loss(solver)
        self._warm_start = solver.get_warm_start(model.settings.penalty)

    def compute_loss_change(self, row: int, domain: Domain) -> float:
        """Return the relative change of the validation loss if the cell becomes 0, or 1 if it is 0 already.

        A negative value is an improvement. It is 0 if ``domain`` has no training rows.
        """
        if domain not in self._training.domains:
            return 0.0
        column = self._training.domains.index(domain)
        Z = self._Z.copy()
        Z[row, column] = 0 if Z[row, column] else 1
        solver = self._build_solver(Z)
        solver.initial_tensor = self._warm_start
        return float(np.fmin((self._compute_loss(solver) - self._loss) / max(self._loss, 1e-12), MAX_LOSS_CHANGE))

    def _build_solver(self, Z: np.ndarray) -> Solver:
        solver = build_fold_solver(self._training, self._recipe, self._model.scale_descriptors(Z))
        solver.intercept_ridges[:] = self._model.settings.intercept_penalty
        return solver

    def _compute_loss(self, solver: Solver) -> float:
        settings, factorisation = self._model.settings, solver.factorisation
        if not settings.ranks:
            ranks = settings.ranks
        elif settings.ranks == self._model.full_ranks:  # a toggle can change the rank of Z
            ranks = factorisation.get_full_ranks(solver.shape)
        else:
            ranks = factorisation.clip_ranks(settings.ranks, solver.shape)
        return float(solver.compute_validation_terms(solver.minimise_objective(settings.penalty, ranks)).sum())
