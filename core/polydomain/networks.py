"""The gated networks of Figs. 3 and 4 as ``torch.nn`` modules, built from the subscripts in ``FACTORISATIONS``.

In each, one factor turns x into u, one turns z into v, a Hadamard or Kronecker layer multiplies the two, and the
remaining factors turn the products into scores. The intercepts are generated from z as well.
"""

from collections.abc import Sequence
from itertools import pairwise
from numbers import Integral
from typing import ClassVar

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from polydomain.domains import find_domains
from polydomain.errors import InputError
from polydomain.models.tensor import TensorModel
from polydomain.objective.factorisations import FACTORISATIONS


class Hadamard(nn.Module):
    """``[u1 v1, u2 v2, ...]`` along the last axis."""

    def forward(self, u: Tensor, v: Tensor) -> Tensor:
        if u.shape[-1] != v.shape[-1]:
            raise InputError(f"u and v must have equal last dimensions, got {u.shape[-1]} and {v.shape[-1]}.")
        return u * v


class Kronecker(nn.Module):
    """``[u1 v1, u2 v1, ..., u1 v2, ...]`` along the last axis. As in section 3.3, the index of u varies fastest."""

    def forward(self, u: Tensor, v: Tensor) -> Tensor:
        return (v[..., :, None] * u[..., None, :]).flatten(-2)


