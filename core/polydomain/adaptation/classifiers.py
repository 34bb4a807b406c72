"""Base classifiers of the adaptation methods: a regularised linear model and 1-nearest-neighbour."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from torch import Tensor

from polydomain.adaptation.data import AdaptationData
from polydomain.adaptation.geometry import compute_squared_distances, compute_total_variance
from polydomain.adaptation.mappings import AdaptationResult, Affine, DomainPipeline, RowMapping
from polydomain.adaptation.methods import AdaptationConfig
from polydomain.families import LOG, Family
from polydomain.objective.losses import LOSSES
from polydomain.objective.penalties import PENALTIES
from polydomain.solvers.optimisers import SolverResult, minimise_lbfgs, minimise_proximal
from polydomain.utils.convergence import warn_unless_converged

PRECISION = LOSSES[LOG].precision
"""The L2 coefficient of the intercepts, equal to one row's log-loss curvature."""
_FOLD_COUNT = 5
_PENALTY_GRID = np.geomspace(100, 1e-3, 11)
_MARGIN_SCALE_BOUNDS = (0.05, 150.0)
_TOLERANCE = 1e-10
_LOOSE_TOLERANCE = 1e-5
_MAX_STEPS = 500
_MAX_HINGE_STEPS = 3000
_MAX_GRID_STEPS = 25
"""The step limit at each penalty when the whole grid is searched. Each fit starts from the previous solution."""
_GRID_IMPROVEMENT_RATIO = 0.99
"""On the whole grid, a smaller penalty must lower the loss to this fraction, since its final fit converges slowly."""


def compute_default_ridge(X: np.ndarray) -> float:
    """Return the L2 coefficient ``PRECISION * total variance of X``, which the ``penalty`` parameter multiplies.

    Under the equivalent Gaussian prior, the variance of the scores equals the noise variance ``1 / PRECISION``.
    """
    return PRECISION * max(compute_total_variance(X), 1e-9)


def assign_stratified_folds(y: np.ndarray, seed: int) -> np.ndarray:
    """Return each row's fold index, assigned round-robin after shuffling within each class."""
    return np.lexsort((np.random.default_rng(seed).random(len(y)), y)).argsort() % _FOLD_COUNT


def fit_inverse_temperature(
    scores: np.ndarray, class_codes: np.ndarray, bounds: tuple[float, float]
) -> tuple[float, float]:
    """Return the factor within ``bounds`` that minimises the softmax log loss of ``scores`` (N, C), and that loss."""
    true_class_indices = np.arange(len(scores)), class_codes
    solution = minimize_scalar(lambda a: -log_softmax(a * scores, axis=1)[true_class_indices].sum(), bounds=bounds)
    return solution.x, solution.fun


def minimise_with_autograd(
    compute_value: Callable[[Tensor], Tensor], start: Tensor, curvature: Tensor, max_steps: int = _MAX_STEPS
) -> SolverResult[Tensor]:
    """Minimise ``compute_value`` by L-BFGS, preconditioned by ``curvature``, an estimate of the Hessian diagonal."""

    def evaluate_objective(x: Tensor) -> tuple[float, Tensor]:
        with torch.enable_grad():
            result = compute_value(x.requires_grad_().view(start.shape))
            gradient = torch.autograd.grad(result, x)[0]
        x.requires_grad_(False)
        return result.item(), gradient

    diagonal = curvature.expand_as(start).flatten()
    x, status = minimise_lbfgs(evaluate_objective, start.flatten(), lambda _: diagonal, _TOLERANCE, max_steps)
    return SolverResult(x.view(start.shape), status)


