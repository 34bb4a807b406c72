"""The empirical risk, a weighted mean of the rows' losses, with its derivatives.

With ``balance_domains`` it is Eq. 1, the mean over domains of each domain's mean loss.

A risk is a function of the generated weights, shape (F, M, C, E): F folds, M domains, C outputs, and E = D + 1 for
the D features followed by the intercept. All folds are evaluated in one batched matrix product.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from polydomain.domains import argsort_groups
from polydomain.objective.losses import Loss
from polydomain.preprocessing.features import CACHE_BLOCK_CELLS
from polydomain.utils.locking import locked_cached_property

DesignFunction = Callable[[np.ndarray, type], np.ndarray]
"""Maps ``(row_indices, dtype)`` to those rows of the (N, E) design matrix. Encoding on demand avoids a second copy."""
_BLOCK_LENGTH_EXPONENTS = np.linspace(0, 1, 60)


class Risk(Protocol):
    """The interface through which solvers access the training data."""

    shape: tuple[int, int, int, int]
    dtype: torch.dtype
    is_smooth: bool
    rows_per_pass: int
    """The cost of one evaluation, as an equivalent number of rows."""
    effective_validation_count: float
    """The effective sample size of the validation risk."""

    def __call__(self, weights: Tensor) -> tuple[float, Tensor]:
        """Return the training risk summed over folds, and its gradient."""

    def compute_validation_risk(self, weights: Tensor) -> tuple[float, Tensor]:
        """Return the risk of each fold's weights on its validation rows, summed over folds, and its gradient."""

    def compute_validation_terms(self, weights: Tensor) -> Tensor:
        """Return the terms whose sum is the validation risk, one per fold and domain, flattened."""

    def build_quadratic_term(self, weights: Tensor) -> Callable[[Tensor], tuple[float, Tensor]]:
        """Return ``d -> (d' H d / 2, H d)``, where H is the Hessian of the training risk at ``weights``."""

    def compute_curvature(self, weights: Tensor, diagonal: bool) -> Tensor:
        """Return each domain's Hessian, averaged over folds and outputs: (M, E, E), or (M, E) if ``diagonal``."""


