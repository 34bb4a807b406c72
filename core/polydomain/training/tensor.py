"""Fitting of a ``TensorModel``: build Z, tune the "auto" hyperparameters, and solve on all training rows."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import torch

from polydomain.descriptors.encodings import Descriptor, Encoding
from polydomain.descriptors.linear_algebra import compute_sharing_scales
from polydomain.descriptors.matrix import Matrix
from polydomain.descriptors.row_groups import (
    assign_domain_folds,
    assign_row_groups,
    find_redundant_rows,
    find_transferable_rows,
)
from polydomain.domains import label
from polydomain.errors import InputError, format_list
from polydomain.methods import Recipe
from polydomain.models.hyperparameters import Hyperparameters
from polydomain.models.tensor import TensorModel
from polydomain.objective.penalties import PENALTIES
from polydomain.preprocessing.principal_components import PrincipalComponents
from polydomain.solvers.factorised import Solution, Solver
from polydomain.solvers.ridge import FINAL_CRITERIA, VALIDATION_CRITERIA
from polydomain.solvers.unregularised import UnregularisedSolver
from polydomain.training.hidden_layers import fit_hidden_layers
from polydomain.training.training_set import MIN_DOMAIN_FOLDS, TrainingSet
from polydomain.tuning.descriptor_metric import DescriptorMetric, learn_descriptor_metric
from polydomain.tuning.group_scales import learn_group_scales
from polydomain.tuning.search import get_auto_hyperparameters, get_initial_hyperparameters, select_hyperparameters
from polydomain.utils.convergence import warn_unless_converged
from polydomain.utils.locking import compute_once


def fit_tensor_model(training: TrainingSet, recipe: Recipe) -> TensorModel:
    """Fit ``recipe``. The result depends only on the training rows, the recipe and the seed."""
    fitter = _LinearFitter(training, recipe)
    linear_model = fitter.fit_model()
    if recipe.hidden and training.features.names:
        return fit_hidden_layers(training, fitter.recipe, linear_model)
    return linear_model


def build_fold_solver(training: TrainingSet, recipe: Recipe, Z: np.ndarray) -> Solver:
    """Return the solver on the folds that tuning ``recipe`` uses, but for all rows of ``Z``, shape (B, M)."""
    fitter = _LinearFitter(training, recipe)
    fitter.active_rows = np.ones(len(Z), dtype=bool)
    return fitter._build_solver(True, Z)


class _LinearFitter:
    """Tunes and solves one recipe without its hidden layers."""

    def __init__(self, training: TrainingSet, recipe: Recipe) -> None:
        self.training = training
        self.descriptor = build_descriptor(training, recipe)
        self.recipe = recipe = _fix_inactive_hyperparameters(training, recipe)
        self.row_precision = training.row_precision
        self.balance_domains = training.should_balance_domains(recipe)
        self.Z = Z = self.descriptor(training.domains)
        # The weights of a row that no training domain uses stay zero.
        self.active_rows = np.logical_or(Z.any(axis=1), not Z.any())
        self.row_groups: tuple[str, ...] = ()
        if recipe.method_spec.learns_scales and not recipe.plain:
            self.row_groups = assign_row_groups(self.descriptor, training.task.factors)
            self.active_rows &= ~find_redundant_rows(Z, self.row_groups)
        self.is_tuning = bool(get_auto_hyperparameters(recipe) or self.row_groups) and training.shape[0] > 1
        has_per_feature_penalty = any(PENALTIES[name].is_per_feature for name in recipe.method_spec.penalties)
        # Adam and per-feature penalties are not invariant to a rotation of the features.
        needs_original_axes = (has_per_feature_penalty or recipe.plain) and training.task.components is None
        self.use_pca = training.should_use_pca(self.is_tuning) and not needs_original_axes

    def fit_model(self) -> TensorModel:
        """Tune the "auto" hyperparameters, then solve on all rows."""
        if self.is_tuning and self.row_groups:
            return self._fit_with_learned_scales()
        metric = self._learn_metric()
        return self._fit_with_metric(metric) if metric else self._fit_with_fixed_scales()

    def _learn_metric(self) -> DescriptorMetric | None:
        """Return the cached descriptor metric, or None if the recipe does not learn one."""
        recipe, training = self.recipe, self.training
        uses_default_z = recipe.descriptor in (None, recipe.method_spec.encoding)
        if not (self.is_tuning and recipe.method_spec.learns_metric and recipe.penalty == "auto" and uses_default_z):
            return None
        return compute_once(
            training.descriptor_metrics,
            recipe.method_spec.encoding,
            lambda: learn_descriptor_metric(
                training.get_risk(True, self.use_pca, balance_domains=self.balance_domains),
                self.Z[self.active_rows],
                self.row_precision,
                training.intercept_prior,
            ),
        )

    def _fit_with_metric(self, metric: DescriptorMetric) -> TensorModel:
        matrix = np.eye(len(self.Z))
        matrix[np.ix_(self.active_rows, self.active_rows)] = metric.matrix
        Z = matrix @ self.Z
        fold_solver = self._build_solver(True, Z)
        fold_solver.initial_tensor = metric.fold_tensors
        hyperparameters, search_history = select_hyperparameters(self.recipe, lambda _: fold_solver, metric.penalty)
        solver = self._build_solver(False, Z)
        solver.set_warm_start(fold_solver.get_warm_start(hyperparameters.penalty))
        return replace(self._solve_model(solver, hyperparameters, np.ones(len(Z)), search_history), mixing=matrix)

    def _fit_with_fixed_scales(self) -> TensorModel:
        def compute_row_scales(sharing: float | None) -> np.ndarray:
            return np.ones(len(self.Z)) if sharing is None else compute_sharing_scales(self.Z, sharing)

        get_solver = cache(
            lambda use_folds, sharing: self._build_solver(use_folds, self.Z * compute_row_scales(sharing)[:, None])
        )
        if self.is_tuning:
            hyperparameters, search_history = select_hyperparameters(self.recipe, partial(get_solver, True))
        else:
            hyperparameters = get_initial_hyperparameters(self.recipe, partial(get_solver, False))
            search_history = ()
        solver = get_solver(False, hyperparameters.sharing)
        if self.is_tuning and not self.recipe.method_spec.penalties:
            solver.set_warm_start(get_solver(True, hyperparameters.sharing).get_warm_start(hyperparameters.penalty))
        return self._solve_model(solver, hyperparameters, compute_row_scales(hyperparameters.sharing), search_history)

    def _fit_with_learned_scales(self) -> TensorModel:
        training, recipe, active_rows = self.training, self.recipe, self.active_rows
        Z = self.Z[active_rows]
        groups = np.array(self.row_groups)[active_rows].tolist()
        domain_fold_indices = None
        if recipe.zero_shot:
            domain_fold_indices = assign_domain_folds(
                Z[find_transferable_rows(Z, groups)], max(training.task.folds, MIN_DOMAIN_FOLDS), training.seed
            )
        (learned, status), search_history = learn_group_scales(
            training.get_risk(True, self.use_pca, domain_fold_indices, self.balance_domains),
            Z,
            groups,
            np.bincount(training.codes, training.row_weights) if self.balance_domains else np.ones(Z.shape[1]),
            self.row_precision,
            None if recipe.penalty == "auto" else float(recipe.penalty),
        )
        warn_unless_converged(status, "The search for the group scales", allow_step_limit=True)
        zero_scales = dict.fromkeys(self.row_groups, 0.0)
        hyperparameters = replace(
            learned.hyperparameters,
            scales=zero_scales | learned.hyperparameters.scales,
            intercept_scales=zero_scales | learned.hyperparameters.intercept_scales,
        )
        scales = np.array([hyperparameters.scales[group] for group in self.row_groups])
        scales[active_rows] = learned.coefficient_scales
        intercept_ridges = self.row_precision * np.square(learned.coefficient_scales / learned.intercept_scales)
        risk = training.get_risk(False, self.use_pca, balance_domains=self.balance_domains)
        Z = Z * learned.coefficient_scales[:, None]
        solver = Solver(risk, Z, recipe.method_spec, self.row_precision, FINAL_CRITERIA)
        solver.intercept_ridges = intercept_ridges[:, None]
        solver.set_warm_start(learned.fold_tensors)
        return self._solve_model(solver, hyperparameters, scales, search_history)

    def _build_solver(self, use_folds: bool, Z: np.ndarray) -> Solver:
        risk = self.training.get_risk(use_folds, self.use_pca, balance_domains=self.balance_domains)
        Z = Z[self.active_rows]
        if self.recipe.plain:
            return UnregularisedSolver(risk, Z, self.recipe.method_spec, self.training.seed)
        return Solver(
            risk,
            Z,
            self.recipe.method_spec,
            self.row_precision,
            VALIDATION_CRITERIA if use_folds else FINAL_CRITERIA,
            self.training.intercept_prior,
        )

    def _solve_model(
        self,
        solver: Solver,
        hyperparameters: Hyperparameters,
        scales: np.ndarray,
        search_history: tuple[Hyperparameters, ...],
    ) -> TensorModel:
        training, ranks = self.training, hyperparameters.ranks
        principal_components = training.principal_components if self.use_pca else None
        if solver.tune_intercept_ridges(hyperparameters.penalty, ranks) or not self.row_groups:
            hyperparameters = replace(hyperparameters, intercept_penalty=solver.intercept_ridges.item())
        solution = _restore_solution(
            solver.minimise_objective(hyperparameters.penalty, ranks),
            solver,
            ranks,
            self.active_rows,
            principal_components,
        )
        warn_unless_converged(solution.status, self.recipe.method_spec.name, allow_step_limit=self.recipe.plain)
        factors = zip(solver.factorisation.factor_subscripts, solution.factors or [], strict=True)
        return TensorModel(
            features=training.features,
            target=training.target,
            factors=training.task.factors,
            domains=tuple(training.domains),
            descriptor=self.descriptor,
            row_scales=scales,
            method=self.recipe.method_spec,
            settings=hyperparameters,
            full_ranks=solver.factorisation.get_full_ranks(solver.shape) if ranks else (),
            tensor=solution.tensor[0].numpy(),
            components={name: factor[0].numpy() for name, factor in factors},
            trials=search_history,
            row_groups=self.row_groups,
        )


def _fix_inactive_hyperparameters(training: TrainingSet, recipe: Recipe) -> Recipe:
    """Return ``recipe`` with fixed values for the hyperparameters that need no tuning in this fit."""
    if training.shape[1] == 1:  # only intercepts: there is no W to factorise or to penalise
        is_dense = recipe.method_spec.factorisation == "dense" and not recipe.method_spec.penalties
        recipe = replace(recipe, method=recipe.method if is_dense else "feda", penalty=1.0)
    if recipe.plain:
        recipe = replace(recipe, penalty=0.0, sharing=0.5 if recipe.sharing == "auto" else recipe.sharing)
    return recipe


def build_descriptor(training: TrainingSet, recipe: Recipe) -> Descriptor:
    """Return the Z of ``recipe`` for the training domains."""
    task, descriptor = training.task, recipe.descriptor or recipe.method_spec.encoding
    if not isinstance(descriptor, Matrix):
        return Encoding(descriptor, task.factors, tuple(training.domains), task.bases, task.attribute_encoder)
    described_domains = set(descriptor.domains)
    if missing_labels := [label(domain) for domain in training.domains if domain not in described_domains]:
        columns = format_list(map(label, descriptor.domains))
        raise InputError(f"Z has no column for {format_list(missing_labels)}. Its columns are: {columns}.")
    return descriptor


def _restore_solution(
    solution: Solution,
    solver: Solver,
    ranks: tuple[int, ...],
    active_rows: np.ndarray,
    principal_components: PrincipalComponents | None,
) -> Solution:
    """Map ``solution`` from the active rows and principal components to all B rows and the original features."""
    factorisation = solver.factorisation
    tensor = solution.tensor.double()
    factors = [
        factor.double() for factor in solution.factors or factorisation.decompose_tensor(tensor[..., :-1], ranks)
    ]
    if principal_components:
        for basis in principal_components.basis_factors:
            factors = factorisation.expand_factors(factors, "d", basis)
        tensor = principal_components.to_feature_weights(tensor)
    if not active_rows.all():
        row_basis = torch.eye(len(active_rows), dtype=tensor.dtype)[:, active_rows]
        factors = factorisation.expand_factors(factors, "b", row_basis)
        tensor = torch.einsum("fbce,zb->fzce", tensor, row_basis)
    return Solution(tensor, solution.status, factors)