class LinearProblem:
    """Minimise, over the weights W, shape (C, D), and the intercepts b,

        sum_i weight_i loss(y_i, prior(x_i) + W (x_i - mean) + b) + penalty ridge / 2 |W|² + PRECISION / 2 |b|²

    ``targets`` are class indicators, shape (N, C). ``weights`` has shape (N,); the hinge loss is one-vs-rest, so it
    also accepts shape (N, C).
    """

    def __init__(
        self,
        X: np.ndarray,
        targets: np.ndarray,
        family: Family = LOG,
        weights: np.ndarray | None = None,
        prior: Affine | None = None,
        ridge: float | None = None,
    ) -> None:
        self.family = family
        self.loss = LOSSES[family]
        self.prior = prior
        self.feature_mean = X.mean(axis=0)
        self.classes = targets.argmax(axis=1)
        # Matrix products dominate the time of a large problem, and float32 halves it.
        self.dtype = torch.float32 if X.size * targets.shape[1] > 200_000 else torch.float64
        self.X = torch.ones(len(X), X.shape[1] + 1, dtype=self.dtype)
        np.subtract(X, self.feature_mean, out=self.X.numpy()[:, :-1], casting="same_kind")
        self.y = self._to_tensor(family.encode_classes(targets).T)
        self.weights = self._to_tensor(np.ones((1, len(X))) if weights is None else weights.reshape(len(X), -1).T)
        self.offsets = self._to_tensor(prior(X).T if prior else np.zeros((1, 1)))
        self.ridge = ridge or compute_default_ridge(X)
        self.curvature = PRECISION * self.weights @ self.X.square()

    def fit(self, penalty: float | str, seed: int = 0) -> Affine:
        """Return the fitted mapping to class scores. ``penalty="auto"`` is selected by cross-validation."""
        max_steps = _MAX_STEPS if self.loss.is_smooth else _MAX_HINGE_STEPS
        x, status = self._minimise_objective(
            self.select_penalty(penalty, seed), self.weights[None], max_steps=max_steps
        )
        warn_unless_converged(status, "The linear classifier")
        return self._to_affine(x)

    def fit_sparse(self, penalty: float, l1: np.ndarray) -> Affine:
        """Fit with the additional term ``sum(l1 * |W|)``, where ``l1`` has shape (C, D)."""
        objective, diagonal = self._build_objective(penalty, self.weights[None])
        l1_coefficients = self._to_tensor(np.pad(l1, ((0, 0), (0, 1)))).flatten()
        l1_penalty = PENALTIES["l1"]
        x, status = minimise_proximal(
            objective,
            lambda x: float(l1_penalty.compute_value(l1_coefficients * x)),
            lambda x, step: l1_penalty.apply_prox(x, l1_coefficients * step),
            torch.zeros_like(diagonal),
            lambda _: diagonal,
            _TOLERANCE,
            _MAX_STEPS,
        )
        warn_unless_converged(status, "The sparse linear classifier")
        return self._to_affine(x)

    def compute_held_out_scores(self, penalty: float, seed: int) -> np.ndarray:
        """Return out-of-fold class scores, shape (N, C)."""
        held_out_mask = self._build_fold_masks(seed)
        scores = self._compute_scores(self._minimise_objective(penalty, self.weights * ~held_out_mask).solution)
        return (scores * held_out_mask).sum(dim=0).T.double().numpy()

    def select_penalty(self, penalty: float | str, seed: int, search_whole_grid: bool = False) -> float:
        """Return a numeric ``penalty`` unchanged; for "auto", the grid value with the lowest held-out log loss.

        The search stops at the first increase, to skip the slow fits at small penalties, unless ``search_whole_grid``.
        That is implied by a prior or the hinge loss, under which the loss can rise before it falls.
        """
        if not isinstance(penalty, str):
            return penalty
        held_out_mask = self._build_fold_masks(seed)
        x = None
        best_penalty = 1.0
        best_loss = np.inf
        search_whole_grid = search_whole_grid or self.prior is not None or not self.family.has_probabilities
        max_steps, improvement_ratio = (
            (_MAX_GRID_STEPS, _GRID_IMPROVEMENT_RATIO) if search_whole_grid else (_MAX_STEPS, 1)
        )
        for candidate_penalty in _PENALTY_GRID.tolist():
            x = self._minimise_objective(
                candidate_penalty, self.weights * ~held_out_mask, x, _LOOSE_TOLERANCE, max_steps
            ).solution
            loss = self._compute_log_loss((self._compute_scores(x) * held_out_mask).sum(dim=0))
            if loss < improvement_ratio * best_loss:
                best_penalty, best_loss = candidate_penalty, loss
            elif not search_whole_grid:
                break
        return best_penalty

    def _compute_log_loss(self, scores: Tensor) -> float:
        """Return the multi-class log loss of ``scores``, shape (C, N). SVM margins are temperature-scaled first.

        The one-vs-rest hinge loss is unsuitable: with many classes, rejecting every class nearly minimises it.
        """
        if self.family.has_probabilities:
            return float((self.loss.compute_losses(scores, self.y)[0] * self.weights).sum())
        return fit_inverse_temperature(scores.T.double().numpy(), self.classes, _MARGIN_SCALE_BOUNDS)[1]

    def _to_tensor(self, array: np.ndarray) -> Tensor:
        return torch.tensor(np.ascontiguousarray(array), dtype=self.dtype)

    def _build_fold_masks(self, seed: int) -> Tensor:
        """Return the held-out mask of each of the F folds, shape (F, 1, N)."""
        return torch.from_numpy(assign_stratified_folds(self.classes, seed) == np.arange(_FOLD_COUNT)[:, None, None])

    def _compute_scores(self, x: Tensor) -> Tensor:
        """Return scores, shape (F, C, N), from the flattened parameters ``x`` of F models."""
        return (x.view(-1, self.X.shape[1]) @ self.X.T).view(-1, *self.y.shape).add_(self.offsets)

    def _build_objective(
        self, penalty: float, weights: Tensor
    ) -> tuple[Callable[[Tensor], tuple[float, Tensor]], Tensor]:
        """Return the objective summed over F folds, and an estimate of its Hessian diagonal.

        ``weights`` holds each fold's row weights, shape (F, 1, N) or (F, C, N).
        """
        ridges = torch.full((len(weights), len(self.y), self.X.shape[1]), penalty * self.ridge, dtype=self.dtype)
        ridges[..., -1] = PRECISION

        def evaluate_objective(x: Tensor) -> tuple[float, Tensor]:
            values, score_gradients = self.loss.compute_losses(self._compute_scores(x), self.y)
            penalty_gradient = ridges.flatten() * x
            gradient = (score_gradients.mul_(weights).flatten(0, 1) @ self.X).flatten()
            value = float(values.mul_(weights).sum(dtype=torch.float64) + penalty_gradient.dot(x) / 2)
            return value, gradient.add_(penalty_gradient)

        return evaluate_objective, (ridges + self.curvature / len(self.y)).flatten()

    def _minimise_objective(
        self,
        penalty: float,
        weights: Tensor,
        start: Tensor | None = None,
        tolerance: float = _TOLERANCE,
        max_steps: int = _MAX_STEPS,
    ) -> SolverResult[Tensor]:
        objective, diagonal = self._build_objective(penalty, weights)
        start = torch.zeros_like(diagonal) if start is None else start
        tolerance = max(tolerance, _LOOSE_TOLERANCE) if self.dtype == torch.float32 else tolerance
        return minimise_lbfgs(objective, start, lambda _: diagonal, tolerance, max_steps)

    def _to_affine(self, x: Tensor) -> Affine:
        solution = x.view(len(self.y), -1).T.double().numpy()
        matrix = solution[:-1]
        offset = solution[-1] - self.feature_mean @ solution[:-1]
        return Affine(matrix + self.prior.matrix, offset + self.prior.offset) if self.prior else Affine(matrix, offset)