class RowBlocks:
    """A partition of the rows into blocks of equal length, each from one group and padded with the group's last row.

    One batched product then handles groups of any number and size. When most groups have a single row, the
    block length is 1.
    """

    def __init__(self, groups: np.ndarray, group_count: int) -> None:
        row_counts = np.bincount(groups, minlength=group_count)
        candidate_lengths = np.ceil(row_counts.max() / row_counts.max() ** _BLOCK_LENGTH_EXPONENTS[::-1] - 1e-9)
        # Fetching a block's weights costs about as much as reading 12 more rows.
        costs = np.ceil(row_counts / candidate_lengths[:, None]).sum(axis=1) * (candidate_lengths + 12)
        block_length = int(candidate_lengths[costs.argmin()])
        block_counts = -(-row_counts // block_length)  # ceiling division
        block_groups = np.repeat(np.arange(group_count), block_counts)
        index_in_group = np.arange(len(block_groups)) - (block_counts.cumsum() - block_counts)[block_groups]
        # These indices refer to the rows sorted by group.
        group_ends = row_counts.cumsum()
        block_starts = (group_ends - row_counts)[block_groups] + block_length * index_in_group
        indices = block_starts[:, None] + np.arange(block_length)
        last_indices = group_ends[block_groups, None] - 1
        self.group_count = group_count
        self.block_groups = torch.from_numpy(block_groups)
        self._is_one_per_group = bool((block_counts == 1).all())
        self.valid_mask = indices <= last_indices
        """Shape (blocks, block length); False for padding."""
        self.row_indices = argsort_groups(groups)[np.minimum(indices, last_indices, out=indices).ravel()]

    def to_blocks(self, table: np.ndarray) -> np.ndarray:
        """Reshape ``table``, which has one row per entry of ``row_indices``, to (blocks, columns, block length)."""
        return table.T.reshape(-1, *self.valid_mask.shape).swapaxes(0, 1)

    def repeat_by_block(self, per_group: Tensor) -> Tensor:
        """Repeat ``per_group``, shape (groups, ...), to shape (blocks, ...)."""
        return per_group if self._is_one_per_group else per_group.index_select(0, self.block_groups)

    def sum_by_group(self, per_block: Tensor) -> Tensor:
        """Sum ``per_block``, shape (blocks, ...), to shape (groups, ...)."""
        if self._is_one_per_group:
            return per_block
        return per_block.new_zeros(self.group_count, *per_block.shape[1:]).index_add_(0, self.block_groups, per_block)


def _multiply_batched(left: Tensor, right: Tensor) -> Tensor:
    """Return ``left @ right``. numpy is several times faster than torch when each left matrix has one row."""
    if left.shape[-2] > 1:
        return left @ right
    with np.errstate(all="ignore"):  # the line search rejects a non-finite value
        return torch.from_numpy(left.numpy() @ right.numpy())


def compute_domain_multipliers(totals: np.ndarray, balance_domains: bool) -> np.ndarray:
    """Return the multipliers that make each fold's row weights sum to 1, from their (M, F) ``totals`` by domain.

    With ``balance_domains``, all domains that have rows get the same sum (Eq. 1).
    """
    has_rows = totals > 1e-12 * totals.sum(axis=0)  # a total that is a difference of sums has a rounding error
    denominators = totals * has_rows.sum(axis=0) if balance_domains else totals.sum(axis=0)
    return has_rows / np.where(has_rows, denominators, 1)


def compute_effective_sample_size(weights: np.ndarray) -> float:
    """Return Kish's ``sum(w) ** 2 / sum(w ** 2)``."""
    return float(weights.sum() ** 2 / max((weights**2).sum(), 1e-300))


class RowRisk:
    """A ``Risk`` for any loss, evaluated row by row. ``validation_mask`` (N, F) marks each fold's validation rows."""

    effective_validation_count = 0.0

    def __init__(
        self,
        get_design: DesignFunction,
        targets: np.ndarray,
        domain_codes: np.ndarray,
        row_weights: np.ndarray,
        balance_domains: bool,
        validation_mask: np.ndarray,
        loss: Loss,
        dtype: type,
    ) -> None:
        domain_totals = np.bincount(domain_codes, row_weights)
        self.blocks = blocks = RowBlocks(domain_codes, len(domain_totals))

        def to_tensor(values: np.ndarray) -> Tensor:
            return torch.from_numpy(np.ascontiguousarray(values, dtype))

        self.X = torch.from_numpy(blocks.to_blocks(get_design(blocks.row_indices, dtype))).mT
        self.y = to_tensor(blocks.to_blocks(targets.take(blocks.row_indices, axis=0)))[:, None]
        self.shape = (validation_mask.shape[1], len(domain_totals), targets.shape[1], self.X.shape[-1])
        self.dtype = self.X.dtype
        self.rows_per_pass = len(domain_codes)
        self.loss = loss
        self.is_smooth = loss.is_smooth

        block_weights = blocks.to_blocks(row_weights.take(blocks.row_indices)) * blocks.valid_mask[:, None]
        block_validation_mask = blocks.to_blocks(validation_mask.take(blocks.row_indices, axis=0))
        block_domains = blocks.block_groups.numpy()
        train_weights = block_weights * ~block_validation_mask
        train_totals = blocks.sum_by_group(torch.from_numpy(train_weights.sum(axis=-1))).numpy()
        train_weights *= compute_domain_multipliers(train_totals, balance_domains)[block_domains, :, None]
        self.train_weights = to_tensor(train_weights)[:, :, None]
        block_weights *= compute_domain_multipliers(domain_totals[:, None], balance_domains)[block_domains, :, None]
        self.validation_weights = to_tensor(block_weights * block_validation_mask)[:, :, None]

    def _compute_scores(self, weights: Tensor) -> Tensor:
        """Return the scores, shape (blocks, F, C, block length)."""
        per_block = self.blocks.repeat_by_block(weights.transpose(0, 1))
        return _multiply_batched(per_block.flatten(1, 2), self.X.mT).unflatten(1, per_block.shape[1:3])

    def _reduce_rows(self, values: Tensor, score_gradient: Tensor, row_weights: Tensor) -> tuple[float, Tensor]:
        """Return the weighted sum of ``values`` and its (F, M, C, E) gradient. Overwrites the first two arguments."""
        gradient = self.blocks.sum_by_group(_multiply_batched(score_gradient.mul_(row_weights).flatten(1, 2), self.X))
        return float(values.mul_(row_weights).sum()), gradient.unflatten(1, score_gradient.shape[1:3]).transpose(0, 1)

    def __call__(self, weights: Tensor) -> tuple[float, Tensor]:
        losses, score_gradient = self.loss.compute_losses(self._compute_scores(weights), self.y)
        return self._reduce_rows(losses, score_gradient, self.train_weights)

    def compute_validation_risk(self, weights: Tensor) -> tuple[float, Tensor]:
        losses, score_gradient = self.loss.compute_losses(self._compute_scores(weights), self.y)
        return self._reduce_rows(losses, score_gradient, self.validation_weights)

    def compute_validation_terms(self, weights: Tensor) -> Tensor:
        losses, _ = self.loss.compute_losses(self._compute_scores(weights), self.y)
        return self.blocks.sum_by_group(losses.mul_(self.validation_weights).sum(dim=(2, 3))).flatten()

    def build_quadratic_term(self, weights: Tensor) -> Callable[[Tensor], tuple[float, Tensor]]:
        multiply_hessian = self.loss.build_hessian_product(self._compute_scores(weights), self.y)

        def evaluate_term(direction: Tensor) -> tuple[float, Tensor]:
            score_gradient = multiply_hessian(scores := self._compute_scores(direction))
            return self._reduce_rows(scores * score_gradient / 2, score_gradient, self.train_weights)

        return evaluate_term

    def compute_curvature(self, weights: Tensor, diagonal: bool) -> Tensor:
        score_curvature = self.loss.compute_curvature(self._compute_scores(weights), self.y)
        per_row = (score_curvature * self.train_weights).mean(dim=(1, 2))[:, None]
        chunk_size = 1 + CACHE_BLOCK_CELLS // self.X[0].numel()
        chunks = zip(self.X.split(chunk_size), per_row.split(chunk_size), strict=True)
        per_block = [
            _multiply_batched(row_curvature, X.square())[:, 0] if diagonal else (X.mT * row_curvature) @ X
            for X, row_curvature in chunks
        ]
        return self.blocks.sum_by_group(torch.cat(per_block))


def compute_moments(
    get_design: DesignFunction,
    targets: np.ndarray,
    row_weights: np.ndarray,
    groups: np.ndarray,
    group_count: int,
    width: int,
) -> Tensor:
    """Return ``[X y]' diag(row_weights) [X y]`` per group, shape (groups, E + C, E + C), where E is ``width``.

    These are the sufficient statistics of the squared loss. Rows are encoded in chunks to bound memory.
    """
    total = torch.zeros(group_count, *[width + targets.shape[1]] * 2, dtype=torch.float64)
    chunk_size = max(4 * CACHE_BLOCK_CELLS // width, 200 * group_count, 4 * width)
    for start in range(0, len(groups), chunk_size):
        blocks = RowBlocks(groups[start : start + chunk_size], group_count)
        rows = start + blocks.row_indices
        table = blocks.to_blocks(np.concatenate([get_design(rows, float).T, targets.take(rows, axis=0).T]).T)
        table *= blocks.to_blocks(np.sqrt(row_weights.take(rows))) * blocks.valid_mask[:, None]
        total.index_add_(0, blocks.block_groups, torch.from_numpy(table @ table.mT))
    return total


class MomentRisk:
    """A ``Risk`` for the squared loss, evaluated from ``compute_moments`` at a cost independent of N.

    ``total_moments`` (M, E + C, E + C) covers all rows, and ``fold_moments`` (F, M, E + C, E + C) each fold's
    validation rows. E is ``width``.
    """

    dtype = torch.float64
    is_smooth = True
    effective_validation_count = 0.0

    def __init__(self, total_moments: Tensor, fold_moments: Tensor, width: int, balance_domains: bool) -> None:
        self.shape = (len(fold_moments), len(total_moments), total_moments.shape[-1] - width, width)
        self.rows_per_pass = len(total_moments) * width
        # The last design column is all ones, so its second moment is the sum of the row weights.
        totals = total_moments[..., width - 1, width - 1].numpy()
        validation_totals = fold_moments[..., width - 1, width - 1].numpy()
        train_weights = compute_domain_multipliers((totals - validation_totals).T, balance_domains).T
        validation_weights = compute_domain_multipliers(totals[:, None], balance_domains).T
        self.train_moments = (total_moments - fold_moments).mul_(torch.from_numpy(train_weights)[..., None, None])
        self.validation_moments = fold_moments * torch.from_numpy(validation_weights)[..., None, None]

    @staticmethod
    def _evaluate_moments(moments: Tensor, weights: Tensor) -> tuple[float, Tensor]:
        """Return ``(w' X'X w - 2 y'X w + y'y) / 2``, summed over folds, domains and outputs, and its gradient."""
        E = weights.shape[-1]
        cross_moments = moments[..., E:, :E]
        target_squares = moments[..., E:, E:].diagonal(dim1=-2, dim2=-1)
        gradient = _multiply_batched(weights, moments[..., :E, :E]) - cross_moments
        return float((weights * (gradient - cross_moments)).sum() + target_squares.sum()) / 2, gradient

    def __call__(self, weights: Tensor) -> tuple[float, Tensor]:
        return self._evaluate_moments(self.train_moments, weights)

    def compute_validation_risk(self, weights: Tensor) -> tuple[float, Tensor]:
        return self._evaluate_moments(self.validation_moments, weights)

    def compute_validation_terms(self, weights: Tensor) -> Tensor:
        C = weights.shape[2]
        residual_weights = torch.cat([weights, -torch.eye(C).expand(*weights.shape[:2], C, C)], dim=-1)
        products = _multiply_batched(residual_weights, self.validation_moments).mul_(residual_weights)
        return products.sum(dim=(2, 3)).flatten() / 2

    def build_quadratic_term(self, weights: Tensor) -> Callable[[Tensor], tuple[float, Tensor]]:
        E = weights.shape[-1]

        def evaluate_term(direction: Tensor) -> tuple[float, Tensor]:
            gradient = _multiply_batched(direction, self.train_moments[..., :E, :E])
            return float((direction * gradient).sum()) / 2, gradient

        return evaluate_term

    def compute_curvature(self, weights: Tensor, diagonal: bool) -> Tensor:
        return self._gram_matrices.diagonal(dim1=-2, dim2=-1) if diagonal else self._gram_matrices

    @locked_cached_property
    def _gram_matrices(self) -> Tensor:
        E = self.shape[-1]
        return self.train_moments.mean(dim=0)[:, :E, :E].contiguous()
