"""Linear solves with the Hessian ``sum_m kron(z_m z_m', G_m) + diag(ridge)`` of a ridge-penalised risk.

G_m is the (E, E) curvature of domain m. Two Schur complements avoid forming the (B * E, B * E) matrix:

1. A domain-specific row of Z, nonzero in one domain only, is eliminated within that domain. For FEDA with any number
   of domains, a system of size E remains.
2. Level rows, whose supports are disjoint like those of one factor's levels, are eliminated next. For 500 stores x
   7 weekdays, only the weekdays and the constant remain as dense rows.

The inverse Hessian is also the covariance of the Gaussian posterior, of which the same factors give the needed blocks.
"""

from functools import cached_property

import torch
from torch import Tensor

from polydomain.solvers.row_partition import RowPartition

INACTIVE_RIDGE = 1e30
"""A ridge that fixes its weight at zero. A column that has it in all rows of an elimination costs nothing there."""


class Hessian:
    """The factorised Hessian for a ``curvature`` of shape (M, E, E) and a ``ridge`` of shape (B, E).

    Raises ``torch.linalg.LinAlgError`` if no damping makes it positive definite.
    """

    def __init__(self, curvature: Tensor, partition: RowPartition, ridge: Tensor) -> None:
        dtype = curvature.dtype
        G = curvature.double()
        self.ridge = ridge = ridge.double()
        self.partition = partition
        self.log_determinant = 0.0
        if len(partition.specific_rows):
            values = partition.specific_values[:, None, None]
            self.columns = columns = _find_active_columns(ridge[partition.specific_rows])
            specific_ridge = ridge[partition.specific_rows][:, columns]
            specific_curvature = self._select_specific_domains(G)
            coupling = specific_curvature[:, columns] * values
            systems = coupling[..., columns] * values
            specific_inverse, self.log_determinant = _invert_regularised(systems, specific_ridge)
            elimination_matrix = specific_inverse @ coupling
            # These rows of G - coupling' @ elimination_matrix have a form without cancellation.
            schur_complement = active_rows = elimination_matrix * (specific_ridge[:, :, None] / values)
            if not isinstance(columns, slice):
                schur_complement = specific_curvature.baddbmm(coupling.mT, elimination_matrix, alpha=-1)
                schur_complement[:, columns] = active_rows
                schur_complement[..., columns] = active_rows.mT
            G = self._replace_specific_domains(G, schur_complement)
            self.specific_inverse = specific_inverse.to(dtype)
            self.elimination_matrix = elimination_matrix.to(dtype)
        self.shared_system = _SharedSystem(G, partition, ridge[partition.shared_rows], dtype)
        self.log_determinant += self.shared_system.log_determinant
        """``log det(I + H / ridge)``, where H is the Hessian without the ridge."""

    def apply_inverse(self, gradient: Tensor) -> Tensor:
        """Multiply ``gradient``, shape (F, B, C, E), by the inverse Hessian."""
        partition = self.partition
        F, B, C, E = gradient.shape
        row_gradient = gradient.transpose(0, 1).reshape(B, F * C, E)
        step = torch.empty(row_gradient.shape, dtype=row_gradient.dtype)
        reduced_gradient = row_gradient.index_select(0, partition.shared_rows)
        if len(partition.specific_rows):
            specific_gradient = row_gradient.index_select(0, partition.specific_rows)[..., self.columns]
            correction = partition.shared_values @ (specific_gradient @ self.elimination_matrix).flatten(1)
            reduced_gradient -= correction.view(reduced_gradient.shape)
        shared_step = self.shared_system.apply_inverse(reduced_gradient)
        step.index_copy_(0, partition.shared_rows, shared_step)
        if len(partition.specific_rows):
            back_substituted = (partition.shared_values.T @ shared_step.flatten(1)).unflatten(1, (F * C, E))
            specific_step = specific_gradient @ self.specific_inverse
            specific_step.baddbmm_(back_substituted, self.elimination_matrix.mT, alpha=-1)
            step.index_copy_(0, partition.specific_rows, _expand_columns(specific_step, self.columns, E))
        return step.view(B, F, C, E).transpose(0, 1).contiguous()

    def compute_inverse_diagonal(self) -> Tensor:
        """Return the diagonal of the inverse of a float64 Hessian, shape (B, E)."""
        partition = self.partition
        diagonal = torch.empty(self.ridge.shape, dtype=torch.float64)
        diagonal[partition.shared_rows] = self.shared_system.compute_inverse_diagonal()
        if len(partition.specific_rows):
            covariances = self._select_specific_domains(self.shared_system.compute_domain_covariances())
            variances = (self.elimination_matrix @ covariances).mul_(self.elimination_matrix).sum(dim=-1)
            variances += self.specific_inverse.diagonal(dim1=-2, dim2=-1)
            diagonal[partition.specific_rows] = _expand_columns(variances, self.columns, self.ridge.shape[1])
        return diagonal

    def compute_domain_covariances(self) -> Tensor:
        """Return ``kron(z_m, I)' H^-1 kron(z_m, I)`` for each domain m of a float64 Hessian H, shape (M, E, E)."""
        partition, E = self.partition, self.ridge.shape[1]
        covariances = self.shared_system.compute_domain_covariances()
        if len(partition.specific_rows):
            values = partition.specific_values[:, None, None]
            # The domain's weights are the shared part times this matrix, plus an independent specific part.
            transfer = torch.eye(E) - values * _expand_columns(self.elimination_matrix.mT, self.columns, E)
            specific_part = _expand_columns(_expand_columns(self.specific_inverse, self.columns, E).mT, self.columns, E)
            shared_part = transfer.mT @ self._select_specific_domains(covariances) @ transfer
            return self._replace_specific_domains(covariances, shared_part.addcmul_(values.square(), specific_part))
        return covariances

    def _select_specific_domains(self, matrices: Tensor) -> Tensor:
        """Return those of the M ``matrices`` whose domain has a specific row, without a copy if all have."""
        domains = self.partition.specific_domains
        return matrices if len(domains) == len(matrices) else matrices.index_select(0, domains)

    def _replace_specific_domains(self, matrices: Tensor, replacements: Tensor) -> Tensor:
        domains = self.partition.specific_domains
        return replacements if len(domains) == len(matrices) else matrices.index_copy(0, domains, replacements)


