"""The variance components of ``learned``: one for each group of Z's rows and block of design columns."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
import torch

from polydomain.descriptors.encodings import SHARED
from polydomain.descriptors.row_groups import find_redundant_rows
from polydomain.domains import find_indices
from polydomain.models.posterior import MAX_WIDTH
from polydomain.preprocessing.features import FeatureEncoder
from polydomain.solvers.row_partition import RowPartition

MAX_COST = 3e9
"""The most floating-point operations that one step of the search may take."""
_CURVE_COST = 1e8
"""The operations per step that curves may add in the groups other than the shared one."""
_CURVE_WIDTHS = (np.inf, 6, 4, 2, 0)
"""The numbers of each curve's smoothest splines that those groups may get, tried in this order."""


class BlockKind(IntEnum):
    """What the design columns of a block encode."""

    LINEAR = 0
    CURVE = 1
    INTERCEPT = 2


Block = tuple[BlockKind, Hashable]
"""A kind and a column name, which is None for the intercept."""


@dataclass(frozen=True)
class ColumnBlocks:
    """The partition of the E design columns into K blocks: one per feature, one per curve, then the intercept."""

    blocks: tuple[Block, ...]
    indices: np.ndarray
    """The block of each column, shape (E,)."""
    spline_orders: np.ndarray
    """Each column's position in its curve, from 1; 0 for the other columns. Shape (E,)."""

    @classmethod
    def from_features(cls, features: FeatureEncoder) -> ColumnBlocks:
        """Return the blocks of the design matrix of ``features``."""
        names = features.numeric_columns
        widths: dict[Block, int] = {(BlockKind.LINEAR, name): 1 for name in names}
        widths |= {(BlockKind.LINEAR, name): len(levels) for name, levels in features.levels.items()}
        widths |= {(BlockKind.CURVE, names[curve.feature_index]): curve.width for curve in features.curves}
        widths[BlockKind.INTERCEPT, None] = 1
        orders = [np.arange(1, width + 1) * (kind is BlockKind.CURVE) for (kind, _), width in widths.items()]
        return cls(tuple(widths), np.repeat(np.arange(len(widths)), list(widths.values())), np.concatenate(orders))

    @property
    def kinds(self) -> np.ndarray:
        """The ``BlockKind`` of each block, shape (K,)."""
        return np.array([kind for kind, _ in self.blocks])


@dataclass(frozen=True)
class VarianceLayout:
    """The G groups of the rows of a (B, M) Z, the K blocks of design columns, and the weights that are fitted."""

    Z: np.ndarray
    partition: RowPartition
    group_names: tuple[str, ...]
    group_indices: np.ndarray
    """The group of each row, shape (B,)."""
    columns: ColumnBlocks
    active_mask: np.ndarray
    """The weights of the generator that are not fixed at zero, shape (B, E)."""

    @classmethod
    def from_groups(cls, Z: np.ndarray, groups: Sequence[str], features: FeatureEncoder) -> VarianceLayout | None:
        """Return the layout for the row ``groups``, or None beyond ``MAX_WIDTH`` or ``MAX_COST``.

        All straight lines are fitted, and whole curves in the shared row. The other rows get as many splines of each
        curve as ``_CURVE_COST`` allows.
        """
        if len(features.mean) >= MAX_WIDTH:
            return None
        partition = RowPartition(torch.tensor(Z))
        columns = ColumnBlocks.from_features(features)
        is_used = ~find_redundant_rows(Z, groups)[:, None]
        is_shared = np.array(groups)[:, None] == SHARED
        masks = [is_used & (is_shared | (columns.spline_orders <= width)) for width in _CURVE_WIDTHS]
        costs = np.array([_estimate_cost(partition, mask) for mask in masks])
        if costs[-1] > MAX_COST:
            return None
        names = tuple(dict.fromkeys(groups))
        mask = masks[np.argmax(costs <= costs[-1] + _CURVE_COST)]
        return cls(Z, partition, names, find_indices(names, groups), columns, mask)

    @cached_property
    def group_norms(self) -> np.ndarray:
        """The mean squared length of each group's part of z, or 1 where that is zero; shape (G,)."""
        norms = np.bincount(self.group_indices, np.square(self.Z).mean(axis=1))
        return np.where(norms > 0, norms, 1)

    @cached_property
    def active_components(self) -> np.ndarray:
        """The mask (G, K) of the components with a fitted weight."""
        return self.sum_by_component(self.active_mask) > 0

    def sum_by_component(self, values: np.ndarray) -> np.ndarray:
        """Sum the (B, E) ``values`` to shape (G, K)."""
        row_membership = np.eye(len(self.group_names))[:, self.group_indices]
        return row_membership @ values @ np.eye(len(self.columns.blocks))[self.columns.indices]

    def expand_components(self, values: np.ndarray) -> np.ndarray:
        """Repeat the (G, K) ``values`` to shape (B, E)."""
        return values[self.group_indices][:, self.columns.indices]


def _estimate_cost(partition: RowPartition, mask: np.ndarray) -> float:
    """Return the operations that factorise a ``Hessian`` with the active weights ``mask``, and invert its diagonal."""
    E, L = mask.shape[1], partition.level_count
    S, M = partition.dense_values.shape
    shared_mask = mask[partition.shared_rows.numpy()]
    specific_width = float(mask[partition.specific_rows.numpy()].any(axis=0).sum())
    level_width = float(shared_mask[:L].any(axis=0).sum())
    dense_size = float(shared_mask[L:].sum())
    specific_cost = len(partition.specific_rows) * specific_width * (specific_width + 2 * E) ** 2
    level_cost = L * level_width * (level_width + 2 * dense_size) ** 2
    # Copying a matrix entry takes about as long as 100 operations in a matrix product.
    copy_cost = E**2 * (4 * M * S**2 + 100 * (M + S**2 + L * S))
    return specific_cost + level_cost + dense_size**3 + copy_cost
