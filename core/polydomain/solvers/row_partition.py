"""The partition of Z's rows by the order in which ``solvers.hessian`` eliminates them."""

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from polydomain.descriptors.linear_algebra import find_domain_specific_rows
from polydomain.objective.risks import Risk, RowRisk
from polydomain.solvers.dense_rows import DenseRows
from polydomain.solvers.sparse_matrix import SparseMatrix
from polydomain.utils.locking import compute_once

_MAX_DENSE_SHARED_ROWS = 24
"""With at most this many shared rows, the second elimination costs more than it saves."""


class RowPartition:
    """Z's rows split into domain-specific rows (at most one per domain) and shared rows.

    ``shared_rows`` lists the ``level_count`` level rows first, then the dense rows.
    """

    def __init__(self, Z: Tensor) -> None:
        values = Z.numpy()
        rows, columns = np.divmod(np.flatnonzero(values != 0), Z.shape[1])
        row_offsets = rows.searchsorted(np.arange(len(Z) + 1))
        self.sparse_matrix = csr_array((values[rows, columns], columns, row_offsets), shape=values.shape)
        self.specific_domains, self.specific_rows = map(torch.from_numpy, find_domain_specific_rows(values))
        self.specific_values = Z[self.specific_rows, self.specific_domains].double()
        shared_rows = np.delete(np.arange(len(Z)), self.specific_rows.numpy())
        if len(shared_rows) > _MAX_DENSE_SHARED_ROWS:
            disjoint_mask = _find_disjoint_rows(self.sparse_matrix[shared_rows])
        else:
            disjoint_mask = np.zeros(len(shared_rows), bool)
        self.level_count = int(disjoint_mask.sum())
        self.shared_rows = torch.from_numpy(shared_rows[np.argsort(~disjoint_mask, kind="stable")])
        self.dense_values = Z[self.shared_rows[self.level_count :]].double()
        self.shared_values: Tensor | SparseMatrix = (
            SparseMatrix(self.sparse_matrix[self.shared_rows.numpy()][:, self.specific_domains.numpy()])
            if self.level_count
            else Z[self.shared_rows][:, self.specific_domains]
        )
        """``Z[shared_rows][:, specific_domains]``."""
        self._dense_rows: dict[bytes, DenseRows] = {}

    def get_dense_rows(self, active_mask: np.ndarray) -> DenseRows:
        """Return the packing of the dense rows' weights in ``active_mask`` (S, E), which a search reuses."""
        return compute_once(self._dense_rows, active_mask.tobytes(), lambda: DenseRows(self.dense_values, active_mask))

    def compute_level_products(self) -> SparseMatrix:
        """Multiply each of the L level rows elementwise by itself and by the S dense rows; shape (L * (1 + S), M)."""
        levels = self.sparse_matrix[self.shared_rows[: self.level_count].numpy()].tocoo()
        width = 1 + len(self.dense_values)
        products = np.vstack([levels.data, self.dense_values.numpy()[:, levels.col]]) * levels.data
        product_indices, entry_indices = products.nonzero()
        coordinates = levels.row[entry_indices] * width + product_indices, levels.col[entry_indices]
        return SparseMatrix(
            csr_array(
                (products[product_indices, entry_indices], coordinates),
                shape=(self.level_count * width, levels.shape[1]),
            )
        )

    def should_use_exact_hessian(self, risk: Risk) -> bool:
        """Return whether building and applying the exact Hessian costs less than 40 evaluations of ``risk``."""
        F, M, C, E = risk.shape
        dense_size = len(self.dense_values) * E
        block_count = len(self.specific_rows) + self.level_count
        build_cost = (
            2 * risk.rows_per_pass * E**2
            + 8 * block_count * E**3
            + 2 * (M + self.level_count * E) * dense_size**2
            + dense_size**3
        )
        solve_cost = 10 * 4 * F * C * (dense_size**2 + 2 * block_count * E**2 + self.level_count * E * dense_size)
        # The hinge's curvature is smoothed and a softmax's is averaged over outputs. Both need several builds per fit.
        has_softmax = C > 1 and isinstance(risk, RowRisk) and risk.loss.uses_softmax
        build_count = 3 if has_softmax or not risk.is_smooth else 1
        return build_count * (build_cost + solve_cost) < 40 * (4 * risk.rows_per_pass * F * C * E + 1e7)


def _find_disjoint_rows(rows: csr_array) -> np.ndarray:
    """Return a mask of ``rows`` with pairwise disjoint supports, selected greedily from the sparsest."""
    selected_mask = np.zeros(rows.shape[0], bool)
    covered_domains = np.zeros(rows.shape[1], bool)
    for row in np.argsort(np.diff(rows.indptr), kind="stable"):
        domains = rows.indices[rows.indptr[row] : rows.indptr[row + 1]]
        if not covered_domains[domains].any():
            selected_mask[row] = covered_domains[domains] = True
    return selected_mask
