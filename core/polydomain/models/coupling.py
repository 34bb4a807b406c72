"""Classify how a fitted model couples its domains, which determines what a verdict may say about sharing."""

from enum import Enum, auto

import numpy as np

from polydomain.models.base import FittedModel
from polydomain.models.tensor import TensorModel


class Coupling(Enum):
    """The extent to which one domain's training rows affect another domain's weights."""

    NONE = auto()
    PARTIAL = auto()
    FULL = auto()
    """All domains have the same weights."""


def classify_coupling(model: FittedModel) -> Coupling | None:
    """Return the coupling of a weight generator without hidden layers, or None for any other model."""
    if not isinstance(model, TensorModel) or model.layers:
        return None
    Z = model.descriptor(model.domains)[model.row_scales != 0]
    if (Z[:, :1] == Z).all():
        return Coupling.FULL
    if model.method.penalties or model.settings.ranks != model.full_ranks or model.mixing is not None:
        return Coupling.PARTIAL
    return Coupling.NONE if _has_orthogonal_columns(Z) else Coupling.PARTIAL


def _has_orthogonal_columns(Z: np.ndarray) -> bool:
    """Test whether Z'Z is diagonal by its product with one generic vector, which costs O(B M) instead of O(B M²)."""
    vector = 2 + np.cos(np.arange(Z.shape[1]))
    return np.allclose(Z.T @ (Z @ vector), np.square(Z).sum(axis=0) * vector, rtol=1e-9, atol=0)
