"""Conversion between a list of factors and the flat vector that the optimisers take."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from polydomain.objective.factorisations import Factorisation


class ParameterVector:
    """The layout of a flat vector ``x`` that concatenates the factors of W and the (F, B, C, 1) intercepts."""

    def __init__(self, factorisation: Factorisation, factors: Sequence[Tensor], intercepts: Tensor) -> None:
        self.factorisation = factorisation
        self.shapes = [part.shape for part in (*factors, intercepts)]
        self.initial_point = torch.cat([part.flatten() for part in (*factors, intercepts)])

    def split_vector(self, x: Tensor) -> list[Tensor]:
        """Return views of ``x``: the factors, then the intercepts."""
        parts = x.split_with_sizes([shape.numel() for shape in self.shapes])
        return [part.view(shape) for part, shape in zip(parts, self.shapes, strict=True)]

    def compose_generator(self, x: Tensor) -> Tensor:
        """Return the dense generator, shape (F, B, C, E)."""
        *factors, intercepts = self.split_vector(x)
        return self._compose_parts(factors, intercepts)

    def evaluate_objective(
        self, x: Tensor, objective: Callable[[Tensor], tuple[float, Tensor]]
    ) -> tuple[float, Tensor]:
        """Evaluate ``objective`` on the dense generator; return its value and its gradient with respect to ``x``."""
        *factors, intercepts = self.split_vector(x)
        value, gradient = objective(self._compose_parts(factors, intercepts))
        factor_gradients = self.factorisation.compute_factor_gradients(factors, gradient[..., :-1])
        return value, torch.cat([part.flatten() for part in (*factor_gradients, gradient[..., -1:])])

    def _compose_parts(self, factors: Sequence[Tensor], intercepts: Tensor) -> Tensor:
        return torch.cat([self.factorisation.compose_tensor(factors), intercepts], dim=-1)


def initialise_sparse_factors(P: Tensor, Q: Tensor) -> list[Tensor]:
    """Rotate and rescale SVD factors, keeping the product P Q, to lower ``|P|_F^2 / 2 + |Q|_1``."""
    loadings = Q.flatten(2)
    # Quartimax: the rotation that concentrates each task's weight on few latent models.
    rotation = torch.eye(P.shape[-1], dtype=P.dtype).expand(len(P), -1, -1)
    right_vectors = torch.linalg.svd(loadings, full_matrices=False).Vh
    coordinates = loadings @ right_vectors.mT
    for _ in range(30):
        left, _, right = torch.linalg.svd((rotation @ right_vectors) ** 3 @ right_vectors.mT)
        rotation = left @ right
    P = P @ coordinates @ rotation.mT
    loadings = rotation @ right_vectors
    # Each latent model's scale is free; this one minimises its two penalties.
    scale = (loadings.abs().sum(dim=2) / P.square().sum(dim=1).clamp(min=1e-30)) ** (1 / 3)
    return [P * scale[:, None], (loadings / scale[..., None]).view(Q.shape)]
