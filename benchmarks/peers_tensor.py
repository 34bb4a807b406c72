"""The CP, Tucker and TT networks in tensorly-torch, trained by Adam."""

from collections.abc import Iterator

import numpy as np
import torch
from tltorch import FactorizedTensor

from peers_linear import ExpandedProblem
from polydomain.models.tensor import TensorModel

LEARNING_RATES = (0.003, 0.01, 0.03)
MAX_STEPS = 1000


def iterate_adam_steps(
    problem: ExpandedProblem, model: TensorModel, learning_rate: float
) -> Iterator[tuple[float, torch.Tensor]]:
    """Yield the objective and the generator before each full-batch step, from a random initialisation.

    The network has the Z, ranks and L2 penalty of ``model``. It generates weights per domain, as polydomain does.
    """
    training = problem.training
    B, C, E = model.tensor.shape
    ranks = model.settings.ranks[::-1]
    torch.manual_seed(0)
    rank = {"cp": ranks[0], "tucker": ranks, "tt": (1, *ranks, 1)}[model.method.factorisation]
    W = FactorizedTensor.new((B, C, E - 1), rank=rank, factorization=model.method.factorisation).normal_(0, 0.003)
    b = torch.zeros(B, C, 1, requires_grad=True)
    Z, ridge = (torch.tensor(array).float() for array in (problem.Z, problem.penalty / np.square(problem.scales)))
    domains = [
        (torch.tensor(training.design[rows]).float(), torch.tensor(training.task.class_codes[rows]))
        for rows in training.codes == np.arange(Z.shape[1])[:, None]
    ]
    optimiser = torch.optim.Adam([*W.parameters(), b], lr=learning_rate, fused=True)
    while True:
        tensor = torch.cat([W.to_tensor(), b], dim=-1)
        weights = torch.tensordot(Z.T, tensor, dims=1)
        losses = [torch.nn.functional.cross_entropy(X @ w.T, y) for (X, y), w in zip(domains, weights, strict=True)]
        value = torch.stack(losses).mean() + (ridge * tensor.square()).sum() / 2
        yield value.item(), tensor.detach()
        optimiser.zero_grad()
        value.backward()
        optimiser.step()
