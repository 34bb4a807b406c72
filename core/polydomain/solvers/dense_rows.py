"""The map between the domains' (E, E) matrices and one matrix over the active weights of Z's dense rows.

Rows with the same active columns form a group, so that no array is padded to all S * E weights.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class _Block:
    """The part of the packed matrix for a pair of groups, which have a and b rows, and i and j active columns."""

    products: Tensor
    """The elementwise products of their rows of Z, shape (a * b, M)."""
    entries: Tensor | slice
    """The indices of their i * j entries in a flattened (E, E) matrix."""
    spans: tuple[slice, slice]
    shape: tuple[int, int, int, int]
    """(a, i, b, j)."""

    def get_view(self, packed: Tensor) -> Tensor:
        """Return this block of ``packed``, shape (a, b, i, j)."""
        return packed[self.spans].view(self.shape).transpose(1, 2)


class DenseRows:
    """The rows ``Z`` (S, M), of whose weights those in ``active_mask`` (S, E) are packed into n coordinates."""

    def __init__(self, Z: Tensor, active_mask: np.ndarray) -> None:
        self._Z = Z
        self._width = E = active_mask.shape[1]
        rows_by_mask: dict[bytes, list[int]] = {}
        for row, mask in enumerate(active_mask):
            rows_by_mask.setdefault(mask.tobytes(), []).append(row)
        groups = []
        indices = np.zeros(0, int)
        for rows in rows_by_mask.values():
            columns = np.flatnonzero(active_mask[rows[0]])
            groups.append((Z[rows], columns, slice(len(indices), len(indices) + len(rows) * len(columns))))
            indices = np.append(indices, np.array(rows)[:, None] * E + columns)
        self._size = len(indices)
        self.indices = slice(None) if active_mask.all() else torch.from_numpy(indices)
        """The index of each coordinate among the S * E weights."""
        self._blocks = []
        for (values, columns, span), (other_values, other_columns, other_span) in product(groups, repeat=2):
            entries = (columns[:, None] * E + other_columns).ravel()
            self._blocks.append(
                _Block(
                    products=(values[:, None] * other_values).flatten(0, 1),
                    entries=slice(None) if len(entries) == E * E else torch.from_numpy(entries),
                    spans=(span, other_span),
                    shape=(len(values), len(columns), len(other_values), len(other_columns)),
                )
            )

    def pack_matrices(self, G: Tensor) -> Tensor:
        """Return ``sum_m kron(z_m z_m', G_m)`` for ``G`` of shape (M, E, E), with shape (n, n)."""
        packed = G.new_empty(self._size, self._size)
        for block in self._blocks:
            view = block.get_view(packed)
            view.copy_((block.products @ G.flatten(1)[:, block.entries]).view(view.shape))
        return packed

    def project_matrix(self, packed: Tensor) -> Tensor:
        """Return ``kron(z_m, I)' packed kron(z_m, I)`` for each domain m, shape (M, E, E)."""
        M, E = self._Z.shape[1], self._width
        distinct_count = 1 if (self._Z[:, :1] == self._Z).all() else M  # one matrix serves equal columns
        matrices = packed.new_zeros(distinct_count, E * E)
        for block in self._blocks:
            values = block.get_view(packed).flatten(2).flatten(0, 1)
            matrices[:, block.entries] += block.products.T[:distinct_count] @ values
        return matrices.unflatten(1, (E, E)).expand(M, E, E)
