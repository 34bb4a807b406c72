"""A scipy sparse matrix that multiplies tensors. torch's own sparse products are still in beta."""

import torch
from scipy.sparse import sparray
from torch import Tensor


class SparseMatrix:
    """A wrapper with the part of the ``Tensor`` interface that solvers use on Z: ``@``, ``T`` and ``square``."""

    def __init__(self, matrix: sparray, transpose: SparseMatrix | None = None) -> None:
        self.matrix = matrix
        self.T: SparseMatrix = transpose or SparseMatrix(matrix.T, self)

    def square(self) -> SparseMatrix:
        """Return the elementwise square, as ``Tensor.square`` does."""
        return SparseMatrix(self.matrix.power(2))

    def __matmul__(self, other: Tensor) -> Tensor:
        return torch.from_numpy(self.matrix @ other.numpy())