class GatedNetwork(nn.Module):
    """A network that computes scores (..., C) from features x and descriptors z, whose leading axes broadcast.

    ``features``, ``descriptors`` and ``outputs`` are D, B and C. ``x_encoder`` and ``z_encoder`` may be any modules,
    and then D and B are their output widths. ``rank`` is one integer for all ranks or one for each, and defaults to
    full rank. The initial factors depend only on ``seed``.
    """

    kind: ClassVar[str]
    """A key of ``objective.factorisations.FACTORISATIONS``."""
    blank_scores: Tensor
    """The scores for an all-zero descriptor, shape (C,). The name is a key of ``state_dict``."""

    def __init__(
        self,
        features: int,
        descriptors: int,
        outputs: int = 1,
        rank: int | Sequence[int] | None = None,
        *,
        x_encoder: nn.Module | None = None,
        z_encoder: nn.Module | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__()
        self.shape = (descriptors, outputs, features)
        if not (all(isinstance(size, Integral) for size in self.shape) and min(descriptors, outputs, features + 1) > 0):
            raise InputError(
                "features must be an integer >= 0, and descriptors and outputs positive integers, "
                f"got features={features}, descriptors={descriptors}, outputs={outputs}."
            )
        self.x_encoder = nn.Identity() if x_encoder is None else x_encoder
        self.z_encoder = nn.Identity() if z_encoder is None else z_encoder
        factorisation = FACTORISATIONS[self.kind]
        self.ranks = factorisation.validate_ranks(rank, self.shape)
        initial_factors = factorisation.initialise_factors(self.shape, self.ranks, torch.Generator().manual_seed(seed))
        self.factors = nn.ParameterDict(list(zip(factorisation.factor_subscripts, initial_factors, strict=True)))
        self.intercepts = nn.Parameter(torch.zeros(descriptors, outputs))
        self.register_buffer("blank_scores", torch.zeros(outputs))

        self._subscripts = subscripts = factorisation.factor_subscripts

        def find_factor(included_axis: str, excluded_axis: str) -> str | None:
            names = (name for name, axes in subscripts.items() if included_axis in axes and excluded_axis not in axes)
            return next(names, None)

        # The factors that map x to u and z to v. Both are None if W is not factorised.
        self.x_factor = find_factor("d", "b")
        self.z_factor = find_factor("b", "d")
        self.output_factors = [name for name in subscripts if name not in (self.x_factor, self.z_factor)]
        self._u_axes = subscripts[self.x_factor].replace("d", "") if self.x_factor else "d"
        self._v_axes = "".join(sorted(subscripts[self.z_factor].replace("b", ""))) if self.z_factor else "b"
        self.gate = Hadamard() if self._u_axes in self._v_axes else Kronecker()

    def forward(self, x: Tensor, z: Tensor) -> Tensor:
        return self.trace(x, z)["scores"]

    def trace(self, x: Tensor, z: Tensor) -> dict[str, Tensor]:
        """Return the activations by name: "x" and "z" after encoding, "u", "v", "products", "intercept" and "scores".

        A Tucker network also returns "core", the output of S.
        """
        x = self._check_width("x", self.x_encoder(x), self.shape[2])
        z = self._check_width("z", self.z_encoder(z), self.shape[0])
        u = self._apply_factor(self.x_factor, x, "d", self._u_axes)
        v = self._apply_factor(self.z_factor, z, "b", self._v_axes)
        values = {"x": x, "z": z, "u": u, "v": v}
        if isinstance(self.gate, Hadamard):
            # With several outputs, Q gives each its own v.
            values["products"] = activations = self.gate(u[..., None, :] if len(self._v_axes) > 1 else u, v)
            axes = self._v_axes
        else:
            values["products"] = self.gate(u, v)
            activations = values["products"].unflatten(-1, (v.shape[-1], u.shape[-1]))
            axes = self._v_axes + self._u_axes
        for name in self.output_factors:
            remaining_axes = "".join(set(axes) ^ set(self._subscripts[name]))
            activations = self._apply_factor(name, activations, axes, remaining_axes)
            axes = remaining_axes
            if axes != "c":
                values["core"] = activations
        values["intercept"] = self._compute_intercept(z)
        return values | {"scores": torch.einsum(f"...{axes}->...c", activations) + values["intercept"]}

    def compose(self) -> Tensor:
        """Return the dense weight tensor, shape (B, C, D). Ridge on it works better than weight decay on factors."""
        return FACTORISATIONS[self.kind].compose_tensor(list(self.factors.values()))

    def generate(self, z: Tensor) -> tuple[Tensor, Tensor]:
        """Return the weights (..., C, D) and intercepts (..., C) that ``z`` generates for the encoded x (Eq. 8)."""
        z = self._check_width("z", self.z_encoder(z), self.shape[0])
        return torch.tensordot(z, self.compose(), dims=1), self._compute_intercept(z)

    def extra_repr(self) -> str:
        sizes = zip(("B", "C", "D", *FACTORISATIONS[self.kind].rank_axes), (*self.shape, *self.ranks), strict=True)
        return ", ".join(f"{name}={size}" for name, size in sizes)

    def _compute_intercept(self, z: Tensor) -> Tensor:
        return z @ self.intercepts + self.blank_scores * (z == 0).all(dim=-1, keepdim=True)

    def _apply_factor(self, name: str | None, values: Tensor, input_axes: str, output_axes: str) -> Tensor:
        """Contract ``values`` with the factor ``name``. ``input_axes`` and ``output_axes`` are einsum subscripts."""
        if name is None:
            return values
        return torch.einsum(f"...{input_axes},{self._subscripts[name]}->...{output_axes}", values, self.factors[name])

    @staticmethod
    def _check_width(input_name: str, values: Tensor, width: int) -> Tensor:
        if values.shape[-1:] != (width,):
            raise InputError(
                f"{input_name} must have last dimension {width} after encoding, got shape {tuple(values.shape)}."
            )
        return values


class DenseNetwork(GatedNetwork):
    """``w = W z`` with an unfactorised W. With a one-hot z it is Fig. 4(a): one output layer per domain."""

    kind = "dense"


class TwoSidedNetwork(GatedNetwork):
    """Fig. 3 and Eq. 7, with factors P and Q and the rank K."""

    kind = "matrix"


class CPNetwork(GatedNetwork):
    """Fig. 4's CP network, with factors U_D, U_B and U_C and the rank K."""

    kind = "cp"


class TuckerNetwork(GatedNetwork):
    """Fig. 4's Tucker network, with factors U_D, U_B, S and U_C and the ranks (K_D, K_C, K_B)."""

    kind = "tucker"


class TTNetwork(GatedNetwork):
    """Fig. 4's tensor-train network, with factors U_D, U_B and S and the ranks (K_D, K_B)."""

    kind = "tt"


NETWORKS = {network.kind: network for network in (DenseNetwork, TwoSidedNetwork, CPNetwork, TuckerNetwork, TTNetwork)}


def seeded[Module: nn.Module](encoder: Module, seed: int) -> Module:
    """Initialise ``encoder`` in place on the CPU with He initialisation from ``seed``, and return it.

    Construct ``encoder`` under ``with torch.device("meta")``, so that torch's default initialisation does not use the
    global generator. Linear, convolutional and normalisation layers are supported.
    """
    generator = torch.Generator().manual_seed(seed)
    for layer in encoder.to_empty(device="cpu").modules():
        if isinstance(layer, nn.Linear | nn.Conv1d | nn.Conv2d | nn.Conv3d):
            nn.init.kaiming_normal_(layer.weight, generator=generator)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
        elif isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d | nn.BatchNorm3d | nn.LayerNorm | nn.GroupNorm):
            layer.reset_parameters()
        elif [*layer.parameters(recurse=False), *layer.buffers(recurse=False)]:
            raise InputError(f"seeded cannot initialise a layer of type {type(layer).__name__}.")
    return encoder


