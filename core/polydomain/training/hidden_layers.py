"""Hidden layers before the weight generator (section 2.4), trained end to end by Adam.

The linear fit of the same recipe supplies Z and the initial intercepts. For each penalty, one network per fold and
one on all rows train in parallel on the same batches. The validation loss selects the penalty and the checkpoint.
"""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from polydomain.descriptors.linear_algebra import compute_column_basis
from polydomain.descriptors.row_groups import find_redundant_rows, find_transferable_rows
from polydomain.errors import format_list
from polydomain.methods import Recipe
from polydomain.models.hyperparameters import Hyperparameters
from polydomain.models.tensor import TensorModel
from polydomain.objective.factorisations import FACTORISATIONS
from polydomain.objective.penalties import PENALTIES
from polydomain.preprocessing.splits import assign_folds
from polydomain.solvers.optimisers import compute_vjp, minimise_adam
from polydomain.training.training_set import MIN_VALIDATION_ROWS, TrainingSet
from polydomain.tuning.search import get_auto_hyperparameters
from polydomain.utils.memory import require_memory

PENALTY_MULTIPLIERS = (0.2, 1.0, 5.0, 25.0, 125.0)
"""The candidate penalties, as multiples of ``TrainingSet.row_precision``."""
MAX_FOLDS = 3
BATCH_SIZE = 128
EPOCHS = 20
MIN_STEPS = 400
MAX_STEPS = 3000
LEARNING_RATE = 0.02
_MIN_TARGET_SCALE = 1e-4
"""The lower bound on the target's scale within domains, which keeps the intercepts accurate in float32."""
_VALIDATION_COUNT = 16
"""The number of validation passes per training run."""
_COPIES_PER_WEIGHT = 12
"""For the memory estimate: the copies in Adam's state, the gradient and the checkpoint."""


def fit_hidden_layers(training: TrainingSet, recipe: Recipe, linear_model: TensorModel) -> TensorModel:
    """Fit the model with ``recipe.hidden`` layers, starting from the same recipe's ``linear_model``."""
    initial_models = [linear_model]
    # Scales learned by an underfitting linear model can be wrong, so uniform scales are validated as well.
    if linear_model.trials and (
        linear_model.row_groups or linear_model.mixing is not None or "sharing" in get_auto_hyperparameters(recipe)
    ):
        initial_models.append(_reset_row_scales(linear_model, recipe.zero_shot))
    # Row-wise folds cannot measure which scales transfer to a new domain, so zero-shot keeps the uniform ones.
    if linear_model.row_groups and recipe.zero_shot:
        initial_models = initial_models[-1:]
    fitted_models = [_NetworkBatch(training, recipe, model).train_networks() for model in initial_models]
    return min(fitted_models, key=lambda model: model.settings.score)


def _reset_row_scales(model: TensorModel, zero_shot: bool) -> TensorModel:
    """Return ``model`` with uniform row scales and no metric.

    With learned scales, redundant rows get scale 0, and so do domain-specific rows if ``zero_shot``.
    """
    Z = model.descriptor(model.domains)
    hyperparameters = model.settings
    scales = np.ones(len(Z))
    if model.row_groups:
        scales *= ~find_redundant_rows(Z, model.row_groups)
        if zero_shot:
            scales *= find_transferable_rows(Z, model.row_groups)
    group_scales = dict(zip(model.row_groups, scales.tolist(), strict=False))
    sharing = None if hyperparameters.sharing is None else 0.5
    return replace(
        model,
        row_scales=scales,
        mixing=None,
        tensor=np.tensordot(model.scale_descriptors(np.eye(len(Z))).T, model.tensor, axes=1),
        settings=replace(hyperparameters, sharing=sharing, scales=group_scales, intercept_scales=group_scales),
    )


