"""Penalties on a single factor, each with its proximal operator, which yields exact zeros and exact low ranks.

Factors have a leading axis of F folds. The l2,1 and trace norms take W itself, shape (F, B, C, D).
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Penalty:
    """A penalty's value, proximal operator and display names."""

    name: str
    latex: str
    """The formula, with ``#`` as the placeholder for the factor."""
    compute_value: Callable[[Tensor], Tensor]
    apply_prox: Callable[[Tensor, Tensor], Tensor]
    """``apply_prox(v, t)`` returns the x that minimises ``compute_value(x) + sum((x - v) ** 2 / (2 * t))``."""
    tied_axes: tuple[int, ...] = ()
    """The axes along which the step size ``t`` must be constant."""
    is_per_feature: bool = False
    """Whether the penalty selects individual features, which rules out solving in principal components."""


def _compute_feature_norms(W: Tensor) -> Tensor:
    """Return the Euclidean norm of each feature's weights, shape (F, 1, 1, D)."""
    return W.square().sum(dim=(1, 2), keepdim=True).sqrt()


def _apply_l21_prox(W: Tensor, step_size: Tensor) -> Tensor:
    return W * (1 - step_size / _compute_feature_norms(W).clamp(min=1e-30)).clamp(min=0)


def _to_wide_matrix(W: Tensor) -> Tensor:
    """Unfold W to (F, B * C, D), transposed if tall. Decomposing its small Gram matrix is faster than an SVD."""
    matrix = W.flatten(1, 2).double()
    return matrix.mT if matrix.shape[1] > matrix.shape[2] else matrix


def _compute_trace_norm(W: Tensor) -> Tensor:
    eigenvalues = torch.linalg.eigvalsh(_to_wide_matrix(W) @ _to_wide_matrix(W).mT)
    return eigenvalues[eigenvalues > 1e-13 * eigenvalues[:, -1:]].sqrt().sum()


def _apply_trace_prox(W: Tensor, step_size: Tensor) -> Tensor:
    """Soft-threshold the singular values of W by ``step_size``."""
    matrix = _to_wide_matrix(W)
    eigenvalues, eigenvectors = torch.linalg.eigh(matrix @ matrix.mT)
    multipliers = (1 - step_size[:, 0, 0, :1] / eigenvalues.clamp(min=1e-60).sqrt()).clamp(min=0)
    thresholded = (eigenvectors * multipliers[:, None]) @ (eigenvectors.mT @ matrix)
    return (thresholded if thresholded.shape[2] == W.shape[3] else thresholded.mT).reshape(W.shape)


PENALTIES = {
    "frobenius": Penalty(
        "Frobenius", r"\tfrac12\|#\|_F^2", lambda P: P.square().sum() / 2, lambda P, step: P / (1 + step)
    ),
    "l1": Penalty("ℓ1", r"\|#\|_1", lambda Q: Q.abs().sum(), lambda Q, step: Q - Q.clamp(-step, step)),
    "l21": Penalty(
        "ℓ2,1",
        r"\|#\|_{2,1}",
        lambda W: _compute_feature_norms(W).sum(),
        _apply_l21_prox,
        tied_axes=(1, 2),
        is_per_feature=True,
    ),
    "trace": Penalty("trace norm", r"\|#\|_*", _compute_trace_norm, _apply_trace_prox, tied_axes=(1, 2, 3)),
}
