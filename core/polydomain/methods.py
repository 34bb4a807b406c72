"""Specifications of the multi-domain methods, and ``Recipe``: a method with its hyperparameters."""

import math
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import Any, Literal

from polydomain.errors import InputError, require_choice

ENCODINGS = (
    "constant",
    "one-hot",
    "one-hot+constant",
    "distributed",
    "distributed+constant",
    "distributed+one-hot+constant",
)
BASELINES = ("sdl", "aggregation")

Rank = int | tuple[int, ...] | Literal["auto", "full"]


@dataclass(frozen=True)
class MethodSpec:
    """The registry fields common to multi-domain, adaptation and two-view methods."""

    key: str
    name: str
    summary: str
    citation: str
    requirements: tuple[str, ...] = field(default=(), kw_only=True)
    """Any of "target labels", "unlabelled target rows", "pairs" and "labels"."""


@dataclass(frozen=True)
class Method(MethodSpec):
    """A multi-domain method in the paper's unified form (Yang and Hospedales, Tables 1 and 2)."""

    encoding: str
    """The default encoding of Z, one of ``ENCODINGS``."""
    factorisation: str = "dense"
    """A key of ``objective.factorisations.FACTORISATIONS``."""
    penalties: tuple[str, ...] = ()
    """One key of ``objective.penalties.PENALTIES`` per factor. Empty means ridge on the composed weights."""
    hyperparameters: tuple[str, ...] = ("penalty",)
    learns_scales: bool = False
    """Whether a scale is selected for each group of Z's rows, on the training rows."""
    learns_metric: bool = False
    """Whether a (B, B) matrix that mixes the rows of the default Z is learned when ``penalty`` is "auto"."""


_CHAPTER_CITATION = "Yang and Hospedales, 2016"
_LOW_RANK_HYPERPARAMETERS = ("penalty", "rank")

METHODS = {
    method.key: method
    for method in (
        Method(
            "sdl",
            "SDL",
            "Single-domain learning: one separate model per domain, nothing shared.",
            "Baseline",
            "one-hot",
        ),
        Method(
            "aggregation",
            "Aggregation",
            "One model for all rows, blind to the domain.",
            "Baseline",
            "constant",
        ),
        Method(
            "rmtl",
            "RMTL",
            "A shared model plus a correction per domain, each with a penalty of its own.",
            "Evgeniou and Pontil, 2004",
            "one-hot+constant",
            hyperparameters=("penalty", "sharing"),
        ),
        Method(
            "feda",
            "FEDA",
            "A shared model plus a correction per domain, penalised equally.",
            "Daumé III, 2007",
            "one-hot+constant",
        ),
        Method(
            "mtfl",
            "MTFL",
            "All domains use the same few features; the others are switched off everywhere.",
            "Argyriou, Evgeniou and Pontil, 2008",
            "one-hot",
            penalties=("l21",),
        ),
        Method(
            "tnmtl",
            "TNMTL",
            "The domains' models are pressed into a subspace of few dimensions.",
            "Ji and Ye, 2009",
            "one-hot",
            penalties=("trace",),
        ),
        Method(
            "gomtl",
            "GO-MTL",
            "Each domain picks a few of K latent models; domains that pick the same ones form a group.",
            "Kumar and Daumé III, 2012",
            "one-hot",
            "matrix",
            ("frobenius", "l1"),
            _LOW_RANK_HYPERPARAMETERS,
        ),
        Method(
            "multi-domain-1",
            "Multi-Domain I",
            "Each domain mixes K latent models.",
            _CHAPTER_CITATION,
            "one-hot",
            "matrix",
            hyperparameters=_LOW_RANK_HYPERPARAMETERS,
        ),
        Method(
            "multi-domain-2",
            "Multi-Domain II",
            "A shared mix of K latent models plus a correction per domain.",
            _CHAPTER_CITATION,
            "one-hot+constant",
            "matrix",
            hyperparameters=_LOW_RANK_HYPERPARAMETERS,
        ),
        Method(
            "parametrised",
            "Parametrised",
            "The two-sided network: each level of each factor adds its part to the model.",
            _CHAPTER_CITATION,
            "distributed+constant",
            "matrix",
            hyperparameters=_LOW_RANK_HYPERPARAMETERS,
        ),
        Method(
            "cp",
            "CP",
            "The descriptor turns K feature-to-output patterns up or down.",
            _CHAPTER_CITATION,
            "distributed+constant",
            "cp",
            hyperparameters=_LOW_RANK_HYPERPARAMETERS,
            learns_metric=True,
        ),
        Method(
            "tucker",
            "Tucker",
            "Features, outputs and descriptors are each compressed, and meet in a small core.",
            _CHAPTER_CITATION,
            "distributed+constant",
            "tucker",
            hyperparameters=_LOW_RANK_HYPERPARAMETERS,
            learns_metric=True,
        ),
        Method(
            "tt",
            "TT",
            "Tensor train: features and descriptors are compressed, outputs are not.",
            _CHAPTER_CITATION,
            "distributed+constant",
            "tt",
            hyperparameters=_LOW_RANK_HYPERPARAMETERS,
            learns_metric=True,
        ),
        Method(
            "learned",
            "Learned",
            "The data decide how much all domains share, how much goes with each factor, and how much is their own.",
            "This project",
            "distributed+one-hot+constant",
            learns_scales=True,
        ),
    )
}

