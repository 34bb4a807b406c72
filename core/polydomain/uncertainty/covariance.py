"""Posterior variances of scores and of contrasts, as multiples of the dispersion."""

from collections.abc import Sequence
from numbers import Real

import numpy as np
import torch
from scipy.special import ndtri, stdtrit

from polydomain.domains import Domain, find_indices, split_rows_by_group
from polydomain.errors import InputError
from polydomain.models.posterior import Posterior
from polydomain.models.tensor import TensorModel
from polydomain.solvers.hessian import INACTIVE_RIDGE, Hessian
from polydomain.solvers.row_partition import RowPartition

_CONTRAST_BLOCK_CELLS = 2_000_000


def compute_critical_value(level: float, degrees: np.ndarray | float | None = None) -> np.ndarray:
    """Return the two-sided quantile at ``level`` of Student's t with ``degrees`` (at least 1), or of the normal."""
    if not (isinstance(level, Real) and 0 < level < 1):
        raise InputError(f"level must be a number in (0, 1), such as 0.9, got {level!r}.")
    return ndtri((1 + level) / 2) if degrees is None else stdtrit(np.maximum(degrees, 1), (1 + level) / 2)


def get_row_variances(posterior: Posterior, group_names: Sequence[str], row_groups: Sequence[str]) -> np.ndarray:
    """Return the (B, E) prior variances of rows in ``row_groups``; zero for a group that is not in ``group_names``."""
    return np.pad(posterior.variances, ((0, 1), (0, 0)))[find_indices(group_names, row_groups)]


def factorise_posterior(curvature: np.ndarray, Z: np.ndarray, variances: np.ndarray) -> Hessian:
    """Return the posterior precision for the (M, E, E) ``curvature``, the (B, M) Z and the (B, E) ``variances``."""
    ridge = 1 / variances.clip(min=0.5 / INACTIVE_RIDGE)
    return Hessian(torch.tensor(curvature), RowPartition(torch.tensor(Z)), torch.tensor(ridge))


class ScoreCovariance:
    """The uncertainty of one model's weights."""

    def __init__(self, model: TensorModel) -> None:
        self.model = model
        self.posterior = model.require_posterior()
        self.Z = model.descriptor(model.domains)
        self.variances = get_row_variances(self.posterior, model.group_names, model.row_groups)

    def compute_score_variances(self, design: np.ndarray, codes: np.ndarray, domains: Sequence[Domain]) -> np.ndarray:
        """Return the variance (N,) of each row's score that is due to the rows of Z."""
        indices = find_indices(self.model.domains, domains)
        Z, curvature = self.Z, self.posterior.curvature
        if new_domains := [domain for domain, index in zip(domains, indices, strict=True) if index < 0]:
            # A new domain is a further column of Z without data.
            new_Z, new_indices = np.unique(self.model.descriptor(new_domains), axis=1, return_inverse=True)
            indices[indices < 0] = len(curvature) + new_indices
            Z, curvature = np.hstack([Z, new_Z]), np.pad(curvature, ((0, new_Z.shape[1]), (0, 0), (0, 0)))
        covariances = factorise_posterior(curvature, Z, self.variances).compute_domain_covariances().numpy()
        variances = np.empty(len(design))
        for rows, covariance in zip(split_rows_by_group(indices[codes], len(covariances)), covariances, strict=True):
            variances[rows] = np.vecdot(design[rows] @ covariance, design[rows])
        return variances.clip(min=0)

    def compute_unseen_variances(self, design: np.ndarray, codes: np.ndarray, domains: Sequence[Domain]) -> np.ndarray:
        """Return the variance (N, G) that each group adds to the score of a domain for which it has no row.

        That is the prior variance of an unseen level of a factor, or of a new domain's own part.
        """
        membership = np.array(self.model.group_names)[:, None] == np.array(self.model.row_groups)
        norms = membership @ np.square(self.Z)
        is_unseen = (membership @ np.abs(self.model.descriptor(domains)) == 0) & (norms > 0).all(axis=1)[:, None]
        return np.square(design) @ self.posterior.variances.T * (norms.mean(axis=1) * is_unseen.T)[codes]

    def compute_contrast_variances(self, descriptors: np.ndarray, design: np.ndarray) -> np.ndarray:
        """Return the variance (n,) of each score ``design[i] @ T' descriptors[i]``, given (n, B) and (n, E) arrays."""
        hessian = factorise_posterior(self.posterior.curvature, self.Z, self.variances)
        block_length = 1 + _CONTRAST_BLOCK_CELLS // self.variances.size
        variances = []
        for z, x in zip(*(torch.tensor(array).split(block_length) for array in (descriptors, design)), strict=True):
            contrasts = z[:, :, None, None] * x[:, None, None]
            variances.append((hessian.apply_inverse(contrasts) * contrasts).sum(dim=(1, 2, 3)))
        return torch.cat(variances).numpy().clip(min=0)