class _NetworkBatch:
    """Networks stacked on two leading axes, (penalty, fold). The last fold trains on all rows."""

    def __init__(self, training: TrainingSet, recipe: Recipe, linear_model: TensorModel) -> None:
        self.training = training
        self.recipe = recipe
        self.linear_model = linear_model
        self.factorisation = FACTORISATIONS[linear_model.method.factorisation]
        B, C, _ = linear_model.tensor.shape
        self.shape = (B, C, int(recipe.hidden[-1]))
        rank = None if isinstance(recipe.rank, str) or not self.factorisation.rank_axes else recipe.rank
        self.ranks = self.factorisation.clip_ranks(self.factorisation.validate_ranks(rank, self.shape), self.shape)
        row_precision = training.row_precision
        self.penalties = (
            [multiplier * row_precision for multiplier in PENALTY_MULTIPLIERS]
            if recipe.penalty == "auto"
            else [float(recipe.penalty)]
        )

        # Adam's step size is absolute, so both inputs are normalised. ``_build_model`` undoes the normalisation.
        self.Z = linear_model.describe_domains(linear_model.domains)
        self.z_scale = math.sqrt(np.square(self.Z).sum(axis=0).mean()) or 1.0
        self.principal_components = training.principal_components if training.task.components else None
        design = self.principal_components.design.T if self.principal_components else training.design
        self.x_scale = (math.sqrt(np.square(design[:, :-1]).mean()) or 1.0) if self.principal_components else 1.0
        X = torch.from_numpy(np.divide(design[:, :-1], self.x_scale, order="C"))
        self.X = X.float()
        self.z = torch.tensor(self.Z.T / self.z_scale).float()
        self.codes = torch.tensor(training.codes)

        self.row_weights = training.compute_risk_weights(training.should_balance_domains(recipe))
        self.initial_intercepts = linear_model.tensor[..., -1]
        self.y_scale = 1.0
        if not recipe.plain:
            self._separate_domain_offsets()
        self.y = torch.tensor(training.targets / self.y_scale)
        folds = assign_folds(training.task, training.seed)
        fold_count = min(MAX_FOLDS, folds.max() + 1) if folds.any() and not recipe.plain else 0
        # Under a time split the last folds are the latest, and so the most like what will be predicted.
        self.validation_mask = torch.tensor(folds == np.append(folds.max() - np.arange(fold_count), -1)[:, None])
        self._check_memory()
        self.initial_parameters = self._initialise_parameters()

    def _separate_domain_offsets(self) -> None:
        """Start the intercepts at each domain's mean linear score, and scale the target by its spread around that.

        Otherwise large offsets between domains would set the scale of the penalty and of Adam's steps.
        """
        training, codes = self.training, self.training.codes
        if training.task.classify or not training.intercept_prior.is_identified(len(training.domains)):
            return
        scores = self.linear_model.compute_scores(training.design, codes, training.domains)
        totals = np.bincount(codes, self.row_weights)
        means = np.column_stack([np.bincount(codes, self.row_weights * column) / totals for column in scores.T])
        root_totals = np.sqrt(totals)[:, None]
        self.initial_intercepts = np.linalg.lstsq(self.Z.T * root_totals, means * root_totals, rcond=1e-6)[0]
        if training.loss.is_quadratic:
            residuals = training.targets - (self.Z.T @ self.initial_intercepts)[codes]
            self.y_scale = max(math.sqrt(self.row_weights @ np.square(residuals).mean(axis=1)), _MIN_TARGET_SCALE)

    def _check_memory(self) -> None:
        widths = [self.X.shape[1], *self.recipe.hidden]
        B, C, H = self.shape
        weight_count = sum(map(math.prod, pairwise(widths))) + B * C * H + max(self.ranks, default=0) * (B + C + H)
        float_count = (
            len(self.penalties)
            * len(self.validation_mask)
            * (_COPIES_PER_WEIGHT * weight_count + 4 * BATCH_SIZE * (C * H + sum(widths[1:])))
        )
        require_memory(
            4 * float_count, f"Training hidden layers of {format_list(widths[1:])} units", "Make them narrower."
        )

    def _initialise_parameters(self) -> list[Tensor]:
        """Return the initial layers, factors and intercepts, which are identical across networks."""
        generator = torch.Generator().manual_seed(self.training.seed)
        layers = [
            torch.randn(units, inputs + 1, generator=generator) / math.sqrt(inputs + 1)
            for inputs, units in pairwise([self.X.shape[1], *self.recipe.hidden])
        ]
        factors = self.factorisation.initialise_factors(self.shape, self.ranks, generator)
        intercepts = torch.tensor(self.initial_intercepts[..., None] * self.z_scale / self.y_scale).float()
        batch_shape = (len(self.penalties), len(self.validation_mask))
        return [part.expand(*batch_shape, *part.shape) for part in (*layers, *factors, intercepts)]

    def _split_parameters(self, x: Tensor) -> tuple[list[Tensor], list[Tensor], Tensor]:
        """Return views of the flat vector ``x``: the layers, the factors and the intercepts."""
        sizes = [part.numel() for part in self.initial_parameters]
        depth = len(self.recipe.hidden)
        parts = [
            part.view(template.shape) for part, template in zip(x.split(sizes), self.initial_parameters, strict=True)
        ]
        return parts[:depth], parts[depth:-1], parts[-1]

    def _compute_losses(self, layers: list[Tensor], tensor: Tensor, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the (..., C, N) scores of ``rows``, their (..., N) losses, and the (..., C, N) score gradient."""
        activations = self.X[rows].T
        for layer in layers:
            activations = (layer[..., :-1] @ activations + layer[..., -1:]).relu()
        weights = torch.einsum("...bce,nb->...cen", tensor, self.z[self.codes[rows]])
        scores = (weights[..., :-1, :] * activations[..., None, :, :]).sum(dim=-2) + weights[..., -1, :]
        values, score_gradient = self.training.loss.compute_losses(scores.detach().double(), self.y[rows].T)
        return scores, values.sum(dim=-2), score_gradient.float()

    def _compose_generator(self, factors: list[Tensor], intercepts: Tensor) -> Tensor:
        return torch.cat([self.factorisation.compose_tensor(factors), intercepts], dim=-1)

    def _compute_penalty(self, layers: list[Tensor], factors: list[Tensor], tensor: Tensor) -> Tensor:
        factor_penalties = list(zip(self.linear_model.method.penalties, factors, strict=False))
        ridge_weights = [layer[..., :-1] for layer in layers]
        if not factor_penalties:
            ridge_weights.append(tensor[..., :-1])
        total = torch.cat([part.flatten(1) for part in ridge_weights], dim=1).square().sum(dim=1) / 2
        for name, factor in factor_penalties:
            values = [PENALTIES[name].compute_value(factor_slice) for factor_slice in factor]  # one per penalty
            total = total + torch.stack(values).float()
        return total @ torch.tensor(self.penalties)

    def _compute_validation_risks(self, x: Tensor, rows: Tensor) -> list[float]:
        """Return the risk on the validation ``rows`` for each penalty."""
        layers, factors, intercepts = self._split_parameters(x)
        tensor = self._compose_generator(factors, intercepts)
        weights = torch.from_numpy(self.row_weights)
        total = torch.zeros(len(self.penalties), dtype=weights.dtype)
        for fold, fold_mask in enumerate(self.validation_mask[:-1]):
            for batch_rows in rows[fold_mask[rows]].split(4 * BATCH_SIZE):
                _, losses, _ = self._compute_losses([layer[:, fold] for layer in layers], tensor[:, fold], batch_rows)
                total += losses @ weights[batch_rows]
        return (self.y_scale**2 * total / weights[rows].sum()).nan_to_num(math.inf, math.inf).tolist()

    def train_networks(self) -> TensorModel:
        """Run Adam, and return the all-rows network at the penalty and step with the lowest validation risk."""
        N = len(self.X)
        generator = np.random.default_rng(self.training.seed)
        step_count = int(np.clip(EPOCHS * N // BATCH_SIZE, MIN_STEPS, MAX_STEPS))
        batches = enumerate(torch.tensor(generator.choice(N, (step_count, BATCH_SIZE), p=self.row_weights)))
        validation_rows = torch.tensor(
            generator.permutation(np.flatnonzero(self.validation_mask.any(dim=0)))[:MIN_VALIDATION_ROWS]
        )
        train_weights = (~self.validation_mask).float()
        train_weights /= BATCH_SIZE * train_weights @ torch.tensor(self.row_weights).float()[:, None]
        search_history: list[Hyperparameters] = []
        checkpoint: dict[Hyperparameters, Tensor] = {}

        def validate_networks(x: Tensor, step: int) -> None:
            scores = (
                self._compute_validation_risks(x, validation_rows)
                if len(validation_rows)
                else [math.nan] * len(self.penalties)
            )
            search_history.extend(
                replace(self.linear_model.settings, penalty=penalty, ranks=self.ranks, score=score, steps=step)
                for penalty, score in zip(self.penalties, scores, strict=True)
            )
            if (best := min(search_history, key=lambda candidate: candidate.score)) not in checkpoint:
                checkpoint.clear()
                checkpoint[best] = x.clone()

        current_step = 0

        def evaluate_objective(x: Tensor) -> tuple[float, Tensor]:
            nonlocal current_step
            current_step, rows = next(batches)
            if current_step and not current_step % (step_count // _VALIDATION_COUNT) and len(validation_rows):
                validate_networks(x, current_step)
            with torch.enable_grad():
                layers, factors, intercepts = self._split_parameters(x := x.detach().requires_grad_())
                tensor = self._compose_generator(factors, intercepts)
                scores, values, score_gradient = self._compute_losses(layers, tensor, rows)
                # This surrogate has the gradient of the loss, whose derivative is known in closed form.
                surrogate_loss = (scores * score_gradient * train_weights[:, None, rows]).sum()
                total = surrogate_loss + self._compute_penalty(layers, factors, tensor)
            return (values * train_weights[:, rows]).sum().item(), compute_vjp(x, total, torch.ones(()))

        initial_point = torch.cat([part.flatten() for part in self.initial_parameters])
        final_point = minimise_adam(evaluate_objective, initial_point, LEARNING_RATE, step_count).solution
        validate_networks(final_point, current_step + 1)
        ((hyperparameters, x),) = checkpoint.items()
        return replace(self._build_model(x.double(), hyperparameters), trials=tuple(search_history))

    def _build_model(self, x: Tensor, hyperparameters: Hyperparameters) -> TensorModel:
        """Extract the all-rows network for ``hyperparameters.penalty`` from ``x``, without input normalisation."""
        network_index = (self.penalties.index(hyperparameters.penalty), -1)
        all_layers, all_factors, intercepts = self._split_parameters(x)
        layers = [layer[network_index].clone() for layer in all_layers]
        if self.principal_components:
            layers[0][:, :-1] /= self.x_scale
            layers[0] = self.principal_components.to_feature_weights(layers[0])
        # Outside the column space of Z, the factors keep their random initial values. Project those out, or they
        # would affect the predictions for new domains.
        basis = compute_column_basis(self.Z) * self.Z.any(axis=1, keepdims=True)
        projection = torch.tensor(basis @ basis.T / self.z_scale * self.y_scale)
        factors = self.factorisation.expand_factors(
            [factor[network_index].clone() for factor in all_factors], "b", projection
        )
        return replace(
            self.linear_model,
            layers=tuple(layer.numpy() for layer in layers),
            tensor=self._compose_generator(
                factors, torch.tensordot(projection, intercepts[network_index], dims=1)
            ).numpy(),
            components={
                name: factor.numpy() for name, factor in zip(self.factorisation.factor_subscripts, factors, strict=True)
            },
            settings=hyperparameters,
            full_ranks=self.factorisation.get_full_ranks(self.shape),
        )