def reduce_per_class(
    values: np.ndarray, y: np.ndarray, class_count: int, reduce_function: Callable[..., np.ndarray]
) -> np.ndarray:
    """Reduce the columns of ``values``, shape (N, len(y)), within each class to scores of shape (N, C).

    A class that is absent from ``y`` scores below all others.
    """
    absent_class_score = values.min(axis=1) - 1
    return np.column_stack(
        [
            reduce_function(values[:, y == class_index], axis=1) if class_index in y else absent_class_score
            for class_index in range(class_count)
        ]
    )


@dataclass(frozen=True)
class NearestNeighbourClassifier:
    """1-NN classifier. A class's score is the negative squared distance to its nearest training row."""

    X: np.ndarray
    y: np.ndarray
    class_count: int

    def __call__(self, X: np.ndarray) -> np.ndarray:
        batches = np.array_split(X, len(X) * len(self.X) // 10**7 + 1)
        return np.vstack(
            [
                reduce_per_class(-compute_squared_distances(batch, self.X), self.y, self.class_count, np.max)
                for batch in batches
            ]
        )


def fit_classifier(X: np.ndarray, y: np.ndarray, data: AdaptationData, config: AdaptationConfig) -> RowMapping:
    """Fit the classifier that ``config`` selects to ``X`` and ``y``."""
    if config["classifier"] == "1-nn":
        return NearestNeighbourClassifier(X, y, len(data.classes))
    return LinearProblem(X, data.encode_one_hot(y)).fit(config.penalty, data.seed)


def fit_in_common_space(
    data: AdaptationData,
    config: AdaptationConfig,
    source_map: RowMapping,
    target_map: RowMapping,
    **details: np.ndarray,
) -> AdaptationResult:
    """Map each domain into a common feature space, and fit one classifier to the labelled rows there."""
    classifier = fit_classifier(data.stack_labelled(source_map, target_map), data.y, data, config)
    return AdaptationResult(
        DomainPipeline(classifier, source_map), DomainPipeline(classifier, target_map), details=details
    )
