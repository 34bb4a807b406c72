"""The solver for ``plain=True``, as in the paper: random initial factors, a fixed number of Adam steps, no penalty."""

import numpy as np
import torch

from polydomain.methods import Method
from polydomain.objective.factorisations import Ranks
from polydomain.objective.risks import Risk
from polydomain.solvers.factorised import Solution, Solver
from polydomain.solvers.optimisers import minimise_adam
from polydomain.solvers.parameter_vector import ParameterVector
from polydomain.solvers.ridge import VALIDATION_CRITERIA, compute_ridge_objective, generate_weights

ADAM_STEPS = 200
BASE_LEARNING_RATE = 0.3
"""Divided by sqrt(D + 1), which is how the magnitude of the fitted weights scales."""
_INITIAL_SCALE = 0.3
"""Divided by the square root of a factor's largest dimension, so that the initial scores are near zero."""


class UnregularisedSolver(Solver):
    """A solver that ignores the penalty. Every fold starts from the same factors."""

    def __init__(self, risk: Risk, Z: np.ndarray, method: Method, seed: int) -> None:
        super().__init__(risk, Z, method, 0.0, VALIDATION_CRITERIA)
        self.seed = seed

    def minimise_objective(self, penalty: float, ranks: Ranks) -> Solution:
        """Run Adam from random factors. ``penalty`` is unused."""
        generator = torch.Generator().manual_seed(self.seed)
        zeros = torch.zeros_like(self.initial_tensor)
        factors = [
            torch.randn(template.shape, generator=generator)
            .to(template.dtype)
            .mul_(_INITIAL_SCALE / max(template.shape) ** 0.5)
            .expand(len(zeros), *template.shape[1:])
            for template in self.factorisation.decompose_tensor(zeros[:1, ..., :-1], ranks)
        ]
        parameters = ParameterVector(self.factorisation, factors, zeros[..., -1:])
        zero_ridge = zeros.new_zeros(())
        x, status = minimise_adam(
            lambda x: parameters.evaluate_objective(
                x, lambda tensor: compute_ridge_objective(self.risk, self.Z, zero_ridge, tensor)
            ),
            parameters.initial_point,
            BASE_LEARNING_RATE / self.risk.shape[3] ** 0.5,
            ADAM_STEPS,
        )
        # Outside the column space of Z, the factors keep their random initial values. Project those out, or they
        # would affect the predictions for new domains.
        projection = self.descriptor_basis @ self.descriptor_basis.T
        return Solution(
            generate_weights(projection, parameters.compose_generator(x)),
            status,
            self.factorisation.expand_factors(parameters.split_vector(x)[:-1], "b", projection),
        )
