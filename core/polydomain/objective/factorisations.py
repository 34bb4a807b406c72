"""Factorisations of the (B, C, D) weight tensor W (Eqs. 6, 10, 15 and 19).

A factorised tensor is a list of factors with the shapes of Table 2, after any leading batch axes such as the F folds.
In einsum subscripts, ``b`` indexes the rows of Z, ``c`` the outputs, ``d`` the features, and other letters the ranks.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral

import torch
from torch import Tensor

from polydomain.errors import InputError

Ranks = tuple[int, ...]
Shape = tuple[int, int, int]
RANK_LABELS = {"K": "rank", "K_D": "feature rank", "K_C": "output rank", "K_B": "descriptor rank"}
"""The name of each rank in plain text, where its symbol cannot be typeset."""
UNLIMITED_RANK = 10**9
_INITIAL_SCALE = 0.3


@dataclass(frozen=True)
class Factorisation:
    """The structure of one factorisation, with its conversions between factors and the dense W."""

    name: str
    latex: str
    """The formula for the weights that a descriptor z generates."""
    factor_subscripts: dict[str, str]
    """Einsum subscripts by factor name, in the cheapest contraction order."""
    rank_axes: dict[str, str]
    """The axis ("b", "c" or "d") that each rank compresses, by rank name."""
    decompose_tensor: Callable[[Tensor, Ranks], list[Tensor]]
    """Factorise a dense (F, B, C, D) tensor by truncated SVDs. The result is exact at full ranks."""
    clip_ranks: Callable[[Ranks, Shape], Ranks]
    """Return the smallest ranks that represent the same set of (B, C, D) tensors as the given ranks."""

    def compose_tensor(self, factors: Sequence[Tensor]) -> Tensor:
        """Contract ``factors`` into the dense (..., B, C, D) tensor."""
        input_subscripts = ",".join(f"...{subscripts}" for subscripts in self.factor_subscripts.values())
        return torch.einsum(f"{input_subscripts}->...bcd", *factors)

    def compute_factor_gradients(self, factors: Sequence[Tensor], gradient: Tensor) -> list[Tensor]:
        """Map ``gradient``, with respect to the composed tensor, to each of ``factors``.

        The tensor is linear in each factor, so that is the contraction of ``gradient`` with the other factors.
        """
        terms = list(zip(self.factor_subscripts.values(), factors, strict=True))
        gradients = []
        for index, (axes, _) in enumerate(terms):
            operands = [*terms[:index], *terms[index + 1 :], ("bcd", gradient)]
            if "d" not in axes:  # contract the long feature axis first
                operands.reverse()
            input_subscripts = ",".join(f"...{subscripts}" for subscripts, _ in operands)
            gradients.append(torch.einsum(f"{input_subscripts}->...{axes}", *(operand for _, operand in operands)))
        return gradients

    def get_full_ranks(self, shape: Shape) -> Ranks:
        """Return the smallest ranks that represent every tensor of ``shape``."""
        return self.clip_ranks((UNLIMITED_RANK,) * len(self.rank_axes), shape)

    def validate_ranks(self, rank: int | Sequence[int] | None, shape: Shape) -> Ranks:
        """Return one value per rank. An integer ``rank`` applies to all of them, and None means full ranks."""
        if rank is None:
            return self.get_full_ranks(shape)
        ranks = tuple(rank) if isinstance(rank, Sequence) else (rank,) * len(self.rank_axes)
        if len(ranks) != len(self.rank_axes) or not all(isinstance(value, Integral) and value >= 1 for value in ranks):
            raise InputError(f"rank must give positive integers for ({', '.join(self.rank_axes)}), got {rank!r}.")
        return tuple(map(int, ranks))

    def initialise_factors(self, shape: Shape, ranks: Ranks, generator: torch.Generator) -> list[Tensor]:
        """Draw Gaussian factors that give scores well below 1 for standardised features and a unit-norm z."""
        rank_letters = sorted(set("".join(self.factor_subscripts.values())) - set("bcd"))
        sizes = dict(zip([*"bcd", *rank_letters], (*shape, *ranks), strict=True))
        # A contracted axis of size n needs a scale of 1 / sqrt(n), split equally among the factors that have it.
        factor_counts = {
            axis: sum(axis in axes for axes in self.factor_subscripts.values()) for axis in (*rank_letters, "d")
        }
        return [
            torch.randn([sizes[axis] for axis in axes], generator=generator)
            * _INITIAL_SCALE ** (1 / len(self.factor_subscripts))
            / math.prod(max(sizes[axis], 1) ** (0.5 / factor_counts[axis]) for axis in axes if axis in factor_counts)
            for axes in self.factor_subscripts.values()
        ]

    def expand_factors(self, factors: Sequence[Tensor], axis: str, basis: Tensor) -> list[Tensor]:
        """Multiply ``axis`` of each factor that has it by ``basis``, of shape (full size, reduced size)."""
        return [
            torch.einsum(f"...{axes},z{axis}->...{axes.replace(axis, 'z')}", factor, basis) if axis in axes else factor
            for factor, axes in zip(factors, self.factor_subscripts.values(), strict=True)
        ]


def _compute_singular_vectors(tensor: Tensor, axis: int, rank: int) -> Tensor:
    """Return the top ``rank`` singular vectors of ``tensor`` unfolded along ``axis``, shape (F, rank, size)."""
    unfolded = tensor.movedim(axis, -1).flatten(1, -2)
    return torch.linalg.svd(unfolded, full_matrices=False).Vh[:, :rank]


def _decompose_matrix(W: Tensor, ranks: Ranks) -> list[Tensor]:
    P = _compute_singular_vectors(W, 3, ranks[0]).mT
    return [P, torch.einsum("fbcd,fdk->fkcb", W, P)]


def _decompose_cp(W: Tensor, ranks: Ranks) -> list[Tensor]:
    # An SVD across Z's rows and one of each resulting slice give orthogonal rank-one terms; keep the largest.
    U_B = _compute_singular_vectors(W, 1, UNLIMITED_RANK)
    left, singular_values, U_D = torch.linalg.svd(torch.einsum("fbcd,fkb->fkcd", W, U_B), full_matrices=False)
    terms = [
        U_B.repeat_interleave(singular_values.shape[-1], dim=1),
        (left.mT * singular_values[..., None]).flatten(1, 2),
        U_D.flatten(1, 2),
    ]
    largest_indices = singular_values.flatten(1).topk(ranks[0]).indices[..., None]
    return [term.take_along_dim(largest_indices, dim=1) for term in terms]


def _decompose_tucker(W: Tensor, ranks: Ranks) -> list[Tensor]:
    K_D, K_C, K_B = ranks
    U_B = _compute_singular_vectors(W, 1, K_B)
    U_C = _compute_singular_vectors(W, 2, K_C)
    projected = torch.einsum("fbcd,fkb,fjc->fkjd", W, U_B, U_C)
    U_D = _compute_singular_vectors(projected, 3, K_D)
    return [torch.einsum("fkjd,fid->fijk", projected, U_D), U_B, U_C, U_D]


def _decompose_tt(W: Tensor, ranks: Ranks) -> list[Tensor]:
    K_D, K_B = ranks
    U_B = _compute_singular_vectors(W, 1, K_B)
    projected = torch.einsum("fbcd,fkb->fkcd", W, U_B)
    U_D = _compute_singular_vectors(projected, 3, K_D).mT
    return [torch.einsum("fkcd,fdi->fick", projected, U_D), U_B, U_D]


def _clip_matrix(ranks: Ranks, shape: Shape) -> Ranks:
    B, C, D = shape
    return (min(ranks[0], D, C * B),)


def _clip_cp(ranks: Ranks, shape: Shape) -> Ranks:
    B, C, D = shape
    return (min(ranks[0], min(B, C * D) * min(C, D)),)


def _clip_tucker(ranks: Ranks, shape: Shape) -> Ranks:
    K_D, K_C, K_B = map(min, ranks, reversed(shape), strict=False)
    return min(K_D, K_C * K_B), min(K_C, K_D * K_B), min(K_B, K_D * K_C)


def _clip_tt(ranks: Ranks, shape: Shape) -> Ranks:
    K_D, _, K_B = _clip_tucker((ranks[0], UNLIMITED_RANK, ranks[1]), shape)
    return K_D, K_B


FACTORISATIONS = {
    "dense": Factorisation("W", r"W z", {"W": "bcd"}, {}, lambda W, _: [W], lambda *_: ()),
    "matrix": Factorisation("P Q", r"P\,Q\,z", {"P": "dk", "Q": "kcb"}, {"K": "d"}, _decompose_matrix, _clip_matrix),
    "cp": Factorisation(
        "CP tensor",
        r"U_D^\top \operatorname{diag}(U_B z)\, U_C",
        {"U_B": "kb", "U_C": "kc", "U_D": "kd"},
        {"K": "d"},
        _decompose_cp,
        _clip_cp,
    ),
    "tucker": Factorisation(
        "Tucker tensor",
        r"S \times_1 U_D \times_2 U_C \times_3 (U_B z)",
        {"S": "ijk", "U_B": "kb", "U_C": "jc", "U_D": "id"},
        {"K_D": "d", "K_C": "c", "K_B": "b"},
        _decompose_tucker,
        _clip_tucker,
    ),
    "tt": Factorisation(
        "tensor train",
        r"S \times_1 U_D^\top \times_3 (U_B z)",
        {"S": "ick", "U_B": "kb", "U_D": "di"},
        {"K_D": "d", "K_B": "b"},
        _decompose_tt,
        _clip_tt,
    ),
}