class _SharedSystem:
    """The system over the L level rows and S dense rows that remains after eliminating the domain-specific rows."""

    def __init__(self, G: Tensor, partition: RowPartition, ridge: Tensor, dtype: torch.dtype) -> None:
        self.sizes = L, S, E = partition.level_count, len(partition.dense_values), G.shape[-1]
        self.dense_rows = partition.get_dense_rows((ridge[L:] < INACTIVE_RIDGE).numpy())
        self.dense_columns = dense_columns = self.dense_rows.indices
        system = self.dense_rows.pack_matrices(G)
        level_log_determinant = 0.0
        if L:
            self.level_products = partition.compute_level_products()
            self.level_columns = columns = _find_active_columns(ridge[:L])
            sums = (self.level_products @ G[:, columns].flatten(1)).view(L, 1 + S, -1, E)
            level_inverse, level_log_determinant = _invert_regularised(sums[:, 0, :, columns], ridge[:L, columns])
            coupling = sums[:, 1:].transpose(1, 2).flatten(2)[..., dense_columns]
            elimination_matrix = (level_inverse @ coupling).flatten(0, 1)
            system -= coupling.flatten(0, 1).T @ elimination_matrix
            self.level_inverse = level_inverse.to(dtype)
            self.elimination_matrix = elimination_matrix.to(dtype)
        dense_factor, dense_log_determinant = _factorise_regularised(system, ridge[L:].flatten()[dense_columns])
        self.dense_factor = dense_factor.to(dtype)
        self.log_determinant = level_log_determinant + dense_log_determinant

    @cached_property
    def dense_inverse(self) -> Tensor:
        """The inverse over the dense rows. It costs more than the few solves of a fit, so only covariances use it."""
        return torch.cholesky_inverse(self.dense_factor)

    def apply_inverse(self, gradient: Tensor) -> Tensor:
        """Multiply ``gradient``, shape (L + S, F * C, E), by the inverse of the system."""
        L, S, E = self.sizes
        dense_gradient = gradient[L:].transpose(0, 1).flatten(1)[:, self.dense_columns]
        if L:
            level_gradient = gradient[:L, :, self.level_columns]
            dense_gradient = dense_gradient - level_gradient.transpose(0, 1).flatten(1) @ self.elimination_matrix
        dense_step = torch.cholesky_solve(dense_gradient.T, self.dense_factor).T.contiguous()
        step = _expand_columns(dense_step, self.dense_columns, S * E).view(len(dense_step), S, E).transpose(0, 1)
        if not L:
            return step
        correction = (dense_step @ self.elimination_matrix.T).unflatten(1, (L, -1)).transpose(0, 1)
        level_step = level_gradient @ self.level_inverse - correction
        return torch.cat([_expand_columns(level_step, self.level_columns, E), step])

    def compute_inverse_diagonal(self) -> Tensor:
        """Return the diagonal of the inverse of the system, shape (L + S, E)."""
        L, S, E = self.sizes
        diagonal = _expand_columns(self.dense_inverse.diagonal(), self.dense_columns, S * E).reshape(S, E)
        if not L:
            return diagonal
        level_diagonal = self._level_covariances[0].diagonal(dim1=-2, dim2=-1)
        return torch.cat([_expand_columns(level_diagonal, self.level_columns, E), diagonal])

    def compute_domain_covariances(self) -> Tensor:
        """Return the covariance of the part of each domain's weights that these rows generate, shape (M, E, E)."""
        L, S, E = self.sizes
        covariances = self.dense_rows.project_matrix(self.dense_inverse)
        if not L:
            return covariances
        level_block, cross_block = self._level_covariances
        blocks = [
            _expand_columns(level_block / 2, self.level_columns, E),
            _expand_columns(cross_block, self.dense_columns, S * E),
        ]
        table = torch.cat(blocks, dim=-1).unflatten(-1, (1 + S, E)).permute(0, 2, 3, 1).flatten(2).flatten(0, 1)
        half = _expand_columns((self.level_products.T @ table).unflatten(1, (E, -1)), self.level_columns, E)
        return (half + half.mT).add_(covariances)

    @cached_property
    def _level_covariances(self) -> tuple[Tensor, Tensor]:
        """The blocks of the inverse for each level row with itself, and with the dense rows."""
        elimination_matrix = self.elimination_matrix.unflatten(0, self.level_inverse.shape[:2])
        cross_block = -elimination_matrix @ self.dense_inverse
        return self.level_inverse - cross_block @ elimination_matrix.mT, cross_block


