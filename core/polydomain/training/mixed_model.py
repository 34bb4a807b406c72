"""Fitting ``learned`` as a mixed model: its scales are variance components, chosen by marginal likelihood."""

import math
from dataclasses import replace

import numpy as np
import torch

from polydomain.descriptors.encodings import Descriptor
from polydomain.descriptors.row_groups import assign_row_groups
from polydomain.methods import Recipe
from polydomain.models.hyperparameters import Hyperparameters
from polydomain.models.posterior import Posterior
from polydomain.models.tensor import TensorModel
from polydomain.objective.factorisations import FACTORISATIONS
from polydomain.solvers.ridge import generate_weights
from polydomain.training.curve_selection import MAX_CANDIDATES
from polydomain.training.held_out_scores import compute_residual_quantiles
from polydomain.training.tensor import build_descriptor
from polydomain.training.training_set import TrainingSet
from polydomain.training.variance_search import learn_variances
from polydomain.tuning.evidence import EvidenceFit, EvidenceSearch
from polydomain.tuning.variance_layout import VarianceLayout
from polydomain.utils.convergence import warn_unless_converged


def fit_mixed_model(training: TrainingSet, recipe: Recipe) -> TensorModel | None:
    """Fit ``recipe`` by marginal likelihood, or return None if that does not apply to it or costs too much."""
    is_applicable = recipe.method_spec.learns_scales and not recipe.plain and not recipe.hidden
    if not is_applicable or not _has_tractable_evidence(training):
        return None
    descriptor = build_descriptor(training, recipe)
    groups = assign_row_groups(descriptor, training.task.factors)
    layout = VarianceLayout.from_groups(descriptor(training.domains), groups, training.features)
    if layout is None:
        return None
    search, fit = learn_variances(training, layout)
    log_variances = fit.log_variances.copy()
    if recipe.penalty != "auto" and training.shape[1] > 1:
        log_variances[:, :-1] += math.log(_summarise_variances(training, fit).penalty / max(recipe.penalty, 1e-100))
    fit = search.refine_mode(log_variances)
    warn_unless_converged(fit.status, recipe.method_spec.name)
    return _build_model(training, recipe, descriptor, groups, search, fit)


def _has_tractable_evidence(training: TrainingSet) -> bool:
    # Classes of pixels or words are nearly separable, and there Laplace's approximation shrinks too much.
    task = training.task
    is_wide_classification = task.classify and len(training.features.numeric_columns) > MAX_CANDIDATES
    return training.loss.is_smooth and task.components is None and len(task.y) > 1 and not is_wide_classification


def _summarise_variances(training: TrainingSet, fit: EvidenceFit) -> Hyperparameters:
    """Return the penalty and scales of a ridge model with the same total variance in each group as ``fit``."""
    layout = fit.layout
    variances = np.exp(fit.log_variances) * layout.active_components
    slope_variances, intercept_variances = variances[:, :-1].sum(axis=1), variances[:, -1]
    total = slope_variances.sum()
    shares = slope_variances / total if total else layout.active_components[:, -1] / layout.active_components.sum()
    intercept_variances = intercept_variances * training.row_precision * fit.row_count
    scales, intercept_scales = (
        dict(zip(layout.group_names, np.sqrt(values / layout.group_norms).tolist(), strict=True))
        for values in (shares, intercept_variances)
    )
    penalty = float((training.shape[1] - 1) / total / fit.row_count) if total else 1.0
    return Hyperparameters(penalty, scales=scales, intercept_scales=intercept_scales)


def _build_model(
    training: TrainingSet,
    recipe: Recipe,
    descriptor: Descriptor,
    groups: tuple[str, ...],
    search: EvidenceSearch,
    fit: EvidenceFit,
) -> TensorModel:
    hyperparameters = _summarise_variances(training, fit)
    model = TensorModel(
        features=training.features,
        target=training.target,
        factors=training.task.factors,
        domains=tuple(training.domains),
        descriptor=descriptor,
        row_scales=np.ones(0),
        method=recipe.method_spec,
        settings=hyperparameters if recipe.penalty == "auto" else replace(hyperparameters, penalty=recipe.penalty),
        full_ranks=(),
        tensor=np.zeros(0),
        components={},
        row_groups=groups,
    )
    model = replace_generator(model, fit.tensor[0].double().numpy())
    return replace(model, posterior=_build_posterior(training, model, search, fit))


def replace_generator(model: TensorModel, tensor: np.ndarray) -> TensorModel:
    """Return ``model`` with ``tensor``, the (B, C, E) generator of the unscaled Z."""
    scales = np.array([model.settings.scales.get(group, 0.0) for group in model.row_groups])
    tensor = tensor / np.where(scales > 0, scales, np.inf)[:, None, None]
    factorisation = FACTORISATIONS[model.method.factorisation]
    factors = factorisation.decompose_tensor(torch.from_numpy(tensor[None, ..., :-1]), ())
    components = {
        name: factor[0].numpy() for name, factor in zip(factorisation.factor_subscripts, factors, strict=True)
    }
    return replace(model, row_scales=scales, tensor=tensor, components=components)


def _build_posterior(training: TrainingSet, model: TensorModel, search: EvidenceSearch, fit: EvidenceFit) -> Posterior:
    layout, C = fit.layout, fit.tensor.shape[2]
    weights = generate_weights(search.solver.Z, fit.tensor)
    linear_term = weights[0].double() @ search.curvature - search.risk(weights)[1][0]
    variances = np.zeros((len(layout.group_names), training.shape[1]))
    variances[layout.group_indices] = layout.active_mask / (fit.hessian.ridge.numpy() * fit.row_count)
    posterior = Posterior(
        curvature=search.curvature.numpy() * fit.row_count,
        linear_term=linear_term.numpy() * fit.row_count,
        variances=variances,
        group_degrees=fit.degrees_of_freedom[:, -1] / C,
        dispersion=np.full(C, fit.dispersion),
        residual_quantiles=np.zeros((0, C)),
        design_effect=training.shape[0] / fit.row_count,
        mean_weight=1.0 if training.task.loss_weights is None else float(training.task.loss_weights.mean()),
    )
    if training.task.classify:
        return posterior
    quantiles = compute_residual_quantiles(training, replace(model, posterior=posterior))
    return replace(posterior, residual_quantiles=quantiles, dispersion=np.square(quantiles).mean(axis=0))
