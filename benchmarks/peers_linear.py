"""scikit-learn's linear models on expanded features, set up to minimise the objective of docs/methods.md."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import torch
from scipy.sparse import csc_array, csr_array
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.svm import LinearSVC

from polydomain.methods import Recipe
from polydomain.models.tensor import TensorModel
from polydomain.tasks import Task
from polydomain.training.training_set import TrainingSet

SOLVERS = {
    "squared": ("cholesky", "sparse_cg", "lsqr"),
    "log": ("lbfgs", "newton-cg", "newton-cholesky"),
    "poisson": ("lbfgs", "newton-cholesky"),
    "hinge": ("liblinear",),
}
# Configurations beyond these limits were always the slowest by far, and would take minutes.
_MAX_DENSE_ZERO_FRACTION = 0.93
_MAX_DENSE_CELLS = 1e8
_MAX_CHOLESKY_SIZE = 2500


@dataclass(frozen=True)
class SolverConfig:
    """A scikit-learn solver, and the storage format and dtype of its input."""

    solver: str
    sparse: bool
    dtype: str

    def __str__(self) -> str:
        return f"{self.solver}, {'sparse' if self.sparse else 'dense'} {self.dtype}"


def generate_solver_configs(training: TrainingSet, Z: np.ndarray) -> Iterator[SolverConfig]:
    """Yield every configuration within the size limits above."""
    N, E = training.design.shape
    C = training.targets.shape[1]
    loss = training.task.loss
    allows_dense = np.mean(Z == 0) <= _MAX_DENSE_ZERO_FRACTION and N * len(Z) * E <= _MAX_DENSE_CELLS
    system_size = min(N, len(Z) * E) if loss == "squared" else len(Z) * E * C
    dtypes = ("float64",) if loss == "hinge" else ("float32", "float64")  # liblinear converts to float64
    for solver, sparse, dtype in product(SOLVERS[loss], (True, False), dtypes):
        if (sparse or allows_dense) and ("cholesky" not in solver or system_size <= _MAX_CHOLESKY_SIZE):
            yield SolverConfig(solver, sparse, dtype)


class ExpandedProblem:
    """A fitted model's optimisation problem, rebuilt from the DataFrame with each row x expanded to z ⊗ x.

    The peer uses polydomain's feature encoder, which is faster than scikit-learn's ColumnTransformer.
    """

    def __init__(self, task: Task, model: TensorModel) -> None:
        self.training = training = TrainingSet(task, seed=0)
        self.penalty = model.settings.penalty
        self.Z = model.describe_domains(training.domains)
        self.row_weights = training.compute_risk_weights(training.should_balance_domains(Recipe(model.method.key)))
        # The intercepts have a separate L2 coefficient. scikit-learn has only one, so their column is rescaled.
        intercept_ridge = model.settings.intercept_penalty
        self.scales = np.append(np.ones(training.design.shape[1] - 1), np.sqrt(self.penalty / intercept_ridge))

    def fit(self, config: SolverConfig) -> np.ndarray:
        """Fit at the model's penalty, and return the generator, shape (B, C, D + 1)."""
        peer = self._build_estimator(config, self.penalty)
        return self._extract_tensor(
            peer.fit(self._expand_features(config), self._get_target(config), sample_weight=self.row_weights)
        )

    def search_penalties(
        self, config: SolverConfig, penalties: list[float], folds: list[tuple[np.ndarray, np.ndarray]]
    ) -> np.ndarray:
        """Return the generator at the penalty that GridSearchCV selects from ``penalties``."""
        peer = self._build_estimator(config, self.penalty)
        parameter = "C" if self.training.task.classify else "alpha"
        grid = {parameter: [getattr(self._build_estimator(config, penalty), parameter) for penalty in penalties]}
        scoring = "neg_log_loss" if self.training.task.loss == "log" else None
        search = GridSearchCV(peer, grid, cv=folds, scoring=scoring)
        search.fit(self._expand_features(config), self._get_target(config), sample_weight=self.row_weights)
        return self._extract_tensor(search.best_estimator_)

    def compute_objective(self, tensor: np.ndarray) -> float:
        """Return the weighted loss plus the L2 penalty of the generator ``tensor``, shape (B, C, D + 1)."""
        training = self.training
        weights = np.tensordot(self.Z.T, tensor, axes=1)
        scores = np.column_stack(
            [
                (training.design * output_weights[training.codes]).sum(axis=1)
                for output_weights in weights.swapaxes(0, 1)
            ]
        )
        losses = training.loss.compute_losses(torch.tensor(scores.T), torch.tensor(training.targets.T))[0].numpy()
        return float((losses @ self.row_weights).sum() + self.penalty / 2 * np.square(tensor / self.scales).sum())

    def _build_estimator(self, config: SolverConfig, penalty: float) -> Any:
        common: dict[str, Any] = {"fit_intercept": False, "max_iter": 1000}
        match self.training.task.loss:
            case "squared":
                return Ridge(penalty, solver=config.solver, copy_X=False, **common)
            case "poisson":
                return PoissonRegressor(alpha=penalty, solver=config.solver, **common)
            case "log":
                return LogisticRegression(C=1 / penalty, solver=config.solver, **common)
        return LinearSVC(loss="hinge", C=1 / penalty, tol=0.1, random_state=0, **common)  # liblinear's own tolerance

    def _expand_features(self, config: SolverConfig) -> np.ndarray | csr_array:
        design = np.multiply(self.training.design, self.scales, dtype=config.dtype)
        Z = self.Z.astype(config.dtype)
        N, E = design.shape
        codes = self.training.codes
        if not config.sparse:
            return (Z.T[codes, :, None] * design[:, None]).reshape(N, -1)
        z = csr_array(csc_array(Z).T)[codes]
        values = np.repeat(design, np.diff(z.indptr), axis=0)
        values *= z.data[:, None]
        columns = z.indices[:, None] * E + np.arange(E, dtype=z.indices.dtype)
        return csr_array((values.ravel(), columns.ravel(), z.indptr * E), shape=(N, len(Z) * E))

    def _get_target(self, config: SolverConfig) -> np.ndarray:
        task = self.training.task
        return task.class_codes if task.classify else self.training.targets[:, 0].astype(config.dtype)

    def _extract_tensor(self, peer: Any) -> np.ndarray:
        return peer.coef_.reshape(-1, len(self.Z), len(self.scales)).swapaxes(0, 1) * self.scales