def _find_active_columns(ridge: Tensor) -> Tensor | slice:
    """Return the indices of the columns in which some ``ridge`` is below ``INACTIVE_RIDGE``; a slice for all."""
    is_active = (ridge < INACTIVE_RIDGE).any(dim=0)
    return slice(None) if is_active.all() else is_active.nonzero()[:, 0]


def _expand_columns(values: Tensor, columns: Tensor | slice, width: int) -> Tensor:
    """Return a tensor whose last axis has length ``width``, with ``values`` at ``columns`` and zeros elsewhere."""
    if isinstance(columns, slice):
        return values
    return values.new_zeros(*values.shape[:-1], width).index_copy_(-1, columns, values)


def _invert_regularised(systems: Tensor, ridge: Tensor) -> tuple[Tensor, float]:
    """Like ``_factorise_regularised``, but return the inverse instead of the factor."""
    cholesky_factor, log_determinant = _factorise_regularised(systems, ridge)
    return torch.cholesky_inverse(cholesky_factor), log_determinant


def _factorise_regularised(systems: Tensor, ridge: Tensor) -> tuple[Tensor, float]:
    """Return the Cholesky factor of ``systems + diag(ridge)``, and the sum of ``log det(I + systems / ridge)``.

    The diagonal of ``systems`` is overwritten. Rounding can make a nearly singular system indefinite, so damping
    increases until Cholesky succeeds.
    """
    diagonal = systems.diagonal(dim1=-2, dim2=-1)
    original_diagonal = diagonal.clone()
    for damping in (0, 1e-10, 1e-6, 1e-2, 1e2):
        diagonal.copy_(original_diagonal + ridge + damping * original_diagonal.abs())
        cholesky_factor, error_codes = torch.linalg.cholesky_ex(systems)
        if not error_codes.any():
            pivots = cholesky_factor.diagonal(dim1=-2, dim2=-1)
            return cholesky_factor, float((pivots.square() / ridge).log().sum())
    raise torch.linalg.LinAlgError(f"Cholesky factorisation failed: not positive definite with damping={damping:g}.")
