"""Adding rows to a mixed model without its earlier rows, which its posterior summarises."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from polydomain.descriptors.encodings import Descriptor, Encoding
from polydomain.descriptors.row_groups import assign_row_groups
from polydomain.domains import Domain, check_domain_count, find_domains, find_indices, label, split_rows_by_group
from polydomain.errors import InputError, format_list
from polydomain.models.tensor import TensorModel
from polydomain.objective.losses import LOSSES
from polydomain.preprocessing.targets import NumericTargetEncoder
from polydomain.solvers.optimisers import Preconditioner, minimise_lbfgs
from polydomain.solvers.ridge import FINAL_CRITERIA, compute_ridge_objective, generate_weights
from polydomain.training.mixed_model import replace_generator
from polydomain.uncertainty.covariance import factorise_posterior, get_row_variances
from polydomain.utils.convergence import warn_unless_converged
from polydomain.utils.row_weights import compute_rates, read_exposure


def add_model_rows(model: TensorModel, frame: pd.DataFrame, y: np.ndarray) -> TensorModel:
    """Return ``model`` after it has also seen the rows of ``frame``, whose levels are spelled as in training.

    The encoders and the variances stay as they are. Under the squared loss the result equals a fit to all rows with
    those; otherwise the earlier rows enter by their quadratic approximation.
    """
    codes, new_domains = find_domains(frame, model.factors)
    exposure = read_exposure(frame, model.target.exposure)
    y = y if model.target.exposure is None else compute_rates(y, exposure)
    targets = model.target.select_domains(new_domains, codes).encode_targets(y)
    model = add_model_domains(model, new_domains)
    posterior = model.require_posterior()
    row_weights = exposure / posterior.mean_weight / posterior.design_effect
    codes = find_indices(model.domains, new_domains)[codes]
    risk = _CombinedRisk(model, model.features.encode(frame), codes, targets, row_weights)
    Z = model.descriptor(model.domains)
    tensor = _solve_generator(risk, Z, get_row_variances(posterior, model.group_names, model.row_groups))
    weights = generate_weights(torch.tensor(Z), tensor)
    curvature = risk.compute_curvature(weights)
    linear_term = weights[0].numpy() @ curvature - risk(weights)[1][0].numpy()
    target = model.target
    if isinstance(target, NumericTargetEncoder) and target.maximum is not None:
        target = replace(target, maximum=np.maximum(target.maximum, y.max(axis=0)))
    model = replace(model, target=target, posterior=replace(posterior, curvature=curvature, linear_term=linear_term))
    return replace_generator(model, tensor[0].numpy())


def add_model_domains(model: TensorModel, new_domains: Sequence[Domain]) -> TensorModel:
    """Return ``model`` with ``new_domains`` in its Z and its posterior, without data. Its generator is stale."""
    domains = tuple(dict.fromkeys([*model.domains, *new_domains]))
    check_domain_count(len(domains), model.factors)
    descriptor = _extend_descriptor(model.descriptor, domains)
    groups = assign_row_groups(descriptor, model.factors)
    group_names = list(dict.fromkeys(groups))
    posterior = model.require_posterior()
    padding = (0, len(domains) - len(model.domains)), (0, 0), (0, 0)
    posterior = replace(
        posterior,
        curvature=np.pad(posterior.curvature, padding),
        linear_term=np.pad(posterior.linear_term, padding),
        variances=get_row_variances(posterior, model.group_names, group_names),
        group_degrees=np.append(posterior.group_degrees, 0)[find_indices(model.group_names, group_names)],
    )
    return replace(model, domains=domains, descriptor=descriptor, row_groups=groups, posterior=posterior)


def _solve_generator(risk: _CombinedRisk, Z: np.ndarray, variances: np.ndarray) -> Tensor:
    """Return the (1, B, C, E) posterior mode under the (B, E) prior ``variances``."""
    shape = 1, len(Z), *risk.linear_term.shape[1:]
    descriptors = torch.tensor(Z)
    ridge = torch.tensor(np.divide(1, variances, out=np.zeros_like(variances), where=variances > 0))[:, None]

    def evaluate_objective(x: Tensor) -> tuple[float, Tensor]:
        value, gradient = compute_ridge_objective(risk, descriptors, ridge, x.view(shape))
        return value, gradient.flatten()

    def build_preconditioner(x: Tensor) -> Preconditioner:
        curvature = risk.compute_curvature(generate_weights(descriptors, x.view(shape)))
        hessian = factorise_posterior(curvature, Z, variances)
        return lambda gradient: hessian.apply_inverse(gradient.view(shape)).flatten()

    zeros = torch.zeros(shape, dtype=torch.float64).flatten()
    x, status = minimise_lbfgs(
        evaluate_objective, zeros, build_preconditioner, FINAL_CRITERIA.exact_tolerance, FINAL_CRITERIA.max_steps
    )
    warn_unless_converged(status, "The update")
    return x.view(shape)


def _extend_descriptor(descriptor: Descriptor, domains: tuple[Domain, ...]) -> Descriptor:
    if isinstance(descriptor, Encoding):
        return replace(descriptor, domains=domains)
    if missing_labels := [label(domain) for domain in domains if domain not in descriptor.domains]:
        raise InputError(f"The model's Z has no column for {format_list(missing_labels)}. Fit it again with one.")
    return descriptor


class _CombinedRisk:
    """The earlier rows' quadratic plus the new rows' summed loss, as a function of the (1, M, C, E) weights."""

    def __init__(
        self, model: TensorModel, design: np.ndarray, codes: np.ndarray, targets: np.ndarray, row_weights: np.ndarray
    ) -> None:
        posterior = model.require_posterior()
        self.loss = LOSSES[model.target.family]
        self.curvature = torch.tensor(posterior.curvature)
        self.linear_term = torch.tensor(posterior.linear_term)
        self.new_rows = [
            (index, torch.tensor(design[rows]), torch.tensor(targets[rows].T), torch.tensor(row_weights[rows]))
            for index, rows in enumerate(split_rows_by_group(codes, len(model.domains)))
            if len(rows)
        ]

    def __call__(self, weights: Tensor) -> tuple[float, Tensor]:
        gradient = weights[0] @ self.curvature - self.linear_term
        value = float((weights[0] * (gradient - self.linear_term)).sum()) / 2
        for index, X, y, row_weights in self.new_rows:
            losses, score_gradient = self.loss.compute_losses(weights[0, index] @ X.T, y)
            value += float((losses * row_weights).sum())
            gradient[index] += (score_gradient * row_weights) @ X
        return value, gradient[None]

    def compute_curvature(self, weights: Tensor) -> np.ndarray:
        """Return each domain's Hessian, averaged over the outputs; shape (M, E, E)."""
        curvature = self.curvature.clone()
        for index, X, y, row_weights in self.new_rows:
            curvature[index] += (
                X.T * self.loss.compute_curvature(weights[0, index] @ X.T, y).mean(dim=0) * row_weights
            ) @ X
        return curvature.numpy()