REFERENCE_METHODS = {
    method.key: method
    for method in (
        Method(
            "dummies",
            "Dummies",
            "One linear model for all rows, with the factors as features.",
            "Reference model",
            "constant",
        ),
        Method(
            "boosting",
            "Boosting",
            "Gradient-boosted trees on all rows, with the factors as features.",
            "Reference model",
            "constant",
            hyperparameters=(),
        ),
    )
}
"""Pooled models with the factors as features. They generate no weights, so they are not in ``METHODS``."""

HYBRID = replace(
    METHODS["learned"],
    key="hybrid",
    name="Hybrid",
    summary="A weighted mean of Learned and Boosting. Held-out training rows decide how much the trees count.",
)
"""Weights describe only its linear part, so it is not in ``METHODS``."""

MULTI_DOMAIN_METHODS = METHODS | {HYBRID.key: HYBRID} | REFERENCE_METHODS


def _is_positive_int_tuple(values: object) -> bool:
    return (
        isinstance(values, tuple)
        and bool(values)
        and all(isinstance(value, Integral) and int(value) >= 1 for value in values)
    )


@dataclass(frozen=True)
class Recipe:
    """A method and its hyperparameters.

    A value of ``"auto"`` is selected on the training rows. A hyperparameter that the method lacks is ignored.
    """

    method: str = "learned"
    descriptor: Any = None
    """``None`` for the method's own Z, the name of an encoding, or a ``Matrix``."""
    penalty: float | Literal["auto"] = "auto"
    rank: Rank = "auto"
    sharing: float | Literal["auto"] = "auto"
    zero_shot: bool = False
    """Learn the scales by holding out whole training domains, where the others determine them."""
    rank_grid: tuple[tuple[int, ...], ...] | None = None
    """The candidates for each rank, where ``rank`` is ``"auto"``."""
    plain: bool = False
    """Use the paper's training procedure: random initialisation, Adam, a fixed step count and no penalty."""
    hidden: tuple[int, ...] = ()
    """The widths of ReLU layers between the features and the generated weights. All domains share them."""

    def __post_init__(self) -> None:
        require_choice("method", self.method, MULTI_DOMAIN_METHODS)
        if isinstance(self.descriptor, str):
            require_choice("descriptor", self.descriptor, ENCODINGS)
        if self.penalty != "auto" and not (isinstance(self.penalty, Real) and 0 <= self.penalty < math.inf):
            raise InputError(f"penalty must be 'auto' or a finite number >= 0, got {self.penalty!r}.")
        if self.sharing != "auto" and not (isinstance(self.sharing, Real) and 0 <= self.sharing <= 1):
            raise InputError(f"sharing must be 'auto' or a number in [0, 1], got {self.sharing!r}.")
        ranks = self.rank if isinstance(self.rank, tuple) else (self.rank,)
        if self.rank not in ("auto", "full") and not _is_positive_int_tuple(ranks):
            raise InputError(f"rank must be 'auto', 'full' or positive integers, got {self.rank!r}.")
        grid = self.rank_grid
        if grid is not None and not (isinstance(grid, tuple) and grid and all(map(_is_positive_int_tuple, grid))):
            raise InputError(f"rank_grid must hold a tuple of positive integers for each rank, got {grid!r}.")
        if not (isinstance(self.hidden, tuple) and (not self.hidden or _is_positive_int_tuple(self.hidden))):
            raise InputError(f"hidden must be a tuple of positive integers, such as (32,), got {self.hidden!r}.")

    @property
    def method_spec(self) -> Method:
        """The specification of ``method``."""
        return MULTI_DOMAIN_METHODS[self.method]