def perceptron(widths: Sequence[int], seed: int = 0) -> nn.Sequential:
    """Return a multilayer perceptron with ReLU activations, from ``widths[0]`` inputs to ``widths[-1]`` outputs."""
    layers = [(nn.Linear(*sizes, device="meta"), nn.ReLU()) for sizes in pairwise(widths)]
    return seeded(nn.Sequential(*(module for layer in layers for module in layer)), seed)


def from_model(model: TensorModel) -> GatedNetwork:
    """Return a float64 network that gives the scores of ``model``, an estimator's ``model_``, on ``inputs``."""
    if not isinstance(model, TensorModel):
        raise InputError(f"model must be the model_ of a fitted method in METHODS, got {type(model).__name__}.")
    B, C, design_width = model.tensor.shape  # D features and the intercept
    network = NETWORKS[model.method.factorisation](
        design_width - 1,
        B,
        C,
        model.settings.ranks,
        x_encoder=perceptron([len(model.features.names), *model.hidden_sizes]),
        z_encoder=seeded(nn.Linear(B, B, bias=False, device="meta"), 0).requires_grad_(False),
    ).double()
    state = {f"factors.{name}": factor for name, factor in model.components.items()}
    for layer_index, layer in enumerate(model.layers):
        state |= {
            f"x_encoder.{2 * layer_index}.weight": layer[:, :-1],
            f"x_encoder.{2 * layer_index}.bias": layer[:, -1],
        }
    # Mask the rows of Z whose weights are all zero, so that a descriptor with only such rows gets blank_scores.
    has_weights = model.tensor.reshape(B, -1).any(axis=1, keepdims=True)
    state["z_encoder.weight"] = model.scale_descriptors(np.eye(B)) * has_weights
    state |= {"intercepts": model.tensor[..., -1], "blank_scores": model.target.base_scores}
    network.load_state_dict({name: torch.tensor(values) for name, values in state.items()})
    return network


def inputs(model: TensorModel, frame: pd.DataFrame) -> tuple[Tensor, Tensor]:
    """Return the standardised features (N, D) and the descriptors (N, B) of ``frame``, as ``model`` encodes them."""
    codes, domains = find_domains(frame, model.factors)
    return torch.tensor(model.features.encode(frame)[:, :-1]), torch.tensor(model.descriptor(domains).T[codes])
